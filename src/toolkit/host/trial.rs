//! The test compiles.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{HostCompilers, glibc};
use crate::rewrite::nvcc::FLAG_VARIABLES;
use crate::sys::child::{self, Finished};
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, Stamp};
use crate::variables;

/// CUDA 11.5 accepts gcc 11, and then fails in its `<functional>`.
const KERNEL: &str = "#include <cstdlib>\n#include <functional>\n__global__ void kernel(int *out) { *out = 1; }\n";
/// Uses the parts of libstdc++ that gain symbols from one gcc to the next.
const PROGRAM: &str = "\
#include <exception>
#include <iostream>
#include <sstream>
#include <vector>
int main(int count, char **) {
  std::vector<int> numbers(count);
  std::stringstream text;
  text << numbers.size();
  try { std::rethrow_exception(std::make_exception_ptr(0)); } catch (int code) { std::cout << text.str(); return code; }
}
";
/// What nvcc prints when the host compiler is at fault, and not the toolkit, the disk or the like.
const BLAMES: [&str; 7] = [
    "unsupported GNU version",
    "unsupported clang version",
    "No supported gcc/g++ host compiler found",
    "Failed to preprocess host compiler properties",
    "Host compiler targets unsupported OS",
    "cc1plus': execvp",
    "cannot execute",
];
/// An error in a file below one of these folders is in the compiler's own headers.
const COMPILERS_FOLDERS: [&str; 3] = ["/c++/", "/lib/gcc/", "/lib/clang/"];
const DEADLINE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trial {
    Works,
    NeedsGlibcMend,
    /// nvcc fails with the compiler. The text is the line of the output that says why.
    Rejected(String),
}

impl HostCompilers<'_> {
    /// The error is a failure that says nothing of the host compiler.
    pub fn trial(&self, name: Option<&OsStr>, is_forced: bool) -> Result<Trial, String> {
        // nvcc reads this itself, from some release on.
        let default = self.environment.get("NVCC_CCBIN").filter(|_| name.is_none());
        let mut files = files_behind(name.or(default.as_deref()), self.environment);
        files.extend([self.nvcc.path.clone(), self.nvcc.identity().with_file_name("nvcc.profile")]);
        let names = [name, default.as_deref()].map(|name| name.map(Packed::new));
        let question = (KERNEL, glibc::CONTENT, self.release, names, is_forced, stamps(&files));
        self.environment.cached("host-compiler", &question, || Ok((self.try_out(name, is_forced)?, Vec::new())))
    }

    /// Compiles the test kernel with nvcc's variables as the user has them, and nothing mended.
    pub fn compile_with_users_flags(&self) -> io::Result<Finished> {
        self.compile_kernel(&[], self.environment.clone())
    }

    fn compile_kernel(&self, options: &[&OsStr], mut environment: Environment) -> io::Result<Finished> {
        let scratch = tempfile::tempdir()?;
        let (source, object) = (scratch.path().join("kernel.cu"), scratch.path().join("kernel.o"));
        fs::write(&source, KERNEL)?;
        // A shim behind a wrapper would change the answer.
        environment.set(variables::MODE, "off");
        environment.set("LC_ALL", "C");
        child::output(
            self.nvcc.command(&environment).arg("-c").arg(source).arg("-o").arg(object).args(options),
            DEADLINE,
        )
    }

    fn try_out(&self, name: Option<&OsStr>, is_forced: bool) -> Result<Trial, String> {
        let mut environment = self.environment.clone();
        // A bad target in nvcc's variables would hide the answer.
        FLAG_VARIABLES.into_iter().for_each(|name| environment.unset(name));
        let mut options: Vec<&OsStr> = name.into_iter().flat_map(|name| ["-ccbin".as_ref(), name]).collect();
        if is_forced {
            options.push("-allow-unsupported-compiler".as_ref());
        }
        let with_glibc_mend = || {
            let headers = tempfile::tempdir()?;
            glibc::ensure(headers.path())?;
            self.compile_kernel(
                &[&options[..], &["-I".as_ref(), headers.path().as_os_str()]].concat(),
                environment.clone(),
            )
        };

        let mut output = self.compile_kernel(&options, environment.clone()).map_err(|cause| cause.to_string())?;
        if output.succeeded {
            return Ok(Trial::Works);
        }
        if glibc::is_the_fault(&output.text()) {
            output = with_glibc_mend().map_err(|cause| cause.to_string())?;
            if output.succeeded {
                return Ok(Trial::NeedsGlibcMend);
            }
        }
        if blames_the_host_compiler(&output.text()) {
            Ok(Trial::Rejected(output.complaint()))
        } else {
            Err(output.complaint())
        }
    }

    /// Whether a program links and runs when the system's compiler links what this one compiled, as builds do.
    pub fn suits_the_systems_library(&self, compiler: &Path) -> bool {
        let system = ["c++", "g++"].into_iter().find_map(|name| self.environment.find_program(name));
        let linker = system.unwrap_or_else(|| compiler.to_owned());
        self.try_with_program("c++-library", &stamps(&[compiler.to_owned(), linker.clone()]), |folder| {
            // Where TMPDIR is mounted noexec, the link must be enough.
            Ok(self.passes(folder, compiler, ["-c", "main.cpp"])?
                && self.passes(folder, &linker, ["main.o", "-o", "main"])?
                && self.passes(folder, &folder.join("main"), [""; 0]).unwrap_or(true))
        })
    }

    /// CMake links with the build's own C++ compiler, but in the library folder of nvcc's. This is whether that
    /// folder spoils a link that passes without it, as the system's does for conda's gcc.
    pub fn spoils_the_builds_links(&self, replacement: &Path) -> bool {
        let named = self.environment.get("CXX").unwrap_or_else(|| "c++".into());
        let words: Vec<OsString> = if self.environment.has_program(&named) {
            vec![named]
        } else {
            text::of(&named).split_whitespace().map(OsString::from).collect()
        };
        let Some((own, options)) = words.split_first() else { return false };
        let mut files: Vec<_> = words.iter().flat_map(|word| files_behind(Some(word), self.environment)).collect();
        files.push(replacement.to_owned());
        let question = (words.iter().map(Packed::new).collect::<Vec<_>>(), stamps(&files));
        self.try_with_program("mixed-link", &question, |folder| {
            let asked =
                child::output(self.environment.command(replacement).arg("-print-file-name=libstdc++.so"), DEADLINE)?;
            let library = PathBuf::from(asked.text().trim());
            let Some(libraries) = library.parent().filter(|folder| folder.is_absolute()) else { return Ok(false) };
            let passes = |more: &[OsString]| self.passes(folder, own.as_ref(), options.iter().chain(more));
            Ok(passes(&["-c".into(), "main.cpp".into()])?
                && !passes(&["main.o".into(), "-L".into(), libraries.into()])?
                && passes(&["main.o".into()])?)
        })
    }

    /// Answers a question once, by a test in a folder that holds `PROGRAM` as `main.cpp`.
    fn try_with_program(
        &self,
        topic: &str,
        question: &impl Serialize,
        test: impl Fn(&Path) -> io::Result<bool>,
    ) -> bool {
        let try_it = || {
            let scratch = tempfile::tempdir()?;
            fs::write(scratch.path().join("main.cpp"), PROGRAM)?;
            test(scratch.path()).map(|answer| (answer, Vec::new()))
        };
        self.environment.cached(topic, &(PROGRAM, question), try_it).unwrap_or(false)
    }

    fn passes(
        &self,
        folder: &Path,
        program: &Path,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> io::Result<bool> {
        Ok(child::output(self.environment.command(program).args(arguments).current_dir(folder), DEADLINE)?.succeeded)
    }
}

fn blames_the_host_compiler(output: &str) -> bool {
    let is_in_its_headers = |line: &str| {
        let place = line.split_once(" error").map_or("", |(place, _)| place);
        COMPILERS_FOLDERS.iter().any(|folder| place.contains(folder))
    };
    let is_of_the_machine =
        ["No space left", "Disk quota", "Killed", "out of memory"].iter().any(|fault| output.contains(fault));
    !is_of_the_machine && (BLAMES.iter().any(|blame| output.contains(blame)) || output.lines().any(is_in_its_headers))
}

/// The files whose change could change the answer for a host compiler of this name.
fn files_behind(name: Option<&OsStr>, environment: &Environment) -> Vec<PathBuf> {
    let mut files = vec![PathBuf::from("/usr/include/features.h")];
    // The first program of a name may be ccache, which runs the next. gcc compiles no C++ until g++ is installed.
    let mut on_path = vec![OsStr::new("gcc"), OsStr::new("g++")];
    if let Some(named) = name.map(Path::new) {
        on_path.extend(named.file_name());
        let path = std::path::absolute(named).ok().filter(|_| named.components().count() > 1);
        files.extend(path.into_iter().flat_map(|path| [path.join("gcc"), path]));
    }
    files.extend(on_path.into_iter().flat_map(|name| environment.programs_named(name)));
    files
}

fn stamps(files: &[PathBuf]) -> Vec<Stamp> {
    files.iter().map(|file| Stamp::of(file)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_compilers_own_faults_count_against_it() {
        for (output, expected) in [
            ("crt/host_config.h:132:2: error: #error -- unsupported GNU version! gcc versions later than 11", true),
            ("/usr/include/c++/11/bits/std_function.h:435:145: error: parameter packs not expanded", true),
            ("/usr/include/x86_64-linux-gnu/c++/14/bits/c++config.h(827): error: user-defined literal", true),
            ("<command-line>: fatal error: cuda_runtime.h: No such file or directory", false),
            ("/usr/include/c++/12/tuple:1:1: fatal error: error writing to x.ii: No space left on device", false),
            ("sh: 1: cicc: not found", false),
        ] {
            assert_eq!(blames_the_host_compiler(output), expected, "{output}");
        }
    }
}
