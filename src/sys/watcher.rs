//! What a parent does with its child's output.

use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub trait Watcher {
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()>;

    /// Called about once a second while the child prints nothing.
    fn silence(&mut self) {}
}

impl Stream {
    /// Writes to our own stream of this kind, with no buffer between.
    pub fn write(self, bytes: &[u8]) -> io::Result<()> {
        let mut own: Box<dyn Write> =
            if self == Self::Stdout { Box::new(io::stdout()) } else { Box::new(io::stderr()) };
        own.write_all(bytes).and_then(|()| own.flush())
    }
}

/// Holds all of a child's output back, in the order that it came.
#[derive(Default)]
pub struct Recording(Vec<(Stream, Vec<u8>)>);

impl Watcher for Recording {
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.0.push((stream, bytes.to_vec()));
        Ok(())
    }
}

impl Recording {
    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|(_, bytes)| bytes).copied().collect()
    }

    /// Writes the output to our own streams. Only a failure on standard output counts, since that may be the result.
    pub fn replay(&self) -> io::Result<()> {
        self.0.iter().try_for_each(|(stream, bytes)| {
            stream.write(bytes).or_else(|cause| if *stream == Stream::Stdout { Err(cause) } else { Ok(()) })
        })
    }
}
