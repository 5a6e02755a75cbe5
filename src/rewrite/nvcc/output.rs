//! The kinds of file that nvcc writes, by how many images each has room for.

use super::Grammar;

/// The options that `--help` lists among the output modes, and that leave room for any images.
const ROOMY_MODES: &str = "-c --compile -dc --device-c -dw --device-w -dlink --device-link -link --link -lib --lib \
    -run --run -fatbin --fatbin -cuda --cuda -E --preprocess -M --generate-dependencies \
    -MM --generate-nonsystem-dependencies -MD --generate-dependencies-with-compile \
    -MMD --generate-nonsystem-dependencies-with-compile -MF --dependency-output -MP --generate-dependency-targets \
    -enable-tile --enable-tile -tile-preview --tile-preview -tile-only --tile-only -simt-only --simt-only \
    -tilefatbin --tilefatbin -Xtileiras --tileiras-options";

/// Where a command has several kinds of output, the last variant in this list counts.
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
