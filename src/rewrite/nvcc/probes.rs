//! The sources with which build systems identify a CUDA compiler. No kernel of theirs is ever launched.

pub const CMAKES_COMPILER_ID: &str = "CMakeCUDACompilerId.cu";
const CMAKES_ABI_TEST: &str = "CMakeCUDACompilerABI.cu";
/// The source of Meson's check, under its old name and its new one.
const MESONS_SANITY_CHECK: [&str; 2] = ["sanitycheckcuda.cu", "sanity_check_for_cuda.cu"];

/// Whether a file is such a source, or the object that CMake makes of one.
pub fn is_probe(file: &[u8]) -> bool {
    let source = file.strip_suffix(b".o").or(file.strip_suffix(b".obj")).unwrap_or(file);
    let mut names = [CMAKES_COMPILER_ID, CMAKES_ABI_TEST].into_iter().chain(MESONS_SANITY_CHECK);
    names.any(|name| source.ends_with(name.as_bytes()))
}
