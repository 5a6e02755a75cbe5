//! Keeps the layers that `docs/contributing.md` describes.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Top first. A room may use those in its own row and below, as long as no two rooms use each other.
const LAYERS: [&[&str]; 6] = [
    &["cli"],
    &["auto"],
    &["shim", "doctor", "build", "check"],
    &["toolkit", "report", "settings"],
    PURE,
    &["sys", "variables"],
];
const PURE: &[&str] = &["diagnose", "resolve", "rewrite", "advice", "cuda"];
/// The parts of `sys` that only handle text.
const PURE_IN_SYS: [&str; 3] = ["text", "quoted", "shell"];

struct Source {
    path: PathBuf,
    module: String,
    /// Without its comments and its tests.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |path: PathBuf| {
        let module = path.strip_prefix(&root).unwrap().with_extension("").iter().next().unwrap().display().to_string();
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.split("mod tests {").next().unwrap().lines();
        let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        Source { path, module, code }
    };
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let sources = paths.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).map(read);
    sources.filter(|source| !["lib", "main"].contains(&&*source.module)).collect()
}

/// What follows `parent::` anywhere in the code: `a` and `c` for `parent::{a::b, c}`.
fn used_from(parent: &str, code: &str) -> BTreeSet<String> {
    let pattern = Regex::new(&format!(r"(?-u)\b{parent}::(\w+|\{{(?u:[^;])*)")).unwrap();
    let inner_lists = Regex::new(r"::\{[^{}]*\}").unwrap();
    let mut names = BTreeSet::new();
    for found in pattern.captures_iter(code) {
        for item in inner_lists.replace_all(&found[1], "").split(',') {
            names.insert(item.split("::").next().unwrap().trim_matches(['{', '}', ' ', '\n']).to_owned());
        }
    }
    names.remove("");
    names
}

fn depth(module: &str) -> usize {
    LAYERS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("{module} has no layer"))
}

#[test]
fn imports_are_read() {
    let code = "use crate::{a::{self, b}, c::d,\n e};\nlet x = crate::f::g();";
    assert_eq!(used_from("crate", code).into_iter().collect::<String>(), "acef");
}

#[test]
fn the_rooms_use_each_other_in_no_circle() {
    let mut uses = BTreeSet::new();
    for Source { path, module, code } in sources() {
        for used in used_from("crate", &code).into_iter().filter(|used| *used != module) {
            assert!(depth(&used) >= depth(&module), "{path:?} uses {used}");
            uses.insert((module.clone(), used));
        }
        // At the top of a module, `super` would be another way to reach any other.
        let is_top = path.ends_with(format!("src/{module}/mod.rs")) || path.ends_with(format!("src/{module}.rs"));
        assert!(!is_top || used_from("super", &code).is_empty(), "{path:?} uses super");
    }
    // Rooms that use nothing are taken away until none is left, or only those in a circle.
    loop {
        let users: BTreeSet<String> = uses.iter().map(|(user, _)| user.clone()).collect();
        let before = uses.len();
        uses.retain(|(_, used)| users.contains(used));
        if uses.len() == before {
            break;
        }
    }
    assert_eq!(uses, BTreeSet::new());
}

#[test]
fn the_pure_layers_do_not_touch_the_machine() {
    let touches =
        Regex::new(r"(?-u)std::(fs|env|process|thread|time)\b|\.(exists|is_file|is_dir|metadata)\(\)").unwrap();
    for Source { path, code, .. } in sources().into_iter().filter(|source| PURE.contains(&&*source.module)) {
        assert_eq!(touches.find(&code), None, "{path:?}");
        assert!(used_from("sys", &code).iter().all(|name| PURE_IN_SYS.contains(&&**name)), "{path:?}");
    }
}

#[test]
fn only_cli_knows_clap_and_only_one_file_reads_the_processs_variables() {
    let reads_variables = Regex::new(r"env::(var|vars|var_os|vars_os|home_dir)\(").unwrap();
    for Source { path, module, code } in sources() {
        assert!(module == "cli" || !code.contains("clap"), "{path:?}");
        assert!(path.ends_with("sys/environment.rs") || !reads_variables.is_match(&code), "{path:?}");
        assert!(!code.contains("::of_this_process"), "{path:?}");
    }
}

#[test]
fn our_variables_are_named_in_one_file() {
    let names_one = Regex::new(r#""_?NVCC_SHIM_[A-Z_]+""#).unwrap();
    for Source { path, module, code } in sources() {
        assert!(module == "variables" || !names_one.is_match(&code), "{path:?}");
    }
}
