//! `setup`, `remove` and `run`, and the prefix in front of each layout of toolkit.

use std::fs;
use std::path::Path;

use crate::support::{MANAGER, Part, Run, Sandbox, checkout, images_in, names, tools};
use crate::{assert_has, in_core_and_matrix};

pub const USES_CUDART: &str = "#include <cstdlib>\n#include <cuda_runtime.h>\n\
    int main() { return cudaGetErrorName(cudaSuccess) ? EXIT_SUCCESS : EXIT_FAILURE; }\n";

/// Shell code that builds and runs a program the way that Makefiles do, from `CUDA_HOME` alone.
pub const BUILD_FROM_CUDA_HOME: &str = r#"set -e
    "$CUDA_HOME/bin/nvcc" -c k.cu -arch=sm_130
    g++ -isystem "$CUDA_HOME/include" main.cpp k.o -L"$CUDA_HOME/lib64" -Wl,-rpath,"$CUDA_HOME/lib64" -lcudart -o main
    ./main
    nvlink --version; ptxas --version"#;

pub fn listing(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    entries.map(|entry| entry.unwrap().path().display().to_string()).collect()
}

fn it_looks_like_a_whole_toolkit(part: Part) {
    for version in part.versions(&["11.8", "12.4", "13.0", "wheel", "newest"]) {
        let sandbox = Sandbox::new();
        let prefix = sandbox.setup(&tools::nvcc(version));
        sandbox.write("main.cpp", USES_CUDART);
        sandbox.shell("sh", &[&prefix.join("bin")], BUILD_FROM_CUDA_HOME).env("CUDA_HOME", &prefix).ok();

        for place in [
            "targets/x86_64-linux/include/cuda_runtime.h",
            "lib/libcudart_static.a",
            "nvvm/libdevice",
            "bin/crt/link.stub",
        ] {
            assert!(prefix.join(place).exists(), "{version}: {place}");
        }
        assert!(fs::read_to_string(prefix.join("version.txt")).unwrap().starts_with("CUDA Version 1"));
        for entry in fs::read_dir(prefix.join("bin")).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            assert!(
                !["zstd", "gcc", "python", "profile"].iter().any(|other| name.contains(other)),
                "{version}: {name}"
            );
        }
        assert!(!prefix.join("lib64/libstdc++.so.6").exists());
    }
}
in_core_and_matrix!(it_looks_like_a_whole_toolkit);

#[test]
fn run_lets_an_nvcc_from_a_wheel_link() {
    let sandbox = Sandbox::new();
    sandbox.write("main.cu", USES_CUDART);
    sandbox.run(&tools::nvcc("wheel")).line("nvcc main.cu -arch=sm_52 -o main").ok();
    sandbox.command(sandbox.path("main")).ok();
}

fn a_library_that_is_installed_later_is_found_at_the_next_run(part: Part) {
    let rows = [
        ("11.8", "include", "lib64"),
        ("12.4", "include", "lib"),
        ("12.4", "targets/x86_64-linux/include", "targets/x86_64-linux/lib"),
        ("wheel", "include", "lib"),
    ];
    for (version, include, lib) in part.rows(rows, |row| row.0) {
        let sandbox = Sandbox::new();
        let cuda = sandbox.copy_of_toolkit("cuda", &tools::cuda(version));
        let has_cudnn = || {
            let test = "test -e $CUDA_HOME/include/cudnn.h && test -e $CUDA_HOME/lib64/libcudnn.so.9";
            sandbox.run(&cuda).args(["sh", "-c", test]).done().code == Some(0)
        };
        assert!(!has_cudnn());
        let files = [cuda.join(include).join("cudnn.h"), cuda.join(lib).join("libcudnn.so.9")]
            .map(|file| sandbox.write(file, ""));
        assert!(has_cudnn(), "{version}");
        files.iter().for_each(|file| fs::remove_file(file).unwrap());
        assert!(!has_cudnn());
        assert!(!sandbox.setup(&cuda).join("lib/libcudnn.so.9").is_symlink());
    }
}
in_core_and_matrix!(a_library_that_is_installed_later_is_found_at_the_next_run);

#[test]
fn other_names_under_targets_work() {
    for name in ["aarch64-linux", "sbsa-linux"] {
        let sandbox = Sandbox::new();
        sandbox.spy(&tools::nvcc("12.4"));
        sandbox.write(format!("spy/targets/{name}/include/cuda.h"), "");
        sandbox.write(format!("spy/targets/{name}/lib/libcudart.so"), "");
        let prefix = sandbox.setup(&sandbox.path("spy"));
        assert!(prefix.join("include/cuda.h").exists() && prefix.join("lib64/libcudart.so").exists());
        assert!(prefix.join("targets").join(name).exists() && !prefix.join("targets/x86_64-linux").exists());
    }
}

#[test]
fn the_path_depends_only_on_the_toolkits_path() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let digest = nvcc
        .to_str()
        .unwrap()
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let expected = sandbox.path(format!(".local/share/nvcc-shim/prefixes/cuda-12.4-{digest:016x}"));
    assert_eq!(sandbox.setup(&nvcc), expected);
    assert_eq!(sandbox.setup(&sandbox.link("cuda", tools::cuda("12.4"))), expected);
}

#[test]
fn a_prefix_outlives_the_program_that_made_it() {
    let sandbox = Sandbox::new();
    let manager = sandbox.install("venv/nvcc-shim", MANAGER);
    sandbox.command(manager).line("setup --prefix deep/prefix/ --nvcc").arg(tools::nvcc("12.4")).ok();
    fs::remove_dir_all(sandbox.path("venv")).unwrap();
    assert_has!(sandbox.command(sandbox.path("deep/prefix/bin/nvcc")).line("-arch=sm_120 -V").ok().stderr, "no sm_120");
}

#[test]
fn a_prefix_that_holds_another_program_is_refreshed_in_place() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let shim = sandbox.setup(&nvcc).join("bin/nvcc");
    fs::copy("/bin/true", &shim).unwrap();
    let found = sandbox.manager("run --nvcc").arg(&nvcc).args(["--", "sh", "-c", "command -v nvcc"]).ok().stdout;
    assert_eq!(Path::new(found.trim_end()), shim);
    assert_eq!(shim.metadata().unwrap().len(), fs::metadata(MANAGER).unwrap().len());
}

#[test]
fn setup_and_remove_refuse_a_folder_that_is_not_ours() {
    let sandbox = Sandbox::new();
    let (nvcc, other) = (tools::nvcc("12.4"), tools::nvcc("12.8"));
    sandbox.write("mine/bin/nvcc", "mine");
    sandbox.write("mine/nvcc-shim.json", "{}");
    let before = listing(&sandbox.path("mine"));
    for folder in ["mine", "k.cu"] {
        assert_has!(
            sandbox.manager("setup --prefix").arg(folder).arg("--nvcc").arg(&nvcc).exits(1).stderr,
            "not a prefix",
            "hint: "
        );
        assert_has!(sandbox.manager("remove --prefix").arg(folder).exits(1).stderr, "not a prefix");
    }
    assert_eq!(listing(&sandbox.path("mine")), before);

    fs::create_dir(sandbox.path("empty")).unwrap();
    sandbox.manager("setup --prefix empty --nvcc").arg(&nvcc).ok();
    assert_has!(sandbox.manager("setup --prefix empty --nvcc").arg(other).exits(1).stderr, "another toolkit");
}

#[test]
fn remove_warns_and_leaves_the_toolkit_and_the_users_files() {
    let sandbox = Sandbox::new();
    let cuda = sandbox.copy_of_toolkit("cuda", &tools::cuda("wheel"));
    let before = listing(&cuda);
    let prefix = sandbox.setup(&cuda);
    sandbox.run(&cuda).arg("true").ok();
    let own = sandbox.write(prefix.join("lib/libmine.so"), "mine");
    assert_has!(sandbox.manager("remove --prefix").arg(&prefix).exits(1).stderr, "libmine.so", "kept");
    fs::remove_file(prefix.join("targets/x86_64-linux/lib").join(own.file_name().unwrap())).unwrap();

    let second = sandbox.setup(&tools::nvcc("12.4"));
    assert_has!(sandbox.manager("remove --all").ok().stderr, "warning: programs built with");
    assert!(!prefix.exists() && !second.exists());
    assert_eq!(listing(&cuda), before);
    assert_has!(sandbox.manager("remove --all").ok().stderr, "no prefix to remove");
}

#[test]
fn run_becomes_its_command() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let code = "echo $$; exec nvcc-shim run -- sh -c 'echo $$; command -v nvcc; echo $CUDA_HOME; exit 42'";
    let printed = sandbox.shell("sh", &[nvcc.parent().unwrap()], code).exits(42).stdout;
    let (lines, prefix) = (printed.lines().collect::<Vec<_>>(), sandbox.setup(&nvcc));
    assert_eq!(lines, [lines[0], lines[0], prefix.join("bin/nvcc").to_str().unwrap(), prefix.to_str().unwrap()]);
    assert_has!(sandbox.run(&nvcc).arg("no-such-program").exits(127).stderr, "cannot run no-such-program");
    assert_has!(
        sandbox.run(&nvcc).arg("true").env("NVCC_SHIM_MODE", "fast").exits(1).stderr,
        "unknown NVCC_SHIM_MODE 'fast'"
    );
    sandbox.manager("run").exits(2);
}

/// The files in `tests/data/format-1` are as the first release wrote them. They must never be edited.
#[test]
fn a_prefix_and_a_log_in_the_first_format_still_open() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let stored = |name: &str| fs::read_to_string(checkout().join("tests/data/format-1").join(name)).unwrap();
    let here = |text: String| text.replace("/opt/cuda-12.4", nvcc.ancestors().nth(2).unwrap().to_str().unwrap());
    for (place, name) in [("by-record/nvcc-shim.json", "record.json"), ("by-marker/.nvcc-shim-prefix", "marker")] {
        let prefix = sandbox.write(place, here(stored(name))).parent().unwrap().to_owned();
        let shim = sandbox.install(prefix.join("bin/nvcc"), MANAGER);
        assert_has!(sandbox.command(shim).line("-arch=sm_120 -V").ok().stderr, "CUDA 12.4 has no sm_120");
    }
    sandbox.write(sandbox.log_path(), stored("log.jsonl"));
    let done = sandbox.manager("log --summary").ok();
    assert_eq!((done.stdout.lines().count(), &*done.stderr), (2, ""));
}

#[test]
fn a_list_of_links_and_downloads_in_the_first_format_still_open() {
    let sandbox = Sandbox::new();
    let stored = |name: &str| fs::read_to_string(checkout().join("tests/data/format-1").join(name)).unwrap();
    sandbox.write("prefix/.nvcc-shim-prefix", stored("marker"));
    sandbox.write("prefix/.nvcc-shim-links", stored("links.json"));
    // The first leads out of the toolkit and the second into it, so only the list can tell whose they are.
    let listed = sandbox.link("prefix/search/headers/cublas_v2.h", "/opt/my env/nvidia/cublas/include/cublas_v2.h");
    let users = sandbox.link("prefix/doc", "/opt/cuda-12.4/doc");
    sandbox.manager("remove --prefix prefix").exits(1);
    assert_eq!((listed.is_symlink(), users.is_symlink()), (false, true));

    let store = sandbox.path(".local/share/nvcc-shim/toolkits");
    let folders = ["cuda-12.9", "libraries-12.4-cublas-cusparse", "gcc-13"].map(|name| store.join(name));
    for (folder, marker) in folders.iter().zip(stored("downloads.jsonl").lines()) {
        sandbox.write(folder.join(".nvcc-shim-fetched"), marker);
    }
    sandbox.manager("toolkit remove *").ok();
    assert!(!folders.iter().any(|folder| folder.exists()));
}

#[test]
fn a_removed_downloads_record_in_the_first_format_still_opens() {
    let sandbox = Sandbox::new();
    let stored = fs::read_to_string(checkout().join("tests/data/format-1/removed.json")).unwrap();
    let downloads = sandbox.path(".local/share/nvcc-shim/toolkits");
    let record = sandbox.write(downloads.join(".removed-cuda-12.4.json"), &stored);
    sandbox.write(downloads.join("cuda-12.4/.nvcc-shim-fetched"), r#"{"format":1,"kind":"toolkit","cuda":"12.4.131"}"#);
    sandbox.write(downloads.join("cuda-12.4/include/cufft.h"), "");
    // A second removal writes the record anew, and only the old record can tell it of the prefix.
    sandbox.manager("toolkit remove 12.4").ok();
    assert_eq!(fs::read_to_string(record).unwrap(), stored.replace("curand", "cufft"));
}

#[test]
fn a_build_folders_settings_in_the_first_format_still_hold() {
    let sandbox = Sandbox::new();
    let stored = fs::read(checkout().join("tests/data/format-1/folder-settings.json")).unwrap();
    sandbox.write("CMakeFiles/nvcc-shim.json", stored);
    let targets = "-gencode arch=compute_70,code=sm_70 -gencode arch=compute_86,code=sm_86";
    sandbox.command(sandbox.shim(&tools::nvcc("12.4"))).line("-c k.cu").line(targets).ok();
    assert_eq!(images_in(&sandbox.path("k.o")), names("sm_86"));
}

/// Built programs point into a prefix. `prefixes.txt` is what the script printed with the first release.
#[test]
#[ignore = "tests/run.sh matrix"]
fn prefixes_keep_the_paths_of_the_first_release() {
    let sandbox = Sandbox::new();
    let stored = checkout().join("tests/data/format-1");
    let code = format!("bash '{}/prefixes.sh' '{}'", stored.display(), tools::cuda("12.4").display());
    let printed = crate::faults::with_own_mounts(&sandbox, &[], &code).ok().stdout;
    assert_eq!(printed, fs::read_to_string(stored.join("prefixes.txt")).unwrap());
}
