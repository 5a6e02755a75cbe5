//! A package that has been built, and that imports a module which today's tools no longer bring.

use std::path::Path;

use super::installed_packages;
use super::requirements::imports;
use crate::build::{Attempt, Build, Fault};
use crate::sys::{glob, read_text, text};
use crate::toolkit::activate::Activation;

/// These files run whenever their package is imported.
const FIRST_MODULES: &str = "*/__init__.py";

impl Build {
    /// The user's environment is not ours to change, so this is only told.
    pub fn lost_import(&self, attempt: &Attempt, activation: &Activation) -> Option<Fault> {
        let has_built_a_package = !attempt.made.is_empty() && self.tool.builds_python_packages();
        let packages = has_built_a_package.then(|| installed_packages(&self.words, activation))?;
        let installed = packages.searched().flat_map(|folder| glob(folder, FIRST_MODULES));
        let in_place = self.folders.iter().flat_map(|folder| glob(folder, FIRST_MODULES));
        let files: Vec<_> = installed.filter(|file| attempt.has_written(file)).chain(in_place).collect();

        let fault = |module: &str, place: &str, outlook: String| {
            // An import that is indented may well be optional.
            let needs_it = |file: &Path| {
                read_text(file).lines().any(|line| !line.starts_with([' ', '\t']) && imports(line, module))
            };
            let is_lost = packages.python().is_some() && !packages.searched().any(|folder| folder.join(place).exists());
            let package = text::of(files.iter().find(|file| is_lost && needs_it(file))?.parent()?.file_name()?);
            Some(Fault { what: format!("{package} imports {module}, {outlook}"), is_mended_by_rebuild: false })
        };
        let install = packages.installer.install("\"setuptools<82\"");
        fault("pkg_resources", "pkg_resources", format!("which this Python lacks. To get it: {install}"))
            .or_else(|| fault("torch._six", "torch/_six.py", "which no PyTorch after 1.13 has".to_owned()))
    }
}
