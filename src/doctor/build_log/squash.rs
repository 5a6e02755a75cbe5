//! Reduces a log to the ASCII that it shows, with no blanks. What is left is the same however the
//! log was wrapped, coloured or encoded: UTF-16 is ASCII with a NUL beside each byte.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Escape,
    /// `ESC [`, up to a final letter.
    Control,
    /// `ESC ]`, as in a link or a window's title.
    Title,
    /// `ESC (`, and one more byte.
    CharacterSet,
    /// The first byte, and then the first two, of a curly quote in UTF-8.
    Punctuation1,
    Punctuation2,
}

#[derive(Default)]
pub struct Squasher(State);

impl Squasher {
    pub fn feed(&mut self, raw: &[u8], text: &mut Vec<u8>) {
        for &byte in raw {
            self.0 = match (self.0, byte) {
                (state, 0) => state,
                (_, ESCAPE) => State::Escape,
                (State::Escape, b'[') => State::Control,
                (State::Escape, b']') => State::Title,
                (State::Escape, b'(' | b')') => State::CharacterSet,
                // A log that was wrapped after it was coloured can break a line inside a colour code.
                (state @ (State::Escape | State::Control), b'\r' | b'\n') => state,
                (State::Control, 0x20..=0x3f) => State::Control,
                (State::Title, BELL | b'\n') | (State::Escape | State::Control | State::CharacterSet, _) => State::Text,
                (State::Title, _) => State::Title,
                (_, 0xe2) => State::Punctuation1,
                (State::Punctuation1, 0x80) => State::Punctuation2,
                // The last two are what is left of the curly quotes in UTF-16.
                (State::Punctuation2, 0x98 | 0x99) | (_, 0x18 | 0x19) => {
                    text.push(b'\'');
                    State::Text
                }
                // Python puts backslashes before the quotes in output that it quotes.
                (_, b'!'..=b'~') if byte != b'\\' => {
                    text.push(byte);
                    State::Text
                }
                _ => State::Text,
            };
        }
    }
}
