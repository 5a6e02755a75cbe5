//! Tells CUDA's files from their neighbours in folders that are shared, like `/usr/include`.

use crate::cuda::Part;
use crate::toolkit::contents::system_has;

const PROGRAMS: [&str; 13] = [
    "__nvcc_device_query",
    "bin2c",
    "crt",
    "cu++filt",
    "cudafe++",
    "cuobjdump",
    "fatbinary",
    "ncu",
    "nvdisasm",
    "nvlink",
    "nvprune",
    "ptxas",
    "tileiras",
];

/// How the names of the debuggers and profilers start.
const OTHER_PROGRAMS: [&str; 8] =
    ["compute-sanitizer", "cuda-gdb", "cuda-memcheck", "ncu-", "nsight", "nsys", "nvprof", "nvvp"];

/// How the names of libraries start, after `lib`. Their headers start the same way.
const LIBRARIES: [&str; 27] = [
    "cublas",
    "cuda",
    "cudla",
    "cudnn",
    "cudss",
    "cufft",
    "cufile",
    "cufilt",
    "cuinj",
    "culibos",
    "cupti",
    "curand",
    "cusolver",
    "cusparse",
    "cutensor",
    "nccl",
    "npp",
    "nvblas",
    "nvfatbin",
    "nvjitlink",
    "nvjpeg",
    "nvperf",
    "nvptxcompiler",
    "nvrtc",
    "nvshmem",
    "nvtoolsext",
    "nvvm",
];

const OTHER_HEADERS: [&str; 25] = [
    "builtin_types.",
    "cccl",
    "channel_descriptor.",
    "common_functions.",
    "cooperative_groups",
    "cucomplex.",
    "device_",
    "driver_",
    "fatbinary",
    "generated_cu",
    "generated_nv",
    "host_config.",
    "host_defines.",
    "library_types.",
    "math_constants.",
    "math_functions.",
    "mma.",
    "nv_decode.",
    "nvfunctional",
    "nvml.",
    "nvtx",
    "sm_",
    "surface_",
    "texture_",
    "vector_",
];

const HEADER_FOLDERS: [&str; 4] = ["crt", "cub", "nv", "thrust"];

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    starts.iter().any(|start| name.starts_with(start))
}

pub fn is_program(name: &str) -> bool {
    PROGRAMS.contains(&name.strip_suffix(std::env::consts::EXE_SUFFIX).unwrap_or(name))
        || starts_with_any(name, &OTHER_PROGRAMS)
}

/// Others make OpenCL too, and the toolkit's must not hide the one that the system has.
fn is_our_opencl(name: &str) -> bool {
    Part::named("opencl").is_some_and(|opencl| opencl.owns(name) && !system_has(opencl))
}

pub fn is_header(name: &str) -> bool {
    HEADER_FOLDERS.contains(&name)
        || is_our_opencl(name)
        || starts_with_any(name, &LIBRARIES)
        || starts_with_any(name, &OTHER_HEADERS)
}

pub fn is_library(name: &str) -> bool {
    name == "stubs" || is_our_opencl(name) || starts_with_any(name.strip_prefix("lib").unwrap_or(name), &LIBRARIES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_are_left_out() {
        assert!(["cuda_runtime.h", "cuComplex.h", "crt", "cudnn.h"].into_iter().all(is_header));
        assert!(!["stdlib.h", "curses.h", "curl", "cups", "nvme"].into_iter().any(is_header));
        assert!(["libcudart.so.12", "libnvJitLink.so", "cudart64_12.dll"].into_iter().all(is_library));
        assert!(!["libstdc++.so.6", "libcurl.so", "libnvme.so"].into_iter().any(is_library));
        assert!(["ptxas", "compute-sanitizer", "ncu", "nsys-ui"].into_iter().all(is_program));
        assert!(!["python", "ncursesw6-config", "gcc", "nvcc", "nvcc.profile"].into_iter().any(is_program));
    }
}
