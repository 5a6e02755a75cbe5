//! Reads CMake's cache, and leads its folder to our toolkit with the user's options kept.
//!
//! CMake wipes its cache when a compiler differs from its record of that compiler. Without the record it looks at the
//! compiler anew, and a changed cache makes the next build configure again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use crate::cuda::{Gpu, GpuList};
use crate::report::Preparation;
use crate::sys::{Environment, glob, is_same_file, text, write_whole};
use crate::toolkit::activate::Activation;
use crate::toolkit::facts::candidate::Candidate;
use crate::toolkit::prefix::Prefix;

pub const CACHE: &str = "CMakeCache.txt";
const COMPILER: &str = "CMAKE_CUDA_COMPILER";
const ARCHITECTURES: &str = "CMAKE_CUDA_ARCHITECTURES";
pub const NVCCS: [&str; 3] = [COMPILER, "CUDA_NVCC_EXECUTABLE", "CUDAToolkit_NVCC_EXECUTABLE"];
const ROOTS: [&str; 3] = ["CUDAToolkit_ROOT", "CUDAToolkit_ROOT_DIR", "CUDA_TOOLKIT_ROOT_DIR"];
/// Each language, with the variable that names its compiler.
const HOST_LANGUAGES: [(&str, &str); 2] = [("C", "CC"), ("CXX", "CXX")];
/// The prefix that `shims/cmake/project_hook.cmake` takes its search folders from.
const HOOKS_PREFIX: &str = "_nvcc_shim_prefix";
/// Says what the folder was last led to. A project that sets its own compiler again is then left alone.
const MARKER: &str = "_nvcc_shim_led_to";

/// `NAME:TYPE=value`, and the lines of help above it.
#[derive(Clone, Copy)]
struct CacheEntry<'a> {
    above: &'a str,
    name: &'a str,
    kind: &'a str,
    value: &'a str,
}

fn entries(cache: &str) -> Vec<CacheEntry<'_>> {
    let (mut entries, mut start, mut end) = (Vec::new(), 0, 0);
    for line in cache.split_inclusive('\n') {
        let above = &cache[start..end];
        end += line.len();
        let setting = line.split_once('=').filter(|_| !line.starts_with("//") && !line.starts_with('#'));
        if let Some(((name, kind), value)) = setting.and_then(|(key, value)| Some((key.rsplit_once(':')?, value))) {
            entries.push(CacheEntry { above, name, kind, value: value.trim_end_matches(['\r', '\n']) });
            start = end;
        }
    }
    entries
}

pub struct Cache {
    folder: PathBuf,
    /// As Latin-1, any bytes come back as they were.
    latin1: String,
}

/// The files of a folder as they were before we took it over.
pub struct TakenOver(Vec<(PathBuf, Vec<u8>)>);

impl TakenOver {
    /// The cache is then newer than the files that CMake generated, so the next build generates those again.
    pub fn give_back(&self) -> io::Result<()> {
        self.0.iter().try_for_each(|(path, content)| write_whole(path, content))
    }
}

impl Cache {
    pub fn of(folder: &Path) -> Option<Self> {
        let latin1 = fs::read(folder.join(CACHE)).ok()?.into_iter().map(char::from).collect();
        Some(Self { folder: folder.to_owned(), latin1 })
    }

    pub fn value_of(&self, name: &str) -> Option<&str> {
        entries(&self.latin1).into_iter().find(|entry| entry.name == name).map(|entry| entry.value)
    }

    pub fn sources(&self) -> Option<PathBuf> {
        self.value_of("CMAKE_HOME_DIRECTORY").map(path_of)
    }

    /// `None` where the project uses no CUDA, or CMake found none.
    pub fn nvcc(&self) -> Option<PathBuf> {
        NVCCS.into_iter().filter_map(|name| self.value_of(name)).map(path_of).find(|nvcc| nvcc.is_absolute())
    }

    /// Whether the folder's own list of targets shows that its result won't run on this GPU.
    pub fn leaves_out(&self, gpu: Gpu) -> bool {
        let listed: Vec<Gpu> = GpuList::gpus_among(self.value_of(ARCHITECTURES).unwrap_or_default()).collect();
        !listed.is_empty() && listed.iter().all(|listed| *listed > gpu)
    }

    /// Whether every configure has failed, so that the folder has nothing to lose.
    pub fn is_unfinished(&self) -> bool {
        !self.folder.join("CMakeFiles/TargetDirectories.txt").exists()
    }

    /// A configure with no working nvcc leaves an empty list of targets, which fails the next one too.
    fn is_spoilt(&self) -> bool {
        self.value_of(ARCHITECTURES) == Some("") && self.is_unfinished()
    }

    /// Whether `take_over` would change the folder's nvcc.
    pub fn leads_elsewhere(&self, activation: &Activation) -> bool {
        let was_led_here =
            self.value_of(MARKER).is_some_and(|goal| goal.starts_with(&value_for(&activation.prefix.root)));
        self.is_spoilt() || (!was_led_here && !self.other_nvccs(activation).is_empty())
    }

    fn other_nvccs(&self, activation: &Activation) -> Vec<String> {
        let of_hook = self.value_of(HOOKS_PREFIX).map(|root| format!("{root}/bin/nvcc"));
        let nvccs = NVCCS.into_iter().filter_map(|name| self.value_of(name)).map(str::to_owned).chain(of_hook);
        nvccs.filter(|nvcc| is_another(&path_of(nvcc), &activation.prefix, &activation.environment)).collect()
    }

    /// Rewrites the cache. `None` where there is nothing to do. With `has_new_gcc`, the host compilers become those that
    /// the activation names.
    pub fn take_over(
        &self,
        has_new_gcc: bool,
        activation: &Activation,
    ) -> io::Result<Option<(TakenOver, Preparation)>> {
        let (folder, prefix, active) = (&self.folder, &activation.prefix, &activation.environment);
        let entries = entries(&self.latin1);
        let value_of = |name: &str| self.value_of(name);

        let others = self.other_nvccs(activation);
        let others: Vec<&str> = others.iter().map(String::as_str).collect();
        let mut compilers = Vec::new();
        for (language, variable) in HOST_LANGUAGES.into_iter().filter(|_| has_new_gcc) {
            let (had, wanted) = (value_of(&format!("CMAKE_{language}_COMPILER")), active.absolute_path(variable));
            compilers.extend(had.zip(wanted).map(|(had, wanted)| (language, had, value_for(&wanted))));
        }
        let goal = text::list(iter::once(&value_for(&prefix.root)).chain(compilers.iter().map(|(.., new)| new)), " ");
        compilers.retain(|(_, had, wanted)| had != wanted);
        let old = others.first().copied().or(compilers.first().map(|(_, had, _)| *had));
        let old = old.filter(|_| value_of(MARKER) != Some(&goal)).or(self.is_spoilt().then_some("NOTFOUND"));
        let Some(old) = old.map(|old| text::of(path_of(old))) else { return Ok(None) };
        if let Some(had) = value_of(COMPILER) {
            let wanted = if others.contains(&had) { value_for(&prefix.shim()) } else { had.to_owned() };
            compilers.push(("CUDA", had, wanted));
        }

        let old_roots: Vec<PathBuf> = others.iter().flat_map(|nvcc| roots_of(&path_of(nvcc))).collect();
        let new_value = |entry: &CacheEntry<'_>| {
            let compiler = compilers.iter().find(|(language, ..)| entry.name == format!("CMAKE_{language}_COMPILER"));
            compiler.map(|(.., wanted)| wanted.clone()).or_else(|| moved(entry, &old_roots, prefix))
        };
        let values: Vec<Option<String>> = entries.iter().map(new_value).collect();
        let dropped: BTreeSet<&str> =
            entries.iter().zip(&values).filter(|(_, value)| value.is_none()).map(|(entry, _)| entry.name).collect();
        let mut rewritten = String::new();
        for (CacheEntry { above, name, kind, .. }, value) in entries.iter().zip(values) {
            let is_an_orphan = name.strip_suffix("-ADVANCED").is_some_and(|owner| dropped.contains(owner));
            rewritten.extend(value.filter(|_| !is_an_orphan).map(|value| format!("{above}{name}:{kind}={value}\n")));
        }
        rewritten += &format!("{MARKER}:INTERNAL={goal}\n");

        // The records go first: a cache that is ahead of them would be wiped.
        let mut before = Vec::new();
        for (language, ..) in &compilers {
            for record in glob(folder, &format!("CMakeFiles/*/CMake{language}Compiler.cmake")) {
                if let Ok(content) = fs::read(&record) {
                    fs::remove_file(&record)?;
                    before.push((record, content));
                }
            }
        }
        before.push((folder.join(CACHE), bytes_of(&self.latin1)));
        write_whole(&folder.join(CACHE), bytes_of(&rewritten))?;
        let had = if old.ends_with("NOTFOUND") { "no nvcc" } else { &old };
        let message = format!("taking over {}, which CMake configured with {had}; its options stay", text::of(folder));
        Ok(Some((TakenOver(before), Preparation { reason: "stale", from: old, to: text::of(prefix.shim()), message })))
    }
}

fn bytes_of(latin1: &str) -> Vec<u8> {
    latin1.chars().filter_map(|character| u8::try_from(character).ok()).collect()
}

fn path_of(value: &str) -> PathBuf {
    text::os_string(&bytes_of(value)).into()
}

/// CMake reads a backslash as an escape.
fn value_for(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    bytes.map(|byte| if cfg!(windows) && *byte == b'\\' { '/' } else { char::from(*byte) }).collect()
}

/// Whether this nvcc is to be replaced. Clang, a wrapper like Kokkos's and a compiler cache are the user's choice.
fn is_another(nvcc: &Path, prefix: &Prefix, active: &Environment) -> bool {
    let is_ours = || is_same_file(nvcc.with_file_name(""), prefix.bin());
    let is_an_nvcc = nvcc.is_absolute() && nvcc.file_stem().is_some_and(|name| name == "nvcc");
    nvcc.to_string_lossy().ends_with("NOTFOUND")
        || (is_an_nvcc
            && !nvcc.starts_with(&prefix.root)
            && !is_ours()
            && !matches!(Candidate::at(nvcc, active), Candidate::Shim | Candidate::Cache))
}

/// The folders in which CMake may have found the files of this nvcc's toolkit.
fn roots_of(nvcc: &Path) -> Vec<PathBuf> {
    let behind = Prefix::of_shim(nvcc).and_then(|prefix| prefix.real_nvcc());
    let spellings = [Some(nvcc.to_owned()), dunce::canonicalize(nvcc).ok(), behind].into_iter().flatten();
    let roots = spellings.filter_map(|nvcc| Some(nvcc.parent()?.parent()?.to_owned()));
    // NVIDIA's HPC SDK keeps its libraries beside the toolkit.
    let with_libraries =
        |root: PathBuf| root.ancestors().nth(2).map(|sdk| sdk.join("math_libs")).into_iter().chain([root]);
    roots.filter(|root| root.is_absolute()).flat_map(with_libraries).collect()
}

/// The entry's value for our toolkit. `None` where CMake must find it again.
fn moved(entry: &CacheEntry<'_>, old_roots: &[PathBuf], prefix: &Prefix) -> Option<String> {
    let CacheEntry { above, name, kind, value } = *entry;
    let is_a_tests_result = kind == "INTERNAL" && ["//Test ", "//Have "].iter().any(|help| above.contains(help));
    // A configure that found no nvcc leaves an empty list of targets, which CMake then refuses.
    if is_a_tests_result || [MARKER, "CUDA_VERSION"].contains(&name) || (name == ARCHITECTURES && value.is_empty()) {
        return None;
    } else if name == HOOKS_PREFIX {
        return Some(value_for(&prefix.root));
    } else if name.ends_with("HOST_COMPILER") {
        return Some(value.to_owned());
    }
    let path = path_of(value);
    let below_root = old_roots.iter().find_map(|root| path.strip_prefix(root).ok());
    let is_of_a_module = ["CUDA_", "CUDAToolkit_"].iter().any(|start| name.trim_start_matches('_').starts_with(start));
    let was_found = is_of_a_module && ["PATH", "FILEPATH", "INTERNAL"].contains(&kind);
    let Some(below_root) = below_root else {
        return (!was_found || !value.ends_with("NOTFOUND")).then(|| value.to_owned());
    };
    if ROOTS.contains(&name) {
        return Some(value_for(&prefix.root));
    } else if was_found {
        return None;
    }
    // The project's own search has found this file. A toolkit in `/usr` has many neighbours, which must stay.
    let file = text::file_name(&path);
    let is_cudas = name.to_uppercase().contains("CUDA")
        || ["libcu", "libnv", "libnpp"].iter().any(|start| file.starts_with(start));
    let ours =
        [prefix.root.join(below_root), prefix.root.join("lib64").join(file)].into_iter().find(|ours| ours.exists());
    Some(ours.filter(|_| is_cudas).map_or_else(|| value.to_owned(), |ours| value_for(&ours)))
}
