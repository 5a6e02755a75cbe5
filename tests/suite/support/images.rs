//! What NVIDIA's own tools say that a command builds, or that a file holds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use regex::Regex;

use super::{Run, tools};

pub fn names(list: &str) -> BTreeSet<String> {
    list.split_whitespace().map(str::to_owned).collect()
}

/// Reads the output of `nvcc --dryrun`.
pub fn dryrun_images(output: &str) -> BTreeSet<String> {
    let all = |pattern: &str, line: &str| -> Vec<Vec<String>> {
        let groups = |found: regex::Captures<'_>| {
            found.iter().skip(1).flatten().map(|group| group.as_str().to_owned()).collect()
        };
        Regex::new(pattern).unwrap().captures_iter(line).map(groups).collect()
    };
    let step = |tool: &str| {
        // nvcc also echoes its variables, which can hold `-Xptxas`.
        let call = Regex::new(&format!("[ /]{tool}\"? ")).unwrap();
        output.lines().find(|line| call.is_match(line))
    };
    if let Some(line) = step("fatbinary") {
        let prefix = |kind: &str| {
            [("elf", "sm"), ("ptx", "compute"), ("nvvm", "lto")].into_iter().find(|row| row.0 == kind).unwrap().1
        };
        return all("--image3=kind=([a-z]+),sm=([0-9a-z]+)", line)
            .iter()
            .map(|image| format!("{}_{}", prefix(&image[0]), image[1]))
            .collect();
    }
    let lone = step("ptxas").or_else(|| step("cicc")).unwrap_or_else(|| panic!("no device code in:\n{output}"));
    all("-arch[= ]([0-9a-z_]+)", lone).into_iter().map(|mut found| found.remove(0)).collect()
}

/// How many of each cubin and PTX a file holds, by `cuobjdump`. It doesn't list LTO IR.
pub fn image_counts(file: &Path) -> BTreeMap<String, usize> {
    let listing = Command::new(tools::program("cuobjdump", "cuobjdump")).arg("-all").arg(file).ok().stdout;
    let entry = Regex::new(r"Fatbin (elf|ptx) code:\s*=+\s*arch = sm_([0-9a-z]+)").unwrap();
    let mut counts = BTreeMap::new();
    for found in entry.captures_iter(&listing) {
        *counts.entry(format!("{}_{}", if &found[1] == "elf" { "sm" } else { "compute" }, &found[2])).or_default() += 1;
    }
    counts
}

pub fn images_in(file: &Path) -> BTreeSet<String> {
    image_counts(file).into_keys().collect()
}
