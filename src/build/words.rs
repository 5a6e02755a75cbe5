//! Tells a command's options from its operands, as most tools do.

use std::ffi::{OsStr, OsString};

use crate::sys::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandOption {
    /// With its dashes, as `-C` or `--directory`.
    pub name: String,
    pub value: Option<OsString>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Words {
    pub options: Vec<CommandOption>,
    pub operands: Vec<OsString>,
}

impl Words {
    pub fn read(words: &[OsString], takes_a_value: impl Fn(&str) -> bool) -> Self {
        Self::split(words, takes_a_value, &[])
    }

    fn split(words: &[OsString], takes_a_value: impl Fn(&str) -> bool, optional: &[&str]) -> Self {
        let may_have_a_value = |name: &str| takes_a_value(name) || optional.contains(&name);
        let (mut read, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let bytes = word.as_encoded_bytes();
            let (name, attached) = match bytes {
                b"--" => {
                    read.operands.extend(words.by_ref().cloned());
                    break;
                }
                [b'-', b'-', ..] => match bytes.iter().position(|byte| *byte == b'=') {
                    Some(sign) => (&bytes[..sign], Some(&bytes[sign + 1..])),
                    None => (bytes, None),
                },
                [b'-', letters @ ..] => {
                    // As in `-sC src`, a letter that takes a value ends its group.
                    let name_of = |letter: &u8| format!("-{}", char::from(*letter));
                    let flags = letters.iter().take_while(|letter| !may_have_a_value(&name_of(letter))).count();
                    let names = letters[..flags].iter().map(name_of);
                    read.options.extend(names.map(|name| CommandOption { name, value: None }));
                    let Some((letter, rest)) = letters[flags..].split_first() else { continue };
                    (&[b'-', *letter][..], (!rest.is_empty()).then_some(rest))
                }
                _ => {
                    read.operands.push(word.clone());
                    continue;
                }
            };
            let name = text::of_bytes(name);
            let value =
                attached.map(text::os_string).or_else(|| takes_a_value(&name).then(|| words.next().cloned())?);
            read.options.push(CommandOption { name, value });
        }
        read
    }

    /// `names` are the options that take a value, with blanks between.
    pub fn with_values(words: &[OsString], names: &str) -> Self {
        Self::with_optional_values(words, names, &[])
    }

    /// An option among `optional` has a value only within its own word, as in make's `-Oline`.
    pub fn with_optional_values(words: &[OsString], names: &str, optional: &[&str]) -> Self {
        Self::split(words, |name| names.split_whitespace().any(|known| known == name), optional)
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|option| names.contains(&option.name.as_str()))
    }

    pub fn values<'a>(&'a self, names: &[&str]) -> impl Iterator<Item = &'a OsStr> {
        let named = self.options.iter().filter(|option| names.contains(&option.name.as_str()));
        named.filter_map(|option| option.value.as_deref())
    }

    /// The operands that name a thing to make. The others set a variable, or are the count after `-j`.
    pub fn goals(&self) -> Vec<String> {
        let is_a_goal = |word: &String| !word.starts_with('-') && !word.contains('=') && word.parse::<f32>().is_err();
        self.operands.iter().map(text::of).filter(is_a_goal).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_told_from_operands() {
        let words = "-qUe. -f wheels --index-url=u a --pre -rlist -- -b".split(' ').map(OsString::from);
        let read = Words::with_values(&words.collect::<Vec<_>>(), "-e -f -r");
        let shown =
            |option: &CommandOption| format!("{}:{}", option.name, text::list(option.value.iter().map(text::of), ""));
        assert_eq!(
            text::list(read.options.iter().map(shown), " "),
            "-q: -U: -e:. -f:wheels --index-url:u --pre: -r:list"
        );
        assert_eq!(read.operands, ["a", "-b"]);
    }
}
