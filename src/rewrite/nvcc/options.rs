//! The values of the options, other than targets, that a mend depends on.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Grammar, Site};
use crate::cuda::parse_number;
use crate::sys::text::{self, os_string};

/// The options that `--help` lists among the output modes, and that leave room for any images.
const ROOMY_MODES: &str = "-c --compile -dc --device-c -dw --device-w -dlink --device-link -link --link -lib --lib \
    -run --run -fatbin --fatbin -cuda --cuda -E --preprocess -M --generate-dependencies \
    -MM --generate-nonsystem-dependencies -MD --generate-dependencies-with-compile \
    -MMD --generate-nonsystem-dependencies-with-compile -MF --dependency-output -MP --generate-dependency-targets \
    -enable-tile --enable-tile -tile-preview --tile-preview -tile-only --tile-only -simt-only --simt-only \
    -tilefatbin --tilefatbin -Xtileiras --tileiras-options";

/// A kind of file that nvcc writes, by how many images it has room for. Of several kinds, the last in this list counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Output {
    /// Anything that can hold several images: objects, libraries, programs.
    #[default]
    Fatbin,
    /// We can't tell what the output has room for, so it gets no more images than were asked for.
    Unknown,
    Cubin,
    OptixIr,
    LtoIr,
    /// Portable code for one virtual arch.
    Ptx,
}

impl Output {
    pub(super) fn of_option(option: &[u8], grammar: &Grammar) -> Self {
        let is_roomy = || ROOMY_MODES.split(' ').any(|mode| mode.as_bytes() == option);
        match option {
            b"-cubin" | b"--cubin" | b"-tilecubin" | b"--tilecubin" => Self::Cubin,
            b"-optix-ir" | b"--optix-ir" => Self::OptixIr,
            b"-ltoir" | b"--ltoir" => Self::LtoIr,
            b"-ptx" | b"--ptx" | b"-tilebc" | b"--tilebc" => Self::Ptx,
            _ if grammar.is_output_mode(option) && !is_roomy() => Self::Unknown,
            _ => Self::Fatbin,
        }
    }

    /// An input that is built GPU code, with no object around it, can't be made into other kinds of image.
    pub(super) fn of_input(name: &[u8]) -> Self {
        if name.ends_with(b".cubin") {
            Self::Cubin
        } else if name.ends_with(b".ltoir") || name.ends_with(b".fatbin") {
            Self::Unknown
        } else {
            Self::Fatbin
        }
    }
}

/// The arguments that tell a link which built files to read.
#[derive(Clone, Debug, Default)]
pub struct LinkArguments {
    /// Objects and archives.
    pub files: Vec<OsString>,
    /// Each name in a `-l`.
    pub libraries: Vec<OsString>,
    /// Each folder in a `-L`.
    pub folders: Vec<OsString>,
    /// `-Xnvlink` can name more files, or change what the link does with them.
    pub has_nvlink_options: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Searched {
    Headers,
    Libraries,
}

/// A folder in a `-I` or a `-L` that could be a toolkit's.
#[derive(Clone, Debug)]
pub struct SearchFolder {
    pub searched: Searched,
    pub path: PathBuf,
    pub site: Site,
}

impl SearchFolder {
    /// `None` unless the folder's name is one that toolkits use. A command can have thousands of other folders.
    pub(super) fn new(searched: Searched, value: &[u8], site: Site) -> Option<Self> {
        let endings: &[&[u8]] = match searched {
            Searched::Headers => &[b"/include"],
            Searched::Libraries => &[b"/lib64", b"/lib"],
        };
        let folder = value.strip_suffix(b"/").unwrap_or(value);
        let could_be_a_toolkits = endings.iter().any(|ending| folder.ends_with(ending)) && !folder.contains(&b',');
        could_be_a_toolkits.then(|| Self { searched, path: os_string(folder).into(), site })
    }
}

/// `-compress-mode`, as nvcc's own option or among those that it hands to fatbinary.
#[derive(Clone, Debug)]
pub struct CompressMode {
    pub name: String,
    pub site: Site,
    /// The whole argument, before and after the name.
    around: (String, String),
}

impl CompressMode {
    const OPTION: &str = "-compress-mode";

    pub(super) fn new(name: &[u8], site: Site) -> Self {
        Self { name: text::of_bytes(name), site, around: (format!("{}=", Self::OPTION), String::new()) }
    }

    /// Finds the option in the value of `-Xfatbin`.
    pub(super) fn among(options: &[u8], site: Site) -> Option<Self> {
        let options = str::from_utf8(options).ok()?;
        let (before, rest) = options.split_at_checked(options.rfind(Self::OPTION)? + Self::OPTION.len() + 1)?;
        let (name, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_lowercase).count());
        Some(Self { name: name.to_owned(), site, around: (format!("-Xfatbin={before}"), after.to_owned()) })
    }

    pub fn writes_zstd(&self) -> bool {
        matches!(&*self.name, "size" | "balance")
    }

    /// The option with the mode that every driver can unpack.
    pub fn with_speed(&self) -> Vec<OsString> {
        vec![format!("{}speed{}", self.around.0, self.around.1).into()]
    }
}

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
