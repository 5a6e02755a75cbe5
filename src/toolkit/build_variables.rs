//! The variables through which builds find nvcc.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::sys::{quoted, text};

/// Each of these variables names a toolkit's folder, and comes before PATH.
pub const HOMES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];
/// Each of these variables holds a command line with nvcc in it.
pub const COMMANDS: [&str; 4] = ["CUDACXX", "PYTORCH_NVCC", "NVCC", "CUDA_NVCC_EXECUTABLE"];
/// These variables name a toolkit's folder too, but so few builds read them that PATH is the better guide.
pub const OTHER_HOMES: [&str; 5] = [CMAKE_ROOT, "CUDA_ROOT", "CUDA_TOOLKIT_ROOT", "CUDA_TOOLKIT_ROOT_DIR", "CUDAHOME"];

/// Makefiles give these a default such as `/usr/local/cuda`. `CUDA` and `CUDA_DIR` are as common, but many Makefiles
/// take those for a switch or for a folder of their own sources.
pub const MAKEFILE_HOMES: [&str; 5] = ["CUDAPATH", "CUDAROOT", "CUDA_ROOT", "CUDADIR", "CUDA_INSTALL_PATH"];

pub fn all() -> impl Iterator<Item = &'static str> {
    HOMES.into_iter().chain(COMMANDS).chain(OTHER_HOMES)
}

/// CMake reads this variable as a list. Nix uses that for a toolkit whose parts are in many folders.
pub const CMAKE_ROOT: &str = "CUDAToolkit_ROOT";

/// The folders that one of the homes names.
pub fn folders_in(variable: &str, value: &OsStr) -> Vec<PathBuf> {
    let is_separator = |byte: &u8| variable == CMAKE_ROOT && (*byte == b';' || (cfg!(unix) && *byte == b':'));
    let parts = value.as_encoded_bytes().split(is_separator).filter(|part| !part.is_empty());
    parts.map(|part| text::os_string(part).into()).collect()
}

/// A value like `ccache /opt/cuda/bin/nvcc -ccbin g++-11`, taken apart around nvcc.
#[derive(Debug, PartialEq, Eq)]
pub struct CommandValue {
    before: OsString,
    pub nvcc: PathBuf,
    after: OsString,
}

impl CommandValue {
    /// `None` when the value names another compiler.
    pub fn parse(value: &OsStr) -> Option<Self> {
        let bytes = value.as_encoded_bytes();
        let is_boundary = |byte: &u8| b" \t\"'".contains(byte);
        (1..=bytes.len()).filter(|end| bytes.get(*end).is_none_or(is_boundary)).find_map(|end| {
            let head = &bytes[..end];
            let quote = bytes.get(end).filter(|byte| b"\"'".contains(byte));
            let start = match quote {
                Some(quote) => head.iter().rposition(|byte| byte == quote)? + 1,
                None if Path::new(&text::os_string(head)).is_file() => 0,
                None => head.iter().rposition(is_boundary).map_or(0, |blank| blank + 1),
            };
            let nvcc = PathBuf::from(text::os_string(&head[start..]));
            let name = nvcc.file_name()?;
            let marks = usize::from(quote.is_some());
            (name == "nvcc" || name.eq_ignore_ascii_case("nvcc.exe")).then(|| Self {
                before: text::os_string(&bytes[..start - marks]),
                nvcc: nvcc.clone(),
                after: text::os_string(&bytes[end + marks..]),
            })
        })
    }

    /// The same command with another nvcc. A path that stands alone is taken as it is by the
    /// tools that read it, so it is quoted only among other words.
    pub fn with_nvcc(&self, nvcc: &Path) -> OsString {
        if self.before.is_empty() && self.after.is_empty() {
            return nvcc.into();
        }
        [&self.before, OsStr::new(&quoted(nvcc)), &self.after].into_iter().collect()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn launchers_and_flags_are_kept() {
        for (value, nvcc, replaced) in [
            ("nvcc", "nvcc", "/p q/nvcc"),
            ("/a/nvcc -ccbin g++-9", "/a/nvcc", "'/p q/nvcc' -ccbin g++-9"),
            ("ccache /nvcc/bin/nvcc", "/nvcc/bin/nvcc", "ccache '/p q/nvcc'"),
            ("\"/a b/nvcc\" -DX=\"y\"", "/a b/nvcc", "'/p q/nvcc' -DX=\"y\""),
        ] {
            let command = CommandValue::parse(value.as_ref()).unwrap();
            assert_eq!(command.nvcc, Path::new(nvcc));
            assert_eq!(command.with_nvcc("/p q/nvcc".as_ref()), replaced);
        }
    }

    #[test]
    fn other_compilers_are_not_nvcc() {
        for value in ["clang++", "/kokkos/nvcc_wrapper", "\"", " "] {
            assert_eq!(CommandValue::parse(value.as_ref()), None);
        }
    }
}
