//! Makes a prefix, or refreshes one. There is no lock to go stale or to be missing on a network
//! file system: a new prefix appears by one rename, and an old one changes by one rename a file.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::place::{self, builds_cope_with_quotes, needs_quotes, noexec};
use super::{CACHE_KEYS, MARKER, MARKER_HEADING, Prefix, RECORD, Record, VERSION_FILE, links};
use crate::advice::{Error, Result};
use crate::report;
use crate::rewrite::nvcc::Toolkit;
use crate::sys::{Environment, Stored, folders, platform, quoted, size_and_time, text, write_folder, write_if_changed};
use crate::toolkit::host::HostCompilers;
use crate::toolkit::prefix::layout::{Extras, Layout};
use crate::toolkit::{Compiler, locate_behind_wrapper, probe};

const ELSEWHERE: &str = "set XDG_DATA_HOME, or give setup a --prefix, that you can write to and run programs from";

/// A prefix that is ready to be activated.
pub struct Ready {
    pub prefix: Prefix,
    pub record: Record,
    pub toolkit: Toolkit,
}

impl Ready {
    fn new(prefix: Prefix, record: Record) -> Result<Self> {
        let toolkit = record.toolkit().ok_or_else(|| Error::new("the prefix's record can't be read"))?;
        Ok(Self { prefix, record, toolkit })
    }

    pub fn host_compilers<'a>(&self, environment: &'a Environment) -> HostCompilers<'a> {
        HostCompilers { nvcc: self.record.compiler(), release: self.toolkit.release, environment }
    }

    /// A file whose content changes whenever one command could give another object.
    pub fn cache_key(&self, settings: &str, environment: &Environment) -> io::Result<PathBuf> {
        let content = format!("{}\n{}\n{settings}\n", shim_identity()?, self.record.toolkit_identity());
        let write_below = |base: &Path| {
            let path = base.join(CACHE_KEYS).join(format!("{:016x}", text::digest(&content)));
            if !path.is_file() {
                links::make_real_folder(&base.join(CACHE_KEYS))?;
                write_if_changed(&path, &content)?;
            }
            Ok(path)
        };
        write_below(&self.prefix.root).or_else(|cause: io::Error| {
            let mut fallbacks = folders::fallbacks(environment).into_iter();
            write_below(&fallbacks.find(|folder| platform::claim_private_folder(folder).is_ok()).ok_or(cause)?)
        })
    }
}

/// The toolkit that a prefix is to stand for.
pub struct PrefixSource<'a> {
    compiler: &'a Compiler,
    program: PathBuf,
    extras: Extras,
    environment: &'a Environment,
}

impl<'a> PrefixSource<'a> {
    pub fn new(compiler: &'a Compiler, extras: Extras, environment: &'a Environment) -> Self {
        let program = compiler.program.clone().or_else(|| locate_behind_wrapper(compiler, environment));
        Self { compiler, program: program.unwrap_or_else(|| compiler.path.clone()), extras, environment }
    }

    /// Makes or reuses the toolkit's own prefix. `thorough` checks every link, not just the time stamps.
    pub fn prepare(&self, thorough: bool) -> Result<Ready> {
        let (places, mut first_fault) = place::places(&self.prefix_name(), &self.compiler.path, self.environment);
        for prefix in places {
            let prepared = match place::claim(&prefix, self.environment) {
                Ok(()) => self.refresh(prefix, thorough)?,
                Err(fault) => Err(fault),
            };
            match prepared {
                Ok(ready) => {
                    self.warn_of_place(&ready.prefix.root, first_fault);
                    return Ok(ready);
                }
                Err(fault) => drop(first_fault.get_or_insert(fault)),
            }
        }
        Err(Error::new(first_fault.unwrap_or_else(|| "there is no folder to keep a prefix in".to_owned()))
            .hint(ELSEWHERE))
    }

    /// The inner error says why the prefix can't be written there, when another place may still do.
    fn refresh(&self, prefix: Prefix, thorough: bool) -> Result<Result<Ready, String>> {
        if let Some(record) =
            prefix.record().filter(|record| !thorough && self.matches(record) && is_current(&prefix, record))
        {
            tracing::debug!(root = ?prefix.root, "the prefix is current");
            return Ready::new(prefix, record).map(Ok);
        }
        tracing::debug!(root = ?prefix.root, "making or refreshing the prefix");
        self.check_place(&prefix.root)?;
        let (record, layout) = self.survey()?;
        if let Err(cause) = write(&prefix, &record, &layout) {
            let fault = cannot_write(&prefix, &cause).message;
            // An old prefix still compiles correctly: its shim probes when the record is stale.
            if thorough || !prefix.shim().is_file() || prefix.real_nvcc().is_none() {
                return Ok(Err(fault));
            }
            report::say(&format!("warning: {fault}; using it as it is"));
        }
        Ready::new(prefix, record).map(Ok)
    }

    fn warn_of_place(&self, root: &Path, fault_elsewhere: Option<String>) {
        let warning = if needs_quotes(root) && !builds_cope_with_quotes(&self.compiler.path) {
            format!("some builds don't quote a path like {}, and will fail", text::of(root))
        } else if let Some(fault) = fault_elsewhere {
            format!("{fault}; using {}, which may not last", text::of(root))
        } else {
            return;
        };
        report::say(&format!("warning: {warning}. Set XDG_DATA_HOME to choose another folder"));
    }

    pub fn prepare_at(&self, folder: &Path) -> Result<Ready> {
        let root = dunce::canonicalize(folder).or_else(|_| std::path::absolute(folder));
        let prefix = Prefix { root: root.map_err(|cause| Error::io("find", folder, &cause))?.components().collect() };
        if !platform::can_execute_in(&prefix.root) {
            return Err(Error::new(noexec(&prefix.root)).hint("give --prefix another folder"));
        }
        self.check_place(&prefix.root)?;
        let (record, layout) = self.survey()?;
        write(&prefix, &record, &layout).map_err(|cause| cannot_write(&prefix, &cause))?;
        Ready::new(prefix, record)
    }

    /// Built programs point into the prefix, so this must never change.
    fn prefix_name(&self) -> String {
        let mut key = self.compiler.path.as_os_str().to_owned();
        if self.program != self.compiler.path {
            key.extend(["\0".as_ref(), self.program.as_os_str()]);
        }
        if !self.extras.is_empty() {
            key.push(format!("\0{}", text::json(&self.extras)));
        }
        let toolkit = self.program.ancestors().nth(2).and_then(Path::file_name).unwrap_or_default();
        let readable =
            toolkit.as_encoded_bytes().iter().filter(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
        let readable: String = readable.take(32).map(|byte| char::from(*byte)).collect();
        let readable = readable.trim_start_matches(['.', '-']);
        format!("{}-{:016x}", if readable.is_empty() { "cuda" } else { readable }, text::digest(key))
    }

    fn matches(&self, record: &Record) -> bool {
        record.compiler() == *self.compiler && record.program() == self.program && record.extras == self.extras
    }

    fn survey(&self) -> Result<(Record, Layout)> {
        let description = probe::describe(self.compiler, self.environment)?;
        let layout = Layout::of(&self.program, &self.extras);
        Ok((Record::new(self.compiler, &self.program, description, &layout, self.extras.clone()), layout))
    }

    fn check_place(&self, root: &Path) -> Result<()> {
        let shown = quoted(root);
        // The folder is listed first, since another process may make it a prefix in between.
        let is_free = match fs::read_dir(root) {
            Ok(entries) => entries.flatten().all(|entry| links::is_unfinished(&entry)),
            Err(_) => root.symlink_metadata().is_err(),
        };
        match Prefix::at(root).map(|prefix| prefix.real_nvcc()) {
            None if !is_free => Err(Error::new(format!("{shown} is not empty, and is not a prefix of nvcc-shim"))
                .hint("give --prefix a new or empty folder")),
            Some(Some(nvcc)) if nvcc != self.compiler.path => {
                Err(Error::new(format!("{shown} is the prefix of another toolkit, {}", text::of(nvcc)))
                    .detail("programs built with a prefix load its libraries, so it never switches toolkit")
                    .hint(format!("choose another folder, or first run: nvcc-shim remove --prefix {shown}")))
            }
            _ => Ok(()),
        }
    }
}

fn cannot_write(prefix: &Prefix, cause: &io::Error) -> Error {
    Error::io("write the prefix", &prefix.root, cause).hint(ELSEWHERE)
}

fn is_current(prefix: &Prefix, record: &Record) -> bool {
    record.has_same_compiler()
        && record.has_same_files()
        && record.toolkit().is_some()
        && has_current_shim(prefix, record)
}

fn write(prefix: &Prefix, record: &Record, layout: &Layout) -> io::Result<()> {
    if prefix.root.exists() {
        return fill(prefix, record, layout);
    }
    let parent = prefix.root.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(parent)?;
    links::sweep(parent);
    write_folder(&prefix.root, |new| fill(&Prefix { root: new.to_owned() }, record, layout))
}

fn fill(prefix: &Prefix, record: &Record, layout: &Layout) -> io::Result<()> {
    write_if_changed(&prefix.root.join(MARKER), &format!("{MARKER_HEADING}{}\n", text::pack(record.compiler().path)))?;
    prefix.set_links(&layout.links)?;
    // Without this file, Meson takes the version for 0.0.
    if let Some(toolkit) = record.toolkit().filter(|_| !layout.links.contains_key(Path::new(VERSION_FILE))) {
        write_if_changed(&prefix.root.join(VERSION_FILE), &format!("CUDA Version {}\n", toolkit.release.in_full()))?;
    }
    record.save(&prefix.root.join(RECORD))?;
    if has_current_shim(prefix, record) {
        return Ok(());
    }
    // The shim is copied, so that the prefix outlives the environment that nvcc-shim was installed in.
    links::place(&prefix.shim(), |new| {
        let mut copy = File::create_new(new)?;
        io::copy(&mut File::open(platform::own_executable()?)?, &mut copy)?;
        platform::make_executable(&copy)?;
        copy.set_modified(shim_time(record)?)
    })
}

fn shim_identity() -> io::Result<String> {
    Ok(format!("nvcc-shim {} {}", env!("CARGO_PKG_VERSION"), size_and_time(&platform::own_executable()?.metadata()?)))
}

/// ccache knows a compiler by its size and time, and every prefix's shim has the same size. So the
/// time is drawn, from the 2010s, by the shim's and the toolkit's identities.
fn shim_time(record: &Record) -> io::Result<SystemTime> {
    const YEAR_2010: u64 = 1_262_304_000;
    const TEN_YEARS: u64 = 315_360_000;
    let digest = text::digest(shim_identity()? + &record.toolkit_identity());
    // Some file systems keep only even seconds.
    Ok(UNIX_EPOCH + Duration::from_secs(YEAR_2010 + ((digest % TEN_YEARS) & !1)))
}

fn has_current_shim(prefix: &Prefix, record: &Record) -> bool {
    let compare = || {
        let (copy, own) = (prefix.shim().metadata()?, platform::own_executable()?.metadata()?);
        io::Result::Ok(
            platform::is_executable(&copy) && copy.len() == own.len() && copy.modified()? == shim_time(record)?,
        )
    };
    compare().unwrap_or(false)
}
