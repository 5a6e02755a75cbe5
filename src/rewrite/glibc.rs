//! Hides glibc's newer maths declarations from a compile that would fail on them.

use super::{Action, Change, Facts, Passed, Plan};
use crate::rewrite::nvcc::{Edit, Request, list_option};

pub fn mend(request: &Request, facts: Facts<'_>) -> Plan {
    let mut plan = Plan::passing(Passed::Supported);
    // The preprocessor alone sees no clash.
    let would_fail = !request.only_preprocesses && !request.has_glibc_mend;
    if let Some(folder) = facts.host.glibc_headers.as_ref().filter(|_| would_fail) {
        plan.action = Action::Rewrite(vec![Edit::Append(vec![list_option("--include-path=", folder)])]);
        plan.changes.push(Change::Glibc);
    }
    plan
}
