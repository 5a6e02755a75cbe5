//! `--auto` with the real `nvcc.exe`, and a mock Visual Studio that is not on PATH.

use std::fs;

use super::wine::{TOOLKIT, Wine};
use crate::assert_has;
use crate::support::{Run, checkout, tools};

const HOME: &str = r"C:\VS 17";
/// CUDA 13.0 takes the first toolset, and not the second.
const FITTING: &str = "14.44.35207";
const TOO_NEW: &str = "14.50.35717";

fn compiler(version: &str) -> String {
    format!(r"{HOME}\VC\Tools\MSVC\{version}\bin\HostX64\x64\cl.exe")
}

/// The first toolset is the default.
fn with_toolsets(versions: &[&str]) -> Wine {
    let wine = Wine::new();
    let vswhere = r"C:\Program Files (x86)\Microsoft Visual Studio\Installer\vswhere.exe";
    wine.compile(&checkout().join("tests/data/mock_msvc.c"), vswhere, &[]);
    for version in versions {
        wine.write(&compiler(version), fs::read(wine.path(vswhere)).unwrap());
    }
    wine.write(&format!(r"{HOME}\VC\Auxiliary\Build\Microsoft.VCToolsVersion.default.txt"), versions[0]);
    wine.write(&format!(r"{HOME}\MSBuild\Microsoft\VC\v170\Microsoft.Cpp.props"), "");
    // nvcc knows a cl.exe for Microsoft's by this file.
    wine.write(&format!(r"{HOME}\VC\Auxiliary\Build\vcvarsall.bat"), "");
    wine.write(r"C:\Kits\lib\10.0.1.0\ucrt\x64\ucrt.lib", "");
    let key = r"HKLM\SOFTWARE\Microsoft\Windows Kits\Installed Roots";
    for view in ["/reg:32", "/reg:64"] {
        wine.command("reg").args(["add", key, "/v", "KitsRoot10", "/d", r"C:\Kits", "/f", view]).ok();
    }
    wine.write(&format!(r"{TOOLKIT}\include\cuda_runtime_api.h"), "#define CUDART_VERSION 13000\n");
    wine
}

#[test]
#[ignore = "tests/run.sh windows"]
fn the_toolset_that_fits_is_set_up_for_every_build_tool() {
    let wine = with_toolsets(&[TOO_NEW, FITTING]);
    wine.write(&format!(r"{TOOLKIT}\extras\visual_studio_integration\MSBuildExtensions\CUDA 13.0.props"), "");
    let doctor = wine.manager("doctor").exits(1).stdout;
    assert_has!(doctor, "can't find cl.exe", "run --auto");

    // The wheel has no cicc, so the compile ends after its preprocessing.
    let compile = "nvcc -c k.cu -gencode arch=compute_75,code=sm_75 -gencode arch=compute_86,code=sm_86";
    let told = wine.manager("run --auto --prune --").line(compile).env("NVCC_SHIM_GPUS", "8.6").fails().both();
    assert_has!(told, "using MSVC 14.44", "doesn't work with MSVC 14.50", format!("mock {}", compiler(FITTING)));
    assert_has!(told, "-D__CUDA_ARCH__=860", r#""-D__CUDA_ARCH_LIST__=750,860""#);
    assert!(!told.contains("__CUDA_ARCH__=750"), "{told}");

    wine.write(r"C:\work\cmake.bat", "@echo %*\r\n@set\r\n");
    let told = wine.manager("run --auto -- cmake -G 'Visual Studio 17 2022' -B new").ok().stdout;
    let prefix = told.lines().find_map(|line| line.strip_prefix("CUDA_HOME=")).unwrap().trim();
    let toolset = format!("v143,version={FITTING},cuda={prefix}");
    assert_has!(
        told,
        format!("-DCMAKE_GENERATOR_TOOLSET:INTERNAL={toolset}"),
        format!("\nCMAKE_GENERATOR_TOOLSET={toolset}"),
        format!("CudaToolkitDir={prefix}\\"),
        format!("CUDA_PATH_V13_0={prefix}"),
        format!(r"INCLUDE={HOME}\VC\Tools\MSVC\{FITTING}\include;C:\Kits\include\10.0.1.0\ucrt;{prefix}\include"),
        "DISTUTILS_USE_SDK=1",
        "VSCMD_ARG_TGT_ARCH=x64"
    );
    for own in ["-G Ninja", "-G 'Visual Studio 17 2022' -T v142"] {
        assert!(!wine.manager("run --auto -- cmake").line(own).ok().stdout.contains("-DCMAKE"), "{own}");
    }
    assert!(!wine.manager("run -- cmake").ok().stdout.contains(HOME));

    fs::remove_dir_all(wine.path(&format!(r"{HOME}\VC\Tools\MSVC\{FITTING}"))).unwrap();
    let told = wine.manager("run --auto --offline -- cmake").ok().stderr;
    assert_has!(told, "MSVC 14.50 works with CUDA 13.2 or newer", "add the component MSVC v143");
}

#[test]
#[ignore = "tests/run.sh windows"]
fn a_fetched_toolkit_mends_a_compile_and_a_build_runs_again() {
    let wine = with_toolsets(&[FITTING]);
    fs::remove_dir_all(wine.path(TOOLKIT)).unwrap();
    let auto = |command: &str| {
        let mut run = wine.manager("run --auto --cuda 13.0 --libraries nvjpeg --");
        run.line(command).env("NVCC_SHIM_REDIST", format!("Z:{}", tools::cached("redist-windows").display()));
        run
    };
    wine.write(
        r"C:\work\old.cpp",
        "#include <thrust/sort.h>\nfloat most = FLT_MAX;\nint a = cudaThreadSynchronize();\n",
    );
    assert_has!(
        auto("nvcc -c old.cpp -std=c++14 -Xcompiler /std:c++14").ok().both(),
        "fetching CUDA 13.0",
        "there is no cl.exe on PATH",
        "compiling with -std=c++17",
        "adding -include cfloat",
        "-DcudaThreadSynchronize=cudaDeviceSynchronize",
        format!("mock {}", compiler(FITTING))
    );

    // The build's own cl.exe passes through no shim, so only a second run can give it the old header.
    wine.write(r"C:\work\image.cpp", "#include <nvjpeg.h>\n#include <surface_functions.h>\n");
    wine.write(r"C:\work\nmake.bat", "@cl /c image.cpp\r\n@exit /b %ERRORLEVEL%\r\n");
    assert_has!(auto("nmake").ok().both(), "C1083", "running the command again: the source uses surface_functions.h");
}
