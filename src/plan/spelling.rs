//! From pairs back to flags. Each `-gencode` gets one pair, since lists need quoting that differs
//! by route and by release.

use std::collections::BTreeSet;

use super::asked::{Asked, Form, Group, shorthand_pairs};
use super::draft::Draft;
use super::{Passed, Stop};
use crate::arch::{Kind, Pair, Supported};
use crate::command::{Edit, Edits, Request};
use crate::text;

pub fn edits(asked: &Asked, draft: &Draft<'_>, request: &Request, supported: &Supported) -> Result<Edits, Stop> {
    let groups = || asked.groups.iter().zip(&draft.groups);
    let is_unchanged = |(group, pairs): &(&Group, &BTreeSet<Pair>)| {
        !group.misspelled && group.pairs.iter().copied().collect::<BTreeSet<_>>() == **pairs
    };
    let mut speller = Speller {
        edits: Edits::new(),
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
                let word = best.map(|(target, expansion)| {
                    speller.spelled.extend(expansion);
                    format!("-arch={target}")
                });
                speller.replace(*flag, word, pairs);
            }
            Form::ArchAndCodes(flag, code_flags) => {
                arch_is_gone = pairs.is_empty();
                speller.arch_and_codes(*flag, code_flags, pairs);
            }
        }
    }
    // With the last `-arch` gone, an earlier one would come into force.
    for (flag, _) in asked.overridden.iter().filter(|(_, fatal)| *fatal || arch_is_gone) {
        speller.edits.insert(*flag, Edit::default());
    }
    let added = speller.gencodes(&draft.added);
    if !added.is_empty() {
        let last_flag = request.flags.len().saturating_sub(1);
        speller.edits.entry(last_flag).or_insert(Edit { keeps_flag: true, words: Vec::new() }).words.extend(added);
    }

    let lists_other_code = |group: &Group| {
        matches!(group.form, Form::ArchAndCodes(..)) && group.pairs.iter().any(|pair| pair.target.kind != Kind::Lto)
    };
    if request.is_lto_compile() && (speller.uses_gencode || asked.groups.iter().any(lists_other_code)) {
        return Err(Stop::Pass(Passed::OtherFault));
    }
    Ok(speller.edits)
}

struct Speller {
    edits: Edits,
    spelled: BTreeSet<Pair>,
    uses_gencode: bool,
}

impl Speller {
    /// A flag for each pair that no other flag asks for yet.
    fn gencodes(&mut self, pairs: &BTreeSet<Pair>) -> Vec<String> {
        let new = pairs.iter().filter(|pair| self.spelled.insert(**pair));
        let words: Vec<_> =
            new.map(|pair| format!("-gencode=arch={},code={}", pair.ptx().target, pair.target)).collect();
        self.uses_gencode |= !words.is_empty();
        words
    }

    fn replace(&mut self, flag: usize, first_word: Option<String>, pairs: &BTreeSet<Pair>) {
        let words = first_word.into_iter().chain(self.gencodes(pairs)).collect();
        self.edits.insert(flag, Edit { keeps_flag: false, words });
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
            self.edits.insert(*flag, Edit { keeps_flag: false, words: list.take().into_iter().collect() });
        }
    }
}
