//! The Python code that runs at the start of each Python of one command. Variables tell it what to do.

use std::path::PathBuf;
use std::{fs, io};

use crate::sys::{Environment, folders, platform, text, write_folder};

const FILES: [(&str, &str); 6] = [
    ("sitecustomize.py", include_str!("sitecustomize.py")),
    ("nvcc_shim_common.py", include_str!("nvcc_shim_common.py")),
    ("nvcc_shim_gpus.py", include_str!("nvcc_shim_gpus.py")),
    ("nvcc_shim_loan.py", include_str!("nvcc_shim_loan.py")),
    ("nvcc_shim_setuptools.py", include_str!("nvcc_shim_setuptools.py")),
    ("nvcc_shim_start.py", include_str!("nvcc_shim_start.py")),
];

/// Puts the hook first on PYTHONPATH.
pub fn install(active: &mut Environment) -> io::Result<()> {
    let folder = folder_for("hook", &text::json(&FILES), active)?;
    write_folder(&folder, |new| FILES.iter().try_for_each(|(name, code)| fs::write(new.join(name), code)))?;
    let others = active.entries("PYTHONPATH").into_iter().filter(|other| *other != folder);
    let search_path = std::env::join_paths([folder.clone()].into_iter().chain(others));
    active.set("PYTHONPATH", search_path.map_err(io::Error::other)?);
    Ok(())
}

/// A place for files that are named after their content, and so never change.
pub fn folder_for(kind: &str, content: &str, environment: &Environment) -> io::Result<PathBuf> {
    // PYTHONPATH can't hold its own separator, and uv takes only UTF-8.
    let suits = |base: &PathBuf| {
        base.to_str().is_some() && std::env::join_paths([base]).is_ok() && platform::can_write_in(base)
    };
    let base = folders::cache(environment).filter(suits).or_else(|| folders::first_that_suits(environment, suits));
    let name = format!("{kind}-{:016x}", text::digest(content));
    Ok(base.ok_or(io::ErrorKind::PermissionDenied)?.join("python").join(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::variables::*;

    #[test]
    fn the_hook_spells_each_variable_as_we_do() {
        for name in [EVENTS, IN_A_BUILD, LOAN, OLDER_SETUPTOOLS, PYTORCH_IS_LENT, SHOWN_GPUS] {
            assert!(FILES[1].1.contains(&format!("\"{name}\"")), "{name}");
        }
    }
}
