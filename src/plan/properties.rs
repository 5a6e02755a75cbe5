//! The five promises, over seeded random commands and toolkits.

use std::collections::BTreeSet;
use std::ffi::OsString;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::arch::Kind;
use crate::arch::releases::{Release, known_gpus, twin};
use crate::command::{Command, Loaded, Output, Words};
use crate::report::{Outcome, wording};
use crate::toolkit::Toolkit;

/// The last is invented: a release after ours must work too.
const TOOLKITS: [(Release, &str); 7] = [
    (Release(11, 0), "35 37 50 52 53 60 61 62 70 72 75 80"),
    (Release(11, 8), "35 37 50 52 53 60 61 62 70 72 75 80 86 87 89 90"),
    (Release(12, 4), "50 52 53 60 61 62 70 72 75 80 86 87 89 90 90a"),
    (Release(12, 8), "50 52 53 60 61 62 70 72 75 80 86 87 89 90 90a 100 100a 101 101a 120 120a"),
    (
        Release(12, 9),
        "50 52 60 61 70 75 80 86 87 89 90 90a 100 100a 100f 101 101a 101f 103 103a 103f 120 120a 120f 121 121a 121f",
    ),
    (Release(13, 0), "75 80 86 87 88 89 90 90a 100 100a 100f 103 103a 103f 110 110a 110f 120 120a 120f 121 121a 121f"),
    (Release(15, 0), "86 89 90 90a 100 100a 100f 120 120a 120f 140 140a 140f"),
];
const ARCHS: &str = "30 35 37 50 52 61 70 72 75 80 86 87 88 89 90 90a 100 100a 100f 101 101a 103 103f 107 107f 110 110a 120 120a 120f 121 140";

#[derive(Clone, Debug)]
struct Case {
    toolkit: usize,
    arguments: Vec<String>,
    gpus: Vec<Gpu>,
    mode: Mode,
}

fn flag() -> impl Strategy<Value = String> {
    let arch = || select(ARCHS.split(' ').collect::<Vec<_>>());
    let plain = || select(ARCHS.split(' ').filter_map(|arch| arch.parse::<u16>().ok()).collect::<Vec<_>>());
    prop_oneof![
        6 => (arch(), select(&["sm_N", "compute_N", "[sm_N,compute_N]", "lto_N"][..]))
            .prop_map(|(arch, code)| format!("-gencode=arch=compute_{arch},code={}", code.replace('N', arch))),
        2 => (plain(), plain()).prop_map(|(a, b)| format!("-gencode=arch=compute_{},code=sm_{}", a.min(b), a.max(b))),
        1 => select(&["103", "107"][..]).prop_map(|member| format!("-gencode=arch=compute_100f,code=sm_{member}")),
        3 => (select(&["sm", "sm", "compute"][..]), arch()).prop_map(|(kind, arch)| format!("-arch={kind}_{arch}")),
        1 => (plain(), plain()).prop_map(|(a, b)| format!("-arch=compute_{0} -code=sm_{0},sm_{1}", a.min(b), a.max(b))),
    ]
}

fn case() -> impl Strategy<Value = Case> {
    let step =
        select(&["-c k.cu", "-c k.cu", "-dc k.cu", "-dlink k.o", "-dc -dlto k.cu", "-ptx k.cu", "-cubin k.cu"][..]);
    let gpus =
        prop_oneof![2 => Just(Vec::new()), 1 => prop::sample::subsequence(known_gpus().collect::<Vec<_>>(), 1..3)];
    let mode = select(&[Mode::Rewrite, Mode::Rewrite, Mode::Force][..]);
    (0..TOOLKITS.len(), step, prop::collection::vec(flag(), 1..5), gpus, mode).prop_map(
        |(toolkit, step, flags, gpus, mode)| {
            let arguments = format!("{step} {}", flags.join(" ")).split(' ').map(str::to_owned).collect();
            Case { toolkit, arguments, gpus, mode }
        },
    )
}

fn toolkit(release: Release, archs: &str) -> Toolkit {
    let names: Vec<String> =
        archs.split(' ').flat_map(|arch| Kind::ALL.map(|kind| format!("{}_{arch}", kind.prefix()))).collect();
    let supported = Supported::from_names(names.iter().map(String::as_str));
    Toolkit::new("nvcc".into(), semver::Version::new(release.0, release.1, 0), supported, Vec::new())
}

struct Planned {
    plan: Plan,
    output: Output,
    arguments: Vec<String>,
}

impl Case {
    fn toolkit(&self) -> Toolkit {
        toolkit(TOOLKITS[self.toolkit].0, TOOLKITS[self.toolkit].1)
    }

    fn plan_with(&self, toolkit: &Toolkit, gpus: &[Gpu]) -> Planned {
        let words = Words { arguments: self.arguments.iter().map(OsString::from).collect(), ..Words::default() };
        let command = Command::read(&words, &toolkit.grammar, &mut |_, _| Loaded::Unread).unwrap();
        let context = Context {
            supported: &toolkit.supported,
            grammar: &toolkit.grammar,
            mode: self.mode,
            gpus: Gpus::Named(gpus),
        };
        let plan = plan(&command.request, context);
        let arguments = match &plan.action {
            Action::Rewrite(edits) => {
                let edited = command.edit(edits, &mut |_, _| unreachable!()).unwrap();
                edited.arguments.iter().map(|word| crate::text::of(word.text(&words.arguments))).collect()
            }
            _ => self.arguments.clone(),
        };
        Planned { plan, output: command.request.output, arguments }
    }

    fn plan(&self) -> Planned {
        self.plan_with(&self.toolkit(), &self.gpus)
    }

    fn rewrite(&self) -> Option<Planned> {
        Some(self.plan()).filter(|planned| matches!(planned.plan.action, Action::Rewrite(_)))
    }

    /// What an nvcc that has every target would have built.
    fn original_images(&self) -> BTreeSet<Target> {
        self.plan_with(&toolkit(Release(13, 0), ARCHS), &[]).plan.built.into_iter().collect()
    }

    /// Found by searching the text, so that it doesn't rest on the parser.
    fn names(&self) -> Vec<Target> {
        self.arguments.iter().flat_map(|word| word.split(['=', ',', '[', ']'])).filter_map(Target::parse).collect()
    }
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(86), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_supported_command_is_untouched(mut case in case()) {
        let toolkit = case.toolkit();
        let is_supported = |word: &String| Case { arguments: vec![word.clone()], ..case.clone() }.names().into_iter().all(|name| toolkit.supported.has(name));
        case.arguments = case.arguments.iter().filter(|word| is_supported(word)).cloned().collect();
        let plan = case.plan_with(&toolkit, &[]).plan;
        prop_assert_eq!(Outcome::of(&plan), Outcome::Unchanged);
    }

    #[test]
    fn a_rewrite_still_runs(case in case()) {
        let Some(Planned { plan, output, .. }) = case.rewrite() else { return Ok(()) };
        let warned = plan.warnings.iter().any(|warning| matches!(warning, Warning::LeftOut(_) | Warning::InstructionsOff(_)));
        let (before, after) = (case.original_images(), plan.built.into_iter().collect());
        let supported = case.toolkit().supported;
        for gpu in known_gpus().chain([Gpu(140), Gpu(150)]).filter(|gpu| runs(*gpu, &before) && !warned) {
            // Twins count as one GPU, so PTX for 10.1 counts as PTX for 11.0, which is above these two.
            let only_by_old_name = matches!(gpu.0, 103 | 107) && case.names().iter().any(|name| name.arch.number == 101);
            let best = if output == Output::Cubin { Fit::Native } else { Fit::Ptx };
            if supported.best_fit(gpu) >= best && !only_by_old_name {
                prop_assert!(runs(gpu, &after) || twin(gpu.0).is_some_and(|twin| runs(Gpu(twin), &after)), "{gpu}: {after:?}");
            }
        }
    }

    #[test]
    fn nothing_supported_is_lost(case in case()) {
        let Some(Planned { plan, output: Output::Fatbin | Output::Cubin, .. }) = case.rewrite() else { return Ok(()) };
        let supported = case.toolkit().supported;
        for target in plan.asked.iter().filter(|target| supported.has(**target)) {
            prop_assert!(plan.built.contains(target), "{target}: {:?}", plan.built);
        }
    }

    #[test]
    fn a_change_is_never_silent(case in case()) {
        let Planned { plan, arguments, .. } = case.plan();
        match &plan.action {
            Action::Pass(_) => prop_assert_eq!(arguments, case.arguments),
            Action::Rewrite(_) => prop_assert!(!wording::changes(&plan.changes, &case.toolkit()).is_empty()),
            Action::Refuse(refusal) => {
                let error = wording::refusal(refusal, &plan, &case.toolkit(), None);
                prop_assert!(error.message.starts_with("Unsupported gpu architecture '") && !error.hints.is_empty());
            }
        }
    }

    #[test]
    fn a_rewrite_is_stable_and_builds_what_it_says(case in case()) {
        let Some(first) = case.rewrite() else { return Ok(()) };
        let second = Case { arguments: first.arguments, ..case.clone() }.plan().plan;
        prop_assert_eq!(second.action, Action::Pass(Passed::Supported));
        prop_assert_eq!(second.built, first.plan.built);
    }
}

#[test]
fn the_generator_reaches_every_action() {
    use proptest::strategy::ValueTree;
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let outcomes: Vec<_> =
        (0..1000).map(|_| Outcome::of(&case().new_tree(&mut runner).unwrap().current().plan().plan)).collect();
    for (outcome, least) in
        [(Outcome::Rewritten, 300), (Outcome::Unchanged, 100), (Outcome::Refused, 20), (Outcome::Warned, 5)]
    {
        assert!(outcomes.iter().filter(|other| **other == outcome).count() >= least, "{outcome:?}");
    }
}
