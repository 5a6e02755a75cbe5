//! A build's own test of the compiler gets the truth, wherever it sends the errors.

use super::workspace::{AUTO, Workspace};
use crate::assert_has;

/// The source lacks an `#include` that `--auto` would add to a real compile.
const SOURCE: &str = "float most = FLT_MAX;\n";

/// As SCons does, the second way runs a shell whose output goes through a pipe into a log.
const PROBER: &str = "import subprocess, sys
way, *command = sys.argv[1:]
if way == 'capture':
    sys.exit(subprocess.run(command, capture_output=True).returncode)
with open('config.log', 'w') as log:
    child = subprocess.Popen(['sh', '-c', ' '.join(command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    log.write(child.stdout.read())
sys.exit(child.wait())
";

const WAYS: [&str; 5] = [
    "COMPILE 2>config.log",
    "COMPILE >>config.log 2>&1",
    "test `COMPILE 2>&1 | grep -c error` = 0",
    "python3 prober.py capture COMPILE",
    "python3 prober.py scons COMPILE",
];

/// Each line of `probes.sh` adds its answer to `ran`.
fn probing(compile: &str, more_recipes: &str) -> Workspace {
    let line = |way: &str| format!("if {}; then echo yes; else echo no; fi >>ran\n", way.replace("COMPILE", compile));
    let files = [
        ("probes.sh", &*WAYS.map(line).concat()),
        ("prober.py", PROBER),
        ("Makefile", &format!("all:\n\tsh probes.sh\n\t{more_recipes}\n")),
        ("build.ninja", "rule probe\n  command = sh probes.sh\nbuild all: probe\n"),
        ("test.cpp", SOURCE),
        ("test.cu", SOURCE),
        ("real.cu", SOURCE),
    ];
    Workspace::new(&["12.4"], &files)
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_probe_whose_errors_go_to_a_log_or_a_pipe_is_not_mended() {
    crate::support::tools::system("ninja");
    for (compile, commands) in [
        ("g++ -c test.cpp", &["make", "make >log 2>&1", "ninja", "sh probes.sh"][..]),
        ("nvcc -arch=sm_86 -ptx test.cu", &["make", "ninja"]),
    ] {
        let work = probing(compile, "");
        for command in commands {
            let told = work.run(&format!("{AUTO} {command}"));
            assert_eq!(work.take_recipes(), "no no no no no", "{compile}, under {command}\n{told}");
        }
    }
}

#[test]
fn what_a_real_compile_has_taught_reaches_no_probe() {
    let work = probing("nvcc -arch=sm_86 -ptx test.cu", "nvcc -arch=sm_86 -ptx real.cu");
    assert_has!(work.run(&format!("{AUTO} make")), "cfloat");
    work.run(&format!("{AUTO} make"));
    assert_eq!(work.take_recipes(), ["no"; 10].join(" "));
}
