//! A Windows program gets one string, not a list. Arguments that we keep are cut from our own string,
//! so that they arrive exactly as they were quoted.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::windows::ffi::{OsStrExt, OsStringExt};

use windows_sys::Win32::System::Environment::GetCommandLineW;

/// The longest command line, in UTF-16 units, less the final NUL.
pub const LONGEST: usize = 32766;
const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;

/// Our own arguments, as they were spelled.
pub fn own_arguments() -> Vec<OsString> {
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

pub fn quote(argument: &OsStr) -> OsString {
    if !argument.is_empty() && !argument.as_encoded_bytes().iter().any(|byte| b" \t\"".contains(byte)) {
        return argument.to_owned();
    }
    let mut units = vec![QUOTE];
    let mut backslashes = 0;
    for unit in argument.encode_wide() {
        if unit == QUOTE {
            units.extend(std::iter::repeat_n(BACKSLASH, backslashes + 1));
        }
        backslashes = if unit == BACKSLASH { backslashes + 1 } else { 0 };
        units.push(unit);
    }
    units.extend(std::iter::repeat_n(BACKSLASH, backslashes).chain([QUOTE]));
    OsString::from_wide(&units)
}
