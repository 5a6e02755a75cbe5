//! The Linux layouts: NVIDIA's installer, its HPC SDK, conda, the PyPI wheels, and Debian's packages.

use super::*;
use crate::sys::{glob, is_same_file};
use crate::toolkit::contents::{FETCHED_MARKER, debians_usr, hpc_sdks_math_libraries};

/// The names under `targets/` for each kind of host. The first is used where a toolkit has none.
const TARGET_NAMES: [(&str, &[&str]); 3] =
    [("x86_64", &["x86_64-linux"]), ("aarch64", &["sbsa-linux", "aarch64-linux"]), ("powerpc64", &["ppc64le-linux"])];

pub fn add(layout: &mut Layout, root: &Path, extras: &Extras) {
    let targets = glob(root, "targets/*");
    let name = own_target(root, &targets, std::env::consts::ARCH);
    let target = Path::new("targets").join(&name);
    let (include, lib) = (target.join("include"), target.join("lib"));
    for other in targets.iter().filter(|other| !other.ends_with(&name)) {
        layout.link(other.strip_prefix(root).unwrap_or(other), other);
    }
    if let Some(usr) = debians_usr(root) {
        add_debian(layout, usr, root, &include, &lib);
    } else {
        link_top_level(layout, root);
        // The target's `bin` is left out, since it leads to the real nvcc.
        layout.link_entries(&target, &root.join(&target), |name| !matches!(name, "bin" | "include" | "lib"));
        add_toolkit(layout, root, &include, &lib);
    }
    if let Some(math) = hpc_sdks_math_libraries(root) {
        for folder in distinct_folders([math.join(&include), math.join("include")]) {
            layout.join_entries(&include, &folder, |_| true);
        }
        for folder in distinct_folders([math.join(&lib), math.join("lib64")]) {
            layout.join_entries(&lib, &folder, |_| true);
        }
    }
    extras.borrow(layout, &include, &lib);
    if layout.needs_library_path || !extras.borrowed.is_empty() {
        add_linker_names(layout, &lib);
    }
    extras.add_search_folders(layout, &include, &lib);
    for name in LINKER_NAMES {
        layout.link(Path::new(WRAPPERS).join(name), SHIM_FROM_WRAPPERS);
    }
    layout.link(Path::new(COMPILER_WRAPPERS).join(GCCS_CPP_COMPILER), SHIM_FROM_WRAPPERS);

    // A build that had a conda environment as its CUDA_HOME saw all of that environment's files there.
    let has_neighbours =
        is_shared(root) && !is_the_systems(root) && debians_usr(root).is_none() && !root.join(FETCHED_MARKER).exists();
    for (name, cudas) in [("include", &include), ("lib", &lib), ("lib64", &lib)] {
        if has_neighbours && root.join(name).is_dir() {
            layout.repeat_entries(name.as_ref(), cudas, |_| true);
            layout.link_entries(name.as_ref(), &root.join(name), |_| true);
        } else {
            layout.link(name, cudas);
        }
    }
}

fn add_toolkit(layout: &mut Layout, root: &Path, include: &Path, lib: &Path) {
    let headers = distinct_folders([root.join(include), root.join("include")]);
    let libraries = distinct_folders([root.join(lib), root.join("lib64"), root.join("lib")]);
    if is_shared(root) {
        // conda puts cuDNN and NCCL beside everything else.
        layout.link_entries(include, &root.join(include), |_| true);
        layout.link_entries(include, &root.join("include"), names::is_header);
        layout.link_entries(lib, &root.join(lib), |_| true);
        libraries.iter().for_each(|folder| layout.link_entries(lib, folder, names::is_library));
        return;
    }

    merge(layout, include, &headers);
    if libraries.iter().any(|folder| folder.join("libcudart.so").exists()) {
        merge(layout, lib, &libraries);
        return;
    }
    for folder in &libraries {
        layout.link_entries(lib, folder, |_| true);
        layout.link_entries(STATIC_LIBRARIES.as_ref(), folder, |name| name.ends_with(".a"));
    }
    layout.needs_library_path = true;
}

fn add_debian(layout: &mut Layout, usr: &Path, root: &Path, include: &Path, lib: &Path) {
    layout.link_entries("bin".as_ref(), &usr.join("bin"), names::is_program);
    layout.link_entries(include, &usr.join("include"), names::is_header);
    layout.link("nvvm/libdevice", root.join("libdevice"));
    for folder in glob(usr, &format!("lib/{}*", std::env::consts::ARCH)) {
        if folder.file_name().is_some_and(|name| name.as_encoded_bytes().ends_with(b"-linux-gnu")) {
            layout.link_entries(lib, &folder, names::is_library);
        }
    }
}

/// A link to the folder shows later additions at once, so entries are linked only to join several.
fn merge(layout: &mut Layout, place: &Path, folders: &[PathBuf]) {
    match folders {
        [only] => layout.link(place, only),
        _ => folders.iter().for_each(|folder| layout.link_entries(place, folder, |_| true)),
    }
}

/// Wheels can't hold links, so they have `libcudart.so.13` but not the name that `-lcudart` needs.
fn add_linker_names(layout: &mut Layout, lib: &Path) {
    for (name, target) in layout.entries_in(lib) {
        if let Some((stem, _)) = name.to_string_lossy().split_once(".so.") {
            layout.link(lib.join(format!("{stem}.so")), target);
        }
    }
}

fn distinct_folders<const N: usize>(candidates: [PathBuf; N]) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = Vec::new();
    for folder in candidates.into_iter().filter(|folder| folder.is_dir()) {
        if !folders.iter().any(|known| is_same_file(known, &folder)) {
            folders.push(folder);
        }
    }
    folders
}

/// Which of a toolkit's `targets/` is for this host, since cross-compilers add others.
fn own_target(root: &Path, targets: &[PathBuf], host: &str) -> PathBuf {
    let for_host = TARGET_NAMES.into_iter().find(|(arch, _)| *arch == host).map_or(&[][..], |(_, names)| names);
    let linked = targets.iter().find(|target| is_same_file(target.join("include"), root.join("include")));
    let named = || for_host.iter().find_map(|name| targets.iter().find(|target| target.ends_with(name)));
    match linked.or_else(named).or(targets.first()).and_then(|target| target.file_name()) {
        Some(name) => name.into(),
        None => for_host.first().map_or_else(|| format!("{host}-linux").into(), PathBuf::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_folder_follows_the_host() {
        let name = |targets: &[&str], host| {
            let targets: Vec<_> = targets.iter().map(|name| Path::new("/nowhere/targets").join(name)).collect();
            own_target("/nowhere".as_ref(), &targets, host)
        };
        assert_eq!(name(&["aarch64-linux", "x86_64-linux"], "x86_64"), Path::new("x86_64-linux"));
        assert_eq!(name(&["aarch64-linux", "x86_64-linux"], "aarch64"), Path::new("aarch64-linux"));
        assert_eq!(name(&[], "aarch64"), Path::new("sbsa-linux"));
        assert_eq!(name(&[], "riscv64"), Path::new("riscv64-linux"));
    }
}
