//! Which of a command's products won't work here.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache};

use super::products::Product;
use crate::check::check;
use crate::cuda::Gpu;
use crate::cuda::images::Destination;
use crate::sys::glob;

/// PyTorch's C++ namespaces, as they start a mangled name.
const NAMESPACES: [&str; 4] = ["3c10", "2at", "5torch", "6caffe2"];

pub struct Unfit {
    pub product: Product,
    /// The fault, worded to follow the product's name.
    pub why: String,
    pub is_for_another_pytorch: bool,
}

pub struct Judge<'a> {
    pub destinations: &'a [Destination],
    /// The installed PyTorch's folder.
    pub torch: Option<&'a Path>,
    /// The version of another PyTorch, whose headers a compile has used.
    pub other_pytorch: Option<&'a str>,
    /// The version that was lent, where the command has left another installed or has made wheels.
    pub lent: Option<&'a str>,
    pub makes_wheels: bool,
}

impl Judge<'_> {
    pub fn fault_of(&self, product: Product) -> Option<Unfit> {
        let binaries = product.binaries();
        let report = check(&binaries, self.destinations);
        let has_gpu_code = report.files.iter().any(|file| !file.images.is_empty());
        let lacking: Vec<Gpu> = report.gpus_without_image().into_iter().collect();

        let may_be_ours = product.is_new && product.may_be_built_here;
        let lent = self.lent.filter(|_| may_be_ours && product.uses_pytorch());
        let other_pytorch = self.other_pytorch.filter(|_| may_be_ours && has_gpu_code);
        let other_pytorch = other_pytorch.or(lent.filter(|_| !self.makes_wheels));
        let (why, is_for_another_pytorch) = if let Some(version) = lent.filter(|it| product.limit().rules_out(it)) {
            (format!("was built against PyTorch {version}, which its requirements rule out"), true)
        } else if let Some(version) = other_pytorch {
            (format!("was built against PyTorch {version}, which is not the installed one"), true)
        } else if self.torch.is_some_and(|torch| needs_another_pytorch(&binaries, torch)) {
            ("was built against another PyTorch than the installed one".to_owned(), true)
        } else if !lacking.is_empty() {
            (format!("has no code for {}", Gpu::in_words(&lacking)), false)
        } else {
            (format!("needs a driver for CUDA {}", report.needed_driver()?), false)
        };
        Some(Unfit { product, why, is_for_another_pytorch })
    }
}

pub fn has_gpu_code(product: &Product) -> bool {
    check(&product.binaries(), &[]).files.iter().any(|file| !file.images.is_empty())
}

/// A wheel from a cache needs no compile, so only its symbols can tell which PyTorch it is for.
fn needs_another_pytorch(binaries: &[PathBuf], torch: &Path) -> bool {
    let of_pytorch = |is_undefined| binaries.iter().flat_map(move |file| symbols_of_pytorch(file, is_undefined));
    let own: BTreeSet<String> = of_pytorch(false).collect();
    let needed: BTreeSet<String> = of_pytorch(true).filter(|name| !own.contains(name)).collect();
    let libraries = [glob(torch, "lib/libc10*.so"), glob(torch, "lib/libtorch*.so")].concat();
    if needed.is_empty() || libraries.is_empty() {
        return false;
    }
    // One search of a library's table of names is far quicker than reading each of its symbols.
    let Ok(finder) = AhoCorasick::new(needed.iter().map(|name| format!("{name}\0"))) else { return false };
    let mut found = BTreeSet::new();
    for library in libraries {
        let Some(names) = with_binary(&library, |file| Some(file.section_by_name(".dynstr")?.data().ok()?.to_vec()))
        else {
            return false;
        };
        found.extend(finder.find_overlapping_iter(&names).map(|place| place.pattern()));
    }
    found.len() < needed.len()
}

fn symbols_of_pytorch(path: &Path, is_undefined: bool) -> Vec<String> {
    let is_of_pytorch = |name: &&str| {
        let inner = name.strip_prefix("_ZN").map(|rest| rest.trim_start_matches(['K', 'R', 'O']));
        inner.is_some_and(|inner| NAMESPACES.iter().any(|namespace| inner.starts_with(namespace)))
    };
    let names = with_binary(path, |file| {
        let symbols = file.dynamic_symbols().filter(|symbol| symbol.is_undefined() == is_undefined);
        let symbols = symbols.filter(|symbol| !(is_undefined && symbol.is_weak()));
        Some(symbols.filter_map(|symbol| symbol.name().ok()).filter(is_of_pytorch).map(str::to_owned).collect())
    });
    names.unwrap_or_default()
}

fn with_binary<T>(path: &Path, read: impl FnOnce(&object::File<'_, &ReadCache<File>>) -> Option<T>) -> Option<T> {
    let cache = ReadCache::new(File::open(path).ok()?);
    read(&object::File::parse(&cache).ok()?)
}
