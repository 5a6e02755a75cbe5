//! Runs a helper process with a deadline, and collects what it prints.

use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

use subprocess::{Exec, Job, Redirection};

const OUTPUT_LIMIT: usize = 8 << 20;
/// How long a child's pipes may be silent before we look whether it has ended.
const SILENCE: Duration = Duration::from_millis(100);

pub struct Finished {
    pub succeeded: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Finished {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.stdout[..], &self.stderr].join(&b'\n')).into_owned()
    }

    /// A child's answer. The libraries that it loads may print too.
    pub fn last_json<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        self.stdout.split(|byte| *byte == b'\n').rev().find_map(|line| serde_json::from_slice(line).ok())
    }

    pub fn complaint(&self) -> String {
        super::text::first_error(&self.text()).map_or_else(|| self.last_line(), shortened)
    }

    pub fn last_line(&self) -> String {
        shortened(self.text().trim().lines().next_back().unwrap_or("it printed nothing"))
    }
}

fn shortened(line: &str) -> String {
    line.trim().chars().take(300).collect()
}

pub struct Running(Job);

impl Running {
    /// The child gets the variables that are set on `command`, and no others.
    pub fn start(command: &Command) -> io::Result<Self> {
        let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut exec = Exec::cmd(command.get_program()).args(command.get_args()).env_clear().env_extend(variables);
        if let Some(folder) = command.get_current_dir() {
            exec = exec.cwd(folder);
        }
        // Our own stdin may hold the source that nvcc is about to compile.
        let exec = exec.stdin(Redirection::Null).stdout(Redirection::Pipe).stderr(Redirection::Pipe);
        // A process that is stuck in a driver can outlive even SIGKILL, so dropping it must not wait.
        exec.detached().start().map(Self)
    }

    pub fn finish(self, limit: Duration) -> io::Result<Finished> {
        let Self(mut job) = self;
        let deadline = Instant::now() + limit;
        let mut pipes = job.communicate()?.limit_time(SILENCE).limit_size(OUTPUT_LIMIT);
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        while Instant::now() < deadline && stdout.len() + stderr.len() < OUTPUT_LIMIT {
            // A daemon that the child started can hold the pipes open for ever.
            let had_ended = job.poll().is_some();
            if pipes.read_to(&mut stdout, &mut stderr).is_ok() || had_ended {
                break;
            }
        }
        drop(pipes);

        let Some(status) = job.wait_timeout(deadline.saturating_duration_since(Instant::now()))? else {
            let _ = job.kill();
            let _ = job.wait_timeout(SILENCE);
            return Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {} s", limit.as_secs())));
        };
        // The status is lost when our caller left SIGCHLD ignored.
        let is_lost = status.code().is_none() && status.signal().is_none();
        Ok(Finished { succeeded: status.success() || is_lost, stdout, stderr })
    }
}

pub fn output(command: &Command, limit: Duration) -> io::Result<Finished> {
    Running::start(command)?.finish(limit)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(code: &str, seconds: u64) -> io::Result<Finished> {
        output(Command::new("/bin/sh").args(["-c", code]), Duration::from_secs(seconds))
    }

    #[test]
    fn a_daemon_that_holds_the_pipes_is_not_waited_for() {
        let output = shell("sleep 8 & echo out; echo error >&2; exit 3", 6).unwrap();
        assert_eq!((output.succeeded, &output.stdout[..], &output.stderr[..]), (false, &b"out\n"[..], &b"error\n"[..]));
    }

    #[test]
    fn a_child_that_never_ends_or_never_stops_printing_is_ended() {
        assert_eq!(shell("exec sleep 60", 1).err().unwrap().kind(), io::ErrorKind::TimedOut);
        assert!(!shell("exec yes", 60).unwrap().succeeded);
    }
}
