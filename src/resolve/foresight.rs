//! Whether a compile gets another file's mend at its first attempt. That saves a failed attempt, but must never change
//! a source that compiles as it is. So wherever the text leaves a doubt, the compile runs as it was given first.

use super::Lesson;
use crate::rewrite::Amendment;

/// How the macros start that change what the headers of C++, Thrust and CUB mean.
const SETTINGS_OF_HEADERS: [&str; 6] = ["_", "NDEBUG", "THRUST_", "CUB_", "CCCL_", "LIBCUDACXX_"];
/// How the macros start that those headers define, and that a source may supply where they are missing.
const MACROS_OF_HEADERS: [&str; 14] = [
    "M_", "FLT_", "DBL_", "INT", "UINT", "SIZE_", "HUGE", "INFINITY", "NAN", "PRI", "assert", "THRUST_", "CUB_",
    "CCCL_",
];

impl Lesson {
    /// `files` are the texts of the sources and of the project's headers that they include, and `macros` are the names
    /// that the command defines.
    pub fn is_foreseen_in(&self, files: &[String], macros: &[String]) -> bool {
        let lines = || files.iter().flat_map(|file| file.lines());
        let is_needed = || {
            self.is_for_all_sources()
                || lines().any(|line| !is_a_comment(line) && self.clues.iter().any(|clue| line.contains(clue)))
        };
        let has_its_own = |name: &String| macros.contains(name) || lines().any(|line| may_provide(line, name));
        let includes = |header: &str| {
            let as_in_c = header.strip_prefix('c').map(|name| format!("<{name}.h>"));
            as_in_c.into_iter().chain([format!("<{header}>")]).any(|name| lines().any(|line| line.contains(&name)))
        };
        let forces_a_header = match self.amendment() {
            Some(Amendment::Include(header)) if includes(header) => return false,
            Some(Amendment::Include(_) | Amendment::OldNames(_)) => true,
            Some(Amendment::Rename { include, .. }) => include.is_some(),
            _ => return is_needed(),
        };
        is_needed()
            && !self.clues.iter().any(has_its_own)
            && !(forces_a_header && depends_on_the_order_of_headers(&lines().map(directive).collect::<Vec<_>>()))
    }

    /// Whether every compile gets the lesson, whatever its source.
    pub fn is_for_all_sources(&self) -> bool {
        self.clues.iter().any(String::is_empty)
    }
}

fn is_in_a_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The words of a line for the preprocessor, such as `define` and `NAME`. Empty for any other line.
fn directive(line: &str) -> Vec<&str> {
    let words = line.trim_start().strip_prefix('#').unwrap_or_default().split(|character| !is_in_a_name(character));
    words.filter(|word| !word.is_empty()).collect()
}

/// Whether the line tests for the name, defines it, or looks like its declaration.
fn may_provide(line: &str, name: &str) -> bool {
    match directive(line)[..] {
        ["define", defined, ..] => defined == name,
        [_, ref rest @ ..] => rest.contains(&name),
        [] => line.match_indices(name).any(|(start, _)| {
            let (before, after) = (&line[..start], line[start + name.len()..].trim_start());
            let kind = before.trim_end();
            !before.ends_with(is_in_a_name)
                && (kind.ends_with(is_in_a_name) || kind.ends_with(['*', '&', '>']))
                && !kind.ends_with("return")
                && after.starts_with(['(', '=', '{', '[', ';'])
        }),
    }
}

fn is_a_comment(line: &str) -> bool {
    ["//", "/*", "* "].iter().any(|start| line.trim_start().starts_with(start))
}

/// A header that is forced in comes before a macro that was meant for it, such as `_GLIBCXX_ASSERTIONS`. It may also
/// define a macro that the source tests for, such as `M_PI`.
fn depends_on_the_order_of_headers(directives: &[Vec<&str>]) -> bool {
    let is_a_guard = |name: &str| ["H", "HPP", "INCLUDED"].iter().any(|end| name.trim_end_matches('_').ends_with(end));
    let starts_with = |name: &str, starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    directives.iter().any(|words| match words[..] {
        ["define" | "undef", name, ..] => starts_with(name, &SETTINGS_OF_HEADERS) && !is_a_guard(name),
        ["if" | "ifdef" | "ifndef" | "elif", ref names @ ..] => {
            names.iter().any(|name| starts_with(name, &MACROS_OF_HEADERS))
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resolve::Need;

    #[test]
    fn a_source_that_may_compile_as_it_is_gets_no_mend_ahead() {
        let need = Need::Amended(Amendment::Include("cmath".into()));
        let lesson = Lesson { clues: vec!["INFINITY".into()], ..Lesson::new(need, "") };
        for (start, expected) in [
            ("", true),
            ("#ifndef A_H\n#define A_H\n#include <vector>\n#define WORST INFINITY", true),
            ("#include <math.h>", false),
            ("# ifndef INFINITY", false),
            ("#define INFINITY 1000000", false),
            ("const int INFINITY = 1;", false),
            ("#define _GLIBCXX_ASSERTIONS 1", false),
            ("#if !defined(M_PI)", false),
            ("#define BLOCK 256\n#include <string>", true),
        ] {
            let source = format!("{start}\nfloat worst() {{ return INFINITY; }}");
            assert_eq!(lesson.is_foreseen_in(&[source], &[]), expected, "{start}");
        }
        assert!(!lesson.is_foreseen_in(&["f(INFINITY);".into()], &["INFINITY".into()]));
        assert!(!lesson.is_foreseen_in(&["// No INFINITY here.\nint n;".into()], &[]));
    }
}
