//! Names a compressed log, which would otherwise pass for one with no failure in it.

/// How much of a file's start tells its format.
pub const MAGIC_LENGTH: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compression {
    pub name: &'static str,
    /// The command that takes a file's name, and prints the text in it.
    pub unpack: &'static str,
}

impl Compression {
    pub fn of(start: &[u8]) -> Option<Self> {
        use infer::archive::{is_7z, is_bz2, is_gz, is_lz4, is_xz, is_zip, is_zst};

        let (name, unpack) = match start {
            _ if is_gz(start) => ("gzip", "gzip -dc"),
            _ if is_zst(start) => ("zstd", "zstd -dc"),
            _ if is_xz(start) => ("xz", "xz -dc"),
            _ if is_bz2(start) => ("bzip2", "bzip2 -dc"),
            _ if is_lz4(start) => ("lz4", "lz4 -dc"),
            _ if is_zip(start) => ("zip", "unzip -p"),
            _ if is_7z(start) => ("7-Zip", "7z x -so"),
            _ => return None,
        };
        Some(Self { name, unpack })
    }
}
