//! The line of source that a compiler quotes under an error. Some errors name nothing, and then its caret must tell.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// A name from a library that has a table. `name` leaves out its members.
static QUALIFIED_NAME: LazyLock<Regex> = LazyLock::new(|| {
    RegexBuilder::new(r"\b(?<name>(?:std|thrust|cub)::\w+)(?:::\w+)*").unicode(false).build().expect("it is valid")
});

#[derive(Clone, Default)]
pub struct QuotedSource {
    line: String,
    caret: usize,
}

impl QuotedSource {
    /// `text` starts in the line of the error.
    pub fn under(text: &str) -> Self {
        let mut lines = text.lines().skip(1);
        let (line, marks) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
        let caret = marks.find('^').filter(|caret| marks[*caret..].trim_end().chars().all(|mark| "^~ ".contains(mark)));
        caret.map(|caret| Self { line: line.to_owned(), caret }).unwrap_or_default()
    }

    pub fn calls(&self, name: &str) -> bool {
        ["(", "<"].iter().any(|mark| self.line.contains(&format!("{name}{mark}")))
    }

    /// The last name that starts before the caret, and the text from its end to the caret.
    fn name_before_the_caret(&self) -> Option<(&str, &str)> {
        let starts_in_time =
            |found: &regex::bytes::Captures<'_>| found.get(0).is_some_and(|all| all.start() <= self.caret);
        let found = QUALIFIED_NAME.captures_iter(self.line.as_bytes()).take_while(starts_in_time).last()?;
        let end = found.get(0)?.end();
        Some((self.line.get(found.name("name")?.range())?, self.line.get(end..self.caret.max(end))?))
    }

    pub fn marked_name(&self) -> Option<&str> {
        self.name_before_the_caret().filter(|(_, between)| between.is_empty()).map(|(name, _)| name)
    }

    pub fn type_of_marked_variable(&self) -> Option<&str> {
        let is_only_arguments = |text: &str| text.is_empty() || text.starts_with('<') && text.ends_with('>');
        self.name_before_the_caret().filter(|(_, between)| is_only_arguments(between.trim())).map(|(name, _)| name)
    }
}
