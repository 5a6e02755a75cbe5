//! Runs a compile's preprocessor by itself, to see what a source becomes under other macros.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::cuda::{Arch, Suffix};
use crate::sys::child::{self, Running};
use crate::sys::{Environment, text};
use crate::toolkit::Compiler;
use crate::toolkit::contents::root_of;

const DEADLINE: Duration = Duration::from_secs(120);
const ARCH_MACRO: &str = "-D__CUDA_ARCH__=";
/// Parts of the paths of headers that the user can't change, and that choose their own code for each GPU.
const OTHER_PEOPLES: [&str; 7] = [
    "/torch/include/",
    "-packages/nvidia/",
    "/include/c++/",
    "/lib/gcc/",
    "/lib/clang/",
    "/sysroot/",
    "/nvcc-shim/toolkits/",
];

/// The command by which the host compiler reads one source for one target. It has no `-o`.
pub struct Pass {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub environment: Environment,
}

pub struct Preprocessing(Running, NamedTempFile);

pub struct Output {
    pub succeeded: bool,
    pub text: Vec<u8>,
}

impl Pass {
    /// Asks `nvcc --dryrun` how it would have the user's C++ sources read. MSVC's steps are spelt otherwise, so they
    /// give none.
    pub fn all_of(nvcc: &Compiler, arguments: &[OsString], environment: &Environment) -> Vec<Self> {
        let dry_run = |more: &[&str]| {
            let output = child::output(nvcc.command(environment).arg("--dryrun").args(arguments).args(more), DEADLINE);
            output.ok().filter(|output| output.succeeded).map(|output| output.stderr)
        };
        // With several threads, a dry run often stops halfway. An nvcc before 11.2 has no such option.
        let printed = dry_run(&["--threads=1"]).or_else(|| dry_run(&[])).unwrap_or_default();
        let (mut passes, mut environment) = (Vec::new(), environment.clone());
        for step in printed.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"#$ ")) {
            let words = text::of_bytes(step);
            if let Some((name @ ("PATH" | "LD_LIBRARY_PATH"), _)) = words.split_once('=') {
                environment.set(name, text::os_string(&step[name.len() + 1..]));
            } else if words.contains(" -x c++ ") && !words.contains(".cudafe1.cpp") && !words.contains("/link.stub") {
                let end = step.windows(4).rposition(|part| part == b" -o ").unwrap_or(step.len());
                let code = text::os_string(&[&step[..end], b" \"$@\""].concat());
                let arguments = vec!["-c".into(), code, "sh".into()];
                passes.push(Self { program: "/bin/sh".into(), arguments, environment: environment.clone() });
            }
        }
        passes
    }

    fn values_of(&self, option: &str) -> Vec<String> {
        let words = text::list(self.arguments.iter().map(text::of), " ");
        words.split([' ', '"']).filter_map(|word| word.strip_prefix(option)).map(str::to_owned).collect()
    }

    /// The number of the arch that the pass is for. `None` for the host's pass.
    pub fn arch(&self) -> Option<u16> {
        Some(self.values_of(ARCH_MACRO).first()?.parse::<u16>().ok()? / 10)
    }

    pub fn standard(&self) -> Option<Vec<u8>> {
        self.values_of("-std=").pop().map(Vec::from)
    }

    pub fn start(&self, options: impl IntoIterator<Item: AsRef<OsStr>>) -> Option<Preprocessing> {
        let (mut command, output) = (self.environment.command(&self.program), NamedTempFile::new().ok()?);
        command.args(&self.arguments).args(["-E", "-w", "-o"]).arg(output.path()).args(options);
        Some(Preprocessing(Running::start(&command).ok()?, output))
    }
}

impl Preprocessing {
    pub fn finish(self) -> Option<Output> {
        Some(Output { succeeded: self.0.finish(DEADLINE).ok()?.succeeded, text: fs::read(self.1.path()).ok()? })
    }
}

/// The options that define the macros of a toolkit which has this arch.
pub fn macros_for(arch: &Arch) -> Vec<String> {
    let number = arch.number;
    let mut options = vec!["-U__CUDA_ARCH__".to_owned(), format!("{ARCH_MACRO}{number}0")];
    if arch.suffix != Suffix::Plain {
        options.push(format!("-D__CUDA_ARCH_FAMILY_SPECIFIC__={number}0"));
    }
    if arch.suffix == Suffix::Chip {
        options.extend([format!("-D__CUDA_ARCH_SPECIFIC__={number}0"), format!("-D__CUDA_ARCH_FEAT_SM{number}_ALL")]);
    }
    options
}

/// A line such as `# 12 "op.cu" 2`, which gives the number and the file of the next line.
pub struct Marker {
    pub number: u32,
    pub file: PathBuf,
    /// 1 opens the file, 2 returns to it, and 3 marks a system header.
    pub flags: Vec<u8>,
}

impl Marker {
    pub fn read(line: &[u8]) -> Option<Self> {
        let mut parts = line.strip_prefix(b"# ")?.splitn(2, |byte| *byte == b' ');
        let number = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
        let (mut quoted, mut name) = (parts.next()?.strip_prefix(b"\"")?.iter().copied(), Vec::new());
        loop {
            match quoted.next()? {
                b'"' => return Some(Self { number, file: text::os_string(&name).into(), flags: quoted.collect() }),
                b'\\' => name.push(quoted.next()?),
                byte => name.push(byte),
            }
        }
    }
}

/// The file's full path. `None` for a header of the toolkit, the system or PyTorch.
pub fn users_file(name: &Path, nvcc: &Compiler) -> Option<String> {
    let (path, toolkit) = (dunce::canonicalize(name).ok()?, root_of(nvcc.identity()));
    // A conda environment holds the user's packages as well as the toolkit.
    let theirs = [toolkit.join("include"), toolkit.join("targets"), "/usr/include".into()];
    let shown = text::of(&path);
    let is_theirs =
        theirs.iter().any(|folder| path.starts_with(folder)) || OTHER_PEOPLES.iter().any(|part| shown.contains(part));
    (!is_theirs).then_some(shown)
}
