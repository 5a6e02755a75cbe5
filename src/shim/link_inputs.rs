//! Finds the objects and archives of a link where nvlink would, and reads which images they hold.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use object::ReadCache;
use object::read::archive::ArchiveFile;

use crate::cuda::Target;
use crate::cuda::images::{self, Role, UnreadableBinary};
use crate::rewrite::LinkInput;
use crate::rewrite::nvcc::{LinkArguments, Toolkit};
use crate::sys::{Environment, glob, text};
use crate::toolkit::prefix::layout::is_library;

type Code = Vec<(Role, Vec<Target>)>;

pub fn read_link_inputs(link: &LinkArguments, toolkit: &Toolkit, environment: &Environment) -> Vec<LinkInput> {
    let mut paths: Vec<PathBuf> = link.files.iter().map(PathBuf::from).collect();
    if !link.libraries.is_empty() {
        let folders = library_folders(link, toolkit, environment);
        paths.extend(link.libraries.iter().filter_map(|name| find_archive(name, &folders)));
    }
    paths.sort();
    paths.dedup();
    paths.iter().filter_map(|path| input(path)).collect()
}

fn library_folders(link: &LinkArguments, toolkit: &Toolkit, environment: &Environment) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = link.folders.iter().map(PathBuf::from).collect();
    if let Some(top) = toolkit.nvcc.ancestors().nth(2) {
        folders.extend(["targets/*/lib", "lib64", "lib/x64"].into_iter().flat_map(|pattern| glob(top, pattern)));
    }
    folders.extend(environment.entries("LIBRARY_PATH"));
    folders
}

fn find_archive(name: &OsStr, folders: &[PathBuf]) -> Option<PathBuf> {
    let find = |start: &str, ending: &str| {
        let file: OsString = [start.as_ref(), name, ending.as_ref()].into_iter().collect();
        folders.iter().map(|folder| folder.join(&file)).find(|path| path.is_file())
    };
    if cfg!(windows) {
        return find("", ".lib");
    }
    // nvlink prefers a shared library in any folder, and takes no GPU code from it.
    if find("lib", ".so").is_some() { None } else { find("lib", ".a") }
}

fn input(path: &Path) -> Option<LinkInput> {
    let file_name = text::file_name(path);
    // The device runtime is on most links, but only programs that launch kernels from kernels get any of it.
    if file_name.contains("cudadevrt") {
        return None;
    }
    let mut code = read(path, true);
    if let Ok(code) = &mut code
        && is_library(&file_name)
        && file_name.contains("_static")
        && !file_name.contains("nccl")
    {
        // NVIDIA's libraries, but for NCCL, keep kernels for each GPU apart, and choose among them.
        code.retain(|(role, _)| *role == Role::Relocatable);
    }
    tracing::debug!(?path, ?code, "read an input of the link");
    Some(LinkInput { name: text::of(path), code })
}

fn read(path: &Path, follow_thin_archive: bool) -> Result<Code, String> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path).map_err(|cause| cause.to_string())?.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    let file = ReadCache::new(File::open(path).map_err(|cause| cause.to_string())?);
    let modules = match images::read(&file) {
        Ok(contents) if contents.modules.iter().any(|module| module.has_unknown_images) => {
            return Err("it holds a kind of GPU code that nvcc-shim doesn't know".to_owned());
        }
        Ok(contents) => {
            // Tile IR is to tile kernels what PTX is to the others, and nvcc builds it for the same numbers.
            let others = contents.modules.into_iter().filter(|module| module.tile_ir.is_empty());
            let others = others.filter(|module| module.role != Role::Unused);
            others.map(|module| (module.role, module.targets().collect())).collect()
        }
        Err(UnreadableBinary::NotBuilt) => Vec::new(),
        Err(UnreadableBinary::ThinArchive) if follow_thin_archive => read_thin_archive(path, &file)?,
        Err(UnreadableBinary::Damaged(cause)) => return Err(cause),
        Err(_) => return Err("it is not an object or an archive of objects".to_owned()),
    };
    // A library has thousands of sources, and only a few different lists of images.
    let mut code = Code::new();
    for (role, mut images) in modules {
        images.sort();
        let module = (role, images);
        if !code.contains(&module) {
            code.push(module);
        }
    }
    Ok(code)
}

/// Meson makes thin archives, which hold only the paths of their members.
fn read_thin_archive(path: &Path, file: &ReadCache<File>) -> Result<Code, String> {
    let mut code = Code::new();
    for member in ArchiveFile::parse(file).map_err(|cause| cause.to_string())?.members() {
        let name = text::os_string(member.map_err(|cause| cause.to_string())?.name());
        let member = path.parent().unwrap_or(path).join(&name);
        code.extend(read(&member, false).map_err(|cause| format!("its member {}: {cause}", text::of(&name)))?);
    }
    Ok(code)
}
