//! Writes the one header that a mended compile gets by `-include`.
//!
//! That header comes before the source's first line, and so before its `#define NDEBUG`. The preprocessor shows which
//! of the source's macros the header would have seen in its proper place, and it is read under those. Where the place
//! would matter and is not known, the compile is not mended.

mod settings;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use self::settings::{Directives, Preprocessed, words};
use super::compile::Compile;
use super::events::{self, Event};
use super::preprocessor::Pass;
use super::sources;
use crate::advice::Severity;
use crate::report::Remark;
use crate::rewrite::Amendment;
use crate::sys::{Environment, text};
use crate::toolkit::activate::CompatibilityFiles;

/// How the macros start that are known to steer headers. They count only where no preprocessor can be asked.
const KNOWN_SETTINGS: [&str; 9] =
    ["NDEBUG", "_USE_MATH_", "_HAS_", "_ITERATOR_", "_GLIBCXX_", "_FILE_OFFSET_", "THRUST_", "CUB_", "CCCL_"];

/// `None` where the amendments force no header, or can't without changing what the source means.
pub fn write(
    amendments: &[&Amendment],
    compile: &dyn Compile,
    passes: impl FnOnce() -> Vec<Pass>,
    environment: &Environment,
) -> Option<PathBuf> {
    let includes: String = amendments.iter().flat_map(|amendment| amendment.include_lines()).collect();
    if includes.is_empty() {
        return None;
    }
    let files = CompatibilityFiles::write(environment).ok()?;
    let plain = files.add_header(&content(&includes, &Directives::new())).ok()?;
    let asked = |pass: &Pass| settings_in(pass, &plain, compile.sources().len() == 1);
    let answers = passes().iter().map(asked).collect::<Option<Vec<_>>>().filter(|answers| !answers.is_empty());
    match answers.map_or_else(|| settings_by_text(compile), agreed) {
        Ok(settings) => files.add_header(&content(&includes, &settings)).ok(),
        Err(name) => {
            let text = format!(
                "holding back a missing header, since its place among the source's #include lines decides what {name} means"
            );
            events::tell_the_run([Event::Remarked(Remark { severity: Severity::Warning, text })], environment);
            None
        }
    }
}

/// nvcc forces a header into a command's C sources too, which must not get one of C++.
fn content(includes: &str, settings: &Directives) -> String {
    let set = |(name, line)| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n{line}\n");
    let before: String = settings.iter().map(set).collect();
    let after: String = settings.keys().map(|name| format!("#pragma pop_macro(\"{name}\")\n")).collect();
    format!("#ifdef __cplusplus\n{before}{includes}{after}#endif\n")
}

/// `None` where the preprocessor gives no answer.
fn settings_in(pass: &Pass, header: &Path, is_the_only_source: bool) -> Option<Result<Directives, String>> {
    let text_of = |file: &Path| fs::read(file).ok().map(|bytes| text::of_bytes(&bytes));
    let preprocessed = |more: &[&OsStr]| {
        let output = text::of_bytes(&pass.start([&["-dD".as_ref()], more].concat())?.finish()?.text);
        Preprocessed::read(&output, &text::of(header), |file| sources::is_in_a_library(file.as_ref()))
    };
    let as_given = preprocessed(&[])?;
    if !as_given.has_macros() {
        return Some(Ok(Directives::new()));
    }
    let with_its_text = |file: String| text_of(file.as_ref()).map(|text| (file, text));
    let forced = preprocessed(&["-include".as_ref(), header.as_ref()])?.forced;
    let headers: Option<Vec<_>> = forced.into_iter().map(with_its_text).collect();
    Some(as_given.settings_for(&headers?, is_the_only_source))
}

/// One header serves every source and target of a command.
fn agreed(answers: Vec<Result<Directives, String>>) -> Result<Directives, String> {
    let answers: Vec<Directives> = answers.into_iter().collect::<Result<_, _>>()?;
    let all: Directives = answers.iter().flat_map(Clone::clone).collect();
    let disputed = all.keys().find(|name| answers.iter().any(|answer| answer.get(*name) != all.get(*name)));
    disputed.cloned().map_or(Ok(all), Err)
}

fn settings_by_text(compile: &dyn Compile) -> Result<Directives, String> {
    let files = sources::with_their_headers(compile.sources(), &compile.header_folders());
    let setting = files.iter().flat_map(|file| file.lines()).find_map(|line| match words(line)[..] {
        ["define" | "undef", name, ..] => KNOWN_SETTINGS.iter().any(|start| name.starts_with(start)).then_some(name),
        _ => None,
    });
    setting.map_or(Ok(Directives::new()), |name| Err(name.to_owned()))
}
