//! A program that opens a library by name has no link to tell it where a fetched one is. We set no `LD_LIBRARY_PATH`,
//! since that would go ahead of every program's own libraries. The user gets a line for this one program.

use std::fs;

use super::Session;
use crate::advice::Remedy;
use crate::cuda::Part;
use crate::sys::{Environment, quoted, text};
use crate::toolkit::activate::Activation;
use crate::toolkit::contents::is_fetched;
use crate::toolkit::prefix::layout::LOADABLE;

/// `None` where the project loads nothing by name that only we have.
pub fn advice(activation: &Activation, session: &Session<'_>) -> Option<String> {
    let (record, folders) = (&activation.record, activation.prefix.root.join(LOADABLE));
    let has_downloads =
        is_fetched(&record.program()) || record.extras.borrowed.iter().any(|files| is_fetched(files.folder.path()));
    let loaded = has_downloads.then(|| session.build.libraries())??.loaded_by_name.into_iter();
    let is_only_ours = |part: &Part| folders.join(part.to_string()).is_dir() && !loader_has(*part, session.environment);
    let parts: Vec<Part> = loaded.filter(is_only_ours).collect();
    (!parts.is_empty()).then(|| {
        let line = Remedy::load(&parts, &quoted(&folders));
        format!("a program that loads {} by name must be told where to look: {line}", text::list(&parts, ", "))
    })
}

/// Whether the system's list of libraries, or the user's own path, has any release of this one.
fn loader_has(part: Part, environment: &Environment) -> bool {
    let folders = environment.entries("LD_LIBRARY_PATH").into_iter().flat_map(fs::read_dir).flatten().flatten();
    let list = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let mut names =
        folders.map(|file| text::of(file.file_name())).chain(list.split(|byte| *byte == 0).map(text::of_bytes));
    let file = format!("lib{part}.so");
    names.any(|name| name.to_ascii_lowercase().contains(&file))
}
