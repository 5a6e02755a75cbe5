//! Splits an options file or a variable into arguments, as nvcc does.

use std::borrow::Cow;
use std::ops::Range;

use super::Grammar;

/// Ends a file that Windows reads as text.
const CONTROL_Z: u8 = 0x1a;

#[derive(Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub span: Range<usize>,
    pub argument: Cow<'a, [u8]>,
}

/// A quote, bracket or escape that the text never finishes.
#[derive(Debug, PartialEq, Eq)]
pub struct Unfinished;

pub struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
    splits_at_line_ends: bool,
    keeps_quotes: bool,
    backslash: Backslash,
    brackets_group: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Backslash {
    Ordinary,
    /// The backslash stays, and keeps a quote after it from closing a quoted stretch.
    GuardsQuote,
    Escapes,
}

impl<'a> Tokens<'a> {
    pub fn of_variable(text: &'a [u8], grammar: &Grammar) -> Self {
        Self {
            text,
            at: 0,
            splits_at_line_ends: false,
            keeps_quotes: true,
            backslash: if grammar.quotes_can_be_escaped() { Backslash::GuardsQuote } else { Backslash::Ordinary },
            brackets_group: grammar.brackets_group(),
        }
    }

    pub fn of_file(text: &'a [u8], grammar: &Grammar) -> Self {
        let end = text.iter().position(|byte| *byte == 0 || (grammar.windows && *byte == CONTROL_Z));
        let like_a_variable = Self::of_variable(&text[..end.unwrap_or(text.len())], grammar);
        Self {
            splits_at_line_ends: true,
            keeps_quotes: false,
            backslash: if grammar.windows { like_a_variable.backslash } else { Backslash::Escapes },
            ..like_a_variable
        }
    }

    fn is_blank(&self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t') || (self.splits_at_line_ends && matches!(byte, b'\r' | b'\n'))
    }

    fn read_argument(&mut self) -> Result<Cow<'a, [u8]>, Unfinished> {
        let rest = &self.text[self.at..];
        let is_plain = |byte: &&u8| !self.is_blank(**byte) && !matches!(byte, b'"' | b'\\' | b'[');
        let plain = rest.iter().take_while(is_plain).count();
        self.at += plain;
        if rest.get(plain).is_none_or(|byte| self.is_blank(*byte)) {
            return Ok(Cow::Borrowed(&rest[..plain]));
        }

        let mut argument = rest[..plain].to_vec();
        let (mut quoted, mut depth) = (false, 0_usize);
        while let Some(&byte) = self.text.get(self.at) {
            if !quoted && depth == 0 && self.is_blank(byte) {
                break;
            }
            self.at += 1;
            let next = self.text.get(self.at).copied();
            match (byte, self.backslash) {
                (b'\\', Backslash::Escapes) => {
                    // nvcc strips quotes after it has undone the escapes, so an escaped quote goes too.
                    let escaped = next.ok_or(Unfinished)?;
                    if escaped != b'"' {
                        argument.push(escaped);
                    }
                    self.at += 1;
                }
                (b'\\', Backslash::GuardsQuote) if quoted && next == Some(b'"') => {
                    argument.extend(b"\\\"");
                    self.at += 1;
                }
                (b'"', _) => {
                    quoted = !quoted;
                    if self.keeps_quotes {
                        argument.push(byte);
                    }
                }
                (b'[', _) if self.brackets_group && !quoted => depth += 1,
                (b']', _) if depth > 0 && !quoted => depth -= 1,
                _ => argument.push(byte),
            }
        }
        if quoted || depth > 0 { Err(Unfinished) } else { Ok(Cow::Owned(argument)) }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Result<Token<'a>, Unfinished>;

    fn next(&mut self) -> Option<Self::Item> {
        self.at += self.text[self.at..].iter().position(|byte| !self.is_blank(*byte))?;
        let start = self.at;
        Some(self.read_argument().map(|argument| Token { span: start..self.at, argument }))
    }
}
