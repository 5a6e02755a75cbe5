//! Serves a mirror of NVIDIA's archives on loopback. `tests/serve_mirror.py` names the faults that it can have.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};

use super::{Sandbox, checkout};

pub struct MirrorServer {
    child: Child,
    /// The scheme, the address and the port.
    pub origin: String,
}

impl MirrorServer {
    /// With a certificate, it speaks HTTPS.
    pub fn start(sandbox: &Sandbox, folder: &Path, certificate: Option<&str>) -> Self {
        let mut command = sandbox.command("python3");
        command.arg(checkout().join("tests/serve_mirror.py")).arg(folder).args(certificate);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, origin: format!("http{}://127.0.0.1:{port}", if certificate.is_some() { "s" } else { "" }) }
    }

    pub fn url(&self, fault: &str) -> String {
        format!("{}/{fault}", self.origin)
    }
}

impl Drop for MirrorServer {
    /// Waiting closes its standard input, which ends it.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
