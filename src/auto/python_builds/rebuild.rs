//! The command that builds some products anew, past every cache.

use std::ffi::OsString;
use std::io::{self, Write};

use tempfile::NamedTempFile;

use super::command::{EDITABLE, Goal, PythonCommand, REQUIREMENT_FILES};
use super::products::Product;
use super::wanted::WantedPackage;
use crate::auto::build_tool::BuildTool;
use crate::sys::Environment;

/// These options name more packages, or ask for a report of the whole command.
const NOT_FOR_A_REBUILD: [&str; 5] = ["-c", "--constraint", "--group", "--requirements-from-script", "--report"];
const SETUPTOOLS_SETTINGS: &str = "DIST_EXTRA_CONFIG";

pub struct Rebuild {
    command: Vec<OsString>,
    /// Forces setuptools to compile again. It would otherwise pack what its `build` folder holds.
    settings: Option<NamedTempFile>,
}

/// A `pip install` with hashes is not rebuilt, since a command for single packages would not check them. Nor is one
/// with `--target`: to upgrade there, pip deletes each folder that the wheel also has, with any files of the user's.
/// No command is rebuilt whose requirements came through a pipe, since that is empty now.
pub fn is_possible(command: &PythonCommand) -> bool {
    let is_unsafe = command.wanted.has_hashes || command.arguments.has(&["-t", "--target"]);
    !command.wanted.has_unread_file && !(is_pip_install(command) && is_unsafe)
}

fn is_pip_install(command: &PythonCommand) -> bool {
    command.tool == BuildTool::Pip && command.goal == Goal::Install
}

impl Rebuild {
    /// `installed` holds every package of the environment.
    pub fn of(products: &[&Product], installed: &[Product], command: &PythonCommand, given: &[OsString]) -> Self {
        let mut words = command.start.clone();
        let mut add = |options: &[&str]| words.extend(options.iter().map(OsString::from));
        if is_pip_install(command) {
            // pip can only be forced to reinstall all that it is given, so it is given nothing else.
            add(&["--no-cache-dir", "--force-reinstall", "--upgrade", "--no-deps"]);
            let dropped = [&NOT_FOR_A_REBUILD[..], &REQUIREMENT_FILES, &EDITABLE].concat();
            let options = command.arguments.options.iter().chain(&command.wanted.options);
            for option in options.filter(|option| !dropped.contains(&option.name.as_str())) {
                // The command has passed, so each package that it names is installed. Any other word is a value.
                let is_installed = |wanted: &WantedPackage| installed.iter().any(|product| product.is(wanted));
                let is_a_value = |word: &OsString| {
                    !WantedPackage::read(word.as_encoded_bytes(), &command.here).iter().any(is_installed)
                };
                let value = option.value.clone().or_else(|| option.next_word.clone().filter(is_a_value));
                words.extend([option.name.clone().into()].into_iter().chain(value));
            }
            words.extend(products.iter().flat_map(|product| requirement_for(product, command)).map(OsString::from));
        } else {
            let is_a_folder = |product: &&Product| product.direct_url.as_ref().is_some_and(|it| it.dir_info.is_some());
            match (command.tool, command.goal) {
                (BuildTool::Pip, _) => add(&["--no-cache-dir"]),
                (_, Goal::Wheels) => {}
                _ => {
                    products.iter().for_each(|product| add(&["--reinstall-package", &product.name]));
                    // To reinstall a folder uv builds it again, but any other source's wheel comes from the cache.
                    if !products.iter().all(is_a_folder) && !command.arguments.has(&["-n", "--no-cache"]) {
                        add(&["--no-cache"]);
                    }
                    // A name alone would have uv replace a checkout with the index's package.
                    for product in products.iter().filter(|product| is_named_without_its_source(product, command)) {
                        words.extend(requirement_for(product, command).into_iter().map(OsString::from));
                    }
                }
            }
            words.extend_from_slice(&given[command.start.len()..]);
        }
        Self { command: words, settings: forcing_settings().ok() }
    }

    pub fn command(&self, active: &mut Environment) -> Vec<OsString> {
        if let Some(settings) = self.settings.as_ref().filter(|_| active.get(SETUPTOOLS_SETTINGS).is_none()) {
            active.set(SETUPTOOLS_SETTINGS, settings.path());
        }
        self.command.clone()
    }
}

fn is_named_without_its_source(product: &Product, command: &PythonCommand) -> bool {
    let mentions: Vec<_> = command.wanted.packages.iter().filter(|wanted| product.is(wanted)).collect();
    let only_by_name = !mentions.is_empty() && mentions.iter().all(|wanted| matches!(wanted, WantedPackage::Name(_)));
    command.goal == Goal::Install && product.direct_url.is_some() && only_by_name
}

fn forcing_settings() -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(std::path::absolute(std::env::temp_dir())?)?;
    file.write_all(b"[build_ext]\nforce = 1\n")?;
    Ok(file)
}

/// The words that make pip or uv take this very package from where it came.
fn requirement_for(product: &Product, command: &PythonCommand) -> Vec<String> {
    let Some(direct) = &product.direct_url else { return vec![format!("{}=={}", product.name, product.version)] };
    // The recorded address lacks the password that the typed one may have.
    let has_a_login = |wanted: &&WantedPackage| matches!(wanted, WantedPackage::Address(typed) if typed.split('/').nth(2).is_some_and(|host| host.contains('@')));
    let typed = command.wanted.packages.iter().filter(has_a_login).find(|wanted| product.is(wanted));
    let mut address = match (typed, &direct.vcs_info) {
        (Some(WantedPackage::Address(typed)), _) => return vec![typed.clone()],
        (_, Some(repository)) => format!("{}+{}@{}", repository.vcs, direct.url, repository.commit_id),
        _ => direct.url.clone(),
    };
    address.extend(direct.subdirectory.iter().map(|folder| format!("#subdirectory={folder}")));
    product.is_editable().then(|| "-e".to_owned()).into_iter().chain([address]).collect()
}
