//! A small random project: its rules, which no tool's syntax has shaped yet, and the files that it starts with.

use fastrand::Rng;

use crate::support::KERNEL;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Make,
    Ninja,
    CMake,
    Script,
    Pip,
}

/// How the project tells nvcc its GPU.
#[derive(Clone, Copy, Debug)]
pub enum Arch {
    /// A cubin and PTX for 7.5, which run on every later GPU.
    WithPtx,
    /// A cubin for 7.5.
    Fixed,
    /// A cubin each for 7.5 and 8.6, of which `--prune` leaves one out.
    Both,
    /// A cubin for the GPU at hand, which the file `../gpu` names. The build tool doesn't know to depend on that.
    Detected,
}

/// How a probe keeps the compiler's errors from the user. The probed source lacks an `#include`, so the answer is no.
#[derive(Clone, Copy, Debug)]
pub enum Probe {
    Log,
    Pipe,
    Python,
}

/// What a kernel's source asks of the toolkit.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Portable,
    ForCuda12,
    ForCuda13,
    Mistaken,
}

impl Source {
    pub fn text(self) -> String {
        let more = match self {
            Self::Portable => "",
            Self::ForCuda12 => "int rate(cudaDeviceProp gpu) { return gpu.clockRate; }\n",
            Self::ForCuda13 => "#if CUDART_VERSION < 13000\n#error this needs a later toolkit\n#endif\n",
            Self::Mistaken => "int n = mistake;\n",
        };
        format!("{KERNEL}{more}")
    }
}

pub struct Rule {
    pub target: String,
    pub inputs: Vec<String>,
    /// Shell code with no semicolon, which CMake would split at.
    pub recipe: String,
}

impl Rule {
    fn new(target: &str, inputs: &[&str], recipe: &str) -> Self {
        let recipe = format!("echo {target} >>\"$RECIPES_RUN\" && {recipe}");
        Self { target: target.into(), inputs: inputs.iter().map(|&input| input.into()).collect(), recipe }
    }
}

#[derive(Debug)]
pub struct Project {
    pub tool: Tool,
    pub kernels: Vec<&'static str>,
    pub arch: Arch,
    /// The compiler that is probed, with its source, and how.
    pub probe: Option<(&'static str, Probe)>,
    /// `scan.obj` is a Wavefront mesh, which a rule makes and the user then edits.
    pub has_mesh: bool,
    /// `blob.o` is checked in. Its rule deletes it, and then calls a program that isn't installed.
    pub has_blob: bool,
    /// `vendor.o` has GPU code and no rule, and is part of the library.
    pub has_vendor_object: bool,
    /// `attic/old.o` is for another GPU, and is part of nothing.
    pub has_stray_object: bool,
    /// Every build appends to `journal.txt`.
    pub has_journal: bool,
}

impl Project {
    pub fn generate(tool: Tool, rng: &mut Rng) -> Self {
        let compiler = rng.choice(["g++ -c probe.cpp", "nvcc -arch=sm_75 -c quick_probe.cu"]).unwrap();
        let probe = rng.choice([Probe::Log, Probe::Pipe, Probe::Python]).unwrap();
        Self {
            tool,
            kernels: ["quick_a", "quick_b"][..rng.usize(1..=2)].to_vec(),
            arch: rng.choice([Arch::WithPtx, Arch::Fixed, Arch::Both, Arch::Detected, Arch::Detected]).unwrap(),
            probe: rng.bool().then_some((compiler, probe)),
            has_mesh: rng.bool(),
            // Ninja runs any rule that its log doesn't have.
            has_blob: tool != Tool::Ninja && tool != Tool::CMake && rng.bool(),
            has_vendor_object: rng.u8(..3) == 0,
            has_stray_object: rng.bool(),
            has_journal: rng.bool(),
        }
    }

    /// The files that are text, apart from the build tool's own.
    pub fn sources(&self) -> Vec<(String, String)> {
        let kernels = self.kernels.iter().map(|kernel| (format!("{kernel}.cu"), Source::Portable.text()));
        let others = [
            ("host.c", "REAL scale = 2;\n"),
            ("probe.cpp", "float most = FLT_MAX;\n"),
            ("quick_probe.cu", "#include <cstddef>\nstd::vector<int> numbers;\n"),
            (
                "probe.py",
                "import subprocess, sys\nsys.exit(subprocess.run(sys.argv[1:], capture_output=True).returncode)",
            ),
            ("scan.points", "v 0 0 0\nv 0 1 0\nv 1 0 0\nf 1 2 3\n"),
            ("blob.asm", "blob: db 7\n"),
        ];
        kernels.chain(others.map(|(name, text)| (name.to_owned(), text.to_owned()))).collect()
    }

    /// Each rule comes after those that make its inputs. `out` is what the paths of the built files start with.
    pub fn rules(&self, out: &str) -> Vec<Rule> {
        let mut rules = Vec::new();
        if let Some((compile, probe)) = self.probe {
            let compile = format!("{compile} -o probe.o");
            let passes = match probe {
                Probe::Log => format!("{compile} 2>config.log"),
                Probe::Pipe => format!("test `{compile} 2>&1 | grep -c error` = 0"),
                Probe::Python => format!("python3 -S probe.py {compile}"),
            };
            rules.push(Rule::new("config.h", &[], &format!("({passes} && echo yes || echo no) >config.h")));
        }
        if self.has_mesh {
            rules.push(Rule::new("scan.obj", &["scan.points"], "cp scan.points scan.obj"));
        }
        if self.has_blob {
            rules.push(Rule::new("blob.o", &["blob.asm"], "rm -f blob.o && no-such-assembler blob.asm"));
        }
        let host = format!("{out}host.o");
        rules.push(Rule::new(&host, &["host.c"], &format!("gcc -DREAL=${{REAL:-float}} -c host.c -o {host}")));

        let gpu = match self.arch {
            Arch::WithPtx => "-arch=sm_75",
            Arch::Fixed => "-gencode arch=compute_75,code=sm_75",
            Arch::Both => "-gencode arch=compute_75,code=sm_75 -gencode arch=compute_86,code=sm_86",
            Arch::Detected => "-gencode arch=compute_`cat ../gpu`,code=sm_`cat ../gpu`",
        };
        let mut objects = vec![host];
        // CMake compiles the kernels by its own rules.
        for kernel in self.kernels.iter().filter(|_| self.tool != Tool::CMake) {
            // The `.real` file stands for an option that the object was compiled with.
            let object = format!("{out}{kernel}.o");
            let recipe = format!("nvcc {gpu} -c {kernel}.cu -o {object} && echo ${{REAL:-float}} >{object}.real");
            rules.push(Rule::new(&object, &[&format!("{kernel}.cu")], &recipe));
            objects.push(object);
        }
        objects.extend(self.has_blob.then(|| "blob.o".to_owned()));
        objects.extend(self.has_vendor_object.then(|| "vendor.o".to_owned()));

        let (library, results) = (format!("{out}lib.a"), format!("{out}results.txt"));
        let inputs: Vec<&str> = objects.iter().map(String::as_str).collect();
        rules.push(Rule::new(&library, &inputs, &format!("rm -f {library} && ar rcD {library} {}", objects.join(" "))));
        rules.push(Rule::new(&results, &[&library], &format!("nm -S {out}host.o >{results}")));
        if self.has_journal {
            // No file has this name, so every build runs the recipe.
            rules.push(Rule::new("journal", &[&results], "echo built >>journal.txt"));
        }
        rules
    }
}
