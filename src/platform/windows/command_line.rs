//! A Windows program gets one string, not words. Words that we keep are cut from our own string,
//! so that they arrive exactly as they were quoted.

use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::Range;
use std::os::windows::ffi::{OsStrExt, OsStringExt};

use windows_sys::Win32::System::Environment::GetCommandLineW;

use super::Copies;
use crate::command::{Word, options_file_word};

/// In UTF-16 units, less the final NUL.
pub const LONGEST: usize = 32766;
const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;

/// Our own arguments, as they were spelled.
pub fn own_words() -> Vec<OsString> {
    // SAFETY: the string is NUL-terminated, and lives as long as the process.
    let line = unsafe {
        let start = GetCommandLineW();
        std::slice::from_raw_parts(start, (0..).take_while(|at| *start.add(*at) != 0).count())
    };
    split(line).into_iter().skip(1).map(|span| OsString::from_wide(&line[span])).collect()
}

/// The C runtime's rules. A quote after an odd number of backslashes is text, except in the program's name.
fn split(line: &[u16]) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let (mut start, mut quoted, mut backslashes) = (Some(0), false, 0_usize);
    for (at, &unit) in line.iter().enumerate() {
        if !quoted && (unit == u16::from(b' ') || unit == u16::from(b'\t')) {
            spans.extend(start.take().map(|start| start..at));
        } else {
            start.get_or_insert(at);
            quoted ^= unit == QUOTE && (spans.is_empty() || backslashes.is_multiple_of(2));
        }
        backslashes = if unit == BACKSLASH { backslashes + 1 } else { 0 };
    }
    spans.extend(start.map(|start| start..line.len()));
    spans
}

fn quote(word: &OsStr) -> OsString {
    if !word.is_empty() && !word.as_encoded_bytes().iter().any(|byte| b" \t\"".contains(byte)) {
        return word.to_owned();
    }
    let mut units = vec![QUOTE];
    let mut backslashes = 0;
    for unit in word.encode_wide() {
        if unit == QUOTE {
            units.extend(std::iter::repeat_n(BACKSLASH, backslashes + 1));
        }
        backslashes = if unit == BACKSLASH { backslashes + 1 } else { 0 };
        units.push(unit);
    }
    units.extend(std::iter::repeat_n(BACKSLASH, backslashes).chain([QUOTE]));
    OsString::from_wide(&units)
}

struct Argument<'a> {
    meaning: &'a OsStr,
    spelling: OsString,
    is_ours: bool,
}

/// Spells the arguments in at most `room` units, with a space before each.
pub fn spell(words: &[Word], original: &[OsString], room: usize, copies: &mut Copies) -> io::Result<Vec<OsString>> {
    let spelled = Some(own_words()).filter(|spelled| spelled.len() == original.len());
    let arguments = words.iter().map(|word| {
        let meaning = word.text(original);
        match (word, &spelled) {
            (Word::Kept(index), Some(spelled)) => {
                Argument { meaning, spelling: spelled[*index].clone(), is_ours: false }
            }
            _ => Argument { meaning, spelling: quote(meaning), is_ours: matches!(word, Word::New(_)) },
        }
    });
    let mut arguments: Vec<_> = arguments.collect();

    // Our own words go first. Only when that is not enough does a stretch of the user's follow.
    let mut stretches = movable(&arguments, |argument| argument.is_ours);
    let saving = |arguments: &[Argument<'_>], stretches: &[Range<usize>], word_size: usize| -> usize {
        stretches.iter().map(|stretch| size(&arguments[stretch.clone()]).saturating_sub(word_size)).sum()
    };
    if size(&arguments) > room {
        let word_size = quote(&options_file_word(&copies.add(&[""])?)).encode_wide().count() + 1;
        if size(&arguments) - saving(&arguments, &stretches, word_size) > room {
            stretches = movable(&arguments, |_| true);
        }
        stretches.retain(|stretch| size(&arguments[stretch.clone()]) > word_size);
        while let Some(stretch) = stretches.pop().filter(|_| size(&arguments) > room) {
            let lines =
                arguments[stretch.clone()].iter().map(|argument| format!("\"{}\"\n", argument.meaning.display()));
            let spelling = quote(&options_file_word(&copies.add(&[lines.collect::<String>()])?));
            arguments.splice(stretch, [Argument { meaning: "".as_ref(), spelling, is_ours: true }]);
        }
    }
    Ok(arguments.into_iter().map(|argument| argument.spelling).collect())
}

fn size(arguments: &[Argument<'_>]) -> usize {
    arguments.iter().map(|argument| argument.spelling.encode_wide().count() + 1).sum()
}

/// The stretches that mean the same in an options file: plain ASCII, and no option parted from its value.
fn movable(arguments: &[Argument<'_>], may_move: impl Fn(&Argument<'_>) -> bool) -> Vec<Range<usize>> {
    let is_neutral = |word: &[u8]| {
        let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\"[]".contains(byte);
        !word.is_empty() && word.iter().all(is_plain) && !word.ends_with(b"\\")
    };
    let awaits_nothing = |word: &[u8]| match word {
        [b'-', .., b'='] => false,
        [b'-', b'I' | b'D' | b'L', _, ..] => true,
        [b'-', ..] => word.contains(&b'='),
        _ => true,
    };
    let mut stretches: Vec<Range<usize>> = Vec::new();
    let mut start = Some(0);
    for (index, argument) in arguments.iter().enumerate() {
        let word = argument.meaning.as_encoded_bytes();
        if argument.is_ours {
            start.get_or_insert(index);
        }
        if !is_neutral(word) || !may_move(argument) {
            start = None;
        }
        if awaits_nothing(word) {
            match (start, stretches.last_mut()) {
                (Some(start), Some(last)) if last.end == start => last.end = index + 1,
                (Some(start), _) => stretches.push(start..index + 1),
                (None, _) => {}
            }
            start = Some(index + 1);
        }
    }
    stretches
}
