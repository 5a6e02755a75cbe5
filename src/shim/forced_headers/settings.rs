//! Works out, from a preprocessor's output, which of a source's own macros a forced header must see.

use std::collections::{BTreeMap, BTreeSet};

use crate::shim::preprocessor::Marker;
use crate::sys::text;

/// The libraries of C and C++ include nothing from these folders.
const LIBRARIES_OF_CUDA: [&str; 5] = ["/thrust/", "/cub/", "/cuda/std/", "/ATen/", "/c10/"];

/// The last `#define` or `#undef` of each macro, by the macro's name.
pub type Directives = BTreeMap<String, String>;

/// What `-E -dD` shows of one source. A moment is the number of the project's directives that have passed.
#[derive(Default)]
pub struct Preprocessed {
    /// Each `#define` and `#undef` in the project's own files, with its macro's name.
    directives: Vec<(String, String)>,
    /// The moments at which each header of a library was read for the project.
    readings: BTreeMap<String, BTreeSet<usize>>,
    /// The headers that were read for the forced one.
    pub forced: BTreeSet<String>,
}

impl Preprocessed {
    /// `None` for output with no line markers.
    pub fn read(output: &str, forced_header: &str, is_of_a_library: impl Fn(&str) -> bool) -> Option<Self> {
        let mut found = Self::default();
        // The files that are open, the innermost last, and whether each is the project's.
        let mut open: Vec<(String, bool)> = Vec::new();
        for line in output.lines().filter(|line| line.starts_with('#')) {
            let Some(Marker { file, flags, .. }) = Marker::read(line.as_bytes()) else {
                if let (["define" | "undef", name, ..], Some((_, true))) = (&words(line)[..], open.last()) {
                    found.directives.push(((*name).to_owned(), line.to_owned()));
                }
                continue;
            };
            let file = text::of(file);
            if flags.contains(&b'1') {
                let is_forced = file == forced_header || open.iter().any(|(name, _)| name == forced_header);
                let is_the_projects = !(is_forced || flags.contains(&b'3') || is_of_a_library(&file));
                if is_forced {
                    found.forced.insert(file.clone());
                } else if !is_the_projects && open.iter().any(|(_, is_the_projects)| *is_the_projects) {
                    found.readings.entry(file.clone()).or_default().insert(found.directives.len());
                }
                open.push((file, is_the_projects));
            } else if flags.contains(&b'2') {
                open.pop();
            } else if open.len() <= 1 {
                // The source takes turns with `<built-in>` and `<command-line>`.
                let is_the_source = !file.starts_with('<');
                open = vec![(file, is_the_source)];
            }
        }
        (!open.is_empty()).then_some(found)
    }

    pub fn has_macros(&self) -> bool {
        !self.directives.is_empty()
    }

    fn directive_at(&self, moment: usize, name: &str) -> Option<&String> {
        self.directives[..moment].iter().rfind(|(other, _)| other == name).map(|(_, line)| line)
    }

    /// A header that the source no longer reads may once have come in by any include that could lead to it.
    fn moments_of(&self, header: &str, is_needed: bool) -> BTreeSet<usize> {
        let is_of_cuda = |file: &str| LIBRARIES_OF_CUDA.iter().any(|folder| file.contains(folder));
        let of = |fits: &dyn Fn(&str) -> bool| {
            let fitting = self.readings.iter().filter(|(file, _)| fits(file));
            Some(fitting.flat_map(|(_, moments)| moments).copied().collect::<BTreeSet<_>>())
                .filter(|moments| !moments.is_empty())
        };
        of(&|file| file == header)
            .or_else(|| of(&|file| is_needed && is_of_cuda(header) && is_of_cuda(file)))
            .or_else(|| of(&|_| is_needed))
            .unwrap_or_else(|| (0..=self.directives.len()).collect())
    }

    /// The directives under which `headers`, given by name and text, mean what they would in the source's own order.
    /// The error names a macro for which no one answer is sure. `needs_them` is false where the source may compile
    /// without the headers, so that they could as well never have come.
    pub fn settings_for(&self, headers: &[(String, String)], needs_them: bool) -> Result<Directives, String> {
        let own: BTreeSet<&str> = self.directives.iter().map(|(name, _)| name.as_str()).collect();
        let mut settings = BTreeMap::new();
        for (header, text) in headers {
            let text = text.replace("\\\n", " ");
            let (tested, set) = macros_in(&text);
            for name in own.iter().filter(|name| tested.contains(*name) || set.contains(*name)) {
                // The header would have overridden the source's value, and now comes too early to. A reserved name
                // only steers the library, and no program computes with it.
                let overrides = !tested.contains(name) && !name.starts_with('_');
                for moment in self.moments_of(header, needs_them) {
                    let directive = self.directive_at(moment, name);
                    let uses_another = |line: &String| words(line)[2..].iter().any(|word| own.contains(word));
                    if *settings.entry(*name).or_insert(directive) != directive
                        || directive.is_some_and(|line| overrides || uses_another(line))
                    {
                        return Err((*name).to_owned());
                    }
                }
            }
        }
        Ok(settings.into_iter().filter_map(|(name, line)| Some((name.to_owned(), line?.clone()))).collect())
    }
}

/// The words of a line for the preprocessor, such as `define` and `NAME`. Any other line has none.
pub fn words(line: &str) -> Vec<&str> {
    let directive = line.trim_start().strip_prefix('#').unwrap_or_default();
    directive.split(|mark: char| !mark.is_alphanumeric() && mark != '_').filter(|word| !word.is_empty()).collect()
}

/// The macros that a header tests, and those that it sets.
fn macros_in(header: &str) -> (BTreeSet<&str>, BTreeSet<&str>) {
    let (mut tested, mut set) = (BTreeSet::new(), BTreeSet::new());
    for line in header.lines().map(|line| line.split("//").next().and_then(|code| code.split("/*").next())) {
        match words(line.unwrap_or_default())[..] {
            ["if" | "elif" | "ifdef" | "ifndef", ref names @ ..] => tested.extend(names),
            ["define" | "undef", name, ..] => set.extend([name]),
            _ => {}
        }
    }
    (tested, set)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_gets_the_settings_of_every_place_where_it_could_stand() {
        let header = [("new.h".to_owned(), "#if !defined A && \\\n B // C\n#define PI 3.14\n#endif".to_owned())];
        for (source, expected) in [
            ("#define A 1|#define C 1|old.h", Ok("#define A 1")),
            ("old.h|#define A 1|#define PI 3", Ok("")),
            ("old.h|#undef B|new.h", Ok("#undef B")),
            ("old.h|#define B 1|other.h", Err("B")),
            ("#define PI 3|old.h", Err("PI")),
            ("#define C 1|#define A C|old.h", Err("A")),
            ("#define A 1", Err("A")),
        ] {
            let line = |part: &str| match part.starts_with('#') {
                true => format!("{part}\n"),
                false => format!("# 1 \"{part}\" 1 3\n#define B 2\n# 2 \"k.cu\" 2\n"),
            };
            let start = "# 0 \"<command-line>\"\n#define A 0\n# 1 \"k.cu\"\n".to_owned();
            let output = start + &source.split('|').map(line).collect::<String>();
            let settings = Preprocessed::read(&output, "", |_| false).unwrap().settings_for(&header, true);
            let settings = settings.map(|settings| settings.into_values().collect::<String>());
            assert_eq!(settings.as_deref().map_err(String::as_str), expected, "{source}");
        }
    }
}
