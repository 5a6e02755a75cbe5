//! Sets the variables that a developer prompt would, and points MSBuild and CMake's generator for it at the prefix.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::journal::Journal;
use crate::advice::Result;
use crate::cuda::Release;
use crate::resolve::Toolset;
use crate::sys::{Environment, glob, text};
use crate::toolkit::prefix::Ready;
use crate::variables;

const GENERATOR: &str = "CMAKE_GENERATOR";
const GENERATOR_TOOLSET: &str = "CMAKE_GENERATOR_TOOLSET";
const GENERATOR_INSTANCE: &str = "CMAKE_GENERATOR_INSTANCE";
const GENERATOR_FAMILY: &str = "Visual Studio";
/// Each Visual Studio's major, and its year. CMake names a generator by both.
const YEARS: [(u32, u32); 3] = [(16, 2019), (17, 2022), (18, 2026)];
/// Visual Studio's own build tools, which serve where PATH has none.
const BUILD_TOOLS: [&str; 3] = [
    r"MSBuild\Current\Bin\amd64",
    r"Common7\IDE\CommonExtensions\Microsoft\CMake\CMake\bin",
    r"Common7\IDE\CommonExtensions\Microsoft\CMake\Ninja",
];

/// `journal` holds an activation with its variables. Those name the toolset, if `--auto` has chosen one.
pub fn activate_visual_studio(ready: &Ready, journal: &mut Journal) -> Result<()> {
    let Some(cuda) = cfg!(windows).then(|| ready.record.toolkit()).flatten().map(|toolkit| toolkit.release) else {
        return Ok(());
    };
    let root = &ready.prefix.root;
    // NVIDIA's installer sets this, and a project for this release finds its toolkit by it.
    let versioned = format!("CUDA_PATH_V{}_{}", cuda.major, cuda.minor);
    let is_auto = journal.environment.get(variables::AUTO).is_some();
    if is_auto || journal.environment.get(&versioned).is_some() {
        journal.replace(&versioned, root);
    }
    if is_auto {
        journal.replace("CudaToolkitDir", root.join(""));
    }
    if let Some(toolset) = journal.environment.absolute_path(variables::TOOLSET).and_then(|folder| Toolset::at(&folder))
    {
        let is_default = Toolset::default_one(&journal.environment).is_none_or(|default| default == toolset);
        enter_prompt(&toolset, is_default, journal)?;
        point_generator(&toolset, is_default, root, cuda, journal);
    }
    if is_auto || ready.record.extras.has_search_folders {
        // cl.exe and link.exe search these last. nvcc keeps them if it runs vcvars itself.
        journal.insert("INCLUDE", usize::MAX, &root.join("include"))?;
        journal.insert("LIB", usize::MAX, &root.join(r"lib\x64"))?;
    }
    Ok(())
}

fn enter_prompt(toolset: &Toolset, is_default: bool, journal: &mut Journal) -> Result<()> {
    let is_in_its_prompt = Toolset::on_path(&journal.environment).as_ref() == Some(toolset)
        && journal.environment.get("VSCMD_ARG_TGT_ARCH").is_some_and(|processor| processor == "x64");
    if !is_in_its_prompt {
        let Some(lists) = toolset.search_folders() else { return Ok(()) };
        for (name, folders) in lists {
            folders.iter().rev().try_for_each(|folder| journal.insert(&name, 0, folder))?;
        }
        let home = toolset.visual_studio();
        for folder in BUILD_TOOLS.map(|below| home.join(below)).iter().filter(|folder| folder.is_dir()) {
            journal.insert("PATH", usize::MAX, folder)?;
        }
        journal.replace("VSINSTALLDIR", home.join(""));
        journal.replace("VCINSTALLDIR", home.join(r"VC\"));
        journal.replace("VCToolsInstallDir", toolset.folder.join(""));
        // Without these, nvcc and PyTorch run vcvars themselves, and it takes the default toolset.
        journal.replace("VSCMD_VER", format!("{}.0", msbuild_files(toolset).map_or(15, |(major, _)| major)));
        journal.replace("VSCMD_ARG_TGT_ARCH", "x64");
        // MSBuild obeys this variable, and then refuses a project that asks for another family of toolsets.
        let family = toolset.version.platform_toolset();
        let is_the_only_family = toolset.siblings().iter().all(|other| other.version.platform_toolset() == family);
        if (!is_default && is_the_only_family) || journal.environment.get("VCToolsVersion").is_some() {
            journal.replace("VCToolsVersion", toolset.full_version());
        }
    }
    // setuptools then takes the compiler from these variables. PyTorch stops in a prompt that lacks it.
    journal.replace("DISTUTILS_USE_SDK", "1");
    Ok(())
}

/// The major of the toolset's Visual Studio, and the folder of MSBuild's files for C++. `None` before 2019.
fn msbuild_files(toolset: &Toolset) -> Option<(u32, PathBuf)> {
    let folders =
        YEARS.map(|(major, _)| (major, toolset.visual_studio().join(format!(r"MSBuild\Microsoft\VC\v{major}0"))));
    folders.into_iter().rfind(|(_, folder)| folder.is_dir())
}

/// Sets nothing where CMake's own choices would work, or the user has made them.
fn point_generator(toolset: &Toolset, is_default: bool, prefix: &Path, cuda: Release, journal: &mut Journal) {
    let Some((major, files)) = msbuild_files(toolset) else { return };
    let mut fields = Vec::new();
    if !is_default {
        fields.push(format!("{},version={}", toolset.version.platform_toolset(), text::of(toolset.full_version())));
    }
    let rules = format!("CUDA {cuda}.props");
    let installed = glob(&files, "BuildCustomizations/CUDA *.props");
    let takes_the_right_rules = !installed.is_empty() && installed.iter().all(|file| file.ends_with(&rules));
    let has_rules = prefix.join(r"extras\visual_studio_integration\MSBuildExtensions").join(&rules).is_file();
    if let Some(prefix) = prefix.to_str().filter(|path| has_rules && !takes_the_right_rules && !path.contains(',')) {
        fields.push(format!("cuda={prefix}"));
    }
    let year = YEARS.iter().find(|(known, _)| *known == major).map_or(0, |(_, year)| *year);
    let generator = format!("{GENERATOR_FAMILY} {major} {year}");
    let environment = &journal.environment;
    let is_users_choice = environment.get(GENERATOR).is_some_and(|named| named != *generator)
        || [GENERATOR_TOOLSET, GENERATOR_INSTANCE].iter().any(|name| environment.get(name).is_some());
    if !fields.is_empty() && !is_users_choice {
        // CMake reads the other two only beside this one, and ignores all three in a folder that is configured.
        journal.replace(GENERATOR, generator);
        journal.replace(GENERATOR_TOOLSET, fields.join(","));
        journal.replace(GENERATOR_INSTANCE, toolset.visual_studio());
    }
}

/// CMake ignores its variables for the generator when `-G` names one, even the same. This is the argument that such
/// a command needs in their place.
pub fn cmakes_toolset_argument(command: &[OsString], active: &Environment) -> Option<OsString> {
    let toolset = active.get(GENERATOR_TOOLSET).filter(|_| active.get(variables::TOOLSET).is_some())?;
    let is_cmake = Path::new(command.first()?).file_stem()?.eq_ignore_ascii_case("cmake");
    let words: Vec<String> = command.iter().map(text::of).collect();
    let value_of = |option: &str| {
        let at = words.iter().rposition(|word| word.starts_with(option))?;
        Some(&words[at][option.len()..]).filter(|joined| !joined.is_empty()).or(words.get(at + 1).map(String::as_str))
    };
    let cache = fs::read(Path::new(value_of("-B").unwrap_or(".")).join("CMakeCache.txt")).unwrap_or_default();
    let stored = format!("{GENERATOR_TOOLSET}:INTERNAL=");
    let has_its_own = value_of("-T").is_some()
        || words.iter().any(|word| word.contains(GENERATOR_TOOLSET))
        || text::of_bytes(&cache).lines().any(|line| line.strip_prefix(&stored).is_some_and(|value| !value.is_empty()));
    (is_cmake && active.get(GENERATOR)? == value_of("-G")? && !has_its_own)
        .then(|| OsString::from_iter([format!("-D{GENERATOR_TOOLSET}:INTERNAL=").into(), toolset]))
}
