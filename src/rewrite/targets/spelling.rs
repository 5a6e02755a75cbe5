//! From pairs back to flags. Each `-gencode` gets one pair, since lists need quoting that differs
//! by route and by release.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use super::asked::{Asked, Form, TargetGroup, shorthand_pairs};
use super::draft::Draft;
use super::{Passed, Stop};
use crate::cuda::{Kind, Pair, Supported};
use crate::rewrite::nvcc::{Edit, Request};
use crate::sys::text;

pub fn edits(asked: &Asked, draft: &Draft<'_>, request: &Request, supported: &Supported) -> Result<Vec<Edit>, Stop> {
    let groups = || asked.groups.iter().zip(&draft.groups);
    let is_unchanged = |(group, pairs): &(&TargetGroup, &BTreeSet<Pair>)| {
        !group.misspelled && group.pairs.iter().copied().collect::<BTreeSet<_>>() == **pairs
    };
    let mut speller = Speller {
        replacements: BTreeMap::new(),
        spelled: groups().filter(is_unchanged).flat_map(|(_, pairs)| pairs).copied().collect(),
        uses_gencode: asked.groups.iter().any(|group| matches!(group.form, Form::Gencode(_))),
    };

    let mut arch_is_gone = false;
    for (group, pairs) in groups().filter(|group| !is_unchanged(group)) {
        match &group.form {
            Form::Gencode(flag) => speller.replace(*flag, None, pairs),
            Form::Shorthand(flag, kind) => {
                let candidates = [*kind, Kind::Ptx]
                    .into_iter()
                    .flat_map(|kind| pairs.iter().rev().map(move |pair| pair.target.arch.target(kind)));
                let expansions = candidates.map(|target| (target, shorthand_pairs(target, request, supported)));
                let best =
                    expansions.into_iter().find(|(_, expansion)| expansion.iter().all(|pair| pairs.contains(pair)));
                arch_is_gone = best.is_none();
                let argument = best.map(|(target, expansion)| {
                    speller.spelled.extend(expansion);
                    format!("-arch={target}")
                });
                speller.replace(*flag, argument, pairs);
            }
            Form::ArchAndCodes(flag, code_flags) => {
                arch_is_gone = pairs.is_empty();
                speller.arch_and_codes(*flag, code_flags, pairs);
            }
            Form::Unwritten => {}
        }
    }
    // With the last `-arch` gone, an earlier one would come into force.
    for (flag, _) in asked.overridden.iter().filter(|(_, fatal)| *fatal || arch_is_gone) {
        speller.replacements.insert(*flag, Vec::new());
    }
    let added = if request.flags.is_empty() {
        // Any target flag ends nvcc's default, so the default is spelled out too.
        speller.spelled.clear();
        speller.gencodes(&draft.groups.iter().flatten().chain(&draft.added).copied().collect())
    } else {
        speller.gencodes(&draft.added)
    };

    let lists_other_code = |group: &TargetGroup| {
        matches!(group.form, Form::ArchAndCodes(..)) && group.pairs.iter().any(|pair| pair.target.kind != Kind::Lto)
    };
    let drops_dlto = asked.can_do_without_dlto(request) && draft.spells(Kind::Ptx);
    if request.is_lto_compile() && !drops_dlto && (speller.uses_gencode || asked.groups.iter().any(lists_other_code)) {
        return Err(Stop::Pass(Passed::OtherFault));
    }

    let arguments = |texts: Vec<String>| texts.into_iter().map(OsString::from).collect();
    let replace = |(flag, new): (usize, _)| Edit::Replace(request.flag_sites[flag].clone(), arguments(new));
    let mut edits: Vec<Edit> = speller.replacements.into_iter().map(replace).collect();
    match request.flag_sites.last() {
        _ if added.is_empty() => {}
        Some(last_flag) => edits.push(Edit::Follow(last_flag.clone(), arguments(added))),
        None => edits.push(Edit::Append(arguments(added))),
    }
    if drops_dlto {
        tracing::debug!("-dlto makes way for PTX");
        edits.extend(request.lto_sites.iter().map(|site| Edit::Replace(site.clone(), vec!["-rdc=true".into()])));
    }
    Ok(edits)
}

struct Speller {
    /// The new arguments for each flag, by the flag's position in the request.
    replacements: BTreeMap<usize, Vec<String>>,
    spelled: BTreeSet<Pair>,
    uses_gencode: bool,
}

impl Speller {
    /// A flag for each pair that no other flag asks for yet.
    fn gencodes(&mut self, pairs: &BTreeSet<Pair>) -> Vec<String> {
        let new = pairs.iter().filter(|pair| self.spelled.insert(**pair));
        let arguments: Vec<_> =
            new.map(|pair| format!("-gencode=arch={},code={}", pair.ptx().target, pair.target)).collect();
        self.uses_gencode |= !arguments.is_empty();
        arguments
    }

    fn replace(&mut self, flag: usize, first_argument: Option<String>, pairs: &BTreeSet<Pair>) {
        let arguments = first_argument.into_iter().chain(self.gencodes(pairs)).collect();
        self.replacements.insert(flag, arguments);
    }

    fn arch_and_codes(&mut self, arch_flag: usize, code_flags: &[usize], pairs: &BTreeSet<Pair>) {
        let virtual_target = pairs.last().map(|pair| pair.ptx().target);
        let listed: Vec<Pair> =
            pairs.iter().copied().filter(|pair| Some(pair.ptx().target) == virtual_target).collect();
        self.spelled.extend(&listed);
        self.replace(arch_flag, virtual_target.map(|target| format!("-arch={target}")), pairs);

        let mut list =
            virtual_target.map(|_| format!("-code={}", text::list(listed.iter().map(|pair| pair.target), ",")));
        for flag in code_flags {
            self.replacements.insert(*flag, list.take().into_iter().collect());
        }
    }
}
