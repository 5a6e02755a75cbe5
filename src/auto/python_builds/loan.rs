//! Lends the installed PyTorch to isolated builds.
//!
//! `--no-build-isolation` would leave every package of the command without its other build requirements. So the builds
//! stay isolated, and `sitecustomize.py` lets them import this one package from outside.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Serialize;
use zip::write::SimpleFileOptions;

use crate::sys::text::{self, Packed};
use crate::sys::{Environment, folders, platform, write_folder};
use crate::toolkit::pytorch::{self, Packages};
use crate::variables;

const HOOK: &str = include_str!("sitecustomize.py");
const CONSTRAINTS: &str = "constraints.txt";
const ESCAPED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b':');

/// `sitecustomize.py` reads this as `loan.json`.
#[derive(Serialize)]
pub struct Loan {
    torch: Packed,
    folders: Vec<Packed>,
    /// The name of an empty wheel with the installed version. It meets a build's requirement with no download.
    placeholder: Option<String>,
    /// Whether a build that has fetched a PyTorch of its own gets this one all the same.
    replaces_fetched: bool,
    variable: &'static str,
    #[serde(skip)]
    pub version: String,
}

impl Loan {
    pub fn of(packages: &Packages, replaces_fetched: bool, has_placeholder: bool) -> Option<Self> {
        let torch = packages.torch_folder()?;
        let version = pytorch::version_in(torch).unwrap_or_default();
        let fits_a_name = !version.is_empty() && version.chars().all(|c| c.is_ascii_alphanumeric() || ".+".contains(c));
        Some(Self {
            torch: Packed::new(torch),
            folders: packages.searched().map(Packed::new).collect(),
            placeholder: (has_placeholder && fits_a_name).then(|| format!("torch-{version}-py3-none-any.whl")),
            replaces_fetched,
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
