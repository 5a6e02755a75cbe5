//! From a command's flags to the pairs that it asks for.

use std::collections::BTreeSet;

use super::{Facts, Passed, Reason, Refusal, Stop, Subject, TargetChange};
use crate::cuda::history::is_tegra;
use crate::cuda::{Arch, Gpu, Kind, Pair, Supported, Target};
use crate::rewrite::nvcc::{Flag, Meaning, Name, Output, Request, Toolkit};

/// The flags that a group of pairs came from, by their positions in the request.
pub enum Form {
    Gencode(usize),
    /// An `-arch` with no `-code`, and the kind of target that it names.
    Shorthand(usize, Kind),
    ArchAndCodes(usize, Vec<usize>),
    /// The command names no target, so nvcc takes its default.
    Unwritten,
}

pub struct TargetGroup {
    pub form: Form,
    pub pairs: Vec<Pair>,
    /// nvcc doesn't accept the way that the group is written, whatever its targets.
    pub misspelled: bool,
}

/// A virtual arch, after the turn in which nvcc takes it up. `-arch` comes first wherever it stands.
pub type ArchInTurn = (usize, Arch);

impl Form {
    /// The virtual archs of these pairs, when this form spells them.
    pub fn turns(&self, pairs: impl IntoIterator<Item = Pair>) -> Vec<ArchInTurn> {
        let turns_of = |arch: Arch| match self {
            Self::Gencode(flag) => vec![(flag + 1, arch)],
            Self::Shorthand(..) => vec![(0, Arch::plain(arch.number)), (0, arch)],
            Self::ArchAndCodes(..) | Self::Unwritten => vec![(0, arch)],
        };
        pairs.into_iter().flat_map(|pair| turns_of(pair.virtual_arch)).collect()
    }
}

/// nvcc takes the host stubs from the last virtual arch that is new to it, and not from the highest. A kernel that
/// `__CUDA_ARCH__` hides from that arch has no stub, so a library that launches it can't be loaded.
pub fn stub_arch(mut turns: Vec<ArchInTurn>) -> Option<Arch> {
    turns.sort_by_key(|(turn, _)| *turn);
    let mut seen = BTreeSet::new();
    turns.into_iter().map(|(_, arch)| arch).filter(|arch| seen.insert(*arch)).last()
}

#[derive(Default)]
pub struct Asked {
    pub groups: Vec<TargetGroup>,
    /// Each `-arch` but the last, and whether nvcc would fail on it.
    pub overridden: Vec<(usize, bool)>,
    pub changes: Vec<TargetChange>,
}

impl Asked {
    pub fn read(request: &Request, facts: Facts<'_>) -> Result<Self, Stop> {
        let mut reader = TargetReader { asked: Self::default(), request, facts, misspelled: false };
        let (mut archs, mut code_flags, mut codes) = (Vec::new(), Vec::new(), Vec::new());
        for (index, flag) in request.flags.iter().enumerate() {
            match flag {
                Flag::Gencode { arch, codes } => reader.explicit(Form::Gencode(index), arch, codes)?,
                Flag::Arch(name) => archs.push((index, name)),
                Flag::Code(names) => {
                    code_flags.push(index);
                    codes.extend_from_slice(names);
                }
                Flag::Malformed => return Err(Stop::Pass(Passed::Unparsed)),
            }
        }
        match archs.pop() {
            Some((index, name)) if codes.is_empty() => reader.shorthand(index, name)?,
            Some((index, name)) => reader.explicit(Form::ArchAndCodes(index, code_flags), name, &codes)?,
            None if codes.is_empty() => {}
            None => return Err(Stop::Pass(Passed::OtherFault)),
        }
        for (index, name) in archs {
            reader.overridden(index, name)?;
        }
        Ok(reader.asked)
    }

    /// What nvcc builds for a command that names no target.
    pub fn by_default(request: &Request, toolkit: &Toolkit) -> Self {
        let number = if matches!(toolkit.release.major, 11 | 12) { 52 } else { toolkit.supported.floor() };
        let pairs = shorthand_pairs(Gpu(number).cubin(), request, &toolkit.supported);
        Self { groups: vec![TargetGroup { form: Form::Unwritten, pairs, misspelled: false }], ..Self::default() }
    }

    pub fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.groups.iter().flat_map(|group| group.pairs.iter().copied())
    }

    pub fn targets(&self) -> Vec<Target> {
        self.pairs().map(Pair::image).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn stub_arch(&self) -> Option<Arch> {
        stub_arch(self.groups.iter().flat_map(|group| group.form.turns(group.pairs.iter().copied())).collect())
    }

    /// Whether nvcc will pick a target that we can't know, for an `-arch=native` with no GPU known.
    pub fn has_unknown_target(&self) -> bool {
        self.groups.iter().any(|group| group.pairs.is_empty())
    }

    /// Whether the command is a `-dlto` compile that names only LTO IR. nvcc lets no PTX be added to that, but builds
    /// the same IR with `-rdc=true` in place of `-dlto`, as long as the command doesn't link too.
    pub fn can_do_without_dlto(&self, request: &Request) -> bool {
        let names_only_lto_ir = |group: &TargetGroup| match group.form {
            Form::Gencode(_) | Form::Unwritten => false,
            Form::Shorthand(_, kind) => kind == Kind::Lto,
            Form::ArchAndCodes(..) => group.pairs.iter().all(|pair| pair.target.kind == Kind::Lto),
        };
        let only_compiles = request.output == Output::Fatbin && !request.links();
        request.is_lto_compile() && only_compiles && self.groups.iter().all(names_only_lto_ir)
    }

    pub fn is_accepted(&self, supported: &Supported) -> bool {
        self.pairs().all(|pair| supported.has_pair(pair))
            && !self.groups.iter().any(|group| group.misspelled)
            && !self.overridden.iter().any(|(_, fatal)| *fatal)
    }
}

/// The pairs that `-arch=TARGET` stands for.
pub fn shorthand_pairs(target: Target, request: &Request, supported: &Supported) -> Vec<Pair> {
    let kinds: &[Kind] = match target.kind {
        Kind::Lto => &[Kind::Lto],
        _ if request.is_lto_compile() => &[Kind::Lto, Kind::Ptx],
        Kind::Cubin if matches!(request.output, Output::Cubin | Output::Unknown) => &[Kind::Cubin],
        Kind::Cubin => &[Kind::Cubin, Kind::Ptx],
        Kind::Ptx => &[Kind::Ptx],
    };
    let virtual_arch = virtual_arch_of(target, supported);
    let pair = |kind| Pair::new(virtual_arch, if kind == Kind::Ptx { virtual_arch } else { target.arch }.target(kind));
    kinds.iter().copied().map(pair).collect()
}

/// A cubin can be supported with no virtual arch of its number: `sm_21` is built from `compute_20`.
fn virtual_arch_of(target: Target, supported: &Supported) -> Arch {
    let has_none = supported.has(target) && !supported.has(target.arch.target(Kind::Ptx));
    let lower = has_none.then(|| supported.highest_up_to(Kind::Ptx, target.arch.number)).flatten();
    lower.map_or(target.arch, Arch::plain)
}

struct TargetReader<'a> {
    asked: Asked,
    request: &'a Request,
    facts: Facts<'a>,
    /// The group that is being read is misspelled.
    misspelled: bool,
}

impl TargetReader<'_> {
    fn explicit(&mut self, form: Form, arch: &Name, codes: &[Name]) -> Result<(), Stop> {
        let names = || [arch].into_iter().chain(codes);
        let gpus = match names().find(|name| matches!(name.meaning, Meaning::Native(_))) {
            Some(name) => self.native_gpus(name)?.into_iter().map(Some).collect(),
            None => vec![None],
        };
        let mut pairs = Vec::new();
        for gpu in gpus {
            let (virtual_target, plus_ptx) = self.target(arch, gpu)?;
            let virtual_arch = virtual_target.arch;
            for code in codes {
                let (target, code_plus_ptx) = self.target(code, gpu)?;
                let pair = Pair::new(virtual_arch, target);
                pairs.push(pair);
                pairs.extend((plus_ptx || code_plus_ptx).then(|| pair.ptx()));
            }
            if virtual_target.kind == Kind::Cubin && !arch.is_typo() {
                return Err(Stop::Pass(Passed::OtherFault));
            }
        }
        self.finish(form, pairs);
        Ok(())
    }

    fn shorthand(&mut self, index: usize, name: &Name) -> Result<(), Stop> {
        let (kind, pairs) = match name.meaning {
            Meaning::Native(kind) => (kind, self.native(name, kind)?),
            Meaning::All { major_only } => (Kind::Cubin, self.all(name, major_only)),
            _ => {
                let (target, _) = self.target(name, None)?;
                (target.kind, self.pairs_of(target))
            }
        };
        self.finish(Form::Shorthand(index, kind), pairs);
        Ok(())
    }

    fn overridden(&mut self, index: usize, name: &Name) -> Result<(), Stop> {
        let fatal =
            self.facts.toolkit.grammar.checks_every_arch() && !self.facts.toolkit.supported.has_name(&name.text);
        if fatal && name.meaning == Meaning::Unknown {
            return Err(Stop::Pass(Passed::Unparsed));
        }
        self.asked.overridden.push((index, fatal));
        if fatal {
            self.note(name, Vec::new(), Reason::Overridden);
        }
        Ok(())
    }

    fn finish(&mut self, form: Form, pairs: Vec<Pair>) {
        self.asked.groups.push(TargetGroup { form, pairs, misspelled: std::mem::take(&mut self.misspelled) });
    }

    fn pairs_of(&self, target: Target) -> Vec<Pair> {
        shorthand_pairs(target, self.request, &self.facts.toolkit.supported)
    }

    /// What a name means, with `gpu` for `native`, and whether it ends in `+PTX`.
    fn target(&mut self, name: &Name, gpu: Option<Gpu>) -> Result<(Target, bool), Stop> {
        let garbled = || Stop::Refuse(Refusal::Garbled(name.text.clone()));
        match (name.meaning, gpu) {
            (Meaning::Target { target, plus_ptx }, _) => {
                if !self.facts.toolkit.supported.has(target) && !name.is_plausible() {
                    return Err(garbled());
                }
                if name.is_typo() {
                    self.misspelled = true;
                    self.note(name, vec![target], Reason::Repaired);
                }
                Ok((target, plus_ptx))
            }
            (Meaning::Native(kind), Some(gpu)) => Ok((Arch::plain(gpu.0).target(kind), false)),
            (Meaning::Garbled, _) if !self.facts.toolkit.supported.has_name(&name.text) => Err(garbled()),
            _ => Err(Stop::Pass(Passed::Unparsed)),
        }
    }

    fn native(&mut self, name: &Name, kind: Kind) -> Result<Vec<Pair>, Stop> {
        let (supported, gpus) = (&self.facts.toolkit.supported, self.facts.gpus);
        if supported.has_name(&name.text) && gpus.named_by_user().is_empty() {
            let cubins: Vec<Pair> =
                gpus.after_a_long_wait().iter().map(|gpu| Pair::of(Arch::plain(gpu.0), Kind::Cubin)).collect();
            if cubins.iter().all(|cubin| supported.has_pair(*cubin)) {
                return Ok(cubins);
            }
        }
        let gpus = self.native_gpus(name)?;
        Ok(gpus.iter().flat_map(|gpu| self.pairs_of(Arch::plain(gpu.0).target(kind))).collect())
    }

    fn native_gpus(&mut self, name: &Name) -> Result<Vec<Gpu>, Stop> {
        let mut gpus = self.facts.gpus.after_a_long_wait().to_vec();
        if gpus.is_empty() {
            return Err(Stop::Refuse(Refusal::NativeWithoutGpu(name.text.clone())));
        }
        if !self.request.can_gain_images() {
            // The output has room for one image, and only code for the oldest GPU can serve the others.
            let reachable = gpus.iter().position(|gpu| gpu.0 >= self.facts.toolkit.supported.floor());
            gpus = vec![gpus[reachable.unwrap_or(0)]];
        }
        self.misspelled = true;
        self.note(name, gpus.iter().map(|gpu| gpu.cubin()).collect(), Reason::Native);
        Ok(gpus)
    }

    /// Every cubin, or the first of each major, and the PTX of the highest major.
    fn all(&mut self, name: &Name, major_only: bool) -> Vec<Pair> {
        let supported = &self.facts.toolkit.supported;
        let is_native_to_nvcc = supported.has_name(&name.text);
        let starts_a_major = |number: &u16| {
            *number == supported.floor() || (number.is_multiple_of(10) && (is_native_to_nvcc || !is_tegra(*number)))
        };
        let cubin = |number| Arch::plain(number).target(Kind::Cubin);
        let pairs: Vec<Pair> = if is_native_to_nvcc || self.request.can_gain_images() {
            let numbers = supported.numbers(Kind::Cubin).filter(|number| !major_only || starts_a_major(number));
            let highest_major = supported.numbers(Kind::Ptx).rfind(starts_a_major);
            let ptx = highest_major.map(|number| Pair::of(Arch::plain(number), Kind::Ptx));
            numbers.map(|number| self.pairs_of(cubin(number))[0]).chain(ptx).collect()
        } else {
            // The output has room for one image, and code for the floor serves every GPU.
            self.pairs_of(cubin(supported.floor()))
        };
        if !is_native_to_nvcc {
            self.misspelled = true;
            self.note(name, pairs.iter().map(|pair| pair.target).collect(), Reason::Expanded);
        }
        pairs
    }

    fn note(&mut self, name: &Name, to: Vec<Target>, reason: Reason) {
        let from = match name.meaning {
            Meaning::Target { target, .. } if !name.is_typo() => Subject::Target(target),
            _ => Subject::Spelling(name.text.clone()),
        };
        self.asked.changes.push(TargetChange { from, to, reason });
    }
}
