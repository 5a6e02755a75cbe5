//! What a command asks nvcc to build.

use std::ffi::OsString;

use super::{ArchMacro, Flag, Grammar, Output, Site};
use crate::sys::text::{self, os_string};

/// Enough to tell which compile a log record is about.
const SOURCES_KEPT: usize = 32;
const DEVICE_SOURCES: [&str; 3] = [".cu", ".cup", ".ptx"];
const HOST_SOURCES: [&str; 6] = [".c", ".cc", ".cpp", ".cxx", ".i", ".ii"];

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// In the order that nvcc reads them.
    pub flags: Vec<Flag>,
    /// Where each of the flags stood.
    pub flag_sites: Vec<Site>,
    /// Each `-ccbin`. The last one counts.
    pub host_compilers: Vec<(OsString, Site)>,
    pub output: Output,
    /// The option or the input that leaves the output no room for more images.
    pub limited_by: Option<String>,
    /// Its own `.target` line, which we don't read, decides what can be made of it.
    pub has_ptx_input: bool,
    pub relocatable: bool,
    pub link_time_optimised: bool,
    /// `--version` and the like: nvcc answers and builds nothing.
    pub is_query: bool,
    pub sources: Vec<Vec<u8>>,
    pub arch_macros: Vec<ArchMacro>,
    /// An options file is a pipe that was left for nvcc, so there may be more flags.
    pub is_partial: bool,
    has_device_source: bool,
    has_built_image: bool,
    has_input: bool,
    inputs_are_cuda: bool,
    has_objects: bool,
    stops_before_link: bool,
}

impl Request {
    pub fn compiles_device_code(&self) -> bool {
        self.has_device_source || (self.has_input && self.inputs_are_cuda)
    }

    /// Whether it compiles device code, or packs some that is already built.
    pub fn outputs_device_code(&self) -> bool {
        self.compiles_device_code() || self.has_built_image
    }

    /// Whether its device code may be linked with other files'. nvcc does that for any object or
    /// library on a link command, with or without `-rdc`.
    pub fn may_link_device_code(&self) -> bool {
        self.relocatable || (self.has_objects && !self.stops_before_link)
    }

    /// nvcc forbids `-gencode` here, and builds LTO IR where it would build a cubin.
    pub fn is_lto_compile(&self) -> bool {
        self.link_time_optimised && self.compiles_device_code()
    }

    /// Whether the output has room for an image that the command didn't ask for.
    pub fn can_gain_images(&self) -> bool {
        self.output == Output::Fatbin && !self.is_lto_compile()
    }

    pub(super) fn note_output_mode(&mut self, option: &[u8], grammar: &Grammar) {
        self.limit_output(Output::of_option(option, grammar), option);
    }

    fn limit_output(&mut self, output: Output, cause: &[u8]) {
        if output > self.output {
            self.output = output;
            self.limited_by = Some(text::of_bytes(cause));
            tracing::debug!(?output, cause = self.limited_by, "the output can gain no image");
        }
    }

    /// Takes in an argument that is neither an option with a value, nor such a value.
    pub(super) fn note_argument(&mut self, argument: &[u8]) {
        match argument {
            b"-dc" | b"--device-c" => self.relocatable = true,
            b"-c" | b"--compile" | b"-dw" | b"--device-w" | b"-fatbin" | b"--fatbin" => self.stops_before_link = true,
            b"-dlto" | b"--dlink-time-opt" | b"-lto" | b"--lto" => self.link_time_optimised = true,
            b"-V" | b"--version" | b"-h" | b"--help" | b"-arch-ls" | b"--list-gpu-arch" | b"-code-ls"
            | b"--list-gpu-code" => self.is_query = true,
            [b'-', b'D', definition @ ..] => self.note_macros(definition),
            [b'-', b'l', _, ..] if !matches!(argument, b"-lineinfo" | b"-link" | b"-lib") => self.has_objects = true,
            [] | [b'-', _, ..] => {}
            input => self.note_input(input),
        }
    }

    pub(super) fn note_option(&mut self, option: &[u8], value: &[u8], site: Site) {
        match option {
            b"-ccbin" | b"--compiler-bindir" => self.host_compilers.push((os_string(value), site)),
            b"-rdc" | b"--relocatable-device-code" => self.relocatable = value == b"true",
            b"-x" | b"--x" => self.inputs_are_cuda = value == b"cu",
            b"-l" | b"--library" => self.has_objects = true,
            b"-D" | b"--define-macro" => self.note_macros(value),
            _ => {}
        }
    }

    fn note_input(&mut self, name: &[u8]) {
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending.as_bytes()));
        self.has_input = true;
        self.has_ptx_input |= ends_in(&[".ptx"]);
        self.has_built_image |= Output::of_input(name) != Output::Fatbin;
        self.limit_output(Output::of_input(name), name);
        self.has_objects |= !ends_in(&DEVICE_SOURCES) && !ends_in(&HOST_SOURCES);
        self.has_device_source |= ends_in(&DEVICE_SOURCES);
        // Any other argument could be the secret value of an option that we don't know.
        if (ends_in(&DEVICE_SOURCES) || ends_in(&HOST_SOURCES)) && self.sources.len() < SOURCES_KEPT {
            self.sources.push(name.to_vec());
        }
    }

    fn note_macros(&mut self, definitions: &[u8]) {
        self.arch_macros.extend(ArchMacro::all_in(definitions));
    }
}
