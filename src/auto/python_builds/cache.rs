//! Takes the wheels that were built against a lent PyTorch out of the caches of pip and uv.
//!
//! Neither tool knows of the loan, so it would serve such a wheel to any environment, whatever its PyTorch.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use walkdir::WalkDir;

use super::command::PythonCommand;
use super::products::Product;
use crate::auto::build_tool::BuildTool;
use crate::sys::{Environment, Stamp, child, glob, text};

/// A tool's cache of built wheels, as it was before the loan.
pub struct WheelCache {
    folder: PathBuf,
    before: Vec<Stamp>,
}

impl WheelCache {
    /// `None` where the command uses no cache.
    pub fn of(command: &PythonCommand, environment: &Environment) -> Option<Self> {
        let (program, arguments) = command.launcher().split_first()?;
        let mut question = environment.command(program);
        question.args(arguments).args(["cache", "dir"]);
        if let Some(named) = command.arguments.values(&["--cache-dir"]).last() {
            question.arg("--cache-dir").arg(named);
        }
        let answer = (command.tool != BuildTool::Setuptools).then(|| child::output(&question, Duration::from_secs(60)));
        let answer = answer?.ok()?;
        let lines = answer.stdout.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end);
        let folder = command.here.join(text::os_string(lines.rev().find(|line| !line.is_empty())?));
        let mut cache = Self { folder, before: Vec::new() };
        cache.before = cache.wheels().collect();
        Some(cache)
    }

    /// The tools' own commands for this would drop every version of a package, and uv's waits for each running uv.
    pub fn drop_new_wheels_for_pytorch(&self) {
        for wheel in self.wheels().filter(|wheel| !self.before.contains(wheel)) {
            if Product::read(wheel.path()).is_some_and(|product| product.uses_pytorch()) {
                // Beside each wheel, uv keeps a link to its unpacked files.
                for file in [wheel.path(), &wheel.path().with_extension("")] {
                    let _ = fs::remove_file(file);
                }
            }
        }
    }

    fn wheels(&self) -> impl Iterator<Item = Stamp> {
        let of_tools = [glob(&self.folder, "wheels"), glob(&self.folder, "sdists-v*")].concat();
        let is_no_source = |entry: &walkdir::DirEntry| entry.file_name() != "src";
        let files = of_tools.into_iter().flat_map(move |it| WalkDir::new(it).into_iter().filter_entry(is_no_source));
        let wheels = files.flatten().filter(|file| file.path().extension().is_some_and(|ending| ending == "whl"));
        wheels.map(|wheel| Stamp::of(wheel.path()))
    }
}
