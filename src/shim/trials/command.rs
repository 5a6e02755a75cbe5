//! A failed compile as a command that can be tried again, and that writes nothing into the build.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::resolve::{Lesson, Need};
use crate::rewrite::amendment::year_of;
use crate::rewrite::nvcc::Request;
use crate::sys::{Environment, platform, text};
use crate::toolkit::prefix::Prefix;
use crate::variables;

/// The options whose value is a place to write to.
const OUTPUT_OPTIONS: [&str; 11] = [
    "-o",
    "--output-file",
    "-odir",
    "--output-directory",
    "-MF",
    "--dependency-output",
    "-keep-dir",
    "--keep-dir",
    "-dumpdir",
    "-dumpbase",
    "-dumpbase-ext",
];
/// The standard of nvcc and gcc where a command names none.
const USUAL_STANDARD: u8 = 17;

pub struct TrialCommand {
    is_nvccs: bool,
    arguments: Vec<OsString>,
    /// The headers of the toolkit that has failed. A toolkit that was fetched for a trial has no libraries of its own.
    spare_headers: PathBuf,
    pub names_targets: bool,
    pub host_compiler: OsString,
    pub standard: u8,
}

impl TrialCommand {
    pub fn of_nvcc(arguments: &[OsString], request: &Request, prefix: &Prefix) -> Self {
        // A trial stops as early as it can fail, so it never links.
        let no_link = request.links().then(|| "-c".into());
        Self {
            is_nvccs: true,
            arguments: without_outputs_or_toolkit(arguments, prefix).into_iter().chain(no_link).collect(),
            spare_headers: prefix.root.join("include"),
            names_targets: !request.flags.is_empty(),
            host_compiler: request.host_compilers.last().map_or_else(|| "g++".into(), |(name, _)| name.clone()),
            standard: request.standards.last().map_or(USUAL_STANDARD, |(standard, _)| year_of(standard)),
        }
    }

    /// gcc hands its compiler its own options in a variable, each in single quotes.
    pub fn of_gcc(source: &[u8], prefix: &Prefix, environment: &Environment) -> Option<Self> {
        let options = shlex::bytes::split(environment.get("COLLECT_GCC_OPTIONS")?.as_encoded_bytes())?;
        let standard =
            options.iter().rev().find_map(|option| option.strip_prefix(b"-std=")).map_or(USUAL_STANDARD, year_of);
        let writes_a_file =
            |option: &&Vec<u8>| [&b"-M"[..], b"-save-temps"].iter().any(|start| option.starts_with(start));
        let is_a_dependency_option = |option: &[u8]| [&b"-MF"[..], b"-MT", b"-MQ"].contains(&option);
        let kept = options.iter().enumerate().filter(|(at, option)| {
            !writes_a_file(option) && !options[..*at].last().is_some_and(|before| is_a_dependency_option(before))
        });
        let mut arguments =
            without_outputs_or_toolkit(&kept.map(|(_, option)| text::os_string(option)).collect::<Vec<_>>(), prefix);
        arguments.extend(["-fsyntax-only".into(), "-xc++".into(), text::os_string(source)]);
        let host_compiler = environment.get("COLLECT_GCC")?;
        Some(Self {
            is_nvccs: false,
            arguments,
            spare_headers: prefix.root.join("include"),
            names_targets: true,
            host_compiler,
            standard,
        })
    }

    pub fn digest(&self) -> u64 {
        text::digest(self.arguments.join("\0".as_ref()))
    }

    /// Runs the compile under `run --auto` with this toolkit and these lessons, so that it gets the usual mends too.
    /// The error is what it has printed.
    pub fn try_with(&self, nvcc: &Path, lessons: &[Lesson], environment: &Environment) -> Result<(), String> {
        let mut environment = environment.clone();
        environment.unset(variables::EVENTS);
        environment.set(variables::LOG, "off");
        environment.set(variables::TRIAL, text::json(&lessons));
        let other_host = lessons
            .iter()
            .find_map(|lesson| if let Need::HostCompiler(path) = &lesson.need { Some(&path.0) } else { None });
        let run = || -> io::Result<_> {
            let scratch = tempfile::tempdir()?;
            let mut trial = environment.command(platform::own_executable()?);
            trial.args(["run", "--auto", "--offline", "--retries", "1", "--nvcc"]).arg(nvcc);
            trial.args(environment.get(variables::PYTHON).into_iter().flat_map(|python| ["--python".into(), python]));
            if self.is_nvccs {
                trial.args(["--", "nvcc", "-odir"]).arg(scratch.path()).arg("--keep-dir").arg(scratch.path());
                trial.arg(OsString::from_iter(["-Xcompiler=-idirafter,".as_ref(), self.spare_headers.as_os_str()]));
            } else {
                trial
                    .arg("--")
                    .arg(other_host.unwrap_or(&self.host_compiler))
                    .arg("-idirafter")
                    .arg(&self.spare_headers);
            }
            #[cfg(unix)]
            platform::end_with_us(&mut trial);
            trial.args(&self.arguments).stdin(Stdio::null()).output()
        };
        let output = run().map_err(|cause| cause.to_string())?;
        tracing::debug!(?nvcc, ?lessons, status = ?output.status, "tried the compile");
        if output.status.success() { Ok(()) } else { Err(text::of_bytes(&output.stderr)) }
    }
}

/// An option that names a folder of the failed toolkit would hide the one that is tried.
fn without_outputs_or_toolkit(arguments: &[OsString], prefix: &Prefix) -> Vec<OsString> {
    let is_in_the_toolkit = |word: &OsString| text::of(word).contains(&text::of(&prefix.root));
    let (mut kept, mut arguments) = (Vec::new(), arguments.iter().peekable());
    while let Some(argument) = arguments.next() {
        let word = text::of(argument);
        let names_a_folder =
            ["-I", "-isystem", "-L"].contains(&&*word) && arguments.peek().is_some_and(|next| is_in_the_toolkit(next));
        let has_gcc_keep_files = ["-Xcompiler", "--compiler-options"].contains(&&*word)
            && arguments.peek().is_some_and(|next| text::of(next).starts_with("-save-temps"));
        if OUTPUT_OPTIONS.contains(&&*word) || names_a_folder || has_gcc_keep_files {
            arguments.next();
        } else if !is_in_the_toolkit(argument)
            && !word.starts_with("-Xcompiler=-save-temps")
            && !word.split_once('=').is_some_and(|(option, _)| OUTPUT_OPTIONS.contains(&option))
        {
            kept.push(argument.clone());
        }
    }
    kept
}
