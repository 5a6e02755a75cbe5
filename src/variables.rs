//! The names of our own variables. `docs/reference.md` describes the ones that users set.

pub const CHANNEL: &str = "NVCC_SHIM_CHANNEL";
pub const GPUS: &str = "NVCC_SHIM_GPUS";
pub const LOG: &str = "NVCC_SHIM_LOG";
pub const MODE: &str = "NVCC_SHIM_MODE";
pub const NVCC: &str = "NVCC_SHIM_NVCC";
pub const OFFLINE: &str = "NVCC_SHIM_OFFLINE";
pub const PRUNE: &str = "NVCC_SHIM_PRUNE";
pub const QUIET: &str = "NVCC_SHIM_QUIET";
pub const REDIST: &str = "NVCC_SHIM_REDIST";
pub const TRACE: &str = "NVCC_SHIM_TRACE";

// Our processes pass the rest to each other. They are private, and any release may change them.

/// Makes this program the child that loads the driver.
pub const ASK_DRIVER: &str = "_NVCC_SHIM_ASK_DRIVER";
/// Tells each compile that `--auto` prepared the build.
pub const AUTO: &str = "_NVCC_SHIM_AUTO";
/// The other toolkits that a failed compile may be tried with, as JSON.
pub const CANDIDATES: &str = "_NVCC_SHIM_CANDIDATES";
/// The wrappers that a compile has passed through.
pub const CHAIN: &str = "_NVCC_SHIM_CHAIN";
/// The GPUs, the driver's release, and where they were seen from, with `@` between.
pub const DETECTED: &str = "_NVCC_SHIM_DETECTED";
/// Names the file in which the compiles of a run report.
pub const EVENTS: &str = "_NVCC_SHIM_EVENTS";
/// Tells the children of a Python package's build that they belong to one.
pub const IN_A_BUILD: &str = "_NVCC_SHIM_IN_A_BUILD";
/// The lessons that the compiles of a run must heed, as JSON.
pub const LESSONS: &str = "_NVCC_SHIM_LESSONS";
/// The folder with the terms on which isolated builds get the installed PyTorch.
pub const LOAN: &str = "_NVCC_SHIM_LOAN";
/// The bytes that `--memory` lets the compiles of a run share.
pub const MEMORY: &str = "_NVCC_SHIM_MEMORY";
/// Tells each compile of `--libraries none`.
pub const NO_LIBRARIES: &str = "_NVCC_SHIM_NO_LIBRARIES";
/// The major that a Python build's setuptools must stay below, a comma, and the folder of one that does.
pub const OLDER_SETUPTOOLS: &str = "_NVCC_SHIM_OLDER_SETUPTOOLS";
/// Set while CMake configures, by `shims/cmake/project_hook.cmake`.
pub const PROBING: &str = "_NVCC_SHIM_PROBING";
/// The Python whose wheels a compile may borrow from.
pub const PYTHON: &str = "_NVCC_SHIM_PYTHON";
/// The GPUs that an activation prunes for, and has told ccache of.
pub const PRUNED_FOR: &str = "_NVCC_SHIM_PRUNED_FOR";
/// Tells the children of an isolated build that it has imported the installed PyTorch.
pub const PYTORCH_IS_LENT: &str = "_NVCC_SHIM_PYTORCH_IS_LENT";
/// The GPUs that a Python build is to see, as in `80,89`.
pub const SHOWN_GPUS: &str = "_NVCC_SHIM_SHOWN_GPUS";
/// The folder of the MSVC toolset that `--auto` chose.
pub const TOOLSET: &str = "_NVCC_SHIM_TOOLSET";
/// Marks the run that is the trial of one compile, and holds the lessons to try, as JSON.
pub const TRIAL: &str = "_NVCC_SHIM_TRIAL";
/// A format number, a comma, and the steps of an activation as JSON in base64, which no shell expands.
pub const UNDO: &str = "_NVCC_SHIM_UNDO";
