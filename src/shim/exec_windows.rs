//! Starts `nvcc.exe`. Its command line has a limit, so what doesn't fit goes into options files.

use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::Range;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;

use crate::rewrite::nvcc::{Argument, options_file_argument};
use crate::sys::Environment;
use crate::sys::platform::command_line::{LONGEST, own_arguments, quote};
use crate::sys::platform::{self, Copies, Ended};
use crate::sys::watcher::Watcher;

pub fn become_compiler(
    nvcc: &Path,
    arguments: &[Argument],
    original: &[OsString],
    environment: &Environment,
) -> io::Result<i32> {
    run_compiler(nvcc, arguments, original, environment, None).map(Ended::pass_on)
}

pub fn run_compiler(
    nvcc: &Path,
    arguments: &[Argument],
    original: &[OsString],
    environment: &Environment,
    watcher: Option<&mut dyn Watcher>,
) -> io::Result<Ended> {
    let mut copies = Copies::default();
    // The program's name stands first, in quotes.
    let room = LONGEST.saturating_sub(nvcc.as_os_str().encode_wide().count() + 2);
    platform::run_with_spelled_arguments(nvcc, &spell(arguments, original, room, &mut copies)?, environment, watcher)
}

struct SpelledArgument<'a> {
    meaning: &'a OsStr,
    spelling: OsString,
    is_ours: bool,
}

/// Spells the arguments in at most `room` units, with a space before each.
fn spell(arguments: &[Argument], original: &[OsString], room: usize, copies: &mut Copies) -> io::Result<Vec<OsString>> {
    let spelled = Some(own_arguments()).filter(|spelled| spelled.len() == original.len());
    let arguments = arguments.iter().map(|argument| {
        let meaning = argument.text(original);
        match (argument, &spelled) {
            (Argument::Kept(index), Some(spelled)) => {
                SpelledArgument { meaning, spelling: spelled[*index].clone(), is_ours: false }
            }
            _ => SpelledArgument { meaning, spelling: quote(meaning), is_ours: matches!(argument, Argument::New(_)) },
        }
    });
    let mut arguments: Vec<_> = arguments.collect();

    // Our own arguments go first. Only when that is not enough does a stretch of the user's follow.
    let mut stretches = movable(&arguments, |argument| argument.is_ours);
    let saving = |arguments: &[SpelledArgument<'_>], stretches: &[Range<usize>], argument_size: usize| -> usize {
        stretches.iter().map(|stretch| size(&arguments[stretch.clone()]).saturating_sub(argument_size)).sum()
    };
    if size(&arguments) > room {
        let argument_size = quote(&options_file_argument(&copies.add(&[""])?)).encode_wide().count() + 1;
        if size(&arguments) - saving(&arguments, &stretches, argument_size) > room {
            stretches = movable(&arguments, |_| true);
        }
        stretches.retain(|stretch| size(&arguments[stretch.clone()]) > argument_size);
        while let Some(stretch) = stretches.pop().filter(|_| size(&arguments) > room) {
            let lines =
                arguments[stretch.clone()].iter().map(|argument| format!("\"{}\"\n", argument.meaning.display()));
            let spelling = quote(&options_file_argument(&copies.add(&[lines.collect::<String>()])?));
            arguments.splice(stretch, [SpelledArgument { meaning: "".as_ref(), spelling, is_ours: true }]);
        }
    }
    Ok(arguments.into_iter().map(|argument| argument.spelling).collect())
}

fn size(arguments: &[SpelledArgument<'_>]) -> usize {
    arguments.iter().map(|argument| argument.spelling.encode_wide().count() + 1).sum()
}

/// The stretches that mean the same in an options file: plain ASCII, and no option parted from its value.
fn movable(arguments: &[SpelledArgument<'_>], may_move: impl Fn(&SpelledArgument<'_>) -> bool) -> Vec<Range<usize>> {
    let is_neutral = |argument: &[u8]| {
        let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) && !b"\"[]".contains(byte);
        !argument.is_empty() && argument.iter().all(is_plain) && !argument.ends_with(b"\\")
    };
    let awaits_nothing = |argument: &[u8]| match argument {
        [b'-', .., b'='] => false,
        [b'-', b'I' | b'D' | b'L', _, ..] => true,
        [b'-', ..] => argument.contains(&b'='),
        _ => true,
    };
    let mut stretches: Vec<Range<usize>> = Vec::new();
    let mut start = Some(0);
    for (index, argument) in arguments.iter().enumerate() {
        let text = argument.meaning.as_encoded_bytes();
        if argument.is_ours {
            start.get_or_insert(index);
        }
        if !is_neutral(text) || !may_move(argument) {
            start = None;
        }
        if awaits_nothing(text) {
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
