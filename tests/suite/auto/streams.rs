//! Watching a build's output changes nothing for the build.

use super::workspace::{AUTO, Workspace};
use crate::assert_has;
use crate::support::Run;

fn with_recipe(recipe: &str) -> Workspace {
    Workspace::new(&["12.4"], &[("Makefile", &format!("all:\n\t@{recipe}\n"))])
}

#[test]
fn a_job_that_outlives_the_build_can_still_write() {
    let work = with_recipe("nohup sh job.sh &");
    let wait_for = |file| format!("for _ in $(seq 200); do test -e {file} && break; sleep 0.05; done; test -e {file}");
    work.write("job.sh", &format!("set -e; {}; echo late output; echo late error >&2; touch done", wait_for("go")));
    work.run(&format!("{AUTO} make >log 2>&1; touch go; {}", wait_for("done")));
    work.run("for _ in $(seq 100); do grep -q 'late error' log && break; sleep 0.05; done");
    assert_has!(work.read("log"), "late output", "late error");
}

/// Runs its arguments on a new terminal, and types `y`, with no newline, once they have shown a menu.
const TYPIST: &str = "import os, pty, signal, sys
child, terminal = pty.fork()
if child == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
signal.alarm(30)
shown = b''
while b'MENU' not in shown:
    shown += os.read(terminal, 4096)
os.write(terminal, b'y')
try:
    while os.read(terminal, 4096):
        pass
except OSError:
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
";

const MENU: &str = "import curses
def menu(screen):
    screen.addstr('MENU')
    screen.timeout(5000)
    return screen.getch()
open('key', 'w').write(str(curses.wrapper(menu)))
";

#[test]
#[ignore = "tests/run.sh auto"]
fn curses_gets_a_key() {
    let rules = "all menuconfig:\n\t@python3 menu.py\n";
    let work = Workspace::new(&["12.4"], &[("Makefile", rules), ("typist.py", TYPIST), ("menu.py", MENU)]);
    for command in ["make", &format!("{AUTO} make menuconfig"), &format!("{AUTO} make")] {
        work.run(&format!("rm -f key; TERM=xterm python3 typist.py {command}"));
        assert_eq!(work.read("key"), b'y'.to_string(), "{command}");
    }
}

/// Reads its key as `less` does.
const PAGER: &str = "import os, tty
keys = os.open(os.ttyname(2), os.O_RDONLY)
tty.setcbreak(keys)
print('MENU', flush=True)
open('key', 'wb').write(os.read(keys, 1))
";

#[test]
#[ignore = "tests/run.sh auto"]
fn a_pager_gets_a_key() {
    let rules = "help:\n\t@echo text | python3 pager.py\n";
    let work = Workspace::new(&["12.4"], &[("Makefile", rules), ("typist.py", TYPIST), ("pager.py", PAGER)]);
    work.run(&format!("python3 typist.py {AUTO} make"));
    assert_eq!(work.read("key"), "y");
}

const THIRTY_MEGABYTES: &str = "yes $$(seq -s '' 50) | head -c 30000000";

#[test]
fn much_output_passes_under_a_limit_on_the_size_of_files() {
    let work = with_recipe(THIRTY_MEGABYTES);
    // The first run writes the prefix, which holds a copy of the program.
    work.run(&format!("{AUTO} true"));
    let counted = work.shell(&format!("set -o pipefail; ulimit -f 10000; {AUTO} make | wc -c")).ok().stdout;
    assert_eq!(counted, "30000000\n");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn much_output_leaves_room_in_a_small_temporary_folder() {
    let work = with_recipe(&format!("{THIRTY_MEGABYTES}; head -c 15000000 /dev/zero >$$TMPDIR/scratch"));
    let code = format!("set -o pipefail; mount -t tmpfs -o size=20m none $TMPDIR; cd work; {AUTO} make | wc -c");
    assert_eq!(work.machine.with_own_mounts(&code).ok().stdout, "30000000\n");
}
