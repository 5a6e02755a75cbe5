//! Where the archives are read from: NVIDIA's server, or the URL or folder in `NVCC_SHIM_REDIST`.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};

use super::http::Server;
use super::manifest::Archive;
use crate::sys::{Environment, text};
use crate::variables;

const NVIDIAS_SERVER: &str = "https://developer.download.nvidia.com/compute/cuda/redist";
/// NVIDIA's manifests have about 50 KiB.
const LARGEST_MANIFEST: u64 = 8 << 20;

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
                server.download(name, &mut file, LARGEST_MANIFEST, &ProgressBar::hidden())?;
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
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}");
        let progress = ProgressBar::new(archive.size).with_style(style.map_err(io::Error::other)?);
        progress.set_message(archive.name().to_owned());
        let mut file = File::options().write(true).create(true).truncate(false).open(partial)?;
        // One byte more than is due shows a file that is too long.
        server.download(&archive.path, &mut file, archive.size.saturating_add(1), &progress)?;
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
