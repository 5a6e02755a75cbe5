//! Really compiles a tiny kernel. Nothing else tells for sure whether nvcc accepts the host compiler.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::build_log;
use super::finding::Finding;
use super::{Chosen, Machine};
use crate::advice::Remedy;
use crate::settings::LOG_VARIABLE;
use crate::sys::Environment;
use crate::sys::child::{self, Output};
use crate::sys::glob;
use crate::sys::quoted;
use crate::sys::text;

const KERNEL: &str = "#include <cstdlib>\n#include <functional>\n__global__ void kernel(int *out) { *out = 1; }\n";
const DEADLINE: Duration = Duration::from_secs(120);
const MOST_TRIES: usize = 8;
const APPENDED: &str = "NVCC_APPEND_FLAGS";

pub fn check(machine: &Machine, chosen: &Chosen, scratch: &Path, environment: &Environment) -> Option<Finding> {
    let compile = |environment: &Environment| {
        let mut environment = environment.clone();
        environment.set(LOG_VARIABLE, "off");
        let source = scratch.join("kernel.cu");
        fs::write(&source, KERNEL)?;
        child::output(
            chosen.compiler.command(&environment).arg("-c").arg(source).arg("-o").arg(scratch.join("kernel.o")),
            DEADLINE,
        )
    };
    let by_hand = format!("{} -c -x cu <an empty file>", quoted(&chosen.compiler.path));
    let output = match compile(environment) {
        Ok(output) if output.succeeded => return None,
        Ok(output) => output,
        Err(cause) => {
            return Some(
                Finding::warning("compile-not-tried", format!("a test compile did not finish: {cause}")).fix(by_hand),
            );
        }
    };

    let causes = build_log::findings(output.text().as_bytes()).unwrap_or_default();
    if let Some(cause) = causes.iter().find(|cause| cause.id == "unsupported-arch") {
        let name = cause.message.split('\'').nth(2).unwrap_or_default();
        let message = format!("NVCC_PREPEND_FLAGS or {APPENDED} asks every compile for {name}, which this nvcc lacks");
        return (!machine.is_shielded()).then(|| Finding::error("flags-unsupported", message).fix(Remedy::Run));
    }
    if let Some(cause) = causes.iter().find(|cause| cause.id == "no-msvc") {
        return Some(Finding { shim_mends: None, ..cause.clone() });
    }

    let with_compiler = |compiler: &Path| {
        let flag = format!("-ccbin {}", text::of(compiler));
        environment.get(APPENDED).map_or_else(|| flag.clone(), |flags| format!("{} {flag}", text::of(flags)))
    };
    let works = |flags: &String| {
        let mut environment = environment.clone();
        environment.set(APPENDED, flags);
        compile(&environment).is_ok_and(|output| output.succeeded)
    };
    let working = candidates(environment)
        .into_iter()
        .map(|compiler| (with_compiler(&compiler), compiler))
        .find(|(flags, _)| works(flags));
    Some(finding(&output, &causes, working, &by_hand))
}

fn finding(output: &Output, causes: &[Finding], working: Option<(String, PathBuf)>, by_hand: &str) -> Finding {
    let too_new = causes.iter().find(|cause| cause.id == "host-compiler");
    match (too_new, working) {
        (too_new, Some((flags, compiler))) => {
            let fault = too_new.map_or_else(
                || format!("a tiny kernel fails to compile ({})", output.complaint()),
                |cause| cause.message.clone(),
            );
            Finding::error("host-compiler", format!("{fault}; {} works", text::of(compiler)))
                .fix(Remedy::set(APPENDED, &flags))
        }
        (Some(cause), None) => Finding { shim_mends: None, ..cause.clone() },
        (None, None) => {
            Finding::error("compile-fails", format!("a tiny kernel fails to compile: {}", output.complaint()))
                .fix(by_hand)
        }
    }
}

/// Installed C++ compilers, newest name first.
fn candidates(environment: &Environment) -> Vec<PathBuf> {
    let in_folder = |folder: PathBuf| {
        ["g++*", "clang++*", &format!("{}-conda-linux-gnu-g++", std::env::consts::ARCH)].map(|name| glob(&folder, name))
    };
    let mut compilers: Vec<PathBuf> = environment.search_path().flat_map(in_folder).flatten().collect();
    compilers.extend(glob(Path::new("/opt/rh"), "*/root/usr/bin/g++"));

    let mut seen = std::collections::BTreeSet::new();
    // nvcc splits its variables at blanks.
    compilers.retain(|compiler| {
        quoted(compiler) == text::of(compiler) && dunce::canonicalize(compiler).is_ok_and(|real| seen.insert(real))
    });
    let version = |compiler: &PathBuf| text::of(compiler).rsplit('-').next()?.split('.').next()?.parse::<u32>().ok();
    compilers.sort_by_key(|compiler| (text::of(compiler).contains("clang"), Reverse(version(compiler))));
    compilers.truncate(MOST_TRIES);
    compilers
}
