//! Downloads a file, with the user's proxy and the system's certificates. It times out, retries and resumes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::Duration;

use indicatif::ProgressBar;
use ureq::http::{StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use crate::sys::{Environment, text};

/// With `TRIES`, this gives up on a silent server within a minute.
const SILENCE: Duration = Duration::from_secs(15);
/// A try that brings new bytes is not counted.
const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);

pub struct Server {
    agent: Agent,
    /// The base URL can hold a token, so no message shows it.
    base: String,
}

impl Server {
    pub fn new(base: &str, environment: &Environment) -> Result<Self, String> {
        let uri: Uri = base.parse().map_err(|_| "it is not a valid URL")?;
        let config = Agent::config_builder()
            .proxy(proxy_for(&uri, environment)?)
            .tls_config(tls())
            .user_agent(concat!("nvcc-shim/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(SILENCE))
            .timeout_connect(Some(SILENCE))
            .timeout_per_read(Some(SILENCE))
            .timeout_per_write(Some(SILENCE));
        Ok(Self { agent: config.build().into(), base: base.trim_end_matches('/').to_owned() })
    }

    /// Continues from what `file` holds, and takes no more than `limit` bytes in all. A 404 is `NotFound`.
    pub fn download(&self, path: &str, file: &mut File, limit: u64, progress: &ProgressBar) -> io::Result<()> {
        let (mut furthest, mut failures) = (file.metadata()?.len(), 0);
        loop {
            let Err(cause) = self.try_once(path, file, limit, progress) else { return Ok(()) };
            let length = file.metadata()?.len();
            failures = if length > furthest { 1 } else { failures + 1 };
            furthest = furthest.max(length);
            tracing::debug!(path, length, failures, %cause, "a download broke off");
            use io::ErrorKind::{NotFound, PermissionDenied, QuotaExceeded, StorageFull};
            if failures == TRIES || matches!(cause.kind(), NotFound | PermissionDenied | QuotaExceeded | StorageFull) {
                return Err(cause);
            }
            std::thread::sleep(PAUSE * failures);
        }
    }

    fn try_once(&self, path: &str, file: &mut File, limit: u64, progress: &ProgressBar) -> io::Result<()> {
        let mut start = file.metadata()?.len();
        let mut request = self.agent.get(format!("{}/{path}", self.base));
        if start > 0 {
            request = request.header("Range", format!("bytes={start}-"));
        }
        let response = match request.call() {
            // Nothing lies beyond what we have, and the digest will tell whether that is all.
            Err(ureq::Error::StatusCode(416)) if start > 0 => return Ok(()),
            response => response.map_err(in_words)?,
        };
        if response.status() != StatusCode::PARTIAL_CONTENT {
            start = 0;
            file.set_len(0)?;
        }
        file.seek(SeekFrom::Start(start))?;
        progress.set_position(start);
        let mut body = progress.wrap_read(response.into_body().into_reader().take(limit.saturating_sub(start)));
        io::copy(&mut body, file).map(drop).map_err(|cause| in_words(cause.into()))
    }
}

fn in_words(error: ureq::Error) -> io::Error {
    let (kind, words) = match error {
        ureq::Error::StatusCode(code) => {
            let kind = match code {
                404 | 410 => io::ErrorKind::NotFound,
                401 | 403 => io::ErrorKind::PermissionDenied,
                _ => io::ErrorKind::Other,
            };
            (kind, format!("the server answered with status {code}"))
        }
        ureq::Error::Timeout(_) => (io::ErrorKind::TimedOut, format!("no answer for {} s", SILENCE.as_secs())),
        ureq::Error::BadUri(_) => (io::ErrorKind::InvalidInput, "the URL is not valid".to_owned()),
        error => return error.into_io(),
    };
    io::Error::new(kind, words)
}

/// ureq alone would send plain HTTP to the proxy that is meant for HTTPS.
fn proxy_for(uri: &Uri, environment: &Environment) -> Result<Option<Proxy>, String> {
    let names = [uri.scheme_str().unwrap_or_default(), "all"].map(|scheme| format!("{scheme}_proxy"));
    let mut names = names.into_iter().flat_map(|name| [name.clone(), name.to_ascii_uppercase()]);
    let named = names.find_map(|name| Some((environment.get(&name)?, name)));
    let is_exempt = Proxy::try_from_env().is_some_and(|proxy| proxy.is_no_proxy(uri));
    let parse =
        |(address, name)| Proxy::new(&text::of(address)).map_err(|_| format!("{name} is not a proxy's address"));
    named.filter(|_| !is_exempt).map(parse).transpose()
}

/// TLS is linked in, so that no compile pays for loading a library. `SSL_CERT_FILE` and `SSL_CERT_DIR` are obeyed.
#[cfg(unix)]
fn tls() -> TlsConfig {
    let system = rustls_native_certs::load_native_certs().certs;
    let roots = system.iter().map(|root| ureq::tls::Certificate::from_der(root).to_owned());
    #[expect(deprecated, reason = "the files are public, and the other provider is a far bigger build of C")]
    let provider = rustls::crypto::ring::default_provider().into();
    TlsConfig::builder().root_certs(RootCerts::from(roots)).unversioned_rustls_crypto_provider(provider).build()
}

#[cfg(windows)]
fn tls() -> TlsConfig {
    TlsConfig::builder().provider(ureq::tls::TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build()
}
