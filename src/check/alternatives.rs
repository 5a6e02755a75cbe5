//! A cubin or a PTX file holds one target, so a project ships one for each GPU and loads the one that fits.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::BuiltFile;
use crate::cuda::images::Destination;
use crate::cuda::{Fit, Gpu};

/// A number in a path, with what makes it a target's name.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)[._-]?(?<prefix>(sm|compute)[_-]?)?(?<number>[0-9]+)[af]?").expect("the pattern is fixed")
});

/// Which GPUs each set of alternatives serves.
pub struct Alternatives {
    served: BTreeSet<(Vec<u8>, Gpu)>,
}

impl Alternatives {
    pub fn among(files: &[BuiltFile], destinations: &[Destination]) -> Self {
        let mut served = BTreeSet::new();
        for file in files {
            let Some(name) = shared_name(file) else { continue };
            let coverages = destinations.iter().map(|destination| file.contents.coverage(*destination));
            let running = coverages.filter(|coverage| coverage.fit != Fit::Missing);
            served.extend(running.map(|coverage| (name.clone(), coverage.gpu)));
        }
        Self { served }
    }

    pub fn one_serves(&self, file: &BuiltFile, gpu: Gpu) -> bool {
        shared_name(file).is_some_and(|name| self.served.contains(&(name, gpu)))
    }
}

/// The path without its ending and its targets, which is the same for every alternative.
fn shared_name(file: &BuiltFile) -> Option<Vec<u8>> {
    if !file.contents.is_one_image {
        return None;
    }
    let own_number = file.contents.modules.first()?.targets().next()?.arch.number.to_string();
    let unless_a_target = |found: &Captures<'_>| {
        let is_target = found.name("prefix").is_some() || &found["number"] == own_number.as_bytes();
        if is_target { Vec::new() } else { found[0].to_vec() }
    };
    let path = file.path.with_extension("");
    Some(NUMBER.replace_all(path.as_os_str().as_encoded_bytes(), unless_a_target).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::images::read_ptx;

    fn name(path: &str, target: &str) -> Vec<u8> {
        let contents = read_ptx(format!(".version 8.0 .target {target}").as_bytes()).unwrap();
        shared_name(&BuiltFile { path: path.into(), was_named: false, contents }).unwrap()
    }

    #[test]
    fn names_that_differ_only_in_the_target_are_alternatives() {
        for (for_80, for_90) in [
            ("k.compute_75.sm_80.cubin", "k.ptx"),
            ("sm80/gemm.cubin", "sm90a/gemm.cubin"),
            ("gemm_SM80_fp16.cubin", "gemm_sm90a_fp16.cubin"),
            ("k_80.cubin", "k_90.cubin"),
        ] {
            assert_eq!(name(for_80, "sm_80"), name(for_90, "sm_90a"), "{for_80}");
        }
        for (for_80, for_90) in [("a.cubin", "b.cubin"), ("a/k.cubin", "b/k.cubin"), ("fp16.cubin", "fp32.cubin")] {
            assert_ne!(name(for_80, "sm_80"), name(for_90, "sm_90a"), "{for_80}");
        }
    }
}
