//! Seeded small builds, each made directly, under `run` and under `run --auto`. What starts without us starts with us,
//! and under `--auto` all start and pass `check`. `DIFFERENTIAL_SEED` and `DIFFERENTIAL_BUILDS` widen the search.

use std::path::Path;

use fastrand::Rng;

use super::Machine;
use crate::differential::setting;
use crate::support::{Run, tools};

const TOOLS: [&str; 5] = ["nvcc", "g++", "make", "cmake", "cargo"];
const WITH_CUDA: &str = "__global__ void kernel() {}\n\
    extern \"C\" int part() { int version; kernel<<<1, 1>>>(); cudaRuntimeGetVersion(&version); return 0; }\n";
const WITHOUT_CUDA: &str = "extern \"C\" int part() { return 0; }\n";
const MAIN: &str = "extern \"C\" int part();\nint main() { return part(); }\n";
const RUST_MAIN: &str = "extern \"C\" { fn part() -> i32; }\nfn main() { std::process::exit(unsafe { part() }) }\n";

#[derive(Debug)]
struct SmallBuild {
    tool: &'static str,
    uses_cuda: bool,
    has_shared_part: bool,
    has_shared_runtime: bool,
    /// The build gives the runtime's folder to the loader, as it must in order to start without us.
    has_run_path: bool,
    target: &'static str,
    link_option: &'static str,
}

impl SmallBuild {
    fn draw(rng: &mut Rng, tool: &'static str, uses_cuda: bool) -> Self {
        let has_shared_part = rng.bool();
        let may_be_static = !uses_cuda && !has_shared_part && ["g++", "make"].contains(&tool);
        let options =
            if may_be_static { &["-static", "-static-pie"][..] } else { &["-O2", "-fuse-ld=gold", "-fuse-ld=bfd"] };
        Self {
            tool,
            uses_cuda,
            has_shared_part,
            has_shared_runtime: rng.u8(..4) > 0,
            has_run_path: rng.bool(),
            target: rng.choice(["75", "86"]).unwrap(),
            link_option: rng.choice(options).unwrap(),
        }
    }

    fn source(&self) -> &'static str {
        if self.uses_cuda { "part.cu" } else { "part.cpp" }
    }

    /// The linker's options for the runtime.
    fn runtime(&self) -> String {
        let library = if self.has_shared_runtime { "-lcudart" } else { "-lcudart_static -ldl -lrt -lpthread" };
        let run_path = if self.has_run_path { "-Xlinker -rpath -Xlinker ${CUDA_HOME}/lib" } else { "" };
        if self.uses_cuda { format!("-L${{CUDA_HOME}}/lib {library} {run_path}") } else { String::new() }
    }

    /// Shell lines that make the library `part`, and the options that link it.
    fn part(&self) -> (Vec<String>, String) {
        let compile = if self.uses_cuda {
            format!("nvcc -c part.cu -Xcompiler -fPIC -gencode arch=compute_{0},code=sm_{0}", self.target)
        } else {
            "g++ -c part.cpp -fPIC".to_owned()
        };
        let runtime = self.runtime();
        if self.has_shared_part {
            let options = "-L${PWD} -lpart -Xlinker -rpath -Xlinker ${PWD}".to_owned();
            (vec![compile, format!("g++ -shared part.o {runtime} -o libpart.so")], options)
        } else {
            (vec![compile, "ar rc libpart.a part.o".to_owned()], format!("-L${{PWD}} -lpart {runtime} -lstdc++"))
        }
    }

    fn cmake_lists(&self) -> String {
        let languages = if self.uses_cuda { "CXX CUDA" } else { "CXX" };
        let kind = |is_shared| if is_shared { "Shared" } else { "Static" };
        format!(
            "cmake_minimum_required(VERSION 3.19)\nset(CMAKE_CUDA_ARCHITECTURES {}-real)\nproject(example {languages})\n\
            set(CMAKE_CUDA_RUNTIME_LIBRARY {})\nset(CMAKE_INSTALL_RPATH $ENV{{PWD}})\n\
            set(CMAKE_INSTALL_RPATH_USE_LINK_PATH {})\nadd_library(part {} {})\nadd_executable(program main.cpp)\n\
            target_link_libraries(program part {})\ninstall(TARGETS program part DESTINATION $ENV{{PWD}})\n",
            self.target,
            kind(self.has_shared_runtime),
            self.has_run_path,
            kind(self.has_shared_part).to_uppercase(),
            self.source(),
            self.link_option,
        )
    }

    /// Writes the project, and gives the shell code that makes `program` in its folder.
    fn write(&self, machine: &Machine, folder: &str) -> String {
        let write = |name: &str, content: &str| drop(machine.sandbox.write(Path::new(folder).join(name), content));
        write(self.source(), if self.uses_cuda { WITH_CUDA } else { WITHOUT_CUDA });
        write("main.cpp", MAIN);
        let (mut lines, options) = self.part();
        let option = self.link_option;
        lines.push(match self.tool {
            "nvcc" => {
                format!("nvcc main.cpp -cudart none -arch=sm_{} -Xcompiler {option} {options} -o program", self.target)
            }
            "cargo" => {
                write("Cargo.toml", "[package]\nname = 'program'\nedition = '2021'\n[workspace]\n");
                write("src/main.rs", RUST_MAIN);
                format!("cargo rustc -q --offline -- -C \"link-args=$(echo {options} -lc)\"; cp target/debug/program .")
            }
            _ => format!("g++ main.cpp {option} {options} -o program"),
        });
        match self.tool {
            "make" => {
                write("Makefile", &format!("program:\n\t{}\n", lines.join("\n\t")));
                "make".to_owned()
            }
            "cmake" => {
                write("CMakeLists.txt", &self.cmake_lists());
                "cmake -S . -B out; cmake --build out; cmake --install out".to_owned()
            }
            _ => lines.join("; "),
        }
    }

    /// Gives whether it starts without us.
    fn compare(&self, machine: &Machine, index: usize) -> bool {
        let attempt = |name: &str, launcher: &str| {
            let folder = format!("{name}{index}");
            let build = self.write(machine, &folder);
            machine.shell(&format!("cd {folder}; {launcher} sh -ec '{build}'; ./program")).done()
        };
        let starts_without_us = attempt("direct", "").code == Some(0);
        let launchers = [("auto", "nvcc-shim run --auto --"), ("plain", "nvcc-shim run --")];
        for (name, launcher) in &launchers[..1 + usize::from(starts_without_us)] {
            let done = attempt(name, launcher);
            assert_eq!(done.code, Some(0), "{name}: {self:?}\n{}", done.both());
        }
        if self.uses_cuda {
            let file = if self.has_shared_part { "libpart.so" } else { "program" };
            machine.shell(&format!("nvcc-shim check auto{index}/{file}")).ok();
        }
        starts_without_us
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn what_starts_without_us_starts_with_us() {
    tools::system("cmake");
    let mut machine = Machine::new(&["12.4"], "86").with("CUDA_HOME", tools::cuda("12.4").display());
    machine.folders.push(Path::new(env!("CARGO")).parent().unwrap().to_owned());
    let mut rng = Rng::with_seed(setting("DIFFERENTIAL_SEED", 1));
    let count = setting("DIFFERENTIAL_BUILDS", 10) as usize;
    let builds = (0..count).map(|index| SmallBuild::draw(&mut rng, TOOLS[index % TOOLS.len()], index % 2 == 0));
    let started = builds.enumerate().filter(|(index, build)| build.compare(&machine, *index)).count();
    assert!(started * 2 >= count, "only {started} of {count} builds start without us, so little was compared");
}
