//! From pairs back to flags. Each `-gencode` gets one pair, since lists need quoting that differs
//! by route and by release.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use super::asked::{ArchInTurn, Asked, Form, TargetGroup, shorthand_pairs, stub_arch};
use super::draft::Draft;
use super::{Passed, Stop};
use crate::cuda::{Arch, Kind, Pair, Supported};
use crate::rewrite::nvcc::{Edit, Request};
use crate::sys::text;

pub fn edits(asked: &Asked, draft: &Draft<'_>, request: &Request, supported: &Supported) -> Result<Vec<Edit>, Stop> {
    let spell =
        |groups: &[BTreeSet<Pair>], added| Speller::spell(asked, groups, added, draft.stub_arch(), request, supported);
    // Any target flag ends nvcc's default, so the default is spelled out too.
    let in_place = (!request.flags.is_empty()).then(|| spell(&draft.groups, draft.added.clone()));
    let keeps_stubs =
        |speller: &Speller| draft.stub_arch().is_none_or(|arch| stub_arch(speller.turns.clone()) == Some(arch));
    // Only `-gencode` lets us choose the arch that comes last.
    let speller = in_place
        .filter(keeps_stubs)
        .unwrap_or_else(|| spell(&vec![BTreeSet::new(); asked.groups.len()], draft.pairs().collect()));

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
        _ if speller.added.is_empty() => {}
        Some(last_flag) => edits.push(Edit::Follow(last_flag.clone(), arguments(speller.added))),
        None => edits.push(Edit::Append(arguments(speller.added))),
    }
    if drops_dlto {
        tracing::debug!("-dlto makes way for PTX");
        edits.extend(request.lto_sites.iter().map(|site| Edit::Replace(site.clone(), vec!["-rdc=true".into()])));
    }
    Ok(edits)
}

#[derive(Default)]
struct Speller {
    /// The new arguments for each flag, by the flag's position in the request.
    replacements: BTreeMap<usize, Vec<String>>,
    /// The arguments that follow the last flag.
    added: Vec<String>,
    spelled: BTreeSet<Pair>,
    /// The virtual archs of the new command.
    turns: Vec<ArchInTurn>,
    uses_gencode: bool,
}

impl Speller {
    /// `groups` has the pairs for each group that was asked for. Of the `added` pairs, those of `last_arch` come last.
    fn spell(
        asked: &Asked,
        groups: &[BTreeSet<Pair>],
        added: BTreeSet<Pair>,
        last_arch: Option<Arch>,
        request: &Request,
        supported: &Supported,
    ) -> Self {
        let uses_gencode = asked.groups.iter().any(|group| matches!(group.form, Form::Gencode(_)));
        let mut speller = Self { uses_gencode, ..Self::default() };
        let (unchanged, changed): (Vec<_>, Vec<_>) = asked.groups.iter().zip(groups).partition(|(group, pairs)| {
            !group.misspelled && group.pairs.iter().copied().collect::<BTreeSet<_>>() == **pairs
        });
        unchanged.into_iter().for_each(|(group, _)| speller.note(&group.form, &group.pairs));

        let mut arch_is_gone = false;
        for (group, pairs) in changed {
            match &group.form {
                Form::Gencode(flag) => speller.replace(*flag, None, pairs),
                Form::Shorthand(flag, kind) => {
                    let mut expansions = [*kind, Kind::Ptx]
                        .into_iter()
                        .flat_map(|kind| pairs.iter().rev().map(move |pair| pair.target.arch.target(kind)))
                        .map(|target| (target, shorthand_pairs(target, request, supported)));
                    let best = expansions.find(|(_, expansion)| expansion.iter().all(|pair| pairs.contains(pair)));
                    arch_is_gone = best.is_none();
                    best.iter().for_each(|(_, expansion)| speller.note(&group.form, expansion));
                    speller.replace(*flag, best.map(|(target, _)| format!("-arch={target}")), pairs);
                }
                Form::ArchAndCodes(flag, code_flags) => {
                    arch_is_gone = pairs.is_empty();
                    speller.arch_and_codes(&group.form, *flag, code_flags, pairs);
                }
                Form::Unwritten => {}
            }
        }
        // With the last `-arch` gone, an earlier one would come into force.
        for (flag, _) in asked.overridden.iter().filter(|(_, fatal)| *fatal || arch_is_gone) {
            speller.replacements.insert(*flag, Vec::new());
        }
        let mut added = Vec::from_iter(added);
        added.sort_by_key(|pair| Some(pair.virtual_arch) == last_arch);
        speller.added = speller.gencodes(request.flags.len(), &added);
        speller
    }

    fn note(&mut self, form: &Form, pairs: &[Pair]) {
        self.spelled.extend(pairs);
        self.turns.extend(form.turns(pairs.iter().copied()));
    }

    /// A `-gencode` for each pair that no other flag asks for yet, to stand at this position among the flags.
    fn gencodes<'a>(&mut self, flag: usize, pairs: impl IntoIterator<Item = &'a Pair>) -> Vec<String> {
        let new: Vec<Pair> = pairs.into_iter().copied().filter(|pair| !self.spelled.contains(pair)).collect();
        self.note(&Form::Gencode(flag), &new);
        self.uses_gencode |= !new.is_empty();
        new.iter().map(|pair| format!("-gencode=arch={},code={}", pair.ptx().target, pair.target)).collect()
    }

    fn replace(&mut self, flag: usize, first_argument: Option<String>, pairs: &BTreeSet<Pair>) {
        let arguments = first_argument.into_iter().chain(self.gencodes(flag, pairs)).collect();
        self.replacements.insert(flag, arguments);
    }

    fn arch_and_codes(&mut self, form: &Form, arch_flag: usize, code_flags: &[usize], pairs: &BTreeSet<Pair>) {
        let virtual_target = pairs.last().map(|pair| pair.ptx().target);
        let listed: Vec<Pair> =
            pairs.iter().copied().filter(|pair| Some(pair.ptx().target) == virtual_target).collect();
        self.note(form, &listed);
        self.replace(arch_flag, virtual_target.map(|target| format!("-arch={target}")), pairs);

        let mut list =
            virtual_target.map(|_| format!("-code={}", text::list(listed.iter().map(|pair| pair.target), ",")));
        for flag in code_flags {
            self.replacements.insert(*flag, list.take().into_iter().collect());
        }
    }
}
