//! Windows has no exec, so we start the program, wait, and hand on its exit code.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::ptr::null;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::core::BOOL;

use super::command_line;
use crate::sys::Environment;
use crate::sys::platform::Ended;
use crate::sys::watcher::{Stream, Watcher};

static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The arguments go on the command line as they are, so they must have their quotes already.
pub fn run_with_spelled_arguments(
    program: &Path,
    spelled: &[OsString],
    environment: &Environment,
    watcher: Option<&mut dyn Watcher>,
) -> io::Result<Ended> {
    run_to_end(with_raw_arguments(environment.successor(program), spelled), watcher)
}

pub fn become_command(program: &OsStr, arguments: &[OsString], environment: &Environment) -> io::Result<i32> {
    run_as_parent(program, arguments, environment, None).map(Ended::pass_on)
}

/// Where `arguments` are the last of our own, they keep the quotes that they came with.
pub fn run_as_parent(
    program: &OsStr,
    arguments: &[OsString],
    environment: &Environment,
    watcher: Option<&mut dyn Watcher>,
) -> io::Result<Ended> {
    // Unlike CreateProcess, this searches the new PATH and tries PATHEXT, and so finds `conda.bat`.
    let here = std::env::current_dir()?;
    let on_path = which::which_in(program, environment.get("PATH"), &here);
    let program =
        on_path.or_else(|_| which::which_in(program, Some(&here), &here)).map_err(|_| io::ErrorKind::NotFound)?;
    let mut command = environment.successor(&program);

    let is_batch = program
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("bat") || ending.eq_ignore_ascii_case("cmd"));
    let own = command_line::own_arguments();
    match own
        .len()
        .checked_sub(arguments.len())
        .filter(|_| !is_batch && std::env::args_os().collect::<Vec<_>>().ends_with(arguments))
    {
        Some(first) => command = with_raw_arguments(command, &own[first..]),
        // std escapes these for cmd.exe, so that they stay text.
        None => drop(command.args(arguments)),
    }
    run_to_end(command, watcher)
}

impl Ended {
    /// Windows refuses an allocation rather than end a process.
    pub fn was_killed(&self) -> bool {
        false
    }

    pub fn pass_on(self) -> i32 {
        self.status.code().unwrap_or(1)
    }
}

fn with_raw_arguments(mut command: Command, arguments: &[OsString]) -> Command {
    for argument in arguments {
        command.raw_arg(argument);
    }
    command
}

fn run_to_end(mut command: Command, watcher: Option<&mut dyn Watcher>) -> io::Result<Ended> {
    // The console sends Ctrl-C to the child too, which decides what comes of it. A handler is not
    // inherited, as ignoring it would be.
    unsafe extern "system" fn leave_to_child(_: u32) -> BOOL {
        WAS_INTERRUPTED.store(true, Ordering::Relaxed);
        1
    }
    // SAFETY: the handler only sets a flag, and lives as long as the process.
    unsafe { SetConsoleCtrlHandler(Some(leave_to_child), 1) };
    if watcher.is_some() {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    let mut child = command.spawn()?;
    end_with_us(&child);
    if let Some(watcher) = watcher {
        watch(&mut child, watcher)?;
    }
    Ok(Ended { status: child.wait()?, was_interrupted: WAS_INTERRUPTED.load(Ordering::Relaxed) })
}

/// Pipes can't be polled here, so each has a thread that reads it.
fn watch(child: &mut Child, watcher: &mut dyn Watcher) -> io::Result<()> {
    let (sender, pieces) = mpsc::channel();
    let stdout = child.stdout.take().map(|pipe| (Stream::Stdout, Box::new(pipe) as Box<dyn Read + Send>));
    let stderr = child.stderr.take().map(|pipe| (Stream::Stderr, Box::new(pipe) as Box<dyn Read + Send>));
    for (stream, mut pipe) in stdout.into_iter().chain(stderr) {
        let sender = sender.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                let _ = sender.send((stream, buffer[..length].to_vec()));
            }
        });
    }
    drop(sender);
    loop {
        match pieces.recv_timeout(Duration::from_secs(1)) {
            Ok((stream, bytes)) => drop(watcher.output(stream, &bytes)),
            // MSVC's PDB server outlives the compile, and holds its pipes open.
            Err(RecvTimeoutError::Timeout) if child.try_wait()?.is_none() => watcher.silence(),
            Err(_) => return Ok(()),
        }
    }
}

/// Puts the child in a job that ends when our handle closes, which is when we do. Its own children
/// stay out, because MSVC's PDB server is shared between compiles. If this fails, it just runs.
fn end_with_us(child: &Child) {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    // SAFETY: `limits` is the structure for that class, at its own size, and the child's handle is open.
    unsafe {
        let job = CreateJobObjectW(null(), null());
        SetInformationJobObject(
            job,
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        );
        AssignProcessToJobObject(job, child.as_raw_handle());
    }
}
