//! Leads a Makefile that names an nvcc by its path to ours, by overriding the variable that holds the path.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::attempt::CommandAttempt;
use super::build_tool::BuildTool;
use crate::diagnose::Fix;
use crate::resolve::{Lesson, Need, Start};
use crate::sys::{Environment, child, glob, text};
use crate::toolkit::prefix::Prefix;

/// No Makefile has this goal, so make reads its files, prints what it knows, and runs no recipe but those
/// that make its included files.
const NO_GOAL: &str = ".nvcc-shim-reads-the-variables";

/// A variable of make's that leads to a toolkit.
#[derive(Debug, PartialEq, Eq)]
struct HardCoded<'a> {
    name: &'a str,
    value: &'a str,
    /// The toolkit's folder, within the value.
    root: &'a str,
}

/// The arguments that give make our toolkit. Empty for another command, and where no variable names a toolkit.
pub fn overrides(command: &[OsString], active: &Environment) -> Vec<OsString> {
    let Some((database, prefix)) = database(command, active).zip(Prefix::at_cuda_home(active)) else {
        return Vec::new();
    };
    let ours = text::of(&prefix.root);
    let others = hard_coded(&database).into_iter().filter(|found| Prefix::at(found.root.as_ref()).is_none());
    let others = others.filter(|found| !has_other_flags_below(found, &database));
    others.map(|HardCoded { name, value, root }| format!("{name}={}", value.replace(root, &ours)).into()).collect()
}

/// An override also beats the definitions of the Makefiles that this one starts, and would drop their flags.
fn has_other_flags_below(found: &HardCoded<'_>, database: &str) -> bool {
    let gives_flags = |line: &str| {
        let value = line
            .strip_prefix(found.name)
            .and_then(|rest| rest.trim_start_matches([' ', '\t', ':', '+']).strip_prefix('='));
        value.is_some_and(|value| value.contains(" -") && value.trim() != found.value)
    };
    let mut makefiles =
        ["*/Makefile", "*/*/Makefile", "*/*.mk"].into_iter().flat_map(|pattern| glob(".".as_ref(), pattern));
    database.contains("$(MAKE) ")
        && makefiles.any(|file| std::fs::read_to_string(file).is_ok_and(|text| text.lines().any(gives_flags)))
}

/// A hard-coded nvcc that exists fails with errors that ours would have mended, and that name no path.
pub fn lesson_of_a_bypass(attempt: &CommandAttempt, command: &[OsString], active: &Environment) -> Option<Lesson> {
    let causes = &attempt.diagnosis.as_ref()?.causes;
    let is_ours_to_mend =
        attempt.failures().next().is_none() && causes.iter().any(|found| found.cause.fixes.contains(&Fix::RunAuto));
    let database = is_ours_to_mend.then(|| database(command, active))??;
    let other = hard_coded(&database).into_iter().find(|found| Prefix::at(found.root.as_ref()).is_none())?;
    let nvcc = text::of(Path::new(other.root).join("bin/nvcc"));
    let why = format!("make's variable {} leads to {nvcc}", other.name);
    Some(Lesson::new(Need::Started(Start::WithOurNvccFor(nvcc)), why))
}

fn database(command: &[OsString], active: &Environment) -> Option<String> {
    let (make, arguments) = command.split_first().filter(|_| BuildTool::of(command) == Some(BuildTool::Make))?;
    // The goals are left out, since even a dry run starts the recipes that call make again.
    let takes_a_value =
        |option: &OsString| ["-C", "-f", "-I", "--directory", "--file"].iter().any(|known| option == known);
    let is_kept = |(at, argument): &(usize, &OsString)| {
        let argument = text::of(argument);
        argument.starts_with('-') || argument.contains('=') || arguments[..*at].last().is_some_and(takes_a_value)
    };
    let mut dry_run = active.command(make);
    dry_run
        .args(arguments.iter().enumerate().filter(is_kept).map(|(_, argument)| argument))
        .args(["-pqr", NO_GOAL])
        .env("LC_ALL", "C");
    Some(text::of_bytes(&child::output(&dry_run, Duration::from_secs(30)).ok()?.stdout))
}

/// Make's database has a line that says where a variable came from, and then its definition.
fn hard_coded(database: &str) -> Vec<HardCoded<'_>> {
    let lines: Vec<&str> = database.lines().collect();
    let definitions = lines.windows(2).filter(|pair| pair[0].starts_with("# makefile (from"));
    let definitions = definitions.filter_map(|pair| pair[1].split_once(" = ").or_else(|| pair[1].split_once(" := ")));
    // A line like `a: NVCC += -DA` is for one goal, and an override would drop what it adds.
    let is_for_all_goals = |name: &str| !name.contains([':', ' ']) && !database.contains(&format!(": {name} "));
    let definitions = definitions.filter(|(name, _)| is_for_all_goals(name));
    let definitions: Vec<(&str, &str)> = definitions.map(|(name, value)| (name, value.trim())).collect();

    let of_nvcc =
        |word: &'_ str| word.trim_matches('"').strip_suffix("/bin/nvcc").map(|root| root.trim_end_matches('/').len());
    let mut roots: Vec<&str> = Vec::new();
    for (name, value) in &definitions {
        let words = value.split_whitespace().map(|word| word.trim_matches('"'));
        roots.extend(words.filter_map(|word| word.get(..of_nvcc(word)?)));
        let is_a_root =
            [format!("$({name})/bin/nvcc"), format!("${{{name}}}/bin/nvcc")].iter().any(|used| database.contains(used));
        roots.extend(is_a_root.then(|| value.trim_matches('"').trim_end_matches('/')));
    }
    // `/usr` holds more than a toolkit, so only the path of its nvcc may change.
    let holds = |value: &str, root: &str| {
        let is_its_nvcc = value.contains(&format!("{root}/bin/nvcc"));
        root.starts_with('/')
            && (is_its_nvcc || (value.trim_matches('"').trim_end_matches('/') == root && root != "/usr"))
    };
    let found = definitions.into_iter().filter_map(|(name, value)| {
        Some(HardCoded { name, value, root: roots.iter().find(|root| holds(value, root))? })
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variables_that_lead_to_nvcc_are_found() {
        let defined = |line: &str| format!("# makefile (from 'Makefile', line 1)\n{line}\n");
        let lines = [
            "NVCC := /opt/cuda/bin/nvcc -O2",
            "SDK = /usr/local/cuda/",
            "CU = $(SDK)/bin/nvcc",
            "PREFIX = /usr/local",
            "PLAIN = nvcc",
            "a: ONE = /opt/cuda/bin/nvcc",
            "MORE = /opt/cuda/bin/nvcc",
            "a: MORE += -DA",
        ];
        let database = lines.map(defined).concat() + "# environment\nOWN = /home/cuda/bin/nvcc\n";
        let found: Vec<_> = hard_coded(&database).iter().map(|found| (found.name, found.root)).collect();
        assert_eq!(found, [("NVCC", "/opt/cuda"), ("SDK", "/usr/local/cuda")]);
    }
}
