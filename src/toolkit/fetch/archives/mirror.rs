//! Where the archives are read from: NVIDIA's server, or the URL or folder in `NVCC_SHIM_REDIST`.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};
use ureq::http::{HeaderMap, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::manifest::Archive;
use crate::report::StatusLine;
use crate::sys::{Environment, text};
use crate::{report, variables};

const NVIDIAS_SERVER: &str = "https://developer.download.nvidia.com/compute/cuda/redist";
/// NVIDIA's manifests have about 50 KiB.
const LARGEST_MANIFEST: u64 = 8 << 20;
/// With `TRIES`, this gives up on a silent server within a minute.
const SILENCE: Duration = Duration::from_secs(15);
/// A try that brings new bytes is not counted, unless they only dripped.
const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);
/// A server that sends less than this in the time of `SILENCE` would take weeks over a toolkit.
const DRIP: u64 = 4 << 10;
/// A server may ask us to wait this long before the next try.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

pub enum Mirror {
    Folder(PathBuf),
    Remote(Server),
}

impl Mirror {
    pub fn open(environment: &Environment) -> Result<Self, String> {
        let named = environment.get(variables::REDIST).unwrap_or_else(|| NVIDIAS_SERVER.into());
        let named = named.as_encoded_bytes().trim_ascii();
        if named.starts_with(b"http://") || named.starts_with(b"https://") {
            return Server::new(&text::of_bytes(named), environment).map(Self::Remote);
        }
        let from_url = |path| {
            let path = text::of_bytes(path);
            // On Windows the path of such a URL starts with `/C:`.
            text::unpack(if cfg!(windows) { path.trim_start_matches('/') } else { &path })
        };
        let folder = PathBuf::from(named.strip_prefix(b"file://").map_or_else(|| text::os_string(named), from_url));
        if folder.is_dir() {
            Ok(Self::Folder(folder))
        } else {
            Err("it is neither a folder nor an HTTP URL".to_owned())
        }
    }

    pub fn read_manifest(&self, name: &str, scratch: &Path) -> io::Result<Vec<u8>> {
        let file = match self {
            Self::Folder(folder) => File::open(folder.join(name))?,
            Self::Remote(server) => {
                let mut file = tempfile::tempfile_in(scratch)?;
                server.download(name, &mut file, LARGEST_MANIFEST, &mut |_| {})?;
                file.rewind()?;
                file
            }
        };
        let mut content = Vec::new();
        file.take(LARGEST_MANIFEST).read_to_end(&mut content).map(|_| content)
    }

    /// Gives a file that has the archive's size and digest. A download goes to `partial`, and carries on from what an
    /// earlier one left there.
    pub fn get(&self, archive: &Archive, partial: &Path) -> io::Result<PathBuf> {
        let server = match self {
            Self::Folder(folder) => {
                let path = folder.join(&archive.path);
                return verify(&path, archive).map(|()| path);
            }
            Self::Remote(server) => server,
        };
        let is_resumed = partial.metadata().is_ok_and(|left| left.len() > 0);
        let (mut status, mut shown) = (StatusLine::new(), None);
        let mut progress = move |bytes: u64| {
            if let Some(status) = status.as_mut().filter(|_| shown.replace(bytes >> 20) != Some(bytes >> 20)) {
                let component = archive.name().split('-').next().unwrap_or_default();
                status.show(&format!("{component}: {} of {} MiB", bytes >> 20, archive.size >> 20));
            }
        };
        let mut file = File::options().write(true).create(true).truncate(false).open(partial)?;
        // One byte more than is due shows a file that is too long.
        server.download(&archive.path, &mut file, archive.size.saturating_add(1), &mut progress)?;
        drop((file, progress));

        let Err(mismatch) = verify(partial, archive) else { return Ok(partial.to_owned()) };
        fs::remove_file(partial)?;
        if is_resumed { self.get(archive, partial) } else { Err(mismatch) }
    }
}

fn verify(path: &Path, archive: &Archive) -> io::Result<()> {
    let mismatch = |words: String| Err(io::Error::new(io::ErrorKind::InvalidData, words));
    let mut file = File::open(path)?;
    if file.metadata()?.len() != archive.size {
        return mismatch(format!("its size is not the {} bytes that the manifest gives", archive.size));
    }
    let (mut hasher, mut block) = (Sha256::new(), vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut block)? {
        hasher.update(&block[..length]);
    }
    let digest = text::list(hasher.finalize().iter().map(|byte| format!("{byte:02x}")), "");
    if digest == archive.sha256 {
        return Ok(());
    }
    mismatch(format!("its SHA-256 is {digest}, and the manifest gives {}", archive.sha256))
}

/// Downloads with the user's proxy and the system's certificates. It times out, retries and resumes.
pub struct Server {
    agent: Agent,
    /// The base URL can hold a token, so no message shows it.
    base: String,
}

impl Server {
    fn new(base: &str, environment: &Environment) -> Result<Self, String> {
        let uri: Uri = base.parse().map_err(|_| "it is not a valid URL")?;
        let config = Agent::config_builder()
            .proxy(proxy_for(&uri, environment)?)
            .tls_config(tls())
            .http_status_as_error(false)
            .user_agent(concat!("nvcc-shim/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(SILENCE))
            .timeout_connect(Some(SILENCE))
            .timeout_recv_response(Some(SILENCE))
            .timeout_per_read(Some(SILENCE))
            .timeout_per_write(Some(SILENCE));
        Ok(Self { agent: config.build().into(), base: base.trim_end_matches('/').to_owned() })
    }

    /// Continues from what `file` holds, and takes no more than `limit` bytes in all. A 404 is `NotFound`.
    fn download(&self, path: &str, file: &mut File, limit: u64, progress: &mut dyn FnMut(u64)) -> io::Result<()> {
        let (mut furthest, mut failures) = (file.metadata()?.len(), 0);
        loop {
            let Err(cause) = self.try_once(path, file, limit, progress) else { return Ok(()) };
            let length = file.metadata()?.len();
            let is_progress = length > furthest + if cause.kind() == io::ErrorKind::TimedOut { DRIP } else { 0 };
            failures = if is_progress { 1 } else { failures + 1 };
            furthest = furthest.max(length);
            tracing::debug!(path, length, failures, %cause, "a download broke off");
            use io::ErrorKind::{NotFound, PermissionDenied, QuotaExceeded, StorageFull};
            let asked = cause.get_ref().and_then(|inner| inner.downcast_ref::<RetryAfter>()).map(|asked| asked.0);
            let is_final = matches!(cause.kind(), NotFound | PermissionDenied | QuotaExceeded | StorageFull);
            if failures == TRIES || is_final || asked.is_some_and(|pause| pause > LONGEST_PAUSE) {
                return Err(cause);
            }
            if asked.is_some() {
                report::say(&format!("{cause}; waiting"));
            }
            std::thread::sleep(asked.unwrap_or(PAUSE * failures));
        }
    }

    fn try_once(&self, path: &str, file: &mut File, limit: u64, progress: &mut dyn FnMut(u64)) -> io::Result<()> {
        let mut start = file.metadata()?.len();
        let mut request = self.agent.get(format!("{}/{path}", self.base));
        if start > 0 {
            request = request.header("Range", format!("bytes={start}-"));
        }
        let response = request.call().map_err(in_words)?;
        match response.status().as_u16() {
            // Nothing lies beyond what we have, and the digest will tell whether that is all.
            416 if start > 0 => return Ok(()),
            429 | 503 if let Some(asked) = RetryAfter::of(response.headers()) => return Err(io::Error::other(asked)),
            code @ 400.. => return Err(in_words(ureq::Error::StatusCode(code))),
            _ => {}
        }
        if response.status() != StatusCode::PARTIAL_CONTENT {
            start = 0;
            file.set_len(0)?;
        }
        file.seek(SeekFrom::Start(start))?;
        let body = response.into_body().into_reader().take(limit.saturating_sub(start));
        let mut body = Paced { body, position: start, last_pace: (Instant::now(), start), progress };
        io::copy(&mut body, file).map(drop).map_err(|cause| in_words(cause.into()))
    }
}

/// Tells how far a body has come, and fails one that only drips.
struct Paced<'a, R> {
    body: R,
    position: u64,
    /// When and where the body last showed that it does more than drip.
    last_pace: (Instant, u64),
    progress: &'a mut dyn FnMut(u64),
}

impl<R: Read> Read for Paced<'_, R> {
    fn read(&mut self, block: &mut [u8]) -> io::Result<usize> {
        let (time, bytes) = (self.last_pace.0.elapsed(), self.position - self.last_pace.1);
        if bytes > DRIP {
            self.last_pace = (Instant::now(), self.position);
        } else if time > SILENCE {
            let words = format!("the server sent only {bytes} bytes in {} s", SILENCE.as_secs());
            return Err(io::Error::new(io::ErrorKind::TimedOut, words));
        }
        (self.progress)(self.position);
        self.body.read(block).inspect(|length| self.position += *length as u64)
    }
}

/// The pause that a busy server asks for.
#[derive(Debug)]
struct RetryAfter(Duration);

impl RetryAfter {
    /// The header holds seconds, or a date.
    fn of(headers: &HeaderMap) -> Option<Self> {
        let value = headers.get("Retry-After")?.to_str().ok()?.trim();
        let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok();
        let until = || UNIX_EPOCH.checked_add(Duration::from_secs(date()?.as_second().try_into().ok()?));
        let of_date = || Some(until()?.duration_since(SystemTime::now()).unwrap_or_default());
        value.parse().ok().map(Duration::from_secs).or_else(of_date).map(Self)
    }
}

impl fmt::Display for RetryAfter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server is busy, and asks for a pause of {} s", self.0.as_secs())
    }
}

impl std::error::Error for RetryAfter {}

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
