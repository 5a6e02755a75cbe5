//! Finds the kernels that a shared library launches and that nothing defines. Such a library can't be loaded.
//!
//! nvcc takes a kernel's host stub from one arch only, so a kernel that `__CUDA_ARCH__` hides from that arch has none.
//! Its symbol then looks like any other import, and only the x86-64 code of its launch shows that it is a kernel.
//! Code that doesn't clearly have the shape of a launch is passed over.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use object::{Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, ReadRef, RelocationTarget};
use regex::bytes::Regex;

use crate::advice::Error;
use crate::sys::text;

/// `kernel<<<...>>>(arguments)` compiles to `if (!__cudaPushCallConfiguration(...)) kernel(arguments)`.
const START_OF_LAUNCH: &str = "__cudaPushCallConfiguration";
/// The starts of the names of libraries that define no kernel of a project's own.
const COMMON_LIBRARIES: &str = "ld-linux libc.so libm.so libdl. librt. libpthread. libgcc_s. libstdc++. libgomp libcuda. \
     libcudart libcublas libc10 libtorch. libtorch_c libtorch_python libpython";
/// The starts of the symbols that those libraries, or the program that loads an extension, define.
const COMMON_SYMBOLS: &str = "Py _Py _ZN2at _ZNK2at _ZN3c10 _ZNK3c10 _ZN5torch _ZNK5torch _ZN6caffe2 _ZSt _ZNSt _ZNKSt";
const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
/// A launch passes its arguments within this many bytes of code.
const LONGEST_LAUNCH: usize = 1024;

fn machine_code(pattern: &str) -> Regex {
    Regex::new(&format!("(?s-u)^{pattern}")).expect("the pattern is fixed")
}

/// A few other instructions, `test eax, eax`, and `je` or `jne`, short or long. Unoptimised code tests twice.
static BRANCH: LazyLock<Regex> =
    LazyLock::new(|| machine_code(r".{0,12}?\x85\xc0(\x0f\x95\xc0\x84\xc0)?(?<jump>[\x74\x75].|\x0f[\x84\x85]....)"));
/// `mov` from `rax` or `eax`, or `push rax`. A kernel returns nothing, so the call before gave it an argument.
static USES_RESULT: LazyLock<Regex> =
    LazyLock::new(|| machine_code(r"([\x48\x49\x41]?\x89[\xc0-\xc7\x44\x45\x85]|\x50)"));
/// `add rsp` takes the arguments off the stack.
static CLEANUP: LazyLock<Regex> = LazyLock::new(|| machine_code(r"(\x48\x83\xc4.|\x48\x81\xc4....)?"));
/// An entry of the PLT jumps through a slot that the loader fills.
static PLT_ENTRY: LazyLock<Regex> = LazyLock::new(|| machine_code(r"(\xf3\x0f\x1e\xfa)?\xf2?\xff\x25...."));

/// What a shared library gives to the loader, and which kernels it asks the loader for.
pub struct Linkage {
    defined: BTreeSet<String>,
    launched_imports: BTreeSet<String>,
}

impl Linkage {
    pub fn read<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        let file = object::File::parse(data).ok()?;
        let defined = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        let defined = defined.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect();
        // Any other library that the file needs may hold the kernel, and we don't search for those.
        let needs_only_common = file.import_libraries().ok()?.all(|library| {
            library.is_ok_and(|library| starts_with_one_of(COMMON_LIBRARIES, &text::of_bytes(library.name())))
        });
        let can_tell =
            needs_only_common && file.kind() == ObjectKind::Dynamic && file.architecture() == Architecture::X86_64;
        Some(Self {
            defined,
            launched_imports: can_tell.then(|| launched_imports(&file)).flatten().unwrap_or_default(),
        })
    }

    /// The launched kernels that none of these files defines.
    pub fn undefined_kernels<'a>(&self, files: impl Iterator<Item = &'a Self> + Clone) -> Vec<&str> {
        let is_undefined = |kernel: &&String| !files.clone().any(|file| file.defined.contains(*kernel));
        self.launched_imports.iter().filter(is_undefined).map(String::as_str).collect()
    }
}

pub fn wont_load(library: &str, kernels: &[&str]) -> Error {
    let message = format!("{library} can't be loaded: it launches {}, which it doesn't define", kernels.join(", "));
    Error::new(message)
        .detail("nvcc defines only the kernels that `__CUDA_ARCH__` lets through for the last target of a compile.")
        .hint("build it again with a target that has the kernel, and move all -gencode flags of that target to the end")
        .hint("if another library of yours defines the kernel, check the two together")
}

fn starts_with_one_of(starts: &str, name: &str) -> bool {
    starts.split_whitespace().any(|start| name.starts_with(start))
}

fn launched_imports<'a, R: ReadRef<'a>>(file: &object::File<'a, R>) -> Option<BTreeSet<String>> {
    // A symbol with a version comes from the library that has that version.
    let unversioned = file.imports().ok()?.flatten().filter(|import| import.library().is_empty() && !import.is_weak());
    let mut suspects: BTreeSet<&[u8]> = unversioned.filter_map(|import| import.name().into_name()).collect();
    suspects.retain(|name| !starts_with_one_of(COMMON_SYMBOLS, &text::of_bytes(name)));
    // Most libraries have no suspect, and their code is never read.
    suspects.first()?;
    let imports = imports_by_address(file)?;
    let imported_start = imports.iter().find(|(_, name)| **name == START_OF_LAUNCH).map(|(address, _)| *address);
    let start_of_launch = imported_start.or_else(|| Some(file.symbol_by_name(START_OF_LAUNCH)?.address()))?;

    let section = file.section_by_name(".text")?;
    let code = Code { bytes: section.data().ok()?, address: section.address(), imports: &imports };
    let launches =
        (0..code.bytes.len()).filter(|at| code.bytes[*at] == CALL && code.target(*at) == Some(start_of_launch));
    let kernels = launches.filter_map(|at| imports.get(&code.kernel_of_launch(at)?));
    Some(kernels.filter(|name| suspects.contains(name.as_bytes())).map(|name| (*name).to_owned()).collect())
}

/// The symbol that each entry of the PLT leads to.
fn imports_by_address<'a, R: ReadRef<'a>>(file: &object::File<'a, R>) -> Option<BTreeMap<u64, &'a str>> {
    let symbols: BTreeMap<usize, _> = file.dynamic_symbols().map(|symbol| (symbol.index().0, symbol)).collect();
    let slots = file.dynamic_relocations()?.filter_map(|(slot, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        Some((slot, symbols.get(&index.0)?.name().ok()?))
    });
    let slots: BTreeMap<u64, &str> = slots.collect();
    let mut imports = BTreeMap::new();
    for section in file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".plt"))) {
        let bytes = section.data().ok()?;
        for at in (0..bytes.len()).step_by(8) {
            let Some(entry) = PLT_ENTRY.find(&bytes[at..]) else { continue };
            let address = section.address().wrapping_add(at as u64);
            let slot = address.wrapping_add_signed(entry.end() as i64 + displacement(entry.as_bytes())?);
            imports.extend(slots.get(&slot).map(|name| (address, *name)));
        }
    }
    Some(imports)
}

/// The signed distance that ends an instruction: one byte in a short jump, and otherwise four.
fn displacement(instruction: &[u8]) -> Option<i64> {
    match instruction {
        [_, short] => Some(short.cast_signed().into()),
        _ => Some(i32::from_le_bytes(*instruction.last_chunk()?).into()),
    }
}

struct Code<'a> {
    bytes: &'a [u8],
    address: u64,
    imports: &'a BTreeMap<u64, &'a str>,
}

impl Code<'_> {
    /// Where the call or the long jump at this offset leads. `None` for bytes that only look like one.
    fn target(&self, at: usize) -> Option<u64> {
        let instruction = self.bytes.get(at..at + 5).filter(|bytes| [CALL, JUMP].contains(&bytes[0]))?;
        let target = self.address.wrapping_add(at as u64 + 5).wrapping_add_signed(displacement(instruction)?);
        let is_code = target.wrapping_sub(self.address) < self.bytes.len() as u64;
        (is_code || self.imports.contains_key(&target)).then_some(target)
    }

    /// The kernel is the function that is called last before the branch that launches joins the one that doesn't.
    fn kernel_of_launch(&self, start: usize) -> Option<u64> {
        let after_start = start + 5;
        let jump = BRANCH.captures(&self.bytes[after_start..])?.name("jump")?;
        let falls_to = after_start + jump.end();
        let jumps_to = falls_to.checked_add_signed(displacement(jump.as_bytes())? as isize)?;
        let jumps_if_zero = matches!(jump.as_bytes(), [0x74, _] | [0x0f, 0x84, ..]);
        let (launch, join) = if jumps_if_zero { (jumps_to, falls_to) } else { (falls_to, jumps_to) };

        let way = (launch..launch + LONGEST_LAUNCH).take_while(|at| *at != join);
        let mut calls = way.filter_map(|at| Some((at, self.target(at)?)));
        let (at, kernel) =
            calls.find(|(at, _)| self.bytes[*at] == JUMP || !USES_RESULT.is_match(&self.bytes[at + 5..]))?;
        let next = at + 5 + CLEANUP.find(&self.bytes[at + 5..])?.end();
        let leads_to = match self.bytes[next..] {
            _ if next == join => join,
            [0xeb, _, ..] => (next + 2).checked_add_signed(displacement(&self.bytes[next..next + 2])? as isize)?,
            [JUMP, ..] => self.target(next)?.wrapping_sub(self.address) as usize,
            _ => next,
        };
        (self.bytes[at] == JUMP || leads_to == join).then_some(kernel)
    }
}
