//! Reads a preprocessor's output for the source lines that it kept.

use std::collections::{BTreeMap, BTreeSet};

/// Line numbers, by the file's name as the preprocessor gives it.
pub type Lines = BTreeMap<Vec<u8>, BTreeSet<u32>>;

/// The lines that have code in `wanted` and none in `built`. A line that merely differs only prints the macro.
pub fn lost(built: &Lines, wanted: Lines) -> Lines {
    let only_in_wanted = |(file, mut numbers): (Vec<u8>, BTreeSet<u32>)| {
        numbers.retain(|number| !built.get(&file).is_some_and(|kept| kept.contains(number)));
        (!numbers.is_empty()).then_some((file, numbers))
    };
    wanted.into_iter().filter_map(only_in_wanted).collect()
}

pub fn with_code(preprocessed: &[u8], mut is_of_interest: impl FnMut(&[u8]) -> bool) -> Lines {
    let mut lines = Lines::new();
    let (mut file, mut number) = (None, 0);
    for line in preprocessed.split(|byte| *byte == b'\n') {
        if let Some((next, name)) = marker(line) {
            file = is_of_interest(&name).then_some(name);
            number = next;
            continue;
        }
        if let Some(file) = file.as_ref().filter(|_| !line.trim_ascii().is_empty()) {
            lines.entry(file.clone()).or_default().insert(number);
        }
        number = number.saturating_add(1);
    }
    lines
}

/// Reads `# 12 "op.cu" 2`, which gives the number and the file of the next line.
fn marker(line: &[u8]) -> Option<(u32, Vec<u8>)> {
    let mut parts = line.strip_prefix(b"# ")?.splitn(2, |byte| *byte == b' ');
    let number = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
    let mut quoted = parts.next()?.strip_prefix(b"\"")?.iter().copied();
    let mut name = Vec::new();
    loop {
        match quoted.next()? {
            b'"' => return Some((number, name)),
            b'\\' => name.push(quoted.next()?),
            byte => name.push(byte),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_is_gone_is_lost() {
        let read = |text: &str| with_code(text.as_bytes(), |name| name != b"system.h");
        let built = read("# 1 \"a \\\"b.cu\"\nint arch = 900;\n\n\n\nold();\n");
        let wanted =
            read("# 1 \"a \\\"b.cu\"\nint arch = 1200;\n# 1 \"system.h\" 1 3\nx;\n# 3 \"a \\\"b.cu\" 2\nnew();\n");
        assert_eq!(lost(&built, wanted), Lines::from([(b"a \"b.cu".to_vec(), BTreeSet::from([3]))]));
    }
}
