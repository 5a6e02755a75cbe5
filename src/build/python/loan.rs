//! Lends the installed PyTorch to isolated builds.
//!
//! `--no-build-isolation` would leave every package of the command without its other build requirements. So the builds
//! stay isolated, and `hook/nvcc_shim_loan.py` lets them import this one package from outside.
//! Neither pip nor uv knows of the loan, so the wheels that rest on it must not stay in their caches.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Serialize;
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;

use super::command::PythonCommand;
use super::frontend::Frontend;
use super::hook;
use super::products::Product;
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, Stamp, child, glob, write_folder};
use crate::toolkit::pytorch::Packages;
use crate::{report, variables};

const CONSTRAINTS: &str = "constraints.txt";
const ESCAPED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b':');

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Terms {
    /// Only a build that has no PyTorch of its own gets the installed one.
    LastResort,
    FirstChoice,
    /// A build doesn't even fetch one. A placeholder can fail a build, so another attempt must be able to follow.
    WithPlaceholder,
}

/// The hook reads this as `loan.json`.
#[derive(Serialize)]
pub struct Loan {
    torch: Packed,
    folders: Vec<Packed>,
    /// The name of an empty wheel with the installed version. It meets a build's requirement with no download.
    placeholder: Option<String>,
    replaces_fetched: bool,
    /// The only `sys.prefix` whose builds get the loan.
    only_for: Option<Packed>,
    #[serde(skip)]
    prefix: Option<Packed>,
    #[serde(skip)]
    pub version: String,
}

impl Loan {
    pub fn of(packages: &Packages, terms: Terms) -> Option<Self> {
        let torch = packages.torch_folder()?;
        let version = packages.pytorch_version()?;
        let fits_a_name = !version.is_empty() && version.chars().all(|c| c.is_ascii_alphanumeric() || ".+".contains(c));
        Some(Self {
            torch: Packed::new(torch),
            folders: packages.searched().map(Packed::new).collect(),
            placeholder: (terms == Terms::WithPlaceholder && fits_a_name)
                .then(|| format!("torch-{version}-py3-none-any.whl")),
            replaces_fetched: terms != Terms::LastResort,
            only_for: None,
            prefix: packages.prefix.clone(),
            version,
        })
    }

    pub fn has_placeholder(&self) -> bool {
        self.placeholder.is_some()
    }

    pub fn only_for_its_own_python(self) -> Self {
        Self { only_for: self.prefix.clone(), ..self }
    }

    /// False, with a warning, where the loan's files can't be written.
    pub fn grant(&self, active: &mut Environment) -> bool {
        let warn = |cause: &io::Error| report::say(&format!("warning: cannot lend your PyTorch to the build: {cause}"));
        let written = self.write(active).and_then(|folder| hook::install(active).map(|()| folder));
        let Ok(folder) = written.inspect_err(warn) else { return false };
        active.set(variables::LOAN, &folder);
        // CMake looks for PyTorch among the build's packages, with no import.
        active.append("CMAKE_PREFIX_PATH", self.torch.path());
        if self.placeholder.is_some() {
            let mut files = active.get("UV_BUILD_CONSTRAINT").unwrap_or_default();
            files.push(if files.is_empty() { "" } else { " " });
            files.push(file_url(&folder.join(CONSTRAINTS)));
            active.set("UV_BUILD_CONSTRAINT", files);
        }
        true
    }

    fn write(&self, environment: &Environment) -> io::Result<PathBuf> {
        let loan = text::json(self);
        let folder = hook::folder_for("loan", &loan, environment)?;
        write_folder(&folder, |new| {
            fs::write(new.join("loan.json"), &loan)?;
            let Some(wheel) = &self.placeholder else { return Ok(()) };
            self.write_placeholder(&new.join(wheel))?;
            fs::write(new.join(CONSTRAINTS), format!("torch @ {}\n", file_url(&folder.join(wheel))))
        })?;
        Ok(folder)
    }

    fn write_placeholder(&self, path: &Path) -> io::Result<()> {
        let about = format!("torch-{}.dist-info", self.version);
        let mut wheel = zip::ZipWriter::new(File::create(path)?);
        for (name, content) in [
            ("METADATA", format!("Metadata-Version: 2.1\nName: torch\nVersion: {}\n", self.version)),
            ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".to_owned()),
            ("RECORD", format!("{about}/METADATA,,\n{about}/WHEEL,,\n{about}/RECORD,,\n")),
        ] {
            wheel.start_file(format!("{about}/{name}"), SimpleFileOptions::default())?;
            wheel.write_all(content.as_bytes())?;
        }
        Ok(wheel.finish().map(drop)?)
    }
}

/// uv splits its variable at spaces, which a URL has none of.
fn file_url(path: &Path) -> String {
    let parts = path.iter().filter(|part| !Path::new(part).has_root());
    format!("file:///{}", text::list(parts.map(|part| percent_encode(part.as_encoded_bytes(), ESCAPED_IN_URL)), "/"))
}

/// A tool's cache of built wheels, as it was before the loan. Dropping this takes out the new wheels for PyTorch.
pub struct WheelCache {
    folder: PathBuf,
    before: Vec<Stamp>,
}

impl WheelCache {
    /// `None` where the command uses no cache.
    pub fn of(command: &PythonCommand, environment: &Environment) -> Option<Self> {
        let (program, arguments) = command.program.split_first().filter(|_| command.frontend != Frontend::Build)?;
        let mut question = environment.command(program);
        question.args(arguments).args(["cache", "dir"]).current_dir(Path::new(".").join(&command.here));
        if let Some(named) = command.words.values(&["--cache-dir"]).last() {
            question.arg("--cache-dir").arg(named);
        }
        let answer = child::output(&question, Duration::from_secs(60)).ok()?;
        let lines = answer.stdout.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end);
        let folder = command.here.join(text::os_string(lines.rev().find(|line| !line.is_empty())?));
        let mut cache = Self { folder, before: Vec::new() };
        cache.before = cache.wheels().collect();
        Some(cache)
    }

    fn wheels(&self) -> impl Iterator<Item = Stamp> {
        let of_tools = [glob(&self.folder, "wheels"), glob(&self.folder, "sdists-v*")].concat();
        let is_no_source = |entry: &walkdir::DirEntry| entry.file_name() != "src";
        let files = of_tools.into_iter().flat_map(move |it| WalkDir::new(it).into_iter().filter_entry(is_no_source));
        let wheels = files.flatten().filter(|file| file.path().extension().is_some_and(|ending| ending == "whl"));
        wheels.map(|wheel| Stamp::of(wheel.path()))
    }
}

impl Drop for WheelCache {
    /// The tools' own commands for this would drop every version of a package, and uv's waits for each running uv.
    fn drop(&mut self) {
        for wheel in self.wheels().filter(|wheel| !self.before.contains(wheel)) {
            if Product::read(wheel.path()).is_some_and(|product| product.uses_pytorch()) {
                // Beside each wheel, uv keeps a link to its unpacked files.
                for file in [wheel.path(), &wheel.path().with_extension("")] {
                    let _ = fs::remove_file(file);
                }
            }
        }
    }
}
