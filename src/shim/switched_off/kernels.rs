//! For `--prune`: whether the sources define the same kernels for two archs, so that either can give the host stubs.
//!
//! They do if the preprocessor leaves the same text for both, outside the bodies of device functions.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{DEADLINE, Steps, macros_for, users_file};
use crate::cuda::Arch;
use crate::rewrite::nvcc::Request;
use crate::sys::{Environment, child, quoted, text};
use crate::toolkit::Compiler;
use crate::toolkit::contents::root_of;

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|\w+|\S"#).expect("the pattern is fixed"));
/// What `__global__` expands to.
const KERNEL_MARK: &str = "((global))";

/// Gives the function for `Facts::has_same_kernels`. A command may be planned several times, so it keeps its answers.
pub fn kernel_comparison<'a>(
    nvcc: &'a Compiler,
    arguments: &'a [OsString],
    environment: &'a Environment,
) -> impl Fn(&Request, Arch, Arch) -> bool + 'a {
    let answers = RefCell::new(BTreeMap::new());
    move |request, asked, other| {
        let compare =
            || request.can_be_read_again() && compare(nvcc, arguments, asked, other, environment) == Some(true);
        // A source that is a pipe can be read only once.
        let has_plain_sources = request.inputs.iter().all(|input| input.is_file());
        cfg!(unix) && has_plain_sources && *answers.borrow_mut().entry((asked, other)).or_insert_with(compare)
    }
}

fn compare(
    nvcc: &Compiler,
    arguments: &[OsString],
    asked: Arch,
    other: Arch,
    environment: &Environment,
) -> Option<bool> {
    let dry_run = child::output(nvcc.command(environment).arg("--dryrun").args(arguments), DEADLINE).ok()?;
    let steps = Steps::read(&dry_run.stderr);
    let mut environment = environment.clone();
    steps.variables.iter().for_each(|(name, value)| environment.set(name, text::os_string(value)));
    let scratch = tempfile::tempdir().ok()?;
    let output = scratch.path().join("source.ii");
    let outline = |command: &[u8], macros: &str| {
        let code = text::os_string(&[command, format!(" -w {macros} -o {}", quoted(&output)).as_bytes()].concat());
        child::output(environment.command("/bin/sh").arg("-c").arg(code), DEADLINE).ok().filter(|run| run.succeeded)?;
        Outline::of(&text::of_bytes(&fs::read(&output).ok()?), root_of(nvcc.identity()))
    };

    // Each source has a command for each arch. `sm_90` and `sm_90a` share a number, so both are compared.
    let of_arch = |arch: Arch| steps.preprocessing.iter().filter(move |(number, _)| *number == arch.number);
    of_arch(asked).next()?;
    for (_, command) in of_arch(asked) {
        let specific = format!("-U__CUDA_ARCH_FEAT_SM{}_ALL -U__CUDA_ARCH_SPECIFIC__", asked.number);
        let as_other = format!("{specific} -U__CUDA_ARCH_FAMILY_SPECIFIC__ {}", macros_for(&other));
        if outline(command, "")? != outline(command, &as_other)? {
            return Some(false);
        }
    }
    Some(true)
}

/// What decides the kernels of a preprocessed source.
#[derive(Debug, PartialEq, Eq)]
struct Outline {
    /// The user's own code, less the bodies of device functions.
    tokens: Vec<Vec<u8>>,
    /// The headers of the toolkit and of PyTorch always differ by arch, so only their kernels are counted.
    library_kernels: usize,
}

impl Outline {
    fn of(preprocessed: &str, toolkit: &Path) -> Option<Self> {
        let (mut own_lines, mut library_kernels) = (Vec::new(), 0);
        let (mut owners, mut is_the_users) = (BTreeMap::new(), true);
        for line in preprocessed.lines() {
            match line.strip_prefix("# ").and_then(|marker| marker.split('"').nth(1)) {
                Some(file) => {
                    is_the_users =
                        *owners.entry(file).or_insert_with(|| users_file(file.as_bytes(), toolkit).is_some());
                }
                None if is_the_users => own_lines.push(line),
                None => library_kernels += line.matches(KERNEL_MARK).count(),
            }
        }
        // With no line of the user's, the source itself lies among a library's headers.
        let tokens = without_device_bodies(own_lines.join("\n").as_bytes()).filter(|tokens| !tokens.is_empty())?;
        Some(Self { tokens, library_kernels })
    }
}

/// `None` where a body never ends.
fn without_device_bodies(code: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut tokens = TOKEN.find_iter(code).map(|token| token.as_bytes());
    let (mut kept, mut declaration_start) = (Vec::new(), 0);
    while let Some(token) = tokens.next() {
        let mut depth = usize::from(token == b"{" && is_device_function(&kept[declaration_start..]));
        while depth > 0 {
            match tokens.next()? {
                b"{" => depth += 1,
                b"}" => depth -= 1,
                _ => {}
            }
        }
        kept.push(token.to_vec());
        if matches!(token, b"{" | b"}" | b";") {
            declaration_start = kept.len();
        }
    }
    Some(kept)
}

/// The body of a `constexpr` or `auto` function can decide a type in a kernel's signature, so it counts.
fn is_device_function(declaration: &[Vec<u8>]) -> bool {
    let joined = text::of_bytes(&declaration.concat());
    (joined.contains(KERNEL_MARK) || joined.contains("((device))"))
        && !declaration.iter().any(|token| matches!(&token[..], b"constexpr" | b"consteval" | b"auto"))
}
