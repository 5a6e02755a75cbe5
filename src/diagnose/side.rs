//! Whose code a compiler's error is about. Only an error that isn't the project's own is worth a trial of other
//! settings.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::wording::ascii_regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Side {
    #[strum(to_string = "PyTorch")]
    Pytorch,
    #[strum(to_string = "the toolkit")]
    Toolkit,
    #[strum(to_string = "the C++ library")]
    StandardLibrary,
}

/// Each side, with the paths of its headers and then its names. PyTorch's headers have names like CUDA's, and a conda
/// toolkit has a standard library in its folder, so the order matters.
const SIGNS: [(Side, &str, &str); 3] = [
    (Side::Pytorch, r"/torch/include/", r"\b(at|c10|torch)::|^(at|c10|torch)$|\b(TORCH|AT|C10)_[A-Z]"),
    (Side::StandardLibrary, r"/c\+\+/|/lib/gcc/|/lib/clang/|^/usr/include/(\w+-linux-gnu/)?bits/", r"\bstd::|^std$"),
    (
        Side::Toolkit,
        r"/targets/[\w-]+/include/|cuda[^/]*/(bin/\.\./)?include/|/nvidia/\w+/(bin/\.\./)?include/|/search/headers/
          |(^|/)(thrust|cub|crt|cuda/std|cooperative_groups)/|(^|/)(cuda\w*|sm_\d+\w*)\.(h|hpp)\b",
        r"(\b|PFN_)(cu|cuda|cublas|cublasLt|cudnn|cufft|curand|cusolver|cusparse|nvrtc|nvtx|nvml|nvjpeg|npp[is]?)[A-Z]
          |\bCU[A-Za-z]*_[A-Z]|\bCU[a-z]|\bCUDA\b|\b(thrust|cub|cuda|nvcuda|cooperative_groups|cg|wmma)(::|$)|\bnvcuda\b
          |\batomic[A-Z]|\b__[a-z]|\b(half2?|nv_bfloat\d+)\b|\bsm_\d",
    ),
];

static PATTERNS: LazyLock<[(Side, Regex, Regex); 3]> =
    LazyLock::new(|| SIGNS.map(|(side, paths, names)| (side, regex(paths), regex(names))));
/// The place and the message of an error of nvcc's, gcc's, clang's or ptxas's.
static ERROR: LazyLock<Regex> = LazyLock::new(|| regex(r"\ (fatal\ |catastrophic\ )?error(\ \#\d+-D|\ *):\ "));
static ABOUT_ITS_QUOTES: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^expected | undefined | declared | no\ member | not\ a\ member | not\ name | unknown"));

fn regex(pattern: &str) -> Regex {
    ascii_regex(&format!("(?x){pattern}"))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompilerError {
    pub message: String,
    /// The file's name and the line. The folder is left out, since it differs between toolkits.
    place: String,
    /// `None` for a mistake of the project's own.
    pub side: Option<Side>,
    /// The error lies in a header of that side, and doesn't only name something of it.
    pub is_in_a_header: bool,
    /// The error's details lead into the toolkit's headers, as when one of those offers a rival overload.
    pub cites_the_toolkit: bool,
}

impl CompilerError {
    pub fn first_in(output: &str) -> Option<Self> {
        let mut lines = output.lines();
        let (line, word) = lines.find_map(|line| Some((line, ERROR.find(line.as_bytes())?)))?;
        let (place, message) = (line[..word.start()].trim(), line[word.end()..].trim());
        let in_a_path = |text: &str| PATTERNS.iter().find(|(_, paths, _)| paths.is_match(text.as_bytes()));
        let of_place = in_a_path(place).map(|(side, ..)| *side);
        let mut details = lines.clone().take_while(|line| line.starts_with(' '));
        let cites_the_toolkit = details.any(|line| in_a_path(line).is_some_and(|(side, ..)| *side == Side::Toolkit));
        let side = match message.strip_suffix(": No such file or directory") {
            // A header with no folder is likelier the project's than the toolkit's, whatever its name.
            Some(header) => of_place.or(in_a_path(header).filter(|_| header.contains('/')).map(|(side, ..)| *side)),
            None => of_place
                .or(place.starts_with("ptxas").then_some(Side::Toolkit))
                .or_else(|| side_named_in(&subjects(message, lines))),
        };
        let place = place.rsplit('/').next().unwrap_or(place).split(':').take(2).collect::<Vec<_>>().join(":");
        Some(Self { message: message.to_owned(), place, side, is_in_a_header: of_place.is_some(), cites_the_toolkit })
    }

    /// Compilers word one error differently, and toolkits have it on different lines, so either sign will do.
    pub fn is_still_in(&self, output: &str) -> bool {
        let is_at_its_place = |line: &str| line.contains(&self.place) && ERROR.is_match(line.as_bytes());
        output.contains(&self.message) || (self.is_in_a_header && output.lines().any(is_at_its_place))
    }
}

/// An unknown name or a slip of syntax is about what its message quotes, so that a typo in a call of CUDA's is the
/// project's own. Any other error is also about the candidates and the source under it.
fn subjects<'a>(message: &'a str, following: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let quoted = message.split(['"', '\'', '‘', '’', '`']).skip(1).step_by(2);
    let details = following.take_while(|line| line.starts_with(' ')).flat_map(|line| line.split("__attribute__"));
    if ABOUT_ITS_QUOTES.is_match(message.as_bytes()) {
        quoted.collect()
    } else {
        quoted.chain([message]).chain(details).collect()
    }
}

/// `std::` is in many errors that are about something else, so it counts last.
fn side_named_in(subjects: &[&str]) -> Option<Side> {
    let is_named = |names: &Regex| subjects.iter().any(|subject| names.is_match(subject.as_bytes()));
    PATTERNS.iter().filter(|(.., names)| is_named(names)).map(|(side, ..)| *side).min()
}

#[cfg(test)]
mod tests {
    use super::Side::*;
    use super::*;

    #[test]
    fn an_error_is_the_projects_own_unless_it_lies_in_or_names_something_of_another() {
        for (output, expected) in [
            ("k.cu(1): error: identifier \"sze\" is undefined\n  cudaMalloc(&p, sze);", None),
            ("/home/me/cuda/k.cu(1): error: expected a \";\"", None),
            ("a.cpp:1:9: error: ‘count’ was not declared in this scope\n  std::vector<int> v = count;", None),
            ("k.cu:1:10: fatal error: cuda_helpers.h: No such file or directory", None),
            ("k.cu(1): error: no instance of overloaded function \"atomicAdd\" matches", Some(Toolkit)),
            ("k.cu(1): error: too few arguments in function call\n  __attribute__((global)) void k() { f(); }", None),
            ("k.cu(1): error: expected a \";\"\n  cudaFree(p) cudaFree(q);", None),
            ("k.cu:1:10: fatal error: thrust/detail/gone.h: No such file or directory", Some(Toolkit)),
            (
                "k.cu(1): error: argument of type \"std::nullptr_t\" is incompatible\n  cudaGraphAddNode(n);",
                Some(Toolkit),
            ),
            (
                "k.cu(3): error: more than one operator \"=\" matches:\n    function \"__half::operator=\"",
                Some(Toolkit),
            ),
            ("a.cpp:3:8: error: ‘PFN_cuInit’ does not name a type", Some(Toolkit)),
            ("k.cu(2): error: name must be a namespace name\n  using namespace nvcuda;", Some(Toolkit)),
            ("a.cpp:2:5: error: ‘CUlaunchAttributeValue’ has no member named ‘x’", Some(Toolkit)),
            ("ptxas /tmp/k.ptx, line 9; error   : Feature 'cp.async' requires .target sm_80", Some(Toolkit)),
            ("/opt/cuda/bin/../include/cub/a.cuh(7): error: expected a \">\"", Some(Toolkit)),
            ("/usr/include/c++/14/type_traits(1610): error: \"x\" is not a function", Some(StandardLibrary)),
            ("k.cu(3): error: namespace \"std\" has no member \"span\"", Some(StandardLibrary)),
            ("/e/torch/include/c10/cuda/CUDAStream.h:20:5: error: need 'typename'", Some(Pytorch)),
        ] {
            assert_eq!(CompilerError::first_in(output).unwrap().side, expected, "{output}");
        }
    }
}
