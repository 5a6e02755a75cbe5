//! A log as a terminal would show it: decoded, and without colour codes. The system's messages are put into English.

use std::io::{self, Read};

use anstream::adapter::StripBytes;
use encoding_rs::{Decoder, UTF_8};

use super::languages::push_in_english;

pub const CHUNK: usize = 256 << 10;
const LONGEST_HELD_BACK: usize = 1024;

pub struct PlainText<R> {
    log: R,
    /// A byte order mark switches the decoder to UTF-16.
    decoder: Decoder,
    /// The stripper also drops NULs, which leaves the ASCII of UTF-16 that has no mark.
    stripper: StripBytes,
    /// The line that the last chunk ended in, since only a whole line can be translated.
    held_back: String,
}

impl<R: Read> PlainText<R> {
    pub fn new(log: R) -> Self {
        Self { log, decoder: UTF_8.new_decoder(), stripper: StripBytes::new(), held_back: String::new() }
    }

    /// Adds the next chunk to `text`, and tells whether it was the last.
    pub fn read_into(&mut self, text: &mut String) -> io::Result<bool> {
        let mut lines = std::mem::take(&mut self.held_back);
        let is_last = self.read_untranslated(&mut lines)?;
        let last_line = lines.rfind('\n').map_or(0, |end| end + 1);
        if !is_last && lines.len() - last_line <= LONGEST_HELD_BACK {
            self.held_back = lines.split_off(last_line);
        }
        push_in_english(text, &lines);
        Ok(is_last)
    }

    fn read_untranslated(&mut self, text: &mut String) -> io::Result<bool> {
        let mut bytes = Vec::with_capacity(CHUNK);
        let is_last = self.log.by_ref().take(CHUNK as u64).read_to_end(&mut bytes)? < CHUNK;
        let mut decoded = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(&bytes, &mut decoded, is_last);
        // A log that was pasted from a web page has no-break spaces.
        let decoded = decoded.replace('\u{a0}', " ");

        // The stripper is not shown line breaks, since a log that was wrapped can have one inside a colour code.
        for line in decoded.split_inclusive('\n') {
            let (content, start) = (line.trim_end_matches(['\r', '\n']), text.len());
            text.extend(self.stripper.strip_next(content.as_bytes()).map(String::from_utf8_lossy));
            if line.ends_with('\n') {
                // A code that never ends would hide the rest of the log.
                if text.len() == start && !content.is_empty() && !content.contains('\x1b') {
                    self.stripper = StripBytes::new();
                }
                text.push('\n');
            }
        }
        Ok(is_last)
    }
}
