//! Meson records a bare `nvcc` in a build folder, so a later plain `ninja` would go around the shim. A native file
//! has it record the shim's full path.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use super::build_tool::BuildTool;
use crate::sys::{Environment, folders, platform, text};
use crate::toolkit::prefix::Prefix;

/// Our file comes first, so a native file of the user's overrules it.
pub fn name_the_shim(command: &mut Vec<OsString>, active: &Environment) {
    let keeps_its_files = command.iter().any(|word| word == "--reconfigure" || word == "--wipe");
    if BuildTool::of(command) == Some(BuildTool::Meson)
        && !keeps_its_files
        && let Some(setup) = command.iter().position(|word| word == "setup")
        && let Some(file) = native_file(active)
    {
        command.splice(setup + 1..setup + 1, ["--native-file".into(), file.into()]);
    }
}

/// Meson reads the file again whenever it regenerates the folder, so the file must last.
fn native_file(active: &Environment) -> Option<PathBuf> {
    let shim = Prefix::at_cuda_home(active)?.shim();
    // Meson puts one of these in front of a compiler that it has found by itself.
    let cache = ["sccache", "ccache"].into_iter().find(|cache| active.find_program(cache).is_some());
    let words = cache.into_iter().chain([shim.to_str().filter(|path| !path.contains(['\'', '\n']))?]);
    let content = format!("[binaries]\ncuda = [{}]\n", text::list(words.map(|word| format!("'{word}'")), ", "));

    let folder = folders::first_that_suits(active, |base| platform::can_write_in(base))?.join("meson");
    let file = folder.join(format!("{:016x}.ini", text::digest(&content)));
    if !fs::read(&file).is_ok_and(|written| written == content.as_bytes()) {
        fs::create_dir_all(&folder).and_then(|()| fs::write(&file, content)).ok()?;
    }
    Some(file)
}
