//! The command that builds some products anew, past every cache.

use std::ffi::OsString;
use std::io::{self, Write};

use tempfile::NamedTempFile;

use super::command::PythonCommand;
use super::frontend::{Frontend, Goal};
use super::products::Product;
use super::requirements::{EDITABLE, Package, REQUIREMENT_FILES};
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
    let is_unsafe = command.requirements.has_hashes || command.words.has(&["-t", "--target"]);
    !(command.requirements.has_unread_file || (is_pip_install(command) && is_unsafe))
}

fn is_pip_install(command: &PythonCommand) -> bool {
    command.frontend == Frontend::Pip && command.goal == Goal::Install
}

impl Rebuild {
    /// `installed` holds every package of the environment.
    pub fn of(stale: &[&Product], installed: &[Product], command: &PythonCommand) -> Self {
        let arguments = if is_pip_install(command) {
            for_these_alone(stale, installed, command)
        } else {
            [past_the_cache(stale, command), command.arguments.clone()].concat()
        };
        Self {
            command: [&command.program[..], &command.subcommand, &arguments].concat(),
            settings: forcing_settings().ok(),
        }
    }

    pub fn command(&self, active: &mut Environment) -> Vec<OsString> {
        if let Some(settings) = self.settings.as_ref().filter(|_| active.get(SETUPTOOLS_SETTINGS).is_none()) {
            active.set(SETUPTOOLS_SETTINGS, settings.path());
        }
        self.command.clone()
    }
}

/// pip can only be forced to reinstall all that it is given, so it is given the user's options and nothing else.
fn for_these_alone(stale: &[&Product], installed: &[Product], command: &PythonCommand) -> Vec<OsString> {
    // The command has passed, so each package that it names is installed. Any other word is an option's value.
    let is_installed = |package: &Package| installed.iter().any(|product| product.is(package));
    let is_a_value =
        |word: &[u8]| !word.starts_with(b"-") && !Package::read(word, &command.here).iter().any(is_installed);
    let has_a_value = |option: &str| {
        command.arguments.windows(2).any(|pair| pair[0] == option && is_a_value(pair[1].as_encoded_bytes()))
    };
    let typed = Frontend::Pip.read_with(&command.arguments, has_a_value).options;

    let mut words = ["--no-cache-dir", "--force-reinstall", "--upgrade", "--no-deps"].map(OsString::from).to_vec();
    let dropped = [&NOT_FOR_A_REBUILD[..], &REQUIREMENT_FILES, &EDITABLE].concat();
    for option in typed.iter().chain(&command.requirements.options).filter(|it| !dropped.contains(&it.name.as_str())) {
        words.extend([option.name.clone().into()].into_iter().chain(option.value.clone()));
    }
    words.extend(stale.iter().flat_map(|product| requirement_for(product, command)).map(OsString::from));
    words
}

/// The words to add to the user's own command.
fn past_the_cache(stale: &[&Product], command: &PythonCommand) -> Vec<OsString> {
    if command.goal == Goal::Wheels {
        return (command.frontend == Frontend::Pip).then(|| "--no-cache-dir".into()).into_iter().collect();
    }
    let mut words: Vec<String> = stale.iter().map(|product| format!("--reinstall-package={}", product.name)).collect();
    // To reinstall a folder uv builds it again, but any other source's wheel comes from the cache.
    let is_a_folder = |product: &&Product| product.direct_url.as_ref().is_some_and(|it| it.dir_info.is_some());
    if !stale.iter().all(is_a_folder) && !command.words.has(&["-n", "--no-cache"]) {
        words.push("--no-cache".to_owned());
    }
    // A name alone would have uv replace a checkout with the index's package.
    let checkouts = stale.iter().filter(|product| is_named_without_its_source(product, command));
    words.extend(checkouts.flat_map(|product| requirement_for(product, command)));
    words.into_iter().map(OsString::from).collect()
}

fn is_named_without_its_source(product: &Product, command: &PythonCommand) -> bool {
    let mentions: Vec<_> = command.requirements.packages.iter().filter(|wanted| product.is(wanted)).collect();
    let only_by_name = !mentions.is_empty() && mentions.iter().all(|wanted| matches!(wanted, Package::Name(_)));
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
    let has_a_login = |wanted: &&Package| matches!(wanted, Package::Address(typed) if typed.split('/').nth(2).is_some_and(|host| host.contains('@')));
    let typed = command.requirements.packages.iter().filter(has_a_login).find(|wanted| product.is(wanted));
    let mut address = match (typed, &direct.vcs_info) {
        (Some(Package::Address(typed)), _) => return vec![typed.clone()],
        (_, Some(repository)) => format!("{}+{}@{}", repository.vcs, direct.url, repository.commit_id),
        _ => direct.url.clone(),
    };
    address.extend(direct.subdirectory.iter().map(|folder| format!("#subdirectory={folder}")));
    product.is_editable().then(|| "-e".to_owned()).into_iter().chain([address]).collect()
}
