//! CMake learns where a toolkit keeps its files from what `nvcc -v` prints, and that must fit the prefix.

use std::ffi::OsString;
use std::path::Path;

use crate::report;
use crate::rewrite::nvcc::probes::CMAKES_COMPILER_ID;
use crate::sys::{Environment, text};
use crate::toolkit::Compiler;
use crate::toolkit::contents::{hpc_sdks_math_libraries, root_of};
use crate::toolkit::prefix::Prefix;

/// `FindCUDAToolkit` runs nvcc on this name.
pub const TOOLKIT_PROBE: &str = "__cmake_determine_cuda";

/// Makes nvcc's answer to CMake's probes fit the prefix. `environment` is what the real nvcc will get.
pub fn answer_probe(arguments: &[OsString], prefix: &Prefix, compiler: &Compiler, environment: &mut Environment) {
    let has = |name: &str| arguments.iter().any(|argument| argument == name);
    if has(TOOLKIT_PROBE) {
        // CMake takes the first such line, and would go around us with nvcc's own.
        report::write_stderr(&[b"#$ TOP=", prefix.root.as_os_str().as_encoded_bytes(), b"\n"].concat());
    }
    if (has(TOOLKIT_PROBE) || has(CMAKES_COMPILER_ID))
        && let Some(math) = hpc_sdks_math_libraries(root_of(compiler.identity()))
        && math.join("include").is_dir()
    {
        // Unless nvcc names these headers, CMake looks for them beside the prefix.
        add_include_folder(&math.join("include"), environment);
    }
}

/// `nvcc.profile` adds the toolkit's own folders to this variable.
fn add_include_folder(folder: &Path, environment: &mut Environment) {
    let given = environment.get("INCLUDES").unwrap_or_default();
    environment.set("INCLUDES", format!("{} \"-I{}\"", text::of(&given), text::of(folder)));
}
