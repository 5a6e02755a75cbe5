//! `doctor` and `--auto` agree, over seeded random machines.

use nvcc_shim::cuda::history::{known_gpus, supported_by};
use nvcc_shim::cuda::{Catalogue, Group, Part, Release, Releases};
use nvcc_shim::doctor::toolkit::shortfalls;
use nvcc_shim::doctor::{Activation, Examination, Severity};
use nvcc_shim::resolve::{Firmness, FoundBy, Installed, Machine, Need, Origin, Requirement, resolve};
use nvcc_shim::rewrite::nvcc::Toolkit;
use nvcc_shim::toolkit::driver::NoAnswer;

const MACHINES: u64 = 3000;

fn release(random: &mut fastrand::Rng) -> Release {
    random.choice(Catalogue::published().collect::<Vec<_>>()).unwrap()
}

fn toolkit(random: &mut fastrand::Rng, found_by: Option<FoundBy>) -> Installed {
    let cuda = release(random);
    let headers = [None, Some(release(random))].get(random.usize(..12)).copied().unwrap_or(Some(cuda));
    let has_parts = random.u8(..4) > 0;
    Installed {
        toolkit: Toolkit::new(format!("/{}/nvcc", random.u32(..)).into(), cuda, supported_by(cuda), ""),
        program: None,
        headers,
        parts: Part::up_to(Group::Usual).filter(|_| has_parts || random.bool()).collect(),
        found_by,
        is_fetched: random.u8(..4) == 0,
    }
}

/// Each has an nvcc of its own, so plain `run` starts on it.
fn examination(seed: u64) -> Examination {
    let random = &mut fastrand::Rng::with_seed(seed);
    let found_by = [FoundBy::Path, FoundBy::Variable("CUDA_HOME"), FoundBy::UsualPlace, FoundBy::Setting];
    let found_by = random.choice(found_by);
    let mut toolkits = vec![toolkit(random, found_by)];
    toolkits.extend((0..random.u8(..3)).map(|_| toolkit(random, None)));
    let mut gpus = || {
        let count = random.usize(..3);
        random.choose_multiple(known_gpus(), count)
    };
    let (gpus, listed) = (gpus(), gpus());
    let machine = Machine {
        toolkits,
        gpus,
        listed_gpus: listed.into_iter().map(|gpu| ("CUDAARCHS", gpu)).collect(),
        driver: random.bool().then(|| release(random)),
        pytorch: (random.u8(..3) == 0).then(|| release(random)),
        ..Machine::default()
    };
    Examination {
        requirements: machine.requirements([]),
        catalogue: Catalogue::new(random.u8(..3) == 0),
        machine,
        packages: Default::default(),
        driver: Err(NoAnswer::NoGpu(String::new())),
        settings: Default::default(),
        activation: Activation::Inactive,
        parts_on_search_path: Vec::new(),
        pytorch_checks_major: Some(true),
        new_pytorch: None,
    }
}

#[test]
fn doctor_has_an_error_exactly_where_auto_must_change_something_or_give_up() {
    let mut seen = [0; 4];
    for seed in 0..MACHINES {
        let exam = examination(seed);
        let machine = &exam.machine;
        let resolution = exam.resolution().unwrap_or_else(|| panic!("--auto refuses machine {seed}: {machine:#?}"));
        let is_required = |part: &Part| {
            exam.requirements
                .iter()
                .any(|required| matches!(&required.need, Need::Parts(parts) if parts.contains(part)))
        };
        let switches = resolution.toolkit.installed().is_none_or(|toolkit| toolkit.found_by.is_none());
        let gives_up = !resolution.given_up.is_empty();
        let adds_parts = resolution.parts.iter().any(|(part, _)| is_required(part));

        let findings = shortfalls(&exam);
        let has_error = findings.iter().any(|finding| finding.severity == Severity::Error);
        assert_eq!(has_error, switches || gives_up || adds_parts, "machine {seed}: {findings:#?} {resolution:#?}");
        for finding in &findings {
            assert!(finding.fixes.first().is_some_and(|fix| !fix.replaces_pytorch()), "machine {seed}: {finding:#?}");
        }
        seen[[switches, gives_up, adds_parts, true].iter().position(|happens| *happens).unwrap()] += 1;
    }
    assert!(seen.iter().all(|count| *count > 20), "some kind of machine is too rare: {seen:?}");
}

/// A failed build may teach anything, and downloads may have failed.
#[test]
fn auto_never_refuses_where_plain_run_starts() {
    for seed in 0..MACHINES {
        let Examination { machine, mut catalogue, .. } = examination(seed);
        let random = &mut fastrand::Rng::with_seed(!seed);
        if random.bool() {
            catalogue.withdraw_toolkits(Releases::ALL);
        }
        let taught = Requirement::new(
            Need::Releases(Releases::exactly(release(random))),
            Origin::Build("an error".to_owned()),
            Firmness::Needed,
        );
        assert!(resolve(&machine, &machine.requirements([taught]), &catalogue).is_ok(), "machine {seed}: {machine:#?}");
    }
}
