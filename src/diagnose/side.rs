//! Whose code a compiler's error is about. Only an error that isn't the project's own is worth a trial of other
//! settings.

use std::fmt;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::wording::ascii_regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Pytorch,
    Toolkit,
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
        r"\b(cu|cuda|cublas|cublasLt|cudnn|cufft|curand|cusolver|cusparse|nvrtc|nvtx|nvml|nvjpeg|npp[is]?)[A-Z]
          |\bCU[A-Za-z]*_[A-Z]|\bCU[a-z]|\bCUDA\b|\b(thrust|cub|cuda|nvcuda|cooperative_groups|wmma)(::|$)|\bnvcuda\b
          |\batomic[A-Z]|\b__[a-z]|\b(half2?|nv_bfloat\d+)\b|\bsm_\d",
    ),
];

static PATTERNS: LazyLock<[(Side, Regex, Regex); 3]> =
    LazyLock::new(|| SIGNS.map(|(side, paths, names)| (side, regex(paths), regex(names))));
/// The place and the message of an error of nvcc's, gcc's, clang's or ptxas's.
static ERROR: LazyLock<Regex> = LazyLock::new(|| regex(r"\ (fatal\ |catastrophic\ )?error(\ \#\d+-D|\ *):\ "));

fn regex(pattern: &str) -> Regex {
    ascii_regex(&format!("(?x){pattern}"))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompilerError {
    /// The error's line without its place, which differs between toolkits.
    pub message: String,
    /// `None` for a mistake of the project's own.
    pub side: Option<Side>,
    /// The error lies in a header of that side, and doesn't only name something of it.
    pub is_in_a_header: bool,
}

impl CompilerError {
    pub fn first_in(output: &str) -> Option<Self> {
        let mut lines = output.lines();
        let (line, word) = lines.find_map(|line| Some((line, ERROR.find(line.as_bytes())?)))?;
        let (place, message) = (line[..word.start()].trim(), line[word.end()..].trim());
        // What the message quotes is what it is about. One that quotes nothing is about the source under it.
        let quoted: Vec<&str> = message.split(['"', '\'', '‘', '’', '`']).skip(1).step_by(2).collect();
        let subjects = if quoted.is_empty() { [message].into_iter().chain(lines.next()).collect() } else { quoted };

        let of_place = PATTERNS.iter().find(|(_, paths, _)| paths.is_match(place.as_bytes()));
        let of_names =
            || PATTERNS.iter().find(|(.., names)| subjects.iter().any(|subject| names.is_match(subject.as_bytes())));
        let of_ptxas = place.starts_with("ptxas").then_some(Side::Toolkit);
        // No other compiler has a header of the project's that is missing.
        let is_a_missing_file = message.ends_with("No such file or directory") && !message.contains('/');
        let side = of_place
            .or_else(of_names)
            .map(|(side, ..)| *side)
            .or(of_ptxas)
            .filter(|_| !is_a_missing_file || of_place.is_some());
        Some(Self { message: message.to_owned(), side, is_in_a_header: of_place.is_some() })
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pytorch => "PyTorch",
            Self::Toolkit => "the toolkit",
            Self::StandardLibrary => "the C++ library",
        })
    }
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
