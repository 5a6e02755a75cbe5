//! The Windows layouts: NVIDIA's installer, conda's `Library`, and the PyPI wheels.

use std::path::Path;

use super::{DLL_FOLDERS, Extras, Layout, is_shared, link_top_level, names};

pub fn add(layout: &mut Layout, root: &Path, extras: &Extras) {
    link_top_level(layout, root);
    // Python ignores PATH for DLLs, so packages load them from `%CUDA_PATH%\bin`.
    let is_shared = is_shared(root);
    layout.link_entries("bin".as_ref(), &root.join("bin"), |name| {
        DLL_FOLDERS.contains(&name)
            || (name.to_ascii_lowercase().ends_with(".dll") && (!is_shared || names::is_library(name)))
    });

    // conda has kept its import libraries directly in `lib`.
    let (lib, x64) = (root.join("lib"), Path::new("lib").join("x64"));
    let libraries = Some(root.join(&x64)).filter(|folder| folder.is_dir()).unwrap_or(lib.clone());
    for (place, folder) in [(Path::new("include"), root.join("include")), (&x64, libraries)] {
        if folder.is_dir() {
            layout.link(place, &folder);
        }
        layout.watched.push(folder);
    }
    layout.watched.push(lib);
    extras.borrow(layout, "include".as_ref(), &x64);
}
