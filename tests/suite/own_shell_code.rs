//! The tests' own shell code must be able to fail.

use std::fs;

use regex::Regex;

use crate::support::checkout;

/// `set -e` ignores the status of `! command`, so that asserts something only as the last command of its code.
fn ignored_negation() -> Regex {
    let start_of_a_command = r#"(?m)(?:^|["';]|\\n| then| do) *"#;
    let up_to_the_next_command = r#"(?:[^"\\;|&\n]|\\[^n])*(?:;|\n|\\n[^"])"#;
    Regex::new(&format!("{start_of_a_command}! {up_to_the_next_command}")).unwrap()
}

#[test]
fn a_negation_is_found_where_its_status_is_lost() {
    let pattern = ignored_negation();
    for lost in [r#""! a; b""#, r#""a; ! b \"c\"; d""#, r#""a\n! b\nc""#, "\"a\n  ! b\n  c\""] {
        assert!(pattern.is_match(lost), "{lost}");
    }
    for heeded in [r#""a; ! b");"#, r#""if ! a; then b; fi""#, r#""! a || exit 1; b""#, r#""test ! -e a; b""#] {
        assert!(!pattern.is_match(heeded), "{heeded}");
    }
}

#[test]
fn no_test_negates_a_command_in_vain() {
    let pattern = ignored_negation();
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(checkout().join("tests")).into_iter().map(Result::unwrap) {
        let path = entry.path();
        if path.extension().is_some_and(|extension| extension == "rs" || extension == "sh") && !path.ends_with(file!())
        {
            let text = fs::read_to_string(path).unwrap();
            found.extend(pattern.find_iter(&text).map(|code| format!("{}: {}", path.display(), code.as_str())));
        }
    }
    assert!(found.is_empty(), "write `command && exit 9` in place of `! command`:\n{}", found.join("\n"));
}
