//! Sets the variables that a developer prompt would, and points MSBuild and CMake's generator for it at the prefix.

use std::path::{Path, PathBuf};

use super::activation::Activation;
use crate::advice::Result;
use crate::cuda::Release;
use crate::resolve::Toolset;
use crate::sys::{glob, text};
use crate::variables;

pub const GENERATOR: &str = "CMAKE_GENERATOR";
pub const GENERATOR_TOOLSET: &str = "CMAKE_GENERATOR_TOOLSET";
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

/// The activation's variables name the toolset, if `--auto` has chosen one.
pub fn activate_visual_studio(activation: &mut Activation) -> Result<()> {
    if !cfg!(windows) {
        return Ok(());
    }
    let (cuda, root) = (activation.toolkit.release, &activation.prefix.root.clone());
    // NVIDIA's installer sets this, and a project for this release finds its toolkit by it.
    let versioned = format!("CUDA_PATH_V{}_{}", cuda.major, cuda.minor);
    let is_auto = activation.is_auto();
    if is_auto || activation.environment.get(&versioned).is_some() {
        activation.replace(&versioned, root);
    }
    if is_auto {
        activation.replace("CudaToolkitDir", root.join(""));
    }
    if let Some(toolset) =
        activation.environment.absolute_path(variables::TOOLSET).and_then(|folder| Toolset::at(&folder))
    {
        let is_default = Toolset::default_one(&activation.environment).is_none_or(|default| default == toolset);
        enter_prompt(&toolset, is_default, activation)?;
        point_generator(&toolset, is_default, root, cuda, activation);
    }
    if is_auto || activation.record.extras.has_search_folders {
        // cl.exe and link.exe search these last. nvcc keeps them if it runs vcvars itself.
        activation.insert("INCLUDE", usize::MAX, &root.join("include"))?;
        activation.insert("LIB", usize::MAX, &root.join(r"lib\x64"))?;
    }
    Ok(())
}

fn enter_prompt(toolset: &Toolset, is_default: bool, activation: &mut Activation) -> Result<()> {
    let is_in_its_prompt = Toolset::on_path(&activation.environment).as_ref() == Some(toolset)
        && activation.environment.get("VSCMD_ARG_TGT_ARCH").is_some_and(|processor| processor == "x64");
    if !is_in_its_prompt {
        let Some(lists) = toolset.search_folders() else { return Ok(()) };
        for (name, folders) in lists {
            folders.iter().rev().try_for_each(|folder| activation.insert(&name, 0, folder))?;
        }
        let home = toolset.visual_studio();
        for folder in BUILD_TOOLS.map(|below| home.join(below)).iter().filter(|folder| folder.is_dir()) {
            activation.insert("PATH", usize::MAX, folder)?;
        }
        activation.replace("VSINSTALLDIR", home.join(""));
        activation.replace("VCINSTALLDIR", home.join(r"VC\"));
        activation.replace("VCToolsInstallDir", toolset.folder.join(""));
        // Without these, nvcc and PyTorch run vcvars themselves, and it takes the default toolset.
        activation.replace("VSCMD_VER", format!("{}.0", msbuild_files(toolset).map_or(15, |(major, _)| major)));
        activation.replace("VSCMD_ARG_TGT_ARCH", "x64");
        // MSBuild obeys this variable, and then refuses a project that asks for another family of toolsets.
        let family = toolset.version.platform_toolset();
        let is_the_only_family = toolset.siblings().iter().all(|other| other.version.platform_toolset() == family);
        if (!is_default && is_the_only_family) || activation.environment.get("VCToolsVersion").is_some() {
            activation.replace("VCToolsVersion", toolset.full_version());
        }
    }
    // setuptools then takes the compiler from these variables. PyTorch stops in a prompt that lacks it.
    activation.replace("DISTUTILS_USE_SDK", "1");
    Ok(())
}

/// The major of the toolset's Visual Studio, and the folder of MSBuild's files for C++. `None` before 2019.
fn msbuild_files(toolset: &Toolset) -> Option<(u32, PathBuf)> {
    let folders =
        YEARS.map(|(major, _)| (major, toolset.visual_studio().join(format!(r"MSBuild\Microsoft\VC\v{major}0"))));
    folders.into_iter().rfind(|(_, folder)| folder.is_dir())
}

/// Sets nothing where CMake's own choices would work, or the user has made them.
fn point_generator(toolset: &Toolset, is_default: bool, prefix: &Path, cuda: Release, activation: &mut Activation) {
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
    let environment = &activation.environment;
    let is_users_choice = environment.get(GENERATOR).is_some_and(|named| named != *generator)
        || [GENERATOR_TOOLSET, GENERATOR_INSTANCE].iter().any(|name| environment.get(name).is_some());
    if !fields.is_empty() && !is_users_choice {
        // CMake reads the other two only beside this one, and ignores all three in a folder that is configured.
        activation.replace(GENERATOR, generator);
        activation.replace(GENERATOR_TOOLSET, fields.join(","));
        activation.replace(GENERATOR_INSTANCE, toolset.visual_studio());
    }
}
