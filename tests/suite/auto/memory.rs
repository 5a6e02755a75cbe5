//! Compiles that share the memory. The nvcc here only takes memory and time, and hands its probes to a real one.

use std::fs;

use super::Machine;
use crate::assert_has;
use crate::support::{Run, tools};

/// Takes the MiB in its first argument for the seconds in its second, and notes in `peaks` while it holds them.
const HOG: &str = "import sys, time
memory = b'x' * (int(sys.argv[1]) << 20)
print('+', file=open('peaks', 'a'))
time.sleep(float(sys.argv[2]))
print('-', file=open('peaks', 'a'))
";

/// `compile` is the shell code for a source named `job*.cu`. The Makefile has this many of those.
fn machine(compile: &str, jobs: usize) -> Machine {
    let mut machine = Machine::new(&[], "86");
    let real = tools::nvcc("12.4");
    machine.sandbox.script(
        "fake/nvcc",
        &format!("case \"$*\" in *job*.cu*) {compile};; *) exec '{}' \"$@\";; esac", real.display()),
    );
    machine.sandbox.write("hog.py", HOG);
    let goals: Vec<String> = (1..=jobs).map(|number| format!("job{number}")).collect();
    machine.sandbox.write("Makefile", format!("all: {}\njob%:\n\t@nvcc -c $@.cu $(FLAGS)\n", goals.join(" ")));
    machine.folders.push(machine.sandbox.path("fake"));
    machine
}

fn most_at_once(machine: &Machine) -> i32 {
    let (mut now, mut most) = (0, 0);
    for line in fs::read_to_string(machine.sandbox.path("peaks")).unwrap().lines() {
        now += if line == "+" { 1 } else { -1 };
        most = most.max(now);
    }
    most
}

#[test]
#[ignore = "tests/run.sh auto"]
fn compiles_wait_for_memory_whatever_make_says() {
    let machine = machine("exec python3 hog.py 400 0.5", 16);
    assert_has!(
        machine.shell("nvcc-shim run --auto --memory 1G -- make -j16").ok().stderr,
        "a compile waited for memory"
    );
    assert!((2..=3).contains(&most_at_once(&machine)));
    assert_has!(machine.shell("nvcc-shim run --auto --memory 8 -- make").exits(2).stderr, "with a unit");
}

#[test]
fn with_memory_to_spare_nothing_waits() {
    let all_are_there = "touch \"$2.started\"; until test $(ls *.started | wc -l) = 16; do sleep 0.2; done";
    let told =
        machine(all_are_there, 16).shell("timeout 120 nvcc-shim run --auto --memory 64G -- make -j16").ok().stderr;
    assert!(!told.contains("waited"), "{told}");

    // Compiles that ask at the same moment don't queue behind each other.
    let told = machine("true", 96).shell("nvcc-shim run --auto --memory 64G -- make -j48").ok().stderr;
    assert!(!told.contains("waited"), "{told}");
}

#[test]
fn threads_are_lowered_to_fit() {
    let machine = machine("echo \"$*\"", 1);
    let flags = "FLAGS='--threads 4 -arch=all-major'";
    assert_has!(
        machine.shell(&format!("nvcc-shim run --auto --memory 2G -- make {flags}")).ok().both(),
        "--threads=2 ",
        "fewer --threads"
    );
    assert_has!(
        machine.shell(&format!("nvcc-shim run --auto --memory 64G -- make {flags}")).ok().stdout,
        "--threads 4 "
    );
}

#[test]
#[ignore = "tests/run.sh auto"]
fn compiles_that_outgrow_the_memory_give_way() {
    // The first compile is small, so the next two start together.
    let machine = machine("test $2 = job1.cu || exec python3 hog.py 300 4", 3);
    let told = machine
        .shell("nvcc-shim run --auto --memory 500M --retries 0 -- sh -c 'make job1 && make -j2 job2 job3'")
        .ok()
        .stderr;
    assert_has!(told, "run again with fewer beside it");
}

#[test]
fn a_killed_compile_runs_again_with_fewer_beside_it_or_says_what_it_needs() {
    let compile = "touch $2.started; until test -e job1.cu.started -a -e job2.cu.started; do sleep 0.1; done
        if test $2 = job2.cu && mkdir once 2>/dev/null; then sleep 2.5; kill -KILL $$; fi; test $2 = job2.cu || sleep 4";
    let told = machine(compile, 2).shell("nvcc-shim run --auto --memory 64G -- make -j2").ok().stderr;
    assert_has!(told, "a compile ran out of memory");

    let killed = "python3 hog.py 100 0; echo \"nvcc error   : 'cicc' died due to signal 9 (Kill signal)\" >&2; exit 9";
    assert_has!(
        machine(killed, 1).shell("nvcc-shim run --auto -- make").exits(2).stderr,
        "ran alone; it needs more than 1",
        "MiB"
    );
}

#[test]
fn the_share_of_a_holder_that_was_killed_is_free_again() {
    let machine = machine("test $2 != job1.cu || kill -KILL $PPID", 0);
    machine.shell("timeout 120 nvcc-shim run --auto --memory 1G -- sh -c '! nvcc -c job1.cu && nvcc -c job2.cu'").ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_silent_build_shows_its_progress_on_a_terminal_only() {
    let machine = machine("test $2 = job1.cu || sleep 8", 2);
    let on_terminal = format!("{} -qec 'nvcc-shim run --auto -- make' /dev/null", tools::system("script").display());
    let (shown, piped) = (machine.shell(&on_terminal).ok().stdout, machine.shell("nvcc-shim run --auto -- make").ok());
    assert_has!(shown, "1 file compiled, 1 running; 0:");
    assert!(shown.contains("\r\x1b[Knvcc-shim: the build passed") && !piped.both().contains("so far"), "{shown:?}");
}
