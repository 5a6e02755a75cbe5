//! Hides glibc's newer maths declarations from a compile that would fail on them.

use std::ffi::{OsStr, OsString};

use super::{Action, Change, Facts, Passed, Plan};
use crate::nvcc::{Edit, Request};

pub fn mend(request: &Request, facts: Facts<'_>) -> Plan {
    let mut plan = Plan::passing(Passed::Supported);
    // The preprocessor alone sees no clash.
    let would_fail = !request.only_preprocesses && !request.has_glibc_mend;
    if let Some(folder) = facts.host.glibc_headers.as_ref().filter(|_| would_fail) {
        // nvcc splits this option's value at each comma outside quotes.
        let quote = OsStr::new(if folder.as_os_str().as_encoded_bytes().contains(&b',') { "\"" } else { "" });
        let option = OsString::from_iter([OsStr::new("--include-path="), quote, folder.as_os_str(), quote]);
        plan.action = Action::Rewrite(vec![Edit::Append(vec![option])]);
        plan.changes.push(Change::Glibc);
    }
    plan
}
