//! Leads a folder that CMake has configured to our toolkit, and keeps the user's options.
//!
//! CMake wipes its cache when a compiler differs from its record of that compiler. Without the record it looks at the
//! compiler anew, and a changed cache makes the next build configure again.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use crate::report::Preparation;
use crate::sys::{Environment, glob, text};
use crate::toolkit::facts::find::Candidate;
use crate::toolkit::prefix::Prefix;

pub const NAME: &str = "CMakeCache.txt";
const COMPILER: &str = "CMAKE_CUDA_COMPILER";
const NVCCS: [&str; 3] = [COMPILER, "CUDA_NVCC_EXECUTABLE", "CUDAToolkit_NVCC_EXECUTABLE"];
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

/// Whether the build folder was configured from the sources in the working folder.
pub fn is_of_this_project(folder: &Path) -> bool {
    let cache: String = fs::read(folder.join(NAME)).unwrap_or_default().into_iter().map(char::from).collect();
    let sources = entries(&cache).into_iter().find(|entry| entry.name == "CMAKE_HOME_DIRECTORY");
    sources.is_some_and(|sources| same_file::is_same_file(path_of(sources.value), ".").unwrap_or(false))
}

/// Rewrites the folder's cache. `None` where there is nothing to do. With `has_new_gcc`, the host compilers become
/// those that `active` names.
pub fn take_over(
    folder: &Path,
    prefix: &Prefix,
    has_new_gcc: bool,
    active: &Environment,
) -> io::Result<Option<Preparation>> {
    let path = folder.join(NAME);
    let Ok(bytes) = fs::read(&path) else { return Ok(None) };
    // As Latin-1, any bytes come back as they were.
    let cache: String = bytes.into_iter().map(char::from).collect();
    let entries = entries(&cache);
    let value_of = |name: &str| entries.iter().find(|entry| entry.name == name).map(|entry| entry.value);

    let of_hook = value_of(HOOKS_PREFIX).map(|root| format!("{root}/bin/nvcc"));
    let nvccs = NVCCS.into_iter().filter_map(value_of).chain(of_hook.as_deref());
    let others: Vec<&str> = nvccs.filter(|nvcc| is_another(&path_of(nvcc), prefix, active)).collect();
    let mut compilers = Vec::new();
    for (language, variable) in HOST_LANGUAGES.into_iter().filter(|_| has_new_gcc) {
        let (had, wanted) = (value_of(&format!("CMAKE_{language}_COMPILER")), active.absolute_path(variable));
        compilers.extend(had.zip(wanted).map(|(had, wanted)| (language, had, value_for(&wanted))));
    }
    let goal = text::list(iter::once(&value_for(&prefix.root)).chain(compilers.iter().map(|(.., new)| new)), " ");
    compilers.retain(|(_, had, wanted)| had != wanted);
    let old = others.first().copied().or(compilers.first().map(|(_, had, _)| *had));
    let Some(old) = old.filter(|_| value_of(MARKER) != Some(&goal)).map(|old| text::of(path_of(old))) else {
        return Ok(None);
    };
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
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&bytes_of(&rewritten))?;
    file.as_file().set_permissions(path.metadata()?.permissions())?;
    for (language, ..) in &compilers {
        let records = glob(folder, &format!("CMakeFiles/*/CMake{language}Compiler.cmake"));
        records.iter().filter(|record| record.is_file()).try_for_each(fs::remove_file)?;
    }
    file.persist(&path)?;
    let had = if old.ends_with("NOTFOUND") { "no nvcc" } else { &old };
    let message = format!("taking over {}, which CMake configured with {had}; its options stay", text::of(folder));
    Ok(Some(Preparation { reason: "stale", from: old, to: text::of(prefix.shim()), message }))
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
    let is_ours = || same_file::is_same_file(nvcc.with_file_name(""), prefix.bin()).unwrap_or(false);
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
    if is_a_tests_result || [MARKER, "CUDA_VERSION"].contains(&name) {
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
    let file = text::of(path.file_name().unwrap_or_default());
    let is_cudas = name.to_uppercase().contains("CUDA")
        || ["libcu", "libnv", "libnpp"].iter().any(|start| file.starts_with(start));
    let ours =
        [prefix.root.join(below_root), prefix.root.join("lib64").join(file)].into_iter().find(|ours| ours.exists());
    Some(ours.filter(|_| is_cudas).map_or_else(|| value.to_owned(), |ours| value_for(&ours)))
}
