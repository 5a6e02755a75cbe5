//! Runs a helper process with a deadline, and collects what it prints.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

const OUTPUT_LIMIT: usize = 8 << 20;
const POLL: Duration = Duration::from_millis(100);

pub struct Output {
    pub succeeded: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.stdout[..], &self.stderr].join(&b'\n')).into_owned()
    }

    /// A child's answer. The libraries that it loads may print too.
    pub fn last_json<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        self.stdout.split(|byte| *byte == b'\n').rev().find_map(|line| serde_json::from_slice(line).ok())
    }

    /// The line that most likely says what went wrong.
    pub fn complaint(&self) -> String {
        self.text()
            .lines()
            .find(|line| line.contains("error") || line.contains("fatal"))
            .map_or_else(|| self.last_line(), shortened)
    }

    pub fn last_line(&self) -> String {
        shortened(self.text().trim().lines().next_back().unwrap_or("it printed nothing"))
    }
}

fn shortened(line: &str) -> String {
    line.trim().chars().take(300).collect()
}

pub struct Running {
    child: Child,
    /// Stream 0 is stdout. The channel closes when both streams have ended.
    chunks: Receiver<(usize, Vec<u8>)>,
}

impl Running {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // Our own stdin may hold the source that nvcc is about to compile.
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (sender, chunks) = mpsc::channel();
        child.stdout.take().map(|stream| forward(stream, 0, sender.clone())).transpose()?;
        child.stderr.take().map(|stream| forward(stream, 1, sender)).transpose()?;
        Ok(Self { child, chunks })
    }

    pub fn finish(mut self, limit: Duration) -> io::Result<Output> {
        let deadline = Instant::now() + limit;
        let mut streams = [Vec::new(), Vec::new()];
        let mut has_exited = false;
        while Instant::now() < deadline {
            match self.chunks.recv_timeout(POLL) {
                Ok((stream, chunk)) => streams[stream].extend(chunk),
                Err(silence) => {
                    let status = self.child.try_wait().transpose();
                    // A daemon that the child started can hold the pipes open for ever.
                    let is_drained = silence == RecvTimeoutError::Disconnected || has_exited;
                    has_exited = status.is_some();
                    match status {
                        Some(status) if is_drained => {
                            let [stdout, stderr] = streams;
                            // The status is lost when our caller left SIGCHLD ignored.
                            let succeeded = status.map_or(true, |status| status.success());
                            return Ok(Output { succeeded, stdout, stderr });
                        }
                        _ => thread::sleep(Duration::from_micros(200)),
                    }
                }
            }
        }
        let _ = self.child.kill();
        // A process stuck in a driver can outlive even SIGKILL, so reap it only if it goes at once.
        thread::sleep(Duration::from_millis(20));
        let _ = self.child.try_wait();
        Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {} s", limit.as_secs())))
    }
}

pub fn output(command: &mut Command, limit: Duration) -> io::Result<Output> {
    Running::start(command)?.finish(limit)
}

fn forward(stream: impl Read + Send + 'static, index: usize, sender: Sender<(usize, Vec<u8>)>) -> io::Result<()> {
    let mut stream = stream.take(OUTPUT_LIMIT as u64);
    let pump = move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(count @ 1..) = stream.read(&mut buffer) {
            if sender.send((index, buffer[..count].to_vec())).is_err() {
                break;
            }
        }
    };
    thread::Builder::new().spawn(pump).map(drop)
}
