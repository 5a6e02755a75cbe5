//! What a command asks nvcc to build.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::flag::split_list;
use super::probes::is_probe;
use super::{ArchMacro, CompressMode, Flag, LinkArguments, Output, SearchFolder, Searched, Site};
use crate::sys::text::{self, os_string};

/// This many sources are enough to tell which compile a log record is about.
const SOURCES_KEPT: usize = 32;
/// The last part of the path that the glibc mend gives to `-I`.
pub const GLIBC_MEND_FOLDER: &str = "glibc-headers-for-nvcc";
/// With one of these options, a host compiler uses other headers than in our test compile.
const OWN_HEADER_OPTIONS: [&str; 4] = ["-stdlib=", "--gcc-toolchain", "--gcc-install-dir", "--sysroot"];
/// What `-allow-unsupported-compiler` defines. Some builds define it themselves.
const SKIPS_COMPILER_CHECK: &str = "__NV_NO_HOST_COMPILER_CHECK";
const STRICT_ASSEMBLER_OPTIONS: [&str; 4] = ["all-warnings", "-Werror", "--warning-as-error", "-maxrregcount"];
/// nvcc passes any other built file, such as a shared library, only to the host's linker.
const DEVICE_LINKED: [&str; 4] = [".o", ".obj", ".a", ".lib"];
const DEVICE_SOURCES: [&str; 3] = [".cu", ".cup", ".ptx"];
const HOST_SOURCES: [&str; 6] = [".c", ".cc", ".cpp", ".cxx", ".i", ".ii"];

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The target flags, in the order that nvcc reads them.
    pub flags: Vec<Flag>,
    /// Where each of the flags stood.
    pub flag_sites: Vec<Site>,
    /// Each `-ccbin`. The last one counts.
    pub host_compilers: Vec<(OsString, Site)>,
    /// The command gives the host compiler other headers than the usual ones.
    pub has_own_host_headers: bool,
    pub allows_unsupported_compiler: bool,
    /// Each `-std`. The last one counts.
    pub standards: Vec<(Vec<u8>, Site)>,
    /// Each `--threads`. The last one counts.
    pub threads: Vec<(u32, Site)>,
    /// `-Xcompiler` holds a `-std` too.
    pub gives_host_a_standard: bool,
    /// The command reads its standard input, or runs the program that it builds.
    pub is_interactive: bool,
    /// The command has `-E` or `-M`.
    pub only_preprocesses: bool,
    pub has_glibc_mend: bool,
    /// ptxas is told to fail on a warning, or to make do with few registers. Whether it does depends on the GPU.
    pub has_strict_assembler: bool,
    /// Each `-compress-mode`. The last one counts.
    pub compress_modes: Vec<CompressMode>,
    /// A build system is finding out what the compiler is, and what it does by default.
    pub is_probe: bool,
    pub output: Output,
    /// The option or the input that leaves the output no room for more images.
    pub limited_by: Option<String>,
    /// An input is PTX. Its own `.target` line, which we don't read, decides what can be made of it.
    pub has_ptx_input: bool,
    pub relocatable: bool,
    /// Where each `-dlto` stood.
    pub lto_sites: Vec<Site>,
    pub link: LinkArguments,
    pub search_folders: Vec<SearchFolder>,
    /// `-dlink`
    pub links_only_device_code: bool,
    /// `-nodlink`
    pub skips_device_link: bool,
    /// `--version` and the like: nvcc answers and builds nothing.
    pub is_query: bool,
    pub inputs: Vec<PathBuf>,
    pub sources: Vec<Vec<u8>>,
    /// The value of each `-I`, which may be a list.
    pub header_folders: Vec<Vec<u8>>,
    pub arch_macros: Vec<ArchMacro>,
    /// An options file is a pipe that was left for nvcc, so there may be more flags.
    pub is_partial: bool,
    pub(super) has_drained_pipe: bool,
    has_cu_source: bool,
    has_device_source: bool,
    has_built_image: bool,
    inputs_are_cuda: bool,
    has_objects: bool,
    stops_before_link: bool,
    writes_bare_fatbin: bool,
    writes_archive: bool,
    writes_host_source: bool,
    /// `--dryrun` or `--clean-targets`
    writes_nothing: bool,
    output_file: Option<PathBuf>,
    output_folder: PathBuf,
}

impl Request {
    pub fn compiles_device_code(&self) -> bool {
        self.has_device_source || (self.inputs_are_cuda && !self.inputs.is_empty())
    }

    /// Whether the host compiler will read CUDA's headers as nvcc's own. Only then does its version matter.
    pub fn compiles_cuda_source(&self) -> bool {
        !self.is_query && (self.has_cu_source || (self.inputs_are_cuda && !self.inputs.is_empty()))
    }

    /// Whether nvcc writes the host function that launches each kernel. It takes them all from one virtual arch.
    pub fn makes_host_stubs(&self) -> bool {
        let writes_host_code = self.output == Output::Fatbin && !self.only_preprocesses && !self.writes_bare_fatbin;
        writes_host_code && self.compiles_cuda_source()
    }

    /// Whether a second nvcc would find the same options and the same standard input.
    pub fn can_be_read_again(&self) -> bool {
        !(self.is_partial || self.has_drained_pipe || self.is_interactive)
    }

    /// Whether the command compiles device code, or packs some that is already built.
    pub fn outputs_device_code(&self) -> bool {
        self.compiles_device_code() || self.has_built_image
    }

    pub fn links(&self) -> bool {
        let stops = self.stops_before_link && !self.links_only_device_code;
        !self.inputs.is_empty() && self.output == Output::Fatbin && !stops && !self.is_query
    }

    /// Whether the command is a link with no GPU source. Such a link makes only cubins, whatever else its flags name.
    pub fn only_links(&self) -> bool {
        self.links() && !self.compiles_device_code()
    }

    /// Whether the command has inputs, and none of them is GPU source.
    pub fn has_no_device_source(&self) -> bool {
        !self.inputs.is_empty() && !self.compiles_device_code()
    }

    /// Whether the command only compiles host code, or archives objects. nvcc still checks the targets.
    pub fn ignores_its_targets(&self) -> bool {
        self.has_no_device_source() && self.output == Output::Fatbin && !self.links() && !self.is_query
    }

    pub fn is_link_time_optimised(&self) -> bool {
        !self.lto_sites.is_empty()
    }

    /// Whether the command's device code may be linked with other files'. nvcc does that for any object or library on a
    /// link command, with or without `-rdc`.
    pub fn may_link_device_code(&self) -> bool {
        self.relocatable || (self.has_objects && self.links())
    }

    /// Whether this is a `-dlto` compile. nvcc then forbids `-gencode`, and builds LTO IR where it would build a cubin.
    pub fn is_lto_compile(&self) -> bool {
        self.is_link_time_optimised() && self.compiles_device_code()
    }

    /// Whether the output has room for an image that the command didn't ask for.
    pub fn can_gain_images(&self) -> bool {
        self.output == Output::Fatbin && !self.is_lto_compile()
    }

    /// The files that the command writes and that may hold GPU code, relative to its working folder.
    pub fn outputs(&self) -> Vec<PathBuf> {
        let joins_inputs = self.links() || self.links_only_device_code || self.writes_archive;
        let writes_nothing = self.is_query || self.only_preprocesses || self.writes_nothing;
        if writes_nothing || !(joins_inputs || self.outputs_device_code()) {
            return Vec::new();
        }
        // `-odir` applies only to the names that nvcc picks itself.
        if let Some(file) = &self.output_file {
            return vec![file.clone()];
        }
        let (object, archive, program) = if cfg!(windows) { ("obj", "a.lib", "a.exe") } else { ("o", "a.a", "a.out") };
        let extension = match self.output {
            Output::Cubin => "cubin",
            Output::OptixIr => "optixir",
            Output::LtoIr => "ltoir",
            Output::Ptx => "ptx",
            _ if self.writes_bare_fatbin => "fatbin",
            _ if self.writes_host_source => "cu.cpp.ii",
            Output::Fatbin | Output::Unknown => object,
        };
        let names: Vec<PathBuf> = if self.links_only_device_code {
            vec![Path::new("a_dlink").with_extension(extension)]
        } else if joins_inputs {
            vec![if self.writes_archive { archive } else { program }.into()]
        } else {
            let is_host_source =
                |input: &Path| !self.inputs_are_cuda && ends_in(input.as_os_str().as_encoded_bytes(), &HOST_SOURCES);
            let sources = self.inputs.iter().filter(|input| !is_host_source(input));
            sources.filter_map(|source| Some(Path::new(source.file_name()?).with_extension(extension))).collect()
        };
        names.into_iter().map(|name| self.output_folder.join(name)).collect()
    }

    pub(super) fn limit_output(&mut self, output: Output, cause: &[u8]) {
        if output > self.output {
            self.output = output;
            self.limited_by = Some(text::of_bytes(cause));
            tracing::debug!(?output, cause = self.limited_by, "the output can gain no image");
        }
    }

    /// Takes in an argument that is neither an option with a value, nor such a value.
    pub(super) fn note_argument(&mut self, argument: &[u8], site: Site) {
        match argument {
            b"-allow-unsupported-compiler" | b"--allow-unsupported-compiler" => self.allows_unsupported_compiler = true,
            b"-dc" | b"--device-c" => (self.relocatable, self.stops_before_link) = (true, true),
            b"-fatbin" | b"--fatbin" | b"-tilefatbin" | b"--tilefatbin" => {
                (self.writes_bare_fatbin, self.stops_before_link) = (true, true);
            }
            b"-c" | b"--compile" | b"-dw" | b"--device-w" => self.stops_before_link = true,
            b"-lib" | b"--lib" => (self.writes_archive, self.stops_before_link) = (true, true),
            b"-cuda" | b"--cuda" => (self.writes_host_source, self.stops_before_link) = (true, true),
            b"-dryrun" | b"--dryrun" | b"-clean" | b"--clean-targets" => self.writes_nothing = true,
            b"-E"
            | b"--preprocess"
            | b"-M"
            | b"--generate-dependencies"
            | b"-MM"
            | b"--generate-nonsystem-dependencies" => {
                (self.only_preprocesses, self.stops_before_link) = (true, true);
            }
            b"-run" | b"--run" => self.is_interactive = true,
            b"-dlink" | b"--device-link" => self.links_only_device_code = true,
            b"-nodlink" | b"--no-device-link" => self.skips_device_link = true,
            b"-dlto" | b"--dlink-time-opt" | b"-lto" | b"--lto" => self.lto_sites.push(site),
            b"-V" | b"--version" | b"-h" | b"--help" | b"-arch-ls" | b"--list-gpu-arch" | b"-code-ls"
            | b"--list-gpu-code" => self.is_query = true,
            [b'-', b't', count @ ..] if count.first().is_some_and(u8::is_ascii_digit) => self.note_threads(count, site),
            [b'-', b'D', definition @ ..] => self.note_macros(definition),
            b"-lineinfo" | b"-link" | b"-ltoir" => {}
            [b'-', b'l', names @ ..] => self.note_libraries(names),
            [b'-', b'L', folders @ ..] => self.note_folders(Searched::Libraries, folders, site),
            [b'-', b'I', folders @ ..] => self.note_folders(Searched::Headers, folders, site),
            [] | [b'-', _, ..] => {}
            input => self.note_input(input),
        }
        if self.links_only_device_code && self.writes_bare_fatbin {
            // The fatbin holds the link's cubins, and not the objects that have the PTX.
            self.limit_output(Output::Unknown, b"-dlink -fatbin");
        }
    }

    pub(super) fn note_option(&mut self, option: &[u8], value: &[u8], site: Site) {
        match option {
            b"-ccbin" | b"--compiler-bindir" => self.host_compilers.push((os_string(value), site)),
            b"-Xcompiler" | b"--compiler-options" => {
                let options = text::of_bytes(value);
                self.has_own_host_headers |= OWN_HEADER_OPTIONS.iter().any(|option| options.contains(option));
                self.allows_unsupported_compiler |= options.contains(SKIPS_COMPILER_CHECK);
                self.gives_host_a_standard |= ["-std=", "-std:", "/std:"].iter().any(|option| options.contains(option));
            }
            b"-t" | b"--threads" => self.note_threads(value, site),
            b"-std" | b"--std" => self.standards.push((value.to_vec(), site)),
            b"-I" | b"--include-path" => self.note_folders(Searched::Headers, value, site),
            b"-rdc" | b"--relocatable-device-code" => self.relocatable = value == b"true",
            b"-compress-mode" | b"--compress-mode" => self.compress_modes.push(CompressMode::new(value, site)),
            b"-Xfatbin" | b"--fatbin-options" => self.compress_modes.extend(CompressMode::among(value, site)),
            b"-maxrregcount" | b"--maxrregcount" => self.has_strict_assembler = true,
            b"-Werror" | b"--Werror" | b"-Xptxas" | b"--ptxas-options" | b"-Xnvlink" | b"--nvlink-options" => {
                let options = text::of_bytes(value);
                self.has_strict_assembler |= STRICT_ASSEMBLER_OPTIONS.iter().any(|option| options.contains(option));
                self.link.has_nvlink_options |= matches!(option, b"-Xnvlink" | b"--nvlink-options");
            }
            b"-o" | b"--output-file" => self.output_file = Some(os_string(value).into()),
            b"-odir" | b"--output-directory" => self.output_folder = os_string(value).into(),
            b"-x" | b"--x" => self.inputs_are_cuda = value == b"cu",
            b"-l" | b"--library" => self.note_libraries(value),
            b"-L" | b"--library-path" => self.note_folders(Searched::Libraries, value, site),
            b"-D" | b"--define-macro" => self.note_macros(value),
            _ => {}
        }
    }

    fn note_folders(&mut self, searched: Searched, folders: &[u8], site: Site) {
        match searched {
            Searched::Headers => {
                let unquoted = folders.strip_suffix(b"\"").unwrap_or(folders);
                self.header_folders.push(folders.to_vec());
                self.has_glibc_mend |= unquoted.ends_with(GLIBC_MEND_FOLDER.as_bytes());
            }
            Searched::Libraries => self.link.folders.extend(items(folders)),
        }
        self.search_folders.extend(SearchFolder::new(searched, folders, site));
    }

    fn note_threads(&mut self, count: &[u8], site: Site) {
        self.threads.extend(text::of_bytes(count).parse().ok().map(|count| (count, site)));
    }

    fn note_libraries(&mut self, names: &[u8]) {
        self.has_objects = true;
        self.link.libraries.extend(items(names));
    }

    fn note_input(&mut self, name: &[u8]) {
        let ends_in = |endings: &[&str]| ends_in(name, endings);
        self.inputs.push(os_string(name).into());
        self.is_interactive |= name == b"-" || name.starts_with(b"/dev/") || name.starts_with(b"/proc/");
        self.is_probe |= is_probe(name);
        self.link.files.extend(ends_in(&DEVICE_LINKED).then(|| os_string(name)));
        self.has_cu_source |= ends_in(&[".cu"]);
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
        self.allows_unsupported_compiler |=
            definitions.split(|byte| b",=".contains(byte)).any(|name| name == SKIPS_COMPILER_CHECK.as_bytes());
        self.arch_macros.extend(ArchMacro::all_in(definitions));
    }
}

fn ends_in(name: &[u8], endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

fn items(list: &[u8]) -> impl Iterator<Item = OsString> {
    split_list(list, false).into_iter().flatten().map(|item| os_string(&item))
}
