//! Random projects with random histories, in which each build under `--auto` is held against the same command without
//! the shim, from the same state. Where the plain build passes and its result runs here, ours gives the same exit code,
//! runs each recipe as often, and leaves every file without GPU code the same. A plain build afterwards still passes.
//!
//! `DIFFERENTIAL_SEED` is the first history's seed, and `DIFFERENTIAL_HISTORIES` is how many each tool gets.

mod build_files;
mod history;
mod outcome;
mod project;
mod quick_toolkits;
mod world;

use fastrand::Rng;

use self::project::{Project, Tool};
use self::world::World;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

/// Gives how many builds were compared in full, or else the history up to its first fault.
fn live_through(tool: Tool, seed: u64) -> Result<usize, String> {
    let mut rng = Rng::with_seed(seed * 8 + tool as u64);
    let project = Project::generate(tool, &mut rng);
    let steps = history::generate(&project, &mut rng);
    let mut world = World::new(&project);
    let mut compared = 0;
    for (index, step) in steps.iter().enumerate() {
        let tell = |faults| {
            format!("DIFFERENTIAL_SEED={seed} DIFFERENTIAL_HISTORIES=1\n{project:?}\n{:?}\n{faults}", &steps[..=index])
        };
        compared += usize::from(world.take(step).map_err(tell)?);
    }
    Ok(compared)
}

fn search(tool: Tool, histories: u64) {
    let first = setting("DIFFERENTIAL_SEED").unwrap_or(1);
    let seeds = first..first + setting("DIFFERENTIAL_HISTORIES").unwrap_or(histories);
    let (mut compared, mut failures) = (0, Vec::new());
    for seed in seeds.clone() {
        match live_through(tool, seed) {
            Ok(builds) => compared += builds,
            Err(failure) => failures.push(failure),
        }
    }
    assert!(
        failures.is_empty(),
        "--auto did worse in {} of the seeds {seeds:?}:\n\n{}",
        failures.len(),
        failures.join("\n\n")
    );
    println!("{compared} builds were compared in full");
    assert!(compared > 0 || setting("DIFFERENTIAL_HISTORIES").is_some(), "no plain build passed and ran");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn with_make() {
    search(Tool::Make, 14);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn with_ninja() {
    crate::support::tools::system("ninja");
    search(Tool::Ninja, 5);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn with_cmake() {
    crate::support::tools::system("cmake");
    search(Tool::CMake, 2);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn with_a_script() {
    search(Tool::Script, 4);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn with_pip() {
    search(Tool::Pip, 1);
}
