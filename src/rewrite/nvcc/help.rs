//! Reads what nvcc prints for `--help` and `--version`.
//!
//! `--help` is the one list that has the `a` and `f` targets, and that every release has.

use crate::cuda::{Release, Supported};

const TARGET_OPTIONS: [&str; 2] = ["--gpu-architecture", "--gpu-code"];
const OUTPUT_MODES_HEADING: &str = "compilation phase";

pub struct Help {
    pub supported: Supported,
    pub value_options: Vec<String>,
    /// Both names of each option in the section that chooses what kind of file nvcc writes.
    pub output_modes: Vec<String>,
}

/// `None` when the text lists no cubin, and so is not nvcc's.
pub fn parse_help(text: &str) -> Option<Help> {
    let (mut value_options, mut output_modes) = (Vec::new(), Vec::new());
    let (mut target_prose, mut is_about_targets) = (String::new(), false);
    let (mut heading, mut previous_line) = ("", "");
    for line in text.lines() {
        if line.starts_with("====") {
            heading = previous_line;
        } else if line.starts_with("--") {
            let (long, rest) = line.split_once(' ').unwrap_or((line, ""));
            is_about_targets = TARGET_OPTIONS.contains(&long);
            // `--std {c++11|c++14}    (-std)`: a value's description stands between the two names.
            let (value, short) = rest.trim_end().strip_suffix(')').and_then(|rest| rest.rsplit_once('(')).unzip();
            let names = [long].into_iter().chain(short).map(str::to_owned);
            if value.is_some_and(|value| !value.trim().is_empty()) {
                value_options.extend(names.clone());
            }
            if heading.contains(OUTPUT_MODES_HEADING) {
                output_modes.extend(names);
            }
        } else if is_about_targets {
            target_prose.extend(line.split_whitespace());
        }
        previous_line = line;
    }
    // The prose around the lists names targets that are not supported.
    let lists = target_prose.split("Allowedvaluesforthisoption:").skip(1);
    let names = lists.flat_map(|rest| rest.split("'.").next().unwrap_or(rest).split(','));
    let supported = Supported::from_names(names.map(|name| name.trim_matches('\'')).filter(|name| !name.is_empty()));
    (supported.floor() > 0).then_some(Help { supported, value_options, output_modes })
}

/// Reads `Cuda compilation tools, release 12.4, V12.4.131`.
pub fn parse_version(text: &str) -> Option<Release> {
    text.split("release ").skip(1).find_map(|rest| {
        let line = rest.lines().next()?;
        let in_full = line.split_once(", V").map_or(line, |(_, full)| full);
        Release::parse(in_full.split(|c: char| !c.is_ascii_digit() && c != '.').next()?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELP: &str = "\
Options for specifying the compilation phase
============================================
--compile                       (-c)
Options for steering GPU code generation.
=========================================
--no-align-double               --no-align-double
--entries entry,...             (-e)
--trace <granularity (micro)>   (-trace)
--gpu-architecture <arch>       (-arch)
        For example, 'sm_13' is short for 'compute_13'.
        Allowed values for this option:  'compute_35','native',
        'sm_35'.

--gpu-code <code>,...           (-code)
        Allowed values for this option:  'sm_35','sm_90a'.
        Not 'sm_20'.
--std {c++11}                   (-std)
        Allowed values for this option:  'c++11'.
";

    #[test]
    fn reads_the_lists_and_not_the_prose() {
        for text in [HELP.to_owned(), HELP.replace('\n', "   \r\n")] {
            let help = parse_help(&text).unwrap();
            assert_eq!(help.supported.names().collect::<Vec<_>>(), ["sm_35", "sm_90a", "compute_35", "native"]);
            let expected = "--entries -e --trace -trace --gpu-architecture -arch --gpu-code -code --std -std";
            assert_eq!(help.value_options.join(" "), expected);
            assert_eq!(help.output_modes, ["--compile", "-c"]);
        }
    }

    #[test]
    fn other_text_is_no_help() {
        assert!(parse_help("Usage: gcc [options] file...\n--help  Display this").is_none());
    }

    #[test]
    fn versions() {
        let of = |text| parse_version(text).map(|release| release.in_full().to_string());
        assert_eq!(of("Cuda compilation tools, release 12.4, V12.4.131\r\nBuild").as_deref(), Some("12.4.131"));
        assert_eq!(of("a release note\nrelease 9.0").as_deref(), Some("9.0.0"));
        assert_eq!(of("gcc 12.2.0"), None);
    }
}
