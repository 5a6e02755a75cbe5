//! Finds the `-D` options that name a GPU architecture.

use crate::cuda::parse_number;

/// What may be joined to `ARCH` with no underscore, as in `CUDAARCHS`. `SEARCH` and `ARCHIVE` are other words.
const JOINED_BEFORE: [&str; 9] = ["", "CUDA", "GPU", "NV", "NVCC", "SM", "MIN", "MAX", "TARGET"];
const JOINED_AFTER: [&str; 8] = ["", "S", "ES", "LIST", "MIN", "MAX", "ITECTURE", "ITECTURES"];
const NUMBERS_KEPT: usize = 32;

/// A `-D` whose name holds the word `ARCH` and whose value holds a number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArchMacro {
    pub name: String,
    pub number: u16,
}

impl ArchMacro {
    /// Gives an `ArchMacro` for each number in the value of a `-D`, which is a comma list of definitions.
    pub(super) fn all_in(definitions: &[u8]) -> Vec<Self> {
        let mut macros = Vec::new();
        if !definitions.windows(4).any(|part| part == b"ARCH") {
            return macros;
        }
        for definition in String::from_utf8_lossy(definitions).split(',') {
            let Some((name, value)) = definition.split_once('=').filter(|(name, _)| names_an_arch(name)) else {
                continue;
            };
            let numbers = value.split(|c: char| !c.is_ascii_digit() && c != '.').filter_map(parse_number);
            macros.extend(numbers.take(NUMBERS_KEPT).map(|number| Self { name: name.to_owned(), number }));
        }
        macros
    }
}

fn names_an_arch(name: &str) -> bool {
    let words = name.split(|c: char| !c.is_ascii_uppercase());
    let mut around_arch = words.filter_map(|word| word.split_once("ARCH"));
    around_arch.any(|(before, after)| JOINED_BEFORE.contains(&before) && JOINED_AFTER.contains(&after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arch_counts_only_as_a_word() {
        let count = |name: &str| ArchMacro::all_in(format!("{name}=120").as_bytes()).len();
        for name in ["ARCH", "__CUDA_ARCH__", "CUDAARCHS", "GPU_ARCHITECTURES", "SEARCH_ARCH", "kMinARCH", "ARCH2"] {
            assert_eq!(count(name), 1, "{name}");
        }
        for name in ["SEARCH_DEPTH", "ARCHIVE_SIZE", "HIERARCHY", "RAY_MARCH_STEPS", "NUM_SEARCHES", "CHARCHUNK"] {
            assert_eq!(count(name), 0, "{name}");
        }
    }
}
