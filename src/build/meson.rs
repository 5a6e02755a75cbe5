//! Meson, and ninja in a folder that Meson has configured.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::words::Words;
use super::{AttemptPlan, Build, DryRun, Purpose, Tool, bypass, files_in_its_log};
use crate::sys::platform::{self, NVCC};
use crate::sys::{Environment, folders, full_path, is_same_file, quoted, read_text, text, write_whole};
use crate::toolkit::activate::Activation;
use crate::toolkit::prefix::layout::{CLANGS_PREFIX, WRAPPERS};

const WITH_A_VALUE: &str = "-C -D -j -l --jobs --prefix --libdir --buildtype --backend --native-file --cross-file \
    --default-library --optimization --warnlevel --wrap-mode --destdir --suite";
/// Each of Meson's variables, with the option that takes a folder there. Meson hands `LDFLAGS` to nvcc as they are, and
/// nvcc refuses `-B`. But it links with each language's own flags too.
const FLAGS: [(&str, &str); 3] = [("CFLAGS", "-B"), ("CXXFLAGS", "-B"), ("CUFLAGS", "-Xcompiler=-B")];

struct Meson {
    folder: PathBuf,
    /// The arguments, where the command configures the folder.
    setup: Option<Words>,
}

pub fn read(name: &str, command: &[OsString]) -> Option<Build> {
    let words = Words::with_values(command.get(1..).filter(|_| name == "meson")?, WITH_A_VALUE);
    let operands = words.goals();
    let (subcommand, rest) = operands.split_first()?;
    let named = Path::new(words.values(&["-C"]).last().unwrap_or(".".as_ref()));
    let places = match subcommand.as_str() {
        "compile" => return build_in(named, rest.to_vec()),
        "install" | "test" | "dist" => return build_in(named, vec![subcommand.clone()]),
        "devenv" | "introspect" | "configure" | "init" | "wrap" | "subprojects" | "format" => return None,
        "setup" => rest,
        _ => &operands[..],
    };
    // The two folders come in either order, and the working folder stands for one that is left out.
    let places = || places.iter().map(Path::new).chain([Path::new(".")]);
    let has_sources = |place: &&Path| place.join("meson.build").is_file();
    let (project, folder) = (places().find(has_sources)?, full_path(places().find(|place| !has_sources(place))?));
    let meson = Meson { folder: folder.clone(), setup: Some(words.clone()) };
    Some(Build { purpose: Purpose::Configures, ..Build::in_folder(meson, project, &folder, Vec::new()) })
}

/// `None` where Meson has not configured the folder.
pub fn build_in(folder: &Path, goals: Vec<String>) -> Option<Build> {
    Some(Build::in_folder(Meson { folder: full_path(folder), setup: None }, &sources_of(folder)?, folder, goals))
}

fn sources_of(folder: &Path) -> Option<PathBuf> {
    let info: serde_json::Value = serde_json::from_str(&read_text(folder.join("meson-info/meson-info.json"))).ok()?;
    Some(info["directories"]["source"].as_str()?.into())
}

impl Tool for Meson {
    fn name(&self) -> &'static str {
        "meson"
    }

    fn builds_only_its_project(&self) -> bool {
        true
    }

    fn keeps_options(&self) -> bool {
        true
    }

    /// Meson keeps each target's objects in a folder such as `program.p`.
    fn keeps_options_of(&self, file: &Path) -> bool {
        file.starts_with(&self.folder) && file.parent().and_then(Path::extension).is_some_and(|ending| ending == "p")
    }

    fn dry_run(&self, _: &Activation) -> DryRun {
        DryRun { targets: files_in_its_log(&self.folder), ..DryRun::default() }
    }

    fn prepare(&self, activation: &mut Activation, _: &AttemptPlan<'_>) {
        let Some(words) = &self.setup else { return };
        if activation.can_be_kept_in_a_build_folder() {
            keep_search_paths(words, activation);
        }
        // Meson records a bare `nvcc`, so a later plain `ninja` would go around the shim. Our file comes first, so a
        // native file of the user's overrules it.
        if activation.is_auto()
            && !words.has(&["--reconfigure", "--wipe"])
            && let Some(setup) = activation.command.iter().position(|word| word == "setup")
            && let Some(file) = native_file(activation)
        {
            activation.command.splice(setup + 1..setup + 1, ["--native-file".into(), file.into()]);
        }
    }

    /// Meson keeps its compilers and libraries in a pickle, and looks for them again only in an empty folder.
    fn ways_around(&self, activation: &Activation) -> Vec<String> {
        let read = |name: &str| read_text(self.folder.join("meson-info").join(name));
        let found = read("intro-compilers.json") + &read("intro-dependencies.json");
        let is_ours = |path: &Path| {
            let ours = activation.prefix.root.join("lib64").join(path.file_name().unwrap_or_default());
            is_same_file(path, ours)
        };
        let is_of_another = |word: &&str| {
            let path = Path::new(word);
            (path.ends_with(NVCC) && bypass::is_another(path, activation))
                || (path.is_absolute() && word.contains("/libcudart") && !is_ours(path))
        };
        let way = found.split('"').find(is_of_another).zip(sources_of(&self.folder)).map(|(other, sources)| {
            format!(
                "Meson configured {} with {other}. This empties that folder, and keeps its options: \
                 nvcc-shim run --auto -- meson setup --wipe {} {}",
                text::of(&self.folder),
                quoted(&self.folder),
                quoted(sources)
            )
        });
        way.into_iter().collect()
    }
}

/// Meson reads the file again whenever it regenerates the folder, so the file must last.
fn native_file(activation: &Activation) -> Option<PathBuf> {
    let (shim, environment) = (activation.prefix.shim(), &activation.environment);
    // Meson puts one of these in front of a compiler that it has found by itself.
    let cache = ["sccache", "ccache"].into_iter().find(|cache| environment.find_program(cache).is_some());
    let words = cache.into_iter().chain([shim.to_str().filter(|path| !path.contains(['\'', '\n']))?]);
    let content = format!("[binaries]\ncuda = [{}]\n", text::list(words.map(|word| format!("'{word}'")), ", "));

    let base = folders::first_that_suits(environment, |base| platform::can_write_in(base))?;
    let file = base.join(format!("meson/{:016x}.ini", text::digest(&content)));
    (file.is_file() || write_whole(&file, content).is_ok()).then_some(file)
}

/// A later build has none of our variables, but Meson stores these flags when it configures.
fn keep_search_paths(words: &Words, activation: &mut Activation) {
    let Some(wrappers) = wrappers_for_compilers(&activation.prefix.root, words, &activation.environment) else {
        return;
    };
    let mut flags = BTreeMap::<&str, Vec<OsString>>::new();
    let mut add = |name: &'static str, option: &str, path: &Path| {
        flags.entry(name).or_default().push(OsString::from_iter([option.as_ref(), path.as_os_str()]));
    };
    FLAGS.iter().for_each(|(name, option)| add(name, option, &wrappers));
    let extras = &activation.record.extras;
    if extras.has_search_folders {
        // gcc also looks for libraries in a folder of `-B`, after the build's own `-L`. clang doesn't.
        for folder in activation.library_folders() {
            if wrappers.ends_with(CLANGS_PREFIX) {
                add("LDFLAGS", "-L", &folder);
            } else {
                FLAGS.iter().for_each(|(name, option)| add(name, option, &folder));
            }
        }
        for folder in activation.header_folders() {
            ["CFLAGS", "CXXFLAGS"].into_iter().for_each(|name| add(name, "-idirafter", &folder));
            if !extras.borrowed.is_empty() {
                add("CUFLAGS", "-isystem=", &folder);
            }
        }
    }
    for (name, ours) in flags {
        let all: Vec<OsString> = activation.environment.get(name).into_iter().chain(ours).collect();
        activation.replace(name, all.join(" ".as_ref()));
    }
}

/// The folder to give to `-B`. `None` where the build may use a compiler that doesn't take gcc's options, such as
/// NVIDIA's `nvc++`.
fn wrappers_for_compilers(prefix: &Path, words: &Words, environment: &Environment) -> Option<PathBuf> {
    let compilers: Vec<String> =
        ["CC", "CXX", "FC"].into_iter().filter_map(|name| environment.get(name)).map(text::of).collect();
    let known = text::regex(r"(^|[/ -])(g?cc|[gc]\+\+|gfortran|clang(\+\+)?)(-[\d.]+)?( |$)");
    if words.has(&["--cross-file", "--native-file"]) || !compilers.iter().all(|compiler| known.is_match(compiler)) {
        return None;
    }
    let folder = prefix.join(WRAPPERS);
    Some(if compilers.iter().any(|name| name.contains("clang")) { folder.join(CLANGS_PREFIX) } else { folder })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_compilers_get_no_flags() {
        let wrappers = |compiler: &str, word: &str| {
            let mut environment = Environment::default();
            environment.set("CXX", compiler);
            wrappers_for_compilers("p".as_ref(), &Words::with_values(&[word.into()], ""), &environment)
        };
        assert_eq!(wrappers("/usr/bin/g++-12", "setup"), Some("p/search/programs".into()));
        assert_eq!(wrappers("ccache clang++", "setup"), Some("p/search/programs/clang-".into()));
        assert_eq!(wrappers("nvc++", "setup"), None);
        assert_eq!(wrappers("g++", "--cross-file=arm.ini"), None);
    }
}
