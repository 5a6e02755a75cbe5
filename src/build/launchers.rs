//! The programs that only start another, such as `env`, `time` and `nice`. In front of a build, they change nothing.

use std::ffi::OsString;

use crate::sys::text;
use crate::sys::text::program_name;

/// Each launcher, with its options that take the next word, and how many operands come before its command.
const LAUNCHERS: [(&str, &str, usize); 8] = [
    ("env", "-u --unset", 0),
    ("time", "-f --format -o --output", 0),
    ("nice", "-n --adjustment", 0),
    ("nohup", "", 0),
    ("ionice", "-c --class -n --classdata", 0),
    ("stdbuf", "-i -o -e", 0),
    ("taskset", "", 1),
    ("timeout", "-k --kill-after -s --signal", 1),
];

#[derive(Default)]
pub struct Launched<'a> {
    /// The launchers' own words, but for those of an `env` that only changes variables.
    pub launchers: Vec<OsString>,
    pub variables: Vec<(String, Option<OsString>)>,
    pub words: &'a [OsString],
}

pub fn split(command: &[OsString]) -> Launched<'_> {
    let mut launched = Launched { words: command, ..Launched::default() };
    while let Some(length) = length_of_launcher(launched.words) {
        let (launcher, rest) = launched.words.split_at(length);
        if program_name(&launcher[0]) != "env" {
            launched.launchers.extend_from_slice(launcher);
        } else if let Some(variables) = variables_of_env(&launcher[1..]) {
            launched.variables.extend(variables);
        } else {
            break;
        }
        launched.words = rest;
    }
    launched
}

/// `None` where the words start with no launcher, or with one that starts nothing.
fn length_of_launcher(words: &[OsString]) -> Option<usize> {
    let name = program_name(words.first()?);
    let (_, with_a_value, operands) = LAUNCHERS.into_iter().find(|(known, ..)| *known == name)?;
    let mut length = 1;
    loop {
        let word = text::of(words.get(length)?);
        let is_the_launchers = word.starts_with('-') || (name == "env" && word.contains('='));
        if !is_the_launchers {
            return Some(length + operands).filter(|length| *length < words.len());
        }
        length += if with_a_value.split(' ').any(|option| option == word) { 2 } else { 1 };
    }
}

/// `None` for an option such as `-i` or `-C`, after which we can't tell what the command will see.
fn variables_of_env(arguments: &[OsString]) -> Option<Vec<(String, Option<OsString>)>> {
    let (mut variables, mut arguments) = (Vec::new(), arguments.iter());
    while let Some(argument) = arguments.next() {
        let mut parts = argument.as_encoded_bytes().splitn(2, |byte| *byte == b'=');
        match (str::from_utf8(parts.next()?).ok()?, parts.next()) {
            ("--", None) => {}
            ("-u" | "--unset", None) => variables.push((arguments.next()?.to_str()?.to_owned(), None)),
            (name, Some(value)) if !name.starts_with('-') => {
                variables.push((name.to_owned(), Some(text::os_string(value))));
            }
            _ => return None,
        }
    }
    Some(variables)
}
