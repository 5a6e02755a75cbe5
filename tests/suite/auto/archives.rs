//! Toolkits from mirrors of NVIDIA's archives, and what is left when a download fails.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::Machine;
use super::downloads::{STORE, assert_none_is_usable, stored};
use crate::assert_has;
use crate::support::{MirrorServer, Run, checkout, tools};

const INSTALL: &str = "nvcc-shim toolkit install 11.8 --libraries none";

fn with_pytorch_for(machine: Machine, cuda: &str) -> Machine {
    machine.sandbox.command("cp").arg("-r").arg(checkout().join("tests/data/old_torch")).arg("site").ok();
    machine.sandbox.write("site/torch/version.py", format!("__version__ = '1.13.1'\ncuda = '{cuda}'\n"));
    let site = machine.sandbox.path("site");
    machine.with("PYTHONPATH", site.display())
}

/// Its nvcc is a small program that hands questions to the real one.
fn with_small_mirror(release: &str) -> Machine {
    let machine = Machine::new(&[], "86").with("NVCC_SHIM_OFFLINE", 0).with("NVCC_SHIM_REDIST", "mirror");
    let machine = machine.with("PIP_NO_INDEX", 1);
    let sandbox = &machine.sandbox;
    sandbox.install("components/cuda_nvcc/bin/nvcc", sandbox.spy(&tools::nvcc(release)));
    sandbox.write("components/cuda_nvcc/bin/nvcc.profile", "");
    let version = format!("#define CUDART_VERSION {}0\n", release.replace('.', "0"));
    sandbox.write("components/cuda_cudart/include/cuda_runtime_api.h", version);
    sandbox.write("components/libcurand/include/curand.h", "");
    pack(&machine, release);
    machine
}

fn pack(machine: &Machine, release: &str) {
    let mut command = machine.sandbox.command("python3");
    command
        .arg(checkout().join("tests/make_mirror.py"))
        .line(&format!("components mirror {release}.1 linux-x86_64"))
        .ok();
}

fn serve(machine: &Machine) -> MirrorServer {
    MirrorServer::start(&machine.sandbox, "mirror".as_ref(), None)
}

/// The offsets from which the compiler's archive was asked for. The log is emptied.
fn take_offsets(machine: &Machine) -> Vec<u64> {
    let log = fs::read_to_string(machine.sandbox.path("requests.log")).unwrap();
    machine.sandbox.write("requests.log", "");
    let requests = log.lines().filter(|line| line.contains("/cuda_nvcc/"));
    requests.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
#[ignore = "tests/run.sh auto"]
fn texture_references_build_for_an_old_pytorch_with_no_nvcc_and_only_gcc_12() {
    tools::machine_without_cuda();
    let machine = with_pytorch_for(Machine::new(&[], "86").with_micromamba(), "11.8");
    let server = MirrorServer::start(&machine.sandbox, &tools::cached("redist-11.8"), None);
    let machine = machine.with("NVCC_SHIM_REDIST", server.url("none")).with("PIP_NO_INDEX", 1);
    let source = "#include <cstdio>\n#include <nvjpeg.h>\ntexture<float, 1> image;\n\
        __global__ void kernel(float *out) { *out = tex1Dfetch(image, 0); }\n\
        int main() { int major = 0; nvjpegGetProperty(MAJOR_VERSION, &major); printf(\"%d\", major); }";
    machine.sandbox.write("main.cu", source);
    let build = "nvcc-shim run --auto -- nvcc main.cu -arch=sm_86 -lnvjpeg -cudart shared";
    let told = machine.with_own_mounts(&format!("mount --bind /bin/false /usr/bin/g++-11; {build}")).ok().stderr;
    assert_has!(told, "fetching CUDA 11.8 with nvjpeg (", "NVIDIA's licence", "fetching gcc 11");
    assert_eq!(machine.shell("./a.out").ok().stdout, "11");
    machine.assert_holds("a.out", "sm_86 compute_86");
    assert_eq!(stored(&machine), ["cuda-11.8", "gcc-11"]);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_pytorch_for_11_1_gets_the_nearest_release_that_the_mirror_has() {
    let machine = with_pytorch_for(with_small_mirror("11.8"), "11.1");
    let installed = machine.shell("nvcc-shim toolkit install 11 --libraries curand").ok();
    assert!(installed.stderr.starts_with("nvcc-shim: found no CUDA 11.4 to download\n"), "{}", installed.stderr);
    assert_has!(installed.stderr, "fetching CUDA 11.8 with curand (1 MiB) from NVCC_SHIM_REDIST");
    assert!(machine.sandbox.path(STORE).join("cuda-11.8/include/curand.h").is_file());
}

#[test]
#[ignore = "tests/run.sh auto"]
fn the_archives_serve_where_conda_forge_cannot() {
    for (python, reason) in
        [("none", "no micromamba, mamba, conda or Python"), ("old", "py-rattler can't be installed")]
    {
        let machine = with_small_mirror("12.4");
        machine.sandbox.link("old/python", tools::program("python-3.6", "python"));
        let install = "$(command -v nvcc-shim) toolkit install 12.4 --libraries none";
        let told = machine.shell(&format!("PATH=$PWD/{python} {install}")).ok().stderr;
        assert_has!(told, reason, "fetching CUDA 12.4 (1 MiB) from NVCC_SHIM_REDIST");
    }

    let machine = with_small_mirror("12.4").with_micromamba().with("NVCC_SHIM_CHANNEL", "empty-channel");
    machine.sandbox.write("empty-channel/noarch/repodata.json", r#"{"packages": {}}"#);
    machine.shell("nvcc-shim toolkit install 12.4 --libraries none").ok();
    let told = machine.shell("nvcc-shim toolkit install 12.4 --libraries curand,cudnn").exits(1).stderr;
    assert_has!(told, "with micromamba", "fetching curand for CUDA 12.4 (1 MiB)", "cannot fetch cudnn for CUDA 12.4");
    assert_eq!(stored(&machine), ["cuda-12.4", "libraries-12.4-curand"]);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn each_fault_of_a_mirror_is_told_and_leaves_nothing_usable() {
    let machine = with_small_mirror("11.8");
    let server = serve(&machine);
    let fails = |mirror: &str, words: &str| {
        let told = machine.shell(INSTALL).env("NVCC_SHIM_REDIST", mirror).exits(1).stderr;
        assert_has!(told, words, "hint: check NVCC_SHIM_REDIST");
        assert!(!told.contains("127.0.0.1"), "an address can hold a token: {told}");
        assert!(stored(&machine).iter().all(|name| name.starts_with(".partial-")), "{:?}", stored(&machine));
        assert_none_is_usable(&machine);
    };
    fails(&server.url("corrupt"), "its SHA-256 is");
    fails(&server.url("long"), "its size is not the");
    fails(&server.url("login"), "is a web page, and not a manifest");
    fails(&server.url("missing"), "tar.xz: the server answered with status 404");
    fails(&server.url("none/elsewhere"), "it has no such release");
    fails(&server.url("always-cut"), "cuda_nvcc-linux-x86_64-11.8.1-archive.tar.xz: ");
    fails(&server.url("busy-for-years"), "the server is busy, and asks for a pause of");
    fails(&server.url("drip"), "the server sent only");
    fails("no-such-folder", "neither a folder nor an HTTP URL");
    machine.sandbox.link("components/cuda_cudart/lib", "../..");
    pack(&machine, "11.8");
    fails("mirror", "/lib leads out of the toolkit's folder");
    machine.shell("truncate -s -1 mirror/cuda_nvcc/*/*").ok();
    fails("mirror", "its size is not the");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_download_that_is_cut_or_stalls_carries_on() {
    let machine = with_small_mirror("11.8");
    let server = serve(&machine);
    for fault in ["cut", "cut-with-no-ranges", "stall"] {
        machine.shell(INSTALL).env("NVCC_SHIM_REDIST", server.url(fault)).ok();
        assert!(matches!(take_offsets(&machine)[..], [0, (1..)]), "{fault}");
        assert_eq!(stored(&machine), ["cuda-11.8"]);
        fs::remove_dir_all(machine.sandbox.path(STORE)).unwrap();
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_channel_that_fails_leaves_it_to_the_mirror_which_may_ask_for_a_pause() {
    let machine = with_small_mirror("12.4").with_micromamba();
    let (server, nowhere) = (serve(&machine), format!("file://{}", machine.sandbox.path("no-channel").display()));
    let machine = machine.with("NVCC_SHIM_CHANNEL", nowhere).with("NVCC_SHIM_REDIST", server.url("busy"));
    let told = machine.shell("nvcc-shim toolkit install 12.4 --libraries none").ok().stderr;
    assert_has!(told, "asks for a pause of 3 s", "warning: cannot fetch CUDA 12.4 from NVCC_SHIM_CHANNEL");
    assert_eq!(take_offsets(&machine), [0, 0]);
    machine.shell("nvcc-shim toolkit install 12.4 --libraries curand").ok();
    assert_eq!(stored(&machine), ["cuda-12.4", "libraries-12.4-curand"]);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_file_that_two_downloads_hold_is_on_disk_once() {
    let machine = with_small_mirror("11.8");
    for file in ["libcublas/include/cublas_v2.h", "libcusolver/include/cusolverDn.h"] {
        machine.sandbox.write(format!("components/{file}"), "");
    }
    machine.sandbox.write("components/libcublas/lib/libcublas.so.11", vec![7; 2 << 20]);
    pack(&machine, "11.8");
    let install = "nvcc-shim toolkit install 11.8 --libraries";
    let copies = format!("find {STORE} -type f -name libcublas.so.11 -printf '%n '");
    assert_eq!(machine.shell(&format!("{install} cublas >&2; {install} cusolver >&2; {copies}")).ok().stdout, "2 2 ");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn after_a_kill_racing_ranks_finish_the_download_once() {
    let machine = with_small_mirror("11.8");
    let server = serve(&machine);
    let mut install = machine.shell(&format!("exec {INSTALL}"));
    let mut install = install.env("NVCC_SHIM_REDIST", server.url("stall")).stderr(Stdio::null()).spawn().unwrap();
    let start = Instant::now();
    while machine.shell(&format!("test -s {STORE}/.partial-*")).done().code != Some(0) {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(50));
    }
    install.kill().unwrap();
    install.wait().unwrap();
    assert_none_is_usable(&machine);

    let mut ranks = machine.shell(&format!("seq 8 | xargs -P 8 -I {{}} {INSTALL}"));
    let done = ranks.env("NVCC_SHIM_REDIST", server.url("none")).ok();
    assert_eq!((done.stderr.matches("fetching").count(), done.stdout.lines().count()), (1, 8), "{}", done.stderr);
    assert!(matches!(take_offsets(&machine)[..], [0, (1..)]));
    assert_eq!(stored(&machine), ["cuda-11.8"]);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_full_disk_is_emptied_again() {
    let machine = Machine::new(&[], "86").with("NVCC_SHIM_OFFLINE", 0);
    let server = MirrorServer::start(&machine.sandbox, &tools::cached("redist-11.8"), None);
    let code =
        format!("mkdir -p {STORE}; mount -t tmpfs -o size=1m none {STORE}; trap 'ls -A {STORE}' EXIT; {INSTALL}");
    let done = machine.with_own_mounts(&code).env("NVCC_SHIM_REDIST", server.url("none")).exits(1);
    assert_has!(done.stderr, "cannot fetch CUDA 11.8", "free some space");
    assert_eq!(done.stdout, ".lock\n");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn proxies_and_the_systems_certificates_are_obeyed() {
    let machine = with_small_mirror("11.8");
    let (server, proxy) = (serve(&machine), serve(&machine));
    let is_proxied = |variables: &str| {
        let code = format!("rm -rf {STORE} requests.log; {variables} {INSTALL} >&2; cat requests.log");
        let log = machine.shell(&code).env("NVCC_SHIM_REDIST", server.url("none")).env("P", &proxy.origin).ok().stdout;
        log.starts_with(&server.origin)
    };
    let settings = ["http_proxy=$P", "ALL_PROXY=$P", "https_proxy=$P", "http_proxy=$P no_proxy=127.0.0.1"];
    assert_eq!(settings.map(is_proxied), [true, true, false, false]);

    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mirror -keyout key -out root \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    machine.shell(&format!("rm -r {STORE}; {} {make}; cat key root >both", tools::system("openssl").display())).ok();
    let secure = MirrorServer::start(&machine.sandbox, "mirror".as_ref(), Some("both"));
    let machine = machine.with("NVCC_SHIM_REDIST", secure.url("none"));
    assert_has!(machine.shell(INSTALL).exits(1).stderr, "certificate");
    machine.shell(&format!("SSL_CERT_FILE=root {INSTALL}")).ok();
}
