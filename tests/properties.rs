//! The five promises of `docs/rules.md`, over seeded random commands and toolkits.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::ffi::OsString;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use nvcc_shim::cuda::Kind;
use nvcc_shim::cuda::Release;
use nvcc_shim::cuda::history::{known_gpus, twin};
use nvcc_shim::cuda::images::Role;
use nvcc_shim::cuda::{Arch, Fit, Gpu, KnownGpus, Supported, Target};
use nvcc_shim::report::{Outcome, refusal_error, wording};
use nvcc_shim::rewrite::nvcc::Toolkit;
use nvcc_shim::rewrite::nvcc::{Command, Invocation, LinkArguments, Loaded, Output};
use nvcc_shim::rewrite::{
    Action, Addition, AllowedAdditions, Change, Facts, LinkInput, LinkReader, Mode, Passed, Plan, Warning,
    fit_once_linked, plan,
};

/// The last is invented: a release after ours must work too.
const TOOLKITS: [(Release, &str); 7] = [
    (Release::new(11, 0), "35 37 50 52 53 60 61 62 70 72 75 80"),
    (Release::new(11, 8), "35 37 50 52 53 60 61 62 70 72 75 80 86 87 89 90"),
    (Release::new(12, 4), "50 52 53 60 61 62 70 72 75 80 86 87 89 90 90a"),
    (Release::new(12, 8), "50 52 53 60 61 62 70 72 75 80 86 87 89 90 90a 100 100a 101 101a 120 120a"),
    (
        Release::new(12, 9),
        "50 52 60 61 70 75 80 86 87 89 90 90a 100 100a 100f 101 101a 101f 103 103a 103f 120 120a 120f 121 121a 121f",
    ),
    (
        Release::new(13, 0),
        "75 80 86 87 88 89 90 90a 100 100a 100f 103 103a 103f 110 110a 110f 120 120a 120f 121 121a 121f",
    ),
    (Release::new(15, 0), "86 89 90 90a 100 100a 100f 120 120a 120f 140 140a 140f"),
];
const ARCHS: &str = "30 35 37 50 52 61 70 72 75 80 86 87 88 89 90 90a 100 100a 100f 101 101a 103 103f \
    107 107f 110 110a 120 120a 120f 121 140";
const STEPS: [&str; 10] = [
    "-c k.cu",
    "-c k.cu",
    "-dc k.cu",
    "-dlink k.o",
    "-dlink -dlto k.o",
    "-rdc=true k.cu k.o",
    "-dc -dlto k.cu",
    "-ptx k.cu",
    "-cubin k.cu",
    "-fatbin k.ptx",
];

#[derive(Clone, Debug)]
struct Case {
    toolkit: usize,
    arguments: Vec<String>,
    /// What `k.o` holds.
    object: &'static str,
    gpus: Vec<Gpu>,
    mode: Mode,
    additions: AllowedAdditions,
    prunes: bool,
    has_same_kernels: bool,
}

fn flag() -> impl Strategy<Value = String> {
    let arch = || select(ARCHS.split(' ').collect::<Vec<_>>());
    let plain = || select(ARCHS.split(' ').filter_map(|arch| arch.parse::<u16>().ok()).collect::<Vec<_>>());
    prop_oneof![
        6 => (arch(), select(&["sm_N", "compute_N", "[sm_N,compute_N]", "lto_N"][..]))
            .prop_map(|(arch, code)| format!("-gencode=arch=compute_{arch},code={}", code.replace('N', arch))),
        2 => (plain(), plain()).prop_map(|(a, b)| format!("-gencode=arch=compute_{},code=sm_{}", a.min(b), a.max(b))),
        1 => select(&["103", "107"][..]).prop_map(|member| format!("-gencode=arch=compute_100f,code=sm_{member}")),
        3 => (select(&["sm", "sm", "sm", "compute", "lto"][..]), arch())
            .prop_map(|(kind, arch)| format!("-arch={kind}_{arch}")),
        1 => (plain(), plain()).prop_map(|(a, b)| format!("-arch=compute_{0} -code=sm_{0},sm_{1}", a.min(b), a.max(b))),
    ]
}

fn case() -> impl Strategy<Value = Case> {
    let step = select(&STEPS[..]);
    let object = select(&["compute_35", "sm_80 compute_80", "sm_86", "lto_75", "lto_86 compute_86"][..]);
    let gpus =
        prop_oneof![2 => Just(Vec::new()), 1 => prop::sample::subsequence(known_gpus().collect::<Vec<_>>(), 1..3)];
    let mode = select(&[Mode::Rewrite, Mode::Rewrite, Mode::Force][..]);
    let additions =
        select(&[AllowedAdditions::Harmless, AllowedAdditions::Any, AllowedAdditions::SaferThan(Addition::Cubin)][..]);
    (0..TOOLKITS.len(), step, prop::collection::vec(flag(), 1..5), object, gpus, mode, additions).prop_map(
        |(toolkit, step, flags, object, gpus, mode, additions)| {
            let arguments = format!("{step} {}", flags.join(" ")).split(' ').map(str::to_owned).collect();
            Case { toolkit, arguments, object, gpus, mode, additions, prunes: false, has_same_kernels: true }
        },
    )
}

fn toolkit(release: Release, archs: &str) -> Toolkit {
    let names: Vec<String> =
        archs.split(' ').flat_map(|arch| Kind::ALL.map(|kind| format!("{}_{arch}", kind.prefix()))).collect();
    let supported = Supported::from_names(names.iter().map(String::as_str));
    Toolkit::new("nvcc".into(), release, supported, "")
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
        let invocation =
            Invocation { arguments: self.arguments.iter().map(OsString::from).collect(), ..Invocation::default() };
        let command = Command::read(&invocation, &toolkit.grammar, &mut |_, _| Loaded::Unread).unwrap();
        let images: Vec<Target> = self.object.split(' ').flat_map(names_in).collect();
        let object = LinkInput { name: "k.o".to_owned(), code: Ok(vec![(Role::Relocatable, images)]) };
        let read = |link: &LinkArguments| vec![object.clone(); link.files.len()];
        let link_reader = LinkReader { read: &read, always: true };
        let gpus = KnownGpus::as_named(gpus);
        let plan = plan(
            &command.request,
            Facts {
                link_reader,
                additions: self.additions,
                prunes: self.prunes,
                has_same_kernels: &|_, _, _| self.has_same_kernels,
                ..Facts::new(toolkit, self.mode, &gpus)
            },
        );
        let edits = if let Action::Rewrite(edits) = &plan.action { &edits[..] } else { &[] };
        let edited = command.edit(edits, &toolkit.grammar, &mut |_, _| unreachable!()).unwrap();
        let texts = edited.arguments.iter().map(|argument| argument.text(&invocation.arguments));
        let arguments = texts.map(nvcc_shim::sys::text::of).collect();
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
        self.plan_with(&toolkit(Release::new(13, 0), ARCHS), &[]).plan.built.into_iter().collect()
    }
}

/// Found by searching the text, so that it doesn't rest on the parser.
fn names_in(argument: &str) -> impl Iterator<Item = Target> {
    argument.split(['=', ',', '[', ']']).filter_map(Target::parse)
}

/// The virtual arch that nvcc takes the host stubs from: the last new one, with `-arch` read first.
fn stub_arch(arguments: &[String]) -> Option<Arch> {
    let first_name = |argument: &String| Some(names_in(argument).next()?.arch);
    let arch = arguments.iter().rfind(|argument| argument.starts_with("-arch=")).and_then(first_name);
    let has_codes = arguments.iter().any(|argument| argument.starts_with("-code="));
    let implied = arch.filter(|_| !has_codes).map(|arch| Arch::plain(arch.number));
    let gencodes = arguments.iter().filter(|argument| argument.starts_with("-gencode=")).filter_map(first_name);
    let mut seen = BTreeSet::new();
    implied.into_iter().chain(arch).chain(gencodes).filter(|arch| seen.insert(*arch)).last()
}

fn runs(gpu: Gpu, images: &BTreeSet<Target>) -> bool {
    fit_once_linked(gpu, Release::default(), images.iter().copied()) != Fit::Missing
}

proptest! {
    #![proptest_config(Config {
        cases: 4000,
        rng_seed: RngSeed::Fixed(86),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_supported_command_is_untouched(mut case in case()) {
        let toolkit = case.toolkit();
        let is_supported = |argument: &String| names_in(argument).all(|name| toolkit.supported.has(name));
        case.arguments = case.arguments.iter().filter(|argument| is_supported(argument)).cloned().collect();
        let plan = case.plan_with(&toolkit, &[]).plan;
        prop_assert_eq!(Outcome::of(&plan), Outcome::Unchanged);
    }

    #[test]
    fn a_rewrite_still_runs(case in case()) {
        let Some(Planned { plan, output, .. }) = case.rewrite() else { return Ok(()) };
        let is_of_loss = |warning: &Warning| {
            matches!(warning, Warning::LeftOut(_) | Warning::InstructionsOff(_) | Warning::BlockedByInputs(_))
        };
        let warned = plan.warnings.iter().any(is_of_loss);
        let (before, after) = (case.original_images(), plan.built.into_iter().collect());
        let supported = case.toolkit().supported;
        for gpu in known_gpus().chain([Gpu(140), Gpu(150)]).filter(|gpu| runs(*gpu, &before) && !warned) {
            // Twins count as one GPU, so PTX for 10.1 counts as PTX for 11.0, which is above these two.
            let mut names = case.arguments.iter().flat_map(|argument| names_in(argument));
            let only_by_old_name = matches!(gpu.0, 103 | 107) && names.any(|name| name.arch.number == 101);
            let best = if output == Output::Cubin { Fit::Native } else { Fit::Ptx };
            if supported.best_fit(gpu) >= best && !only_by_old_name {
                let twin_runs = twin(gpu.0).is_some_and(|twin| runs(Gpu(twin), &after));
                prop_assert!(runs(gpu, &after) || twin_runs, "{gpu}: {after:?}");
            }
        }
    }

    #[test]
    fn nothing_supported_is_lost(case in case()) {
        let Some(Planned { plan, output: Output::Fatbin | Output::Cubin, .. }) = case.rewrite() else { return Ok(()) };
        let supported = case.toolkit().supported;
        let only_links = case.arguments[0] == "-dlink";
        let can_be_made = |target: &Target| supported.has(*target) && (!only_links || target.kind == Kind::Cubin);
        for target in plan.asked.iter().filter(|target| can_be_made(target)) {
            prop_assert!(plan.built.contains(target), "{target}: {:?}", plan.built);
        }
    }

    #[test]
    fn a_link_claims_only_the_ptx_of_its_inputs(case in case()) {
        let plan = case.plan().plan;
        let told = plan.target_changes().flat_map(|change| &change.to).chain(&plan.built);
        for ptx in told.filter(|image| image.kind == Kind::Ptx && case.arguments[0] == "-dlink") {
            prop_assert!(case.object.split(' ').any(|held| held == ptx.to_string()), "{ptx}");
        }
    }

    #[test]
    fn a_change_is_never_silent(case in case()) {
        let Planned { plan, arguments, .. } = case.plan();
        match &plan.action {
            Action::Pass(_) => {
                prop_assert_eq!(arguments, case.arguments.clone());
                prop_assert_eq!(&plan.changes, &[]);
            }
            Action::Rewrite(_) => {
                prop_assert_ne!(arguments, case.arguments.clone());
                prop_assert!(!wording::changes(&plan, &case.toolkit()).is_empty());
            }
            Action::Refuse(refusal) => {
                let error = refusal_error(refusal, &plan, &case.toolkit(), None);
                prop_assert!(error.message.starts_with("Unsupported gpu architecture '") && !error.hints.is_empty());
            }
        }
    }

    #[test]
    fn pruning_keeps_what_each_gpu_would_load_and_no_more(case in case(), gpus in select(vec![vec![86], vec![120], vec![75, 90], vec![100, 103]])) {
        let whole = Case { gpus: gpus.iter().copied().map(Gpu).collect(), ..case };
        let (before, pruned) = (whole.plan(), Case { prunes: true, ..whole.clone() });
        let Planned { plan, arguments, .. } = pruned.plan();
        prop_assert_eq!(Outcome::of(&plan) == Outcome::Refused, Outcome::of(&before.plan) == Outcome::Refused);
        prop_assert_eq!(plan.changes.is_empty(), !matches!(plan.action, Action::Rewrite(_)));
        for gpu in whole.gpus.iter().copied().filter(|gpu| before.plan.fit(*gpu).is_some()) {
            prop_assert!(plan.fit(gpu) >= before.plan.fit(gpu), "{gpu}: {:?}", plan.built);
        }
        // nvcc rejects `sm_N` beside `sm_Nf`, and the shim leaves it to say so.
        let has = |image: String| before.plan.built.iter().any(|built| built.to_string() == image);
        let has_clash = [100, 103, 120].iter().any(|number| has(format!("sm_{number}")) && has(format!("sm_{number}f")));
        if whole.arguments[0] == "-c" && !before.plan.built.is_empty() && !has_clash {
            let loaded = |plan: &Plan, gpu: Gpu| {
                let runnable = plan.built.iter().copied().filter(|image| image.kind != Kind::Lto && gpu.can_run(*image));
                runnable.max_by_key(|image| (image.kind == Kind::Cubin, image.arch))
            };
            let needed: BTreeSet<Target> = whole.gpus.iter().filter_map(|gpu| loaded(&before.plan, *gpu)).collect();
            let mut kept: BTreeSet<Target> = plan.built.iter().copied().filter(|image| image.kind != Kind::Lto).collect();
            if let Some(Change::Pruned { for_stubs: Some(image), .. }) = plan.changes.last() {
                kept.remove(image);
            }
            prop_assert!(kept == needed || (needed.is_empty() && plan.built.len() == 1), "{kept:?}");
            let again = Case { arguments, ..pruned }.plan().plan;
            prop_assert_eq!(again.built, plan.built);
        }
    }

    #[test]
    fn the_host_stubs_come_from_the_same_arch(case in case(), prunes: bool) {
        let case = Case { prunes, has_same_kernels: false, ..case };
        let Some(Planned { arguments, .. }) = case.rewrite() else { return Ok(()) };
        let supported = case.toolkit().supported;
        let is_supported = |argument: &String| names_in(argument).all(|name| supported.has(name));
        let compiles = ["-c", "-dc", "-rdc=true"].contains(&&*case.arguments[0]);
        if compiles && case.arguments.iter().all(is_supported) {
            prop_assert_eq!(stub_arch(&arguments), stub_arch(&case.arguments), "{:?}", arguments);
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
