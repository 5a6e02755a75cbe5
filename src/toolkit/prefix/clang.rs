//! Keeps clang, which compiles CUDA without nvcc, on the toolkit that it would use without us.
//!
//! clang takes the folder above the real path of the first `ptxas` on PATH. An activation would thus move it to the
//! prefix's toolkit, which may be too new for it, or lack an `include` at its top. So it gets a stand-in:
//!
//! ```text
//! path/ptxas -> ../bin/ptxas   first on PATH; by this name it runs the prefix's ptxas, for other tools
//! bin, include, nvvm, ...      clang's toolkit
//! headers                      the prefix's search headers, each of which gives way to clang's in CUDA code
//! ```

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Ready;
use super::layout::SEARCH_HEADERS;
use crate::sys::shell::Shell;
use crate::sys::{Environment, Stamp, folders, glob, platform, text, write_folder};
use crate::toolkit::contents::root_of;

/// Where clang looks when PATH leads it to no toolkit.
const USUAL_PLACES: [&str; 2] = ["/usr/local/cuda", "/usr/lib/cuda"];

pub struct ClangsToolkit(PathBuf);

impl ClangsToolkit {
    /// `base` holds no activation. `None` where there is no clang, or where the prefix leads it the right way.
    pub fn stand_in(ready: &Ready, base: &Environment) -> Option<Self> {
        let prefix = &ready.prefix.root;
        let toolkit_above = |ptxas: &Path| dunce::canonicalize(ptxas).ok().map(|ptxas| root_of(&ptxas).to_owned());
        let ours = toolkit_above(&prefix.join("bin/ptxas")).filter(|_| cfg!(unix))?;
        let on_path = base.find_program("ptxas").and_then(|ptxas| toolkit_above(&ptxas));
        let mut candidates = on_path.into_iter().chain(USUAL_PLACES.iter().flat_map(dunce::canonicalize));
        let toolkit =
            match candidates.find(|root| ["include", "nvvm/libdevice"].iter().all(|it| root.join(it).is_dir())) {
                Some(own) => (own != ours).then_some(own)?,
                // Where clang had no toolkit, `--auto` gives it ours.
                None => ready.record.extras.has_search_folders.then(|| prefix.clone())?,
            };
        if !has_clang(base) {
            return None;
        }
        let key = text::json(&(text::pack(&toolkit), Stamp::of(&prefix.join(SEARCH_HEADERS))));
        let folder = folders::first_that_suits(base, |it| platform::can_write_in(it) && platform::can_execute_in(it))?;
        let folder = folder.join(format!("clang/{:016x}", text::digest(key)));
        let written = write_folder(&folder, |new| fill(new, &toolkit, prefix, base));
        tracing::debug!(?toolkit, ?folder, ?written, "clang gets a stand-in");
        written.ok().map(|()| Self(folder))
    }

    /// This folder goes on PATH, ahead of the prefix's `bin`.
    pub fn programs(&self) -> PathBuf {
        self.0.join("path")
    }

    /// The folder that C++ searches in place of one of the prefix's search headers.
    pub fn in_place_of(&self, headers: PathBuf) -> PathBuf {
        let below = if headers.ends_with(SEARCH_HEADERS) { None } else { headers.file_name() };
        let forwarding: PathBuf = [self.0.as_os_str(), "headers".as_ref()].into_iter().chain(below).collect();
        if forwarding.is_dir() { forwarding } else { headers }
    }
}

fn has_clang(environment: &Environment) -> bool {
    let is_named = |name| environment.get(name).is_some_and(|value| text::of(value).contains("clang"));
    ["CXX", "CUDACXX"].into_iter().any(is_named)
        || environment.search_path().any(|folder| !glob(&folder, "clang++*").is_empty())
}

fn fill(new: &Path, toolkit: &Path, prefix: &Path, base: &Environment) -> io::Result<()> {
    ["bin", "path"].iter().try_for_each(|name| fs::create_dir(new.join(name)))?;
    for name in ["include", "lib", "lib64", "nvvm", "version.txt"] {
        platform::link_file(&toolkit.join(name), &new.join(name))?;
    }
    // Debian's toolkit has an empty `bin`, and clang then takes the programs on PATH.
    let program = |name: &str| {
        let own = toolkit.join("bin").join(name);
        if own.exists() { own } else { base.find_program(name).unwrap_or(own) }
    };
    for name in ["fatbinary", "nvlink"] {
        platform::link_file(&program(name), &new.join("bin").join(name))?;
    }
    let [clangs, ours] = [program("ptxas"), prefix.join("bin/ptxas")].map(|path| Shell::Sh.quote(path.as_os_str()));
    let mut ptxas = File::create_new(new.join("bin/ptxas"))?;
    writeln!(ptxas, "#!/bin/sh\ncase $0 in */bin/ptxas) exec {clangs} \"$@\" ;; esac\nexec {ours} \"$@\"")?;
    platform::make_executable(&ptxas)?;
    platform::link_file(Path::new("../bin/ptxas"), &new.join("path/ptxas"))?;
    if toolkit == prefix { Ok(()) } else { forward_headers(&prefix.join(SEARCH_HEADERS), &new.join("headers")) }
}

/// clang searches `CPLUS_INCLUDE_PATH` ahead of its toolkit, and would mix two releases' headers.
fn forward_headers(from: &Path, to: &Path) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(from).follow_links(true).into_iter().flatten() {
        let name = entry.path().strip_prefix(from).map_err(io::Error::other)?;
        if entry.file_type().is_dir() {
            fs::create_dir_all(to.join(name))?;
            continue;
        }
        let (name_text, path) = (text::of(name), entry.path().as_os_str().as_encoded_bytes());
        let choice = format!(
            "#if defined(__clang__) && defined(__CUDA__) && __has_include_next(<{name_text}>)\n\
             #include_next <{name_text}>\n#else\n#include \""
        );
        fs::write(to.join(name), [choice.as_bytes(), path, b"\"\n#endif\n"].concat())?;
    }
    Ok(())
}
