//! The tables in `src/diagnose/names` and the headers in `shims`, checked on real compilers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nvcc_shim::rewrite::Amendment;
use regex::Regex;
use serde::Deserialize;

use crate::support::{Part, Run, Sandbox, checkout, tools};
use crate::{assert_has, in_core_and_matrix};

#[derive(Deserialize)]
struct Successors {
    renamed: Vec<Renamed>,
    header: Vec<Header>,
    forced: Vec<Forced>,
}

#[derive(Deserialize)]
struct Renamed {
    old: String,
    new: String,
    removed_by: String,
    include: Option<String>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    removed_by: String,
}

#[derive(Deserialize)]
struct Forced {
    file: String,
    names: Vec<String>,
    removed_by: String,
}

/// What the tables hold for the releases whose name starts with some text.
#[derive(Default)]
struct Removed {
    names: Vec<String>,
    headers: Vec<String>,
    /// The flags that apply every rename and forced file.
    flags: Vec<String>,
}

fn table<T: serde::de::DeserializeOwned>(file: &str) -> T {
    toml::from_str(&fs::read_to_string(checkout().join("src/diagnose/names").join(file)).unwrap()).unwrap()
}

pub fn names_by_header() -> BTreeMap<String, Vec<String>> {
    let mut headers: BTreeMap<String, Vec<String>> = table("headers.toml");
    headers.values_mut().flatten().for_each(|name| *name = name.replace("()", ""));
    headers
}

fn removed_by(release: &str) -> Removed {
    let successors: Successors = table("successors.toml");
    let mut removed = Removed::default();
    for entry in successors.renamed.into_iter().filter(|entry| entry.removed_by.starts_with(release)) {
        removed.flags.push(format!("-D{}={}", entry.old, entry.new));
        removed.flags.extend(entry.include.into_iter().flat_map(|header| ["-include".into(), header]));
        removed.names.push(entry.old);
    }
    for entry in successors.forced.into_iter().filter(|entry| entry.removed_by.starts_with(release)) {
        let file = checkout().join("shims/names").join(entry.file);
        removed.flags.extend(["-include".into(), file.display().to_string()]);
        removed.names.extend(entry.names);
    }
    let headers = successors.header.into_iter().filter(|entry| entry.removed_by.starts_with(release));
    removed.headers = headers.map(|entry| entry.name).collect();
    removed
}

fn our_headers() -> PathBuf {
    checkout().join("shims/headers")
}

fn files_in(folder: &str) -> BTreeSet<String> {
    let folder = checkout().join(folder);
    let entries = walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let files = entries.filter(|path| path.is_file());
    files.map(|file| file.strip_prefix(&folder).unwrap().display().to_string()).collect()
}

fn include_folder(version: &str) -> PathBuf {
    let cuda = tools::cuda(version);
    let classic = cuda.join("targets/x86_64-linux/include");
    if classic.exists() { classic } else { cuda.join("include") }
}

/// g++ with a toolkit's headers and runtime. Its messages are plain ASCII.
fn gxx(sandbox: &Sandbox, version: &str) -> Command {
    let include = include_folder(version);
    let mut command = sandbox.command("g++");
    command.env("LANG", "C").line("-std=c++17 -w -I").arg(&include).arg("-I").arg(include.join("cccl"));
    command.arg("-L").arg(include.with_file_name("lib"));
    command
}

fn including(headers: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    headers.into_iter().map(|header| format!("#include <{}>\n", header.as_ref())).collect()
}

fn last_word(name: &str) -> &str {
    name.rsplit("::").next().unwrap()
}

/// Source that compiles only where each name is declared.
fn using(names: &[String]) -> String {
    let namespaces = "std::chrono std::filesystem std::placeholders std::this_thread \
        thrust::cuda thrust::placeholders thrust::random";
    let line = |name: &String| {
        let scope = format!("namespace check_{}", name.replace("::", "_"));
        if namespaces.split(' ').any(|namespace| namespace == name) {
            format!("{scope} = ::{name};\n")
        } else if name.contains("::") {
            format!("{scope} {{ using ::{name}; }}\n")
        } else {
            format!("#ifndef {name}\n{scope} {{ using ::{name}; }}\n#endif\n")
        }
    };
    names.iter().map(line).collect()
}

fn is_of_the_toolkit(header: &str) -> bool {
    header.starts_with("thrust/") || header.starts_with("cub/")
}

/// `compiler` gives a command that doesn't have our headers.
#[track_caller]
fn assert_headers_are_gone(sandbox: &Sandbox, headers: &[String], compiler: impl Fn() -> Command) {
    assert!(!headers.is_empty());
    for header in headers {
        sandbox.write("gone.cpp", including([header]));
        assert_has!(compiler().line("-E gone.cpp").fails().stderr, format!("{header}: No such file"));
    }
}

/// Each name must be in an error's own words, and not just in a line of source that g++ quotes.
#[track_caller]
fn assert_names_are_gone(errors: &str, names: &[String]) {
    assert!(!names.is_empty());
    for name in names {
        assert_has!(errors, format!("error: '{}' ", last_word(name)));
    }
}

#[test]
fn each_name_has_one_remedy() {
    let mut seen = BTreeSet::new();
    for name in names_by_header().into_values().flatten().chain(removed_by("").names) {
        assert!(seen.insert(name.clone()), "{name} is listed twice");
    }
}

#[test]
fn each_successor_has_its_file_and_a_release_that_is_tested_here() {
    let successors: Successors = table("successors.toml");
    assert_eq!(files_in("shims/headers"), successors.header.into_iter().map(|entry| entry.name).collect());
    assert_eq!(files_in("shims/names"), successors.forced.into_iter().map(|entry| entry.file).collect());

    let size = |release| {
        let removed = removed_by(release);
        removed.flags.len() + removed.headers.len()
    };
    assert_eq!(size(""), size("CUDA 12.9") + size("CUDA 13") + size("PyTorch"));
}

#[test]
fn each_standard_header_alone_declares_its_names() {
    let sandbox = Sandbox::new();
    let mut compile = sandbox.command("g++");
    compile.line("-std=c++17 -fsyntax-only");
    for (header, names) in names_by_header().iter().filter(|(header, _)| !is_of_the_toolkit(header)) {
        compile.arg(sandbox.write(format!("{header}.cpp"), including([header]) + &using(names)));
    }
    compile.ok();
}

/// The sources were written for C's headers or for ones that bring those in, and a call with no overload for its
/// argument converts it in silence.
#[test]
fn the_header_of_each_name_of_c_gives_the_overloads_that_cs_own_does() {
    let sandbox = Sandbox::new();
    let start = "extern \"C\" int printf(const char *, ...);
        #define PROBE(name) \\
          template <class T> auto size_##name(T value, int) -> decltype(sizeof name(value)) { return sizeof name(value); } \\
          template <class T> unsigned long size_##name(T, long) { return 0; }
        PROBE(abs) PROBE(fabs) PROBE(sqrt) PROBE(floor) PROBE(isnan)
        #define SIZES(name) printf(#name \" %lu %lu %lu\\n\", size_##name(1.f, 0), size_##name(1., 0), size_##name(1L, 0))
        int main() { SIZES(abs), SIZES(fabs), SIZES(sqrt), SIZES(floor), SIZES(isnan); }";
    sandbox.write("sizes.cpp", start);
    let printed = |options: &[String]| {
        sandbox.command("g++").args(options).line("sizes.cpp -o sizes").ok();
        sandbox.command(sandbox.path("sizes")).ok().stdout
    };
    assert_has!(printed(&["-includemath.h".to_owned()]), "abs 4 8 8\n");
    for header in names_by_header().into_keys() {
        let of_c = header.strip_prefix('c').map(|name| format!("{name}.h"));
        if let Some(of_c) = of_c.filter(|name| Path::new("/usr/include").join(name).exists()) {
            let mended = printed(&Amendment::Include(header.clone()).options());
            assert_eq!(mended, printed(&[format!("-include{of_c}")]), "{header}");
        }
    }
}

/// A compile for each header would take minutes. One compile shows that the names exist, and a search of the
/// header's text shows that each name is under the right one.
fn thrust_and_cub_declare_their_names(part: Part) {
    let sandbox = Sandbox::new();
    let mut headers = names_by_header();
    headers.retain(|header, _| is_of_the_toolkit(header));
    let names: Vec<_> = headers.values().flatten().cloned().collect();
    sandbox.write("names.cu", including(headers.keys()) + &using(&names));
    let word = Regex::new("[A-Za-z0-9_]+").unwrap();

    // The test toolkits of CUDA 11 come from Debian, which packs Thrust and CUB apart.
    for version in part.versions(&["12.0", "13.0", "newest"]) {
        sandbox.command(tools::nvcc(version)).line("-std=c++17 -w -ptx names.cu").ok();
        let include = include_folder(version);
        let mut strays = Vec::new();
        for (header, names) in &headers {
            let read = |folder: &Path| fs::read_to_string(folder.join(header));
            let text = read(&include.join("cccl")).or_else(|_| read(&include)).unwrap();
            let words: BTreeSet<_> = word.find_iter(&text).map(|found| found.as_str()).collect();
            strays.extend(names.iter().filter(|name| !words.contains(last_word(name))));
        }
        // The header of this name only passes it on from another file.
        strays.retain(|name| *name != "thrust::cuda::par");
        assert!(strays.is_empty(), "in CUDA {version}, these are not in their header: {strays:?}");
    }
}
in_core_and_matrix!(thrust_and_cub_declare_their_names);

/// Prints the type and the value of each use of a name that CUDA 13 dropped.
const CUDA_12_PROGRAM: &str = r#"
#include <cmath>
#include <cstdio>
#include <typeinfo>
#include <cuda_runtime_api.h>
#include <surface_functions.h>
#include <texture_fetch_functions.h>
#ifdef __CUDACC__
#include <cub/thread/thread_operators.cuh>
#include <thrust/functional.h>
__global__ void kernel(cudaTextureObject_t texture, cudaSurfaceObject_t surface) {
  float value = thrust::identity<float>()(thrust::identity<>()(tex1Dfetch<float>(texture, 0)));
  surf1Dwrite(cub::Sum()(cub::Max()(value, 1), cub::Min()(value, 2)), surface, 0);
}
#endif
#define SHOW(...) printf("%s: %s %g\n", #__VA_ARGS__, typeid(__VA_ARGS__).name(), double(__VA_ARGS__))
#define TYPE(...) printf("%s: %s\n", #__VA_ARGS__, typeid(__VA_ARGS__).name())
#define CALL(function, ...) printf(#function ": %s %d\n", typeid(function).name(), function(__VA_ARGS__))
int main() {
  size_t limit;
  cudaFuncCache cache;
  CALL(cudaThreadSynchronize);
  CALL(cudaThreadSetLimit, cudaLimitStackSize, 2048);
  CALL(cudaThreadGetLimit, &limit, cudaLimitStackSize);
  CALL(cudaThreadSetCacheConfig, cudaFuncCachePreferL1);
  CALL(cudaThreadGetCacheConfig, &cache);
  CALL(cudaThreadExit);

  const float values[] = {-0.0f, 0.0f, 1.5f, NAN};
  for (float a : values) {
    for (double b : values) {
      SHOW(cub::Max()(a, b)), SHOW(cub::Min()(a, b)), SHOW(CUB_MAX(a, b)), SHOW(CUB_MIN(a, b));
      SHOW(cub::Equality()(a, b)), SHOW(cub::Inequality()(a, b));
    }
  }
  SHOW(cub::Sum()(1, 2.5f)), SHOW(cub::Difference()(1u, 2)), SHOW(cub::Division()(7, 2));

  SHOW(thrust::identity<int>()(2.5)), SHOW(thrust::identity<>()(2.5));
  TYPE(thrust::identity<char>::result_type);
  TYPE(thrust::unary_function<char, int>::argument_type), TYPE(thrust::unary_function<char, int>::result_type);
  using Binary = thrust::binary_function<char, int, float>;
  TYPE(Binary::first_argument_type), TYPE(Binary::second_argument_type), TYPE(Binary::result_type);
}
"#;

#[test]
fn what_cuda_13_dropped_is_gone() {
    let sandbox = Sandbox::new();
    let removed = removed_by("CUDA 13");
    assert_headers_are_gone(&sandbox, &removed.headers, || gxx(&sandbox, "13.0"));

    let headers = including(["cuda_runtime.h", "cub/thread/thread_operators.cuh", "thrust/functional.h"]);
    sandbox.write("gone.cpp", headers + &using(&removed.names));
    assert_names_are_gone(&gxx(&sandbox, "13.0").line("-fsyntax-only gone.cpp").fails().stderr, &removed.names);
}

#[test]
fn a_program_for_cuda_12_prints_the_same_with_the_successors_in_cuda_13() {
    let sandbox = Sandbox::new();
    let removed = removed_by("CUDA 13");
    for name in removed.names.iter().chain(&removed.headers) {
        assert_has!(CUDA_12_PROGRAM, name.as_str());
    }
    sandbox.write("old.cu", CUDA_12_PROGRAM);
    let output_of = |compiler: &mut Command| {
        compiler.line("-o program").ok();
        sandbox.command(sandbox.path("program")).ok().stdout
    };

    let expected = output_of(sandbox.command(tools::nvcc("12.4")).line("old.cu"));
    assert_has!(expected, "cub::Division()(7, 2): i 3\n");
    let mut nvcc = sandbox.command(tools::nvcc("13.0"));
    assert_eq!(output_of(nvcc.args(&removed.flags).arg("-I").arg(our_headers()).arg("old.cu")), expected);
    let mut host = gxx(&sandbox, "13.0");
    host.args(&removed.flags).arg("-I").arg(our_headers()).line("-x c++ old.cu -lcudart_static -ldl -lrt -pthread");
    assert_eq!(output_of(&mut host), expected);
}

/// With no GPU every runtime call fails alike, so the pairs are also checked against NVIDIA's own notes.
#[test]
fn nvidia_names_the_same_successor_for_each_runtime_function() {
    let header = fs::read_to_string(include_folder("12.4").join("cuda_runtime_api.h")).unwrap();
    let note = Regex::new(r"(?s)non-deprecated function ::([A-Za-z]+)\(\).*?CUDARTAPI ([A-Za-z]+)\(").unwrap();
    let theirs = note.captures_iter(&header).map(|found| format!("-D{}={}", &found[2], &found[1]));
    let ours = removed_by("CUDA 13").flags.into_iter().filter(|flag| flag.starts_with("-D"));
    assert_eq!(ours.collect::<BTreeSet<_>>(), theirs.collect());
}

const NVTX_PROGRAM: &str = r#"
#include <cstdio>
#include <typeinfo>
#define TYPE(function) puts(typeid(decltype(function)).name())
int main() {
  TYPE(nvtxMarkA), TYPE(nvtxRangePushA), TYPE(nvtxRangePushEx), TYPE(nvtxRangePop), TYPE(nvtxRangeStartA);
  TYPE(nvtxNameCuDeviceA), TYPE(nvtxNameCudaStreamA), TYPE(nvtxDomainSyncUserDestroy);
  printf("%d %d %d\n", NVTX_EVENT_ATTRIB_STRUCT_SIZE, NVTX_COLOR_ARGB, NVTX_MESSAGE_TYPE_ASCII);
#if NVTX_VERSION >= 3
  return nvtxRangePushA("range") != NVTX_NO_PUSH_POP_TRACKING;
#endif
}
"#;

/// Of the test toolkits only 11.8 has NVTX. Its `nvtx3` folder alone imitates what CUDA 12.9 ships.
#[test]
#[ignore = "tests/run.sh remedies"]
fn the_nvtx_headers_declare_what_they_did_and_need_no_library() {
    let sandbox = Sandbox::new();
    let headers = removed_by("CUDA 12.9").headers;
    sandbox.link("new/nvtx3", include_folder("11.8").join("nvtx3"));
    let without_nvtx_2 = || {
        let mut command = gxx(&sandbox, "13.0");
        command.arg("-Inew");
        command
    };
    assert_headers_are_gone(&sandbox, &headers, without_nvtx_2);

    sandbox.write("ranges.cpp", including(&headers) + NVTX_PROGRAM);
    gxx(&sandbox, "11.8").line("ranges.cpp -o before").ok();
    without_nvtx_2().arg("-idirafter").arg(our_headers()).line("ranges.cpp -ldl -o after").ok();
    let [before, after] = ["before", "after"].map(|name| sandbox.command(sandbox.path(name)).ok().stdout);
    assert_has!(before, "\n48 1 1\n");
    assert_eq!(after, before);
}

/// The smallest headers that reach every place where PyTorch kept one of the old names.
const PYTORCH_HEADERS: [&str; 6] = [
    "ATen/Context.h",
    "ATen/Dispatch.h",
    "ATen/ceil_div.h",
    "THC/THCDeviceUtils.cuh",
    "c10/cuda/CUDAException.h",
    "c10/util/Logging.h",
];

/// Prints what becomes of each old use. `SAME` also fails the program if the new way ends differently.
const OLD_PYTORCH_PROGRAM: &str = r#"
#include <ATen/Context.h>
#include <ATen/Dispatch.h>
#include <c10/util/Logging.h>
#include <sys/wait.h>
#include <unistd.h>
extern THCState *state;

#ifndef __CUDACC__
// With no driver, c10's checks throw when they first count the GPUs. This mocks the runtime's count.
extern "C" cudaError_t cudaGetDeviceCount(int *count) {
  *count = 0;
  return cudaSuccess;
}
#endif

int differences = 0;

template <class Code> std::string outcome(Code code) {
  try {
    code();
    return "passes";
  } catch (const c10::Error &error) {
    return std::string("throws ") + error.what_without_backtrace();
  } catch (const std::runtime_error &error) {
    return std::string("throws ") + error.what();
  }
}

// A failed CHECK_EQ ends the process.
template <class Code> int survives(Code code) {
  if (fork() == 0) {
    signal(SIGABRT, _exit);
    code();
    _exit(0);
  }
  int status;
  wait(&status);
  return status == 0;
}

void same(const char *code, const std::string &before, const std::string &now) {
  printf("%s: %s\n", code, before.c_str());
  if (before != now) printf("DIFFERS FROM: %s\n", now.c_str()), differences++;
}

#define SHOW(code) printf("%s\n", outcome([&] { code; }).c_str())
#define SAME(before, now) same(#before, outcome([&] { before; }), outcome([&] { now; }))
#define COMPARES(check) printf(#check " %d%d%d\n", survives([] { check(1, 2); }), \
                               survives([] { check(2, 2); }), survives([] { check(3, 2); }))

template <class Type> size_t size_of(const Type &type) {
  return AT_DISPATCH_FLOATING_TYPES(type, "size", [&] { return sizeof(scalar_t); });
}

#ifdef __CUDACC__
__global__ void kernel(int *out) { *out = THCCeilDiv(*out, 2) + THCRoundUp(*out, 2); }
#endif

int main() {
  setbuf(stdout, nullptr);
  SAME(AT_CHECK(true, "no"), TORCH_CHECK(true, "no"));
  SAME(AT_CHECK(false, "size ", 3), TORCH_CHECK(false, "size ", 3));
  AT_WARN("careful ", 3);
  COMPARES(CHECK_EQ), COMPARES(CHECK_NE), COMPARES(CHECK_LT);
  COMPARES(CHECK_LE), COMPARES(CHECK_GT), COMPARES(CHECK_GE);
  COMPARES(DCHECK_EQ), COMPARES(DCHECK_NE), COMPARES(DCHECK_LT);
  COMPARES(DCHECK_LE), COMPARES(DCHECK_GT), COMPARES(DCHECK_GE);
  printf("rounded %d %d %d %d\n", THCCeilDiv(8, 4), THCCeilDiv(9, 4), THCRoundUp(8, 4), THCRoundUp(9, 4));

  auto type = [](at::ScalarType scalar) { return at::DeprecatedTypeProperties(at::Backend::CPU, scalar); };
  printf("sizes %zu %zu\n", size_of(type(at::kFloat)), size_of(type(at::kDouble)));
  SAME(size_of(type(at::kInt)), size_of(at::kInt));

  SAME(THCudaCheck(cudaSuccess), C10_CUDA_CHECK(cudaSuccess));
  SAME(THCudaCheck(cudaErrorInvalidValue), C10_CUDA_CHECK(cudaErrorInvalidValue));
  SAME(THCudaCheckWarn(cudaErrorInvalidValue), C10_CUDA_CHECK_WARN(cudaErrorInvalidValue));
  SAME(THCState *started = at::globalContext().lazyInitCUDA(), at::globalContext().lazyInitDevice(at::kCUDA));
  static_assert(std::is_same_v<decltype(!at::globalContext().lazyInitCUDA()), bool>, "it binds as a call does");
  SAME(THCState_getCurrentStream(state), c10::cuda::getCurrentCUDAStream());
  SAME(THCudaMalloc(state, 4), at::globalContext().lazyInitDevice(at::kCUDA));
  SAME(THCudaFree(state, nullptr), c10::cuda::CUDACachingAllocator::raw_delete(nullptr));
  SHOW(THAssert(1 < 2); THArgCheck(true, 1, "no"); THAssert(2 < 1));
  SHOW(THArgCheck(false, 2, "%d rows", 3));
  SHOW(THError("%s of %d", "one", 2));
  return differences;
}
"#;

fn pytorch() -> PathBuf {
    tools::site_packages(&tools::cached("torch")).join("torch")
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn what_pytorch_dropped_is_gone() {
    let sandbox = Sandbox::new();
    let removed = removed_by("PyTorch");
    let compiler = || {
        let mut command = gxx(&sandbox, "12.8");
        command.arg("-I").arg(pytorch().join("include"));
        command
    };
    assert_headers_are_gone(&sandbox, &removed.headers, compiler);

    let dispatch = "void f(at::DeprecatedTypeProperties type) { AT_DISPATCH_FLOATING_TYPES(type, \"f\", [] {}); }\n";
    sandbox.write("gone.cpp", including(PYTORCH_HEADERS) + &using(&removed.names) + dispatch);
    let errors = compiler().line("-fsyntax-only gone.cpp").fails().stderr;
    assert_names_are_gone(&errors, &removed.names);
    assert_has!(errors, "cannot convert 'const at::DeprecatedTypeProperties' to 'c10::ScalarType'");
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn the_old_names_of_pytorch_behave_as_their_successors() {
    let sandbox = Sandbox::new();
    let removed = removed_by("PyTorch");
    for name in &removed.names {
        assert_has!(OLD_PYTORCH_PROGRAM, name.as_str());
    }
    sandbox.write("old.cu", including(&removed.headers) + OLD_PYTORCH_PROGRAM);
    let mended = |mut compiler: Command| {
        compiler.args(&removed.flags).arg("-I").arg(pytorch().join("include")).arg("-I").arg(our_headers());
        compiler
    };
    mended(sandbox.command(tools::nvcc("12.8"))).line("-std=c++17 -w -ptx old.cu").ok();

    let libraries = pytorch().join("lib");
    let mut build = mended(gxx(&sandbox, "12.8"));
    build.line("-x c++ old.cu -o program -lc10 -lc10_cuda -ltorch_cpu -lcudart -rdynamic -L");
    build.arg(&libraries).ok();
    let search = std::env::join_paths([libraries, include_folder("12.8").with_file_name("lib")]).unwrap();
    let done = sandbox.command(sandbox.path("program")).env("LD_LIBRARY_PATH", search).ok();

    for (check, survivals) in [("EQ", "010"), ("NE", "101"), ("LT", "100"), ("LE", "110"), ("GT", "001"), ("GE", "011")]
    {
        assert_has!(done.stdout, format!("\nCHECK_{check} {survivals}\n"), format!("\nDCHECK_{check} {survivals}\n"));
    }
    assert_has!(done.stdout, "3): throws size 3\n", "rounded 2 3 8 12\n", "sizes 4 8\n", "not implemented for 'Int'");
    assert_has!(done.stdout, "THCudaCheck(cudaSuccess): passes\n", "throws CUDA error: invalid argument");
    assert_has!(done.stdout, "throws Assertion `2 < 1' failed. at old.cu:", "throws invalid argument 2: 3 rows at ");
    assert_has!(done.stdout, "throws one of 2 at old.cu:");
    assert_has!(done.stderr, "Warning: careful 3", "CUDA warning: invalid argument");
}
