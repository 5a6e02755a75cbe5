//! For `--prune`: whether the sources define the same kernels for two archs, so that either can give the host stubs.
//!
//! They do if the preprocessor leaves the same text for both, outside the bodies of device functions.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::preprocessor::{Marker, Pass, macros_for, users_file};
use crate::cuda::Arch;
use crate::rewrite::nvcc::Request;
use crate::sys::{Environment, text};
use crate::toolkit::Compiler;

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|\w+|\S"#).expect("the pattern is fixed"));
/// What `__global__` expands to.
const KERNEL_MARK: &str = "((global))";

/// Gives the function for `Facts::has_same_kernels`. A command may be planned several times, so it keeps its answers.
pub fn comparison<'a>(
    nvcc: &'a Compiler,
    arguments: &'a [OsString],
    environment: &'a Environment,
) -> impl Fn(&Request, Arch, Arch) -> bool + 'a {
    let answers = RefCell::new(BTreeMap::new());
    move |request, asked, other| {
        let compare = || {
            let passes = request.can_be_read_again().then(|| Pass::all_of(nvcc, arguments, environment));
            passes.and_then(|passes| compare(&passes, nvcc, asked, other)) == Some(true)
        };
        // A source that is a pipe can be read only once.
        let has_plain_sources = request.inputs.iter().all(|input| input.is_file());
        cfg!(unix) && has_plain_sources && *answers.borrow_mut().entry((asked, other)).or_insert_with(compare)
    }
}

fn compare(passes: &[Pass], nvcc: &Compiler, asked: Arch, other: Arch) -> Option<bool> {
    let outline = |pass: &Pass, macros: &[String]| {
        Outline::of(&pass.start(macros)?.finish().filter(|output| output.succeeded)?.text, nvcc)
    };
    let specific = [format!("FEAT_SM{}_ALL", asked.number), "SPECIFIC__".into(), "FAMILY_SPECIFIC__".into()];
    let as_other = [specific.map(|name| format!("-U__CUDA_ARCH_{name}")).to_vec(), macros_for(&other)].concat();
    // Each source has a pass for each arch. `sm_90` and `sm_90a` share a number, so both are compared.
    let mut of_asked = passes.iter().filter(|pass| pass.arch() == Some(asked.number)).peekable();
    of_asked.peek()?;
    for pass in of_asked {
        if outline(pass, &[])? != outline(pass, &as_other)? {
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
    fn of(preprocessed: &[u8], nvcc: &Compiler) -> Option<Self> {
        let (mut own_lines, mut library_kernels) = (Vec::new(), 0);
        let (mut owners, mut is_the_users) = (BTreeMap::new(), true);
        for line in preprocessed.split(|byte| *byte == b'\n') {
            match Marker::read(line) {
                Some(Marker { file, .. }) => {
                    is_the_users = *owners.entry(file).or_insert_with_key(|file| users_file(file, nvcc).is_some());
                }
                None if is_the_users => own_lines.push(line),
                None => library_kernels += text::of_bytes(line).matches(KERNEL_MARK).count(),
            }
        }
        // With no line of the user's, the source itself lies among a library's headers.
        let tokens = without_device_bodies(&own_lines.join(&b'\n')).filter(|tokens| !tokens.is_empty())?;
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
