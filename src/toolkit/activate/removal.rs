//! Removes downloads, and brings them back at their old paths, which built programs point into.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::advice::{Error, Result};
use crate::cuda::{Part, Release, Releases};
use crate::report;
use crate::resolve::PartFiles;
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, Stored, folders, full_path, glob, processes, quoted};
use crate::toolkit::Compiler;
use crate::toolkit::contents::root_of;
use crate::toolkit::facts::downloads::{self, Contents, Fetched};
use crate::toolkit::fetch::{self, Fetcher};
use crate::toolkit::prefix::layout::Extras;
use crate::toolkit::prefix::{self, Prefix, PrefixSource};

/// Starts the name of a record, which lies beside the downloads.
const RECORD: &str = ".removed-";

/// What it takes to make a download again.
#[derive(Serialize, Deserialize)]
struct Removed {
    contents: Contents,
    /// The parts that came with a toolkit.
    own_parts: Vec<Part>,
    /// The parts that a toolkit took in from later downloads.
    linked_parts: Vec<Part>,
    prefixes: Vec<(Packed, Extras)>,
}

impl Stored for Removed {}

/// Whether a download falls in the range. A gcc or a tool belongs to no release, so only `*` takes it.
fn is_meant(contents: &Contents, range: Releases) -> bool {
    contents.cuda().map_or(range == Releases::ALL, |cuda| range.contains(cuda))
}

pub fn remove(range: Releases, environment: &Environment) -> Result<()> {
    let mut fetched = downloads::list(environment);
    fetched.retain(|item| is_meant(&item.contents, range));
    if fetched.is_empty() {
        return Err(Error::new(format!("nvcc-shim has fetched no CUDA that matches {range}, and removes no other"))
            .hint("`nvcc-shim toolkit list` shows which were fetched"));
    }
    // Windows itself refuses to move the folder of a compiler that is running.
    fetched.iter().filter(|_| cfg!(unix)).try_for_each(|item| expect_unused(&full_path(&item.folder)))?;

    // Every download is recorded before any is removed, since a toolkit's links lead into the other downloads.
    let prefixes: Vec<_> = fetched.iter().map(|item| record(item, environment)).collect();
    for (item, prefixes) in fetched.iter().zip(prefixes) {
        item.remove()?;
        prefixes.iter().filter_map(|prefix| prefix.remove().err()).for_each(|error| report::warn(&error));
        report::say(&format!("removed {}", text::of(&item.folder)));
    }
    report::warn(
        &Error::new("programs that load the libraries which were removed will no longer start")
            .hint(format!("to bring it all back: nvcc-shim toolkit restore {}", quoted(range.as_typed()))),
    );
    Ok(())
}

fn expect_unused(folder: &Path) -> Result<()> {
    let leads_here = |prefix: Prefix| {
        let borrowed = prefix.record().into_iter().flat_map(|record| record.extras.borrowed);
        let mut places = borrowed.map(|files| files.folder.path().to_owned()).chain(prefix.real_nvcc());
        places.any(|place| full_path(&place).starts_with(folder))
    };
    let users = processes::users_of(folder, |variable| {
        let home = variable.as_encoded_bytes().strip_prefix(b"CUDA_HOME=").map(text::os_string);
        home.and_then(|home| Prefix::at(home.as_ref())).is_some_and(leads_here)
    });
    if users.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("{} is in use, so nothing was removed", text::of(folder)))
        .detail(format!("it is used by {}", text::list(users.iter().take(5), ", ")))
        .hint("let them finish or end them, and run this again"))
}

/// Writes what `restore` needs, and gives the prefixes that go with the download. A full disk must not stop a removal,
/// so a failure is a warning.
fn record(item: &Fetched, environment: &Environment) -> Vec<Prefix> {
    let folder = full_path(&item.folder);
    let mut prefixes = prefix::stored(environment);
    prefixes.retain(|prefix| prefix.real_nvcc().is_some_and(|nvcc| nvcc.starts_with(&folder)));
    let is_own = |part: &Part| {
        let proof = PartFiles::below(&folder, *part).map(|files| files.proof());
        proof.is_some_and(|proof| full_path(&proof).starts_with(&folder))
    };
    let (own_parts, linked_parts) =
        Part::all().filter(|part| PartFiles::below(&folder, *part).is_some()).partition(is_own);
    let described = prefixes.iter().filter_map(|prefix| Some((Packed::new(&prefix.root), prefix.record()?.extras)));
    let mut removed =
        Removed { contents: item.contents.clone(), own_parts, linked_parts, prefixes: described.collect() };

    let path = item.folder.with_file_name(format!("{RECORD}{}.json", item.contents.folder_name()));
    // Programs may still point into the prefixes of an earlier removal.
    for earlier in Removed::load(&path).into_iter().flat_map(|earlier| earlier.prefixes) {
        if !removed.prefixes.contains(&earlier) {
            removed.prefixes.push(earlier);
        }
    }
    if let Err(cause) = removed.save(&path) {
        report::warn(&Error::io("write", &path, &cause).detail("`toolkit restore` will not know of this download"));
    }
    prefixes
}

pub fn restore(range: Releases, fetcher: &Fetcher<'_>) -> Result<()> {
    let places = folders::downloads(fetcher.environment);
    let paths = places.iter().flat_map(|folder| glob(folder, &format!("{RECORD}*.json")));
    let mut records: Vec<_> = paths.filter_map(|path| Some((Removed::load(&path)?, path))).collect();
    records.retain(|(removed, _)| is_meant(&removed.contents, range));
    if records.is_empty() {
        return Err(Error::new(format!("nvcc-shim has removed no CUDA that matches {range}"))
            .hint("`nvcc-shim toolkit install VERSION` fetches a toolkit afresh"));
    }
    // A toolkit comes last, since it links to the libraries.
    records.sort_by_key(|(removed, _)| matches!(removed.contents, Contents::Toolkit { .. }));
    for (removed, path) in records {
        match &removed.contents {
            Contents::Gcc { major } => drop(fetcher.gcc_of_major(*major)?),
            Contents::Tool { name } => drop(fetcher.tool(name)?),
            Contents::Libraries { cuda, libraries } => fetcher.parts(*cuda, libraries)?,
            Contents::Toolkit { cuda } => restore_toolkit(*cuda, &removed, fetcher)?,
        }
        let _ = fs::remove_file(&path);
        report::say(&format!("restored {}", text::of(path.with_file_name(removed.contents.folder_name()))));
    }
    Ok(())
}

fn restore_toolkit(cuda: Release, removed: &Removed, fetcher: &Fetcher<'_>) -> Result<()> {
    let nvcc = fetcher.toolkit(Releases::exactly(cuda), &removed.own_parts)?;
    let root = root_of(&nvcc);
    let spare = |part: Part| {
        let mut spares = downloads::spare_parts(fetcher.environment).into_iter();
        spares.find(|spare| spare.files.part == part && spare.releases.contains(cuda))
    };
    // The toolkit may have been fetched again since its removal, with fewer parts.
    let parts = removed.own_parts.iter().chain(&removed.linked_parts).copied();
    let lacking: Vec<_> = parts.filter(|part| PartFiles::below(root, *part).is_none()).collect();
    let to_fetch: Vec<_> = lacking.iter().copied().filter(|part| spare(*part).is_none()).collect();
    if !to_fetch.is_empty() {
        fetcher.parts(cuda, &to_fetch)?;
    }
    lacking.into_iter().filter_map(spare).try_for_each(|spare| fetch::link_into(&nvcc, &spare.files))?;

    let compiler = Compiler::at(&nvcc)?;
    for (root, extras) in &removed.prefixes {
        PrefixSource::new(&compiler, extras.clone(), fetcher.environment).prepare_at(root.path())?;
    }
    Ok(())
}
