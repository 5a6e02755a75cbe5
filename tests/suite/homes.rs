//! Homes whose names can't stand in a build's variables.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::assert_has;
use crate::auto::Machine;
use crate::support::{Run, Sandbox, tools};

const NOT_UTF_8: &[u8] = b"caf\xe9";

#[test]
fn no_variable_of_ours_names_a_home_with_a_colon_or_with_other_bytes_than_utf_8() {
    let machine = Machine::new(&["12.4"], "86");
    machine.sandbox.link("answers/nvcc-shim", machine.sandbox.path(".cache/nvcc-shim"));
    for (name, why) in [(&b"a:b"[..], "PATH can't hold"), (NOT_UTF_8, "uv")] {
        let home = machine.sandbox.write(Path::new(OsStr::from_bytes(name)).join(".profile"), "").with_file_name("");
        let mut run = machine.shell("nvcc-shim run --auto -- sh -ec 'nvcc -V; env -u HOME -u XDG_CACHE_HOME'");
        let done = run.env("HOME", &home).env("XDG_CACHE_HOME", machine.sandbox.path("answers")).ok();
        assert_has!(done.stderr, why, "XDG_DATA_HOME");
        assert_has!(String::from_utf8_lossy(&done.raw_stdout), "release 12.4", "/prefixes/cuda-12.4-");
        assert!(!done.raw_stdout.windows(name.len()).any(|bytes| bytes == name), "{}", done.stdout);
    }
}

#[test]
fn a_prefix_that_such_a_home_holds_already_keeps_its_path() {
    let sandbox = Sandbox::new();
    let home = sandbox.path(OsStr::from_bytes(NOT_UTF_8));
    let setup = |variable: &str, folder: &Path| {
        sandbox.manager("setup --nvcc").arg(tools::nvcc("12.4")).env(variable, folder).ok().raw_stdout
    };
    let earlier = setup("XDG_DATA_HOME", &home.join(".local/share"));
    assert!(earlier.starts_with(home.as_os_str().as_bytes()));
    assert_eq!(setup("HOME", &home), earlier);
}
