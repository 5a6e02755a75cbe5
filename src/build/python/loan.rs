//! Lends the installed PyTorch to isolated builds.
//!
//! `--no-build-isolation` would leave every package of the command without its other build requirements. So the builds
//! stay isolated, and `sitecustomize.py` lets them import this one package from outside.
//! Neither pip nor uv knows of the loan, so the wheels that rest on it must not stay in their caches.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Serialize;
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;

use super::command::{Frontend, PythonCommand};
use super::products::Product;
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, Stamp, child, folders, glob, platform, write_folder};
use crate::toolkit::pytorch::Packages;
use crate::variables;

const HOOK: &str = include_str!("sitecustomize.py");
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

/// `sitecustomize.py` reads this as `loan.json`.
#[derive(Serialize)]
pub struct Loan {
    torch: Packed,
    folders: Vec<Packed>,
    /// The name of an empty wheel with the installed version. It meets a build's requirement with no download.
    placeholder: Option<String>,
    replaces_fetched: bool,
    variable: &'static str,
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
            variable: variables::PYTORCH_IS_LENT,
            version,
        })
    }

    pub fn has_placeholder(&self) -> bool {
        self.placeholder.is_some()
    }

    pub fn grant(&self, active: &mut Environment) -> io::Result<()> {
        let folder = self.write(active)?;
        let search_path = std::env::join_paths([folder.clone()].into_iter().chain(active.entries("PYTHONPATH")));
        active.set("PYTHONPATH", search_path.map_err(io::Error::other)?);
        // CMake looks for PyTorch among the build's packages, with no import.
        active.append("CMAKE_PREFIX_PATH", self.torch.path());
        if self.placeholder.is_some() {
            let mut files = active.get("UV_BUILD_CONSTRAINT").unwrap_or_default();
            files.push(if files.is_empty() { "" } else { " " });
            files.push(file_url(&folder.join(CONSTRAINTS)));
            active.set("UV_BUILD_CONSTRAINT", files);
        }
        Ok(())
    }

    fn write(&self, environment: &Environment) -> io::Result<PathBuf> {
        // PYTHONPATH can't hold its own separator, and uv takes only UTF-8.
        let suits = |base: &PathBuf| {
            base.to_str().is_some() && std::env::join_paths([base]).is_ok() && platform::can_write_in(base)
        };
        let base = folders::cache(environment).filter(suits).or_else(|| folders::first_that_suits(environment, suits));
        let loan = text::json(self);
        let name = format!("loan-{:016x}", text::digest([HOOK, &loan].concat()));
        let folder = base.ok_or(io::ErrorKind::PermissionDenied)?.join("python").join(name);
        write_folder(&folder, |new| {
            fs::write(new.join("sitecustomize.py"), HOOK)?;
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
