//! What a build finds under the real `CUDA_HOME`, it finds under the prefix.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Part, Run, Sandbox, tools};
use crate::{assert_has, in_core_and_matrix};

/// Below that, a prefix has only links to whole folders.
const DEEPEST_OWN_FOLDER: usize = 5;

#[track_caller]
fn assert_finds_the_same(real: &Path, prefix: &Path) {
    let is_conda = real.join("conda-meta").exists();
    let is_left_out_on_purpose = |place: &Path| {
        let text = place.to_str().unwrap();
        text.starts_with('.')
            || ["bin/nvcc", "bin/nvcc.profile", "conda-meta", "targets/x86_64-linux/bin"].contains(&text)
            // The prefix's `bin` goes on PATH, where an environment's own programs must not follow it.
            || (is_conda && (text.starts_with("bin/x86_64-") || text.starts_with("bin/") && text.contains("zstd")))
    };
    let entries = walkdir::WalkDir::new(real).min_depth(1).max_depth(DEEPEST_OWN_FOLDER).follow_links(true).into_iter();
    let entries = entries.filter_entry(|entry| !is_left_out_on_purpose(entry.path().strip_prefix(real).unwrap()));
    let files: Vec<PathBuf> =
        entries.flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect();
    let is_same =
        |file: &&PathBuf| same_file::is_same_file(file, prefix.join(file.strip_prefix(real).unwrap())).unwrap_or(false);
    let missing: Vec<_> = files.iter().filter(|file| !is_same(file)).take(20).collect();
    assert!(files.len() > 100 && missing.is_empty(), "of {} files: {missing:#?}", files.len());
}

fn every_file_is_there(part: Part) {
    for version in part.versions(&["11.2", "11.8", "12.0", "12.4", "13.0", "13.2", "wheel", "newest"]) {
        let sandbox = Sandbox::new();
        assert_finds_the_same(&tools::cuda(version), &sandbox.setup(&tools::cuda(version)));
    }
}
in_core_and_matrix!(every_file_is_there);

#[test]
fn a_conda_environments_other_libraries_link_with_their_own_headers() {
    let sandbox = Sandbox::new();
    let cuda = sandbox.copy_of_toolkit("env", &tools::cuda("12.4"));
    // The system has a header of this name too.
    sandbox.write("env/include/alloca.h", "#define FROM_CONDA 1");
    sandbox.write(
        "z.c",
        "#include <alloca.h>\n#include <zstd.h>\nint main() { return !ZSTD_versionNumber() * FROM_CONDA; }",
    );
    let build =
        "gcc z.c -I$CUDA_HOME/include -L$CUDA_HOME/lib -Wl,-rpath,$CUDA_HOME/lib -lzstd && ./a.out && ldd a.out";
    sandbox.shell("sh", &[], build).env("CUDA_HOME", &cuda).ok();
    assert_has!(sandbox.run(&cuda).args(["sh", "-c", build]).ok().stdout, format!("=> {}/lib/libzstd", cuda.display()));
}

#[test]
#[ignore = "tests/run.sh builds"]
fn the_hpc_sdks_math_libraries_are_found() {
    let cmake = tools::cached("build-tools").join("bin");
    let sandbox = Sandbox::new();
    let cuda = sandbox.copy_of_toolkit("sdk/24.5/cuda/11.8", &tools::cuda("11.8"));
    // Debian's package, which this toolkit is made from, has these headers where the SDK has none.
    fs::remove_file(cuda.join("include/cublas_v2.h")).unwrap();
    sandbox.write("sdk/24.5/math_libs/11.8/include/cublas_v2.h", "int cublas_stand_in(void);");
    sandbox.write("cublas.c", "int cublas_stand_in(void) { return 0; }");
    let library = "cd sdk/24.5/math_libs; mkdir 11.8/lib64; ln -s 11.8/include 11.8/lib64 .
        gcc -shared -fPIC ~/cublas.c -o lib64/libcublas.so; cp lib64/libcublas.so lib64/libcublasLt.so";
    sandbox.shell("sh", &[], library).ok();
    sandbox.write("project/main.c", "#include <cublas_v2.h>\nint main() { return cublas_stand_in(); }");
    let build = "rm -rf out; CUDAHOSTCXX=g++-11 cmake -S project -B out && cmake --build out && out/program";
    for languages in ["C", "C CUDA"] {
        let lists = format!(
            "cmake_minimum_required(VERSION 3.19)\nproject(example {languages})\nfind_package(CUDAToolkit REQUIRED)\n\
            add_executable(program main.c)\ntarget_link_libraries(program CUDA::cublas)\n"
        );
        sandbox.write("project/CMakeLists.txt", lists);
        sandbox.shell("sh", &[&cmake, &cuda.join("bin")], build).ok();
        sandbox.shell("sh", &[&cmake, &cuda.join("bin")], &format!("nvcc-shim run -- sh -c '{build}'")).ok();
    }
    assert_finds_the_same(&cuda, &sandbox.setup(&cuda));
}

#[test]
fn a_list_in_cudatoolkit_root_keeps_its_other_folders() {
    let sandbox = Sandbox::new();
    let list = format!("/nix/cublas;{};/nix/cudart", tools::cuda("12.4").display());
    let done = sandbox.manager("run -- printenv CUDAToolkit_ROOT").env("CUDAToolkit_ROOT", &list).ok();
    assert_eq!(
        (done.stdout, done.stderr),
        (format!("{};{list}\n", sandbox.setup(&tools::cuda("12.4")).display()), String::new())
    );
}

#[test]
fn a_link_that_the_user_added_outlives_a_refresh_and_a_removal() {
    for has_manifest in [true, false] {
        let sandbox = Sandbox::new();
        let nvcc = tools::nvcc("12.4");
        let prefix = sandbox.setup(&nvcc);
        let links = [("bin/gcc", "/usr/bin/gcc"), ("include/later.h", "/not/there/yet")];
        links.iter().for_each(|(place, target)| drop(sandbox.link(prefix.join(place), target)));
        if has_manifest {
            sandbox.setup(&nvcc);
        } else {
            // As the first release made it.
            fs::remove_file(prefix.join(".nvcc-shim-links")).unwrap();
        }
        assert_has!(sandbox.manager("remove --prefix").arg(&prefix).exits(1).stderr, "they were kept");
        links.iter().for_each(|(place, _)| fs::remove_file(prefix.join(place)).unwrap());
        sandbox.manager("remove --prefix").arg(&prefix).ok();
        assert!(!prefix.exists());
    }
}
