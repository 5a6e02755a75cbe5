//! Every fix that is printed works. Each test makes a real fault, sees the build fail, types what `doctor`,
//! `doctor --log` or a refusal printed, and sees the build pass.

#[macro_use]
mod proof;

mod cmake;
mod completeness;
mod downloads;
mod fault;
mod glog;
mod host_compilers;
mod old_projects;
mod pytorch;
mod refusals;
mod settings;
mod sources;
mod toolkits;

use fault::Fix;

const AUTO: Fix<'_> = typed!("nvcc-shim run --auto -- <your build>");
const RUN: Fix<'_> = typed!("nvcc-shim run -- <your build>");

/// For nvcc's default target.
const COMPILE: &str = "nvcc -cubin k.cu -o out/k.cubin";

fn compile_for(target: &str) -> String {
    format!("nvcc -fatbin k.cu -o out/k.fatbin -arch={target}")
}

/// Several commands as one, which can stand for `<your build>`.
fn script(code: &str) -> String {
    format!("sh -ec {}", shlex::try_quote(code).unwrap())
}
