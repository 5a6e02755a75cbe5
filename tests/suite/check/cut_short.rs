//! A file that lost its end is an error, and never a file with no GPU code.

use std::fs;

use crate::assert_has;
use crate::support::{Run, Sandbox, tools};

/// An archive of this size is whole and empty, as glibc's `libpthread.a` is.
const EMPTY_ARCHIVE: usize = 8;

#[test]
fn every_early_cut_is_an_error() {
    let sandbox = Sandbox::new();
    let build = "set -e; \"$0\" -c -Xcompiler -fPIC k.cu; \"$0\" -fatbin k.cu; g++ -shared k.o -o k.so.1
        cp k.o a_name_for_the_table_of_long_names.o; ar rc k.a *.o; python3 -m zipfile -c k.whl k.o";
    sandbox.shell("sh", &[], build).arg(tools::nvcc("12.4")).env("PATH", std::env::var_os("PATH").unwrap()).ok();
    let mut paths = Vec::new();
    for name in ["k.a", "k.o", "k.so.1", "k.fatbin", "k.whl"] {
        let whole = fs::read(sandbox.path(name)).unwrap();
        let mut sizes: Vec<usize> = (0..if name == "k.a" { 600 } else { 80 }).collect();
        if name == "k.a" {
            sizes.retain(|size| *size != EMPTY_ARCHIVE);
            // This cut drops exactly the last member, with its header of 60 bytes.
            sizes.push(whole.len() - 60 - fs::read(sandbox.path("k.o")).unwrap().len());
        }
        for size in sizes {
            let path = format!("cut/{size}_{name}");
            sandbox.write(&path, &whole[..size]);
            paths.push(path);
        }
    }
    let errors = sandbox.manager("check --gpus 8.6 cut").exits(1).stderr;
    paths.retain(|path| !errors.contains(path));
    assert_eq!(paths, [""; 0]);
    for path in ["cut/0_k.o", "cut/5_k.a", "cut/70_k.a"] {
        assert_has!(sandbox.manager("check").arg(path).exits(1).stderr, "is damaged: it is cut short");
    }

    sandbox.command("python3").line("-m zipfile -c holder.whl cut/12_k.a cut/2_k.so.1").ok();
    assert_has!(sandbox.manager("check holder.whl").exits(1).stderr, "12_k.a is damaged", "2_k.so.1 is damaged");
}

#[test]
fn a_short_file_is_cut_short_only_if_its_name_and_its_start_say_so() {
    let sandbox = Sandbox::new();
    for (name, content) in [("empty.a", "!<arch>\n"), ("libc.so", "INPUT(-lm)"), ("__init__.py", ""), ("MZ.txt", "MZ")]
    {
        sandbox.write(format!("folder/{name}"), content);
    }
    assert_has!(sandbox.manager("check --gpus 8.6 folder").ok().stdout, "No file with GPU code");
    sandbox.write("folder/ops.dll", b"MZ\x90\0");
    sandbox.write("folder/k.obj", b"\x64\x86\x05\0");
    assert_has!(sandbox.manager("check folder").exits(1).stderr, "ops.dll is damaged", "k.obj is damaged");
}
