//! A toolkit for Windows, from a mirror that is made of NVIDIA's wheels.

use std::fs;

use super::wine::{TOOLKIT, Wine};
use crate::assert_has;
use crate::support::{MirrorServer, Run, tools};

#[test]
#[ignore = "tests/run.sh windows"]
fn a_toolkit_and_a_library_are_fetched_and_removed() {
    let wine = Wine::new();
    fs::remove_dir_all(wine.path(TOOLKIT)).unwrap();
    let folder = tools::cached("redist-windows");
    let server = MirrorServer::start(&wine.sandbox, &folder, None);

    let mut run = wine.manager("run --cuda 13.0 --libraries none -- nvcc -c k.cu -arch=sm_80");
    let told = run.env("NVCC_SHIM_REDIST", server.url("cut")).fails().both();
    assert_has!(told, "fetching CUDA 13.0 (", "NVIDIA's licence", "Cannot find compiler 'cl.exe'");

    let mut install = wine.manager("toolkit install 13.0 --libraries nvjpeg");
    let nvcc = install.env("NVCC_SHIM_REDIST", format!("Z:{}", folder.display())).ok().stdout;
    let toolkit = wine.path(&nvcc).ancestors().nth(2).unwrap().to_owned();
    let prefix = wine.path(&wine.manager("setup --nvcc").arg(nvcc.trim()).ok().stdout);
    for file in ["lib/x64/cudart.lib", "include/nvjpeg.h", "bin/nvjpeg64_13.dll"] {
        assert!(toolkit.join(file).is_file() && prefix.join(file).is_file(), "{file}");
    }

    wine.manager("toolkit remove 13.0").ok();
    assert!(!toolkit.exists() && !prefix.exists());
}
