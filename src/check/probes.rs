//! The folders where build systems test the compiler. What a build system builds there is for
//! nvcc's default target, and is no part of the project.

use std::path::Path;

/// The probe folder that holds `file`, if there is one below `root`.
pub fn folder_of<'a>(file: &'a Path, root: &Path) -> Option<&'a Path> {
    let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != root);
    folders.find(|folder| is_probe_folder(folder))
}

pub fn is_probe_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_in_cmake_files = folder.parent().is_some_and(|parent| parent.ends_with("CMakeFiles"));
    // A target's folder ends in `.dir`, whatever its name.
    let is_cmake_version = name.starts_with(|c: char| c.is_ascii_digit()) && !name.ends_with(".dir");
    name == "meson-private" || (is_in_cmake_files && (is_cmake_version || name == "CMakeTmp" || name == "CMakeScratch"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_build_systems_own_folders_count() {
        for (file, root, expected) in [
            ("out/CMakeFiles/3.25.1/CompilerIdCUDA/a.out", "out", Some("out/CMakeFiles/3.25.1")),
            ("out/CMakeFiles/4.0.0-rc1/x.bin", "out/CMakeFiles", Some("out/CMakeFiles/4.0.0-rc1")),
            ("out/meson-private/sanity.exe", "out", Some("out/meson-private")),
            ("out/CMakeFiles/3d.dir/k.cu.o", "out", None),
            ("out/3.25.1/k.o", "out", None),
            ("out/CMakeFiles/3.25.1/a.out", "out/CMakeFiles/3.25.1", None),
        ] {
            assert_eq!(folder_of(file.as_ref(), root.as_ref()), expected.map(Path::new), "{file}");
        }
    }
}
