//! Windows has no exec, so we start the program, wait, and hand on its exit code.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::ptr::null;

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::core::BOOL;

use super::command_line;
use crate::sys::Environment;

/// The arguments go on the command line as they are, so they must have their quotes already.
pub fn become_with_spelled_arguments(
    program: &Path,
    spelled: &[OsString],
    environment: &Environment,
) -> io::Result<i32> {
    run_to_end(with_raw_arguments(environment.successor(program), spelled))
}

/// `arguments` are the last of our own.
pub fn become_command(program: &OsStr, arguments: &[OsString], environment: &Environment) -> io::Result<i32> {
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
    match own.len().checked_sub(arguments.len()).filter(|_| !is_batch) {
        Some(first) => command = with_raw_arguments(command, &own[first..]),
        // std escapes these for cmd.exe, so that they stay text.
        None => drop(command.args(arguments)),
    }
    run_to_end(command)
}

pub struct Ended(i32);

pub fn run_as_parent(program: &OsStr, arguments: &[OsString], environment: &Environment) -> io::Result<Ended> {
    become_command(program, arguments, environment).map(Ended)
}

impl Ended {
    pub fn has_failed(&self) -> bool {
        self.0 != 0
    }

    pub fn pass_on(self) -> i32 {
        self.0
    }
}

fn with_raw_arguments(mut command: Command, arguments: &[OsString]) -> Command {
    for argument in arguments {
        command.raw_arg(argument);
    }
    command
}

fn run_to_end(mut command: Command) -> io::Result<i32> {
    // The console sends Ctrl-C to the child too, which decides what comes of it. A handler is not
    // inherited, as ignoring it would be.
    unsafe extern "system" fn leave_to_child(_: u32) -> BOOL {
        1
    }
    // SAFETY: the handler does nothing, and lives as long as the process.
    unsafe { SetConsoleCtrlHandler(Some(leave_to_child), 1) };
    let mut child = command.spawn()?;
    end_with_us(&child);
    Ok(child.wait()?.code().unwrap_or(1))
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
