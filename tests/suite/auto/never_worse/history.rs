//! What a user does with a project over time.

use fastrand::Rng;

use super::project::{Arch, Project, Source, Tool};
use super::quick_toolkits::RELEASES;

const GPUS: [u32; 2] = [75, 86];
const BUILDS: usize = 5;

#[derive(Clone, Debug)]
pub enum Step {
    UseGpu(u32),
    PutFirstOnPath(&'static str),
    Write(&'static str, Source),
    EditMesh,
    ReplaceVendorObject(u32),
    /// The user builds without the shim.
    Plain(&'static str),
    /// The user builds under `--auto`, and nothing is compared.
    Auto(&'static str),
    /// The user builds under `--auto --prune`.
    Pruned(&'static str),
    /// The user builds under `--auto`, and a copy of the project is built without the shim.
    Compared(&'static str),
}

/// The usual command comes first.
fn commands(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::Make => &["make", "make REAL=double", "make install", "make O=other"],
        Tool::Ninja => &["ninja", "ninja -k 0"],
        Tool::CMake => &["cmake --build build"],
        Tool::Script => &["sh build.sh", "env REAL=double sh build.sh"],
        Tool::Pip => &["python -m pip install .", "python -m pip install -r requirements.txt"],
    }
}

fn change(project: &Project, rng: &mut Rng) -> Step {
    let sources = [Source::Portable, Source::Portable, Source::ForCuda12, Source::ForCuda13, Source::Mistaken];
    match rng.u8(..9) {
        0 if project.has_mesh => Step::EditMesh,
        1 if project.has_vendor_object => Step::ReplaceVendorObject(rng.choice(GPUS).unwrap()),
        0..=3 => Step::PutFirstOnPath(rng.choice(RELEASES).unwrap()),
        4..=6 => Step::UseGpu(rng.choice(GPUS).unwrap()),
        _ => Step::Write(project.kernels[0], rng.choice(sources).unwrap()),
    }
}

pub fn generate(project: &Project, rng: &mut Rng) -> Vec<Step> {
    let mut steps = vec![Step::UseGpu(rng.choice(GPUS).unwrap()), Step::PutFirstOnPath(rng.choice(RELEASES).unwrap())];
    if project.tool == Tool::CMake {
        let configure = rng.choice(["cmake -B build -DNOTE=mine", "cmake -B build -DNOTE=mine -G Ninja"]).unwrap();
        steps.push(if rng.bool() { Step::Plain(configure) } else { Step::Auto(configure) });
    }
    let commands = commands(project.tool);
    for number in 1..=BUILDS {
        let command = if rng.bool() { commands[0] } else { rng.choice(commands).copied().unwrap() };
        // An early build is more often one that only leaves something behind.
        steps.push(match rng.usize(..3 * number) {
            0 if number < BUILDS => Step::Plain(command),
            1 | 2 if number < BUILDS && matches!(project.arch, Arch::Both) => Step::Pruned(command),
            _ => Step::Compared(command),
        });
        if number < BUILDS {
            steps.extend((0..rng.u8(1..=2)).map(|_| change(project, rng)));
        }
    }
    steps
}
