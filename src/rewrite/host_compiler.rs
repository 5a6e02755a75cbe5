//! Gives a compile a host compiler that works, in place of one that is known to fail.

use std::ffi::{OsStr, OsString};

use super::{Action, Change, Facts, HostCompiler, Passed, Plan, Warning};
use crate::rewrite::nvcc::{Edit, Request};

pub fn mend(request: &Request, facts: Facts<'_>) -> Plan {
    let mut plan = Plan::passing(Passed::Supported);
    let named = request.host_compilers.last();
    match &facts.host.compiler {
        HostCompiler::Stays => {}
        HostCompiler::NoneWorks => plan.warnings.push(Warning::NoHostCompiler),
        HostCompiler::ReplaceWith(working) => {
            let option = vec![OsString::from_iter([OsStr::new("-ccbin="), working.as_os_str()])];
            // The last `-ccbin` counts, and nvcc warns of the others.
            let earlier = request.host_compilers.iter().rev().skip(1);
            let mut edits: Vec<Edit> = earlier.map(|(_, site)| Edit::Replace(site.clone(), Vec::new())).collect();
            edits.push(match named {
                Some((_, site)) => Edit::Replace(site.clone(), option),
                None => Edit::Append(option),
            });
            plan.action = Action::Rewrite(edits);
            plan.changes.push(Change::HostCompiler { from: named.map(|(name, _)| name.clone()), to: working.clone() });
        }
    }
    plan
}
