//! What a file named nvcc is: the toolkit's own program, or something in front of it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::advice::{Error, ErrorKind};
use crate::sys::{Environment, is_same_file, quoted, read_start, text};
use crate::variables;

const CACHES: [&str; 2] = ["ccache", "sccache"];
/// The kernel's own limit.
const MOST_LINKS: usize = 40;
const LONGEST_FORWARDER: u64 = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiler {
    /// What to run.
    pub path: PathBuf,
    /// The toolkit's own nvcc. `None` behind a wrapper, which may lead elsewhere each time.
    pub program: Option<PathBuf>,
}

impl Compiler {
    /// nvcc looks for `nvcc.profile` beside the path that it was called by, and resolves no link.
    /// So links are followed up to the first place that has a profile, and no further: a package
    /// manager's merged view works only from there.
    pub fn inspect(path: &Path) -> io::Result<Self> {
        let mut path = with_real_folder(path)?;
        for _ in 0..MOST_LINKS {
            if has_profile(&path) {
                break;
            }
            let Ok(target) = fs::read_link(&path) else { break };
            let next = with_real_folder(&path.with_file_name(target))?;
            // A program like distcc tells what to do by the name that it was called by.
            if next.file_name() != path.file_name() && !has_profile(&dunce::canonicalize(&next)?) && !is_script(&next) {
                break;
            }
            path = next;
        }
        let program = if is_program(&path) { Some(path.clone()) } else { forwarded_program(&path) };
        Ok(Self { path, program })
    }

    pub fn at(path: &Path) -> Result<Self, Error> {
        Self::inspect(path).map_err(|cause| Error::io("read", path, &cause))
    }

    /// A path that is equal for two ways to reach one toolkit.
    pub fn identity(&self) -> &Path {
        self.program.as_deref().unwrap_or(&self.path)
    }

    pub fn guard_against_loops(&self, environment: &mut Environment) {
        if self.program.is_none() {
            Chain::extend(environment, &self.path);
        }
    }

    /// The command that runs this nvcc as a child.
    pub fn command(&self, environment: &Environment) -> Command {
        let mut environment = environment.clone();
        self.guard_against_loops(&mut environment);
        // Shells and `execvp` take text with no `#!` for a script, and `spawn` doesn't.
        let head = read_start(&self.path, LONGEST_FORWARDER);
        if cfg!(unix) && !head.is_empty() && !head.starts_with("#!") && !head.contains('\0') {
            let mut command = environment.command("/bin/sh");
            command.arg(&self.path);
            return command;
        }
        environment.command(&self.path)
    }

    pub fn cannot_run(&self, cause: &io::Error) -> Error {
        Error::io("run the real nvcc,", &self.path, cause).kind(ErrorKind::CannotRun).hint(
            "check its permissions, and that it is built for this machine; \
                 or choose another with --nvcc or NVCC_SHIM_NVCC",
        )
    }
}

/// Whether this is ccache or sccache under nvcc's name. They run the next nvcc on PATH, which is us.
pub fn is_compiler_cache(path: &Path, environment: &Environment) -> bool {
    let Ok(real) = dunce::canonicalize(path) else { return false };
    if has_profile(&real) {
        return false;
    }
    let is_hard_link_to = |cache: &str| environment.find_program(cache).is_some_and(|cache| is_same_file(cache, &real));
    CACHES.into_iter().any(|cache| real.file_stem() == Some(cache.as_ref()) || is_hard_link_to(cache))
}

fn with_real_folder(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
    Ok(dunce::canonicalize(folder)?.join(name))
}

fn has_profile(path: &Path) -> bool {
    path.with_file_name("nvcc.profile").is_file()
}

fn is_program(path: &Path) -> bool {
    has_profile(path) && path.is_file() && !is_script(path)
}

fn is_script(path: &Path) -> bool {
    read_start(path, 2) == "#!"
}

fn forwarded_program(script: &Path) -> Option<PathBuf> {
    let text = Some(read_start(script, LONGEST_FORWARDER)).filter(|text| (text.len() as u64) < LONGEST_FORWARDER)?;
    with_real_folder(forwards_to(&text)?.as_ref()).ok().filter(|program| is_program(program))
}

/// The target of a script that is only `exec /fixed/path "$@"`, as Debian's `/usr/bin/nvcc` is.
fn forwards_to(script: &str) -> Option<&str> {
    let mut lines = script.strip_prefix("#!")?.lines().skip(1).map(str::trim);
    let mut commands = lines.by_ref().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let path = commands.next()?.strip_prefix("exec ")?.strip_suffix(" \"$@\"")?;
    (commands.next().is_none() && path.starts_with('/') && quoted(path) == path).then_some(path)
}

/// The wrappers that a compile has passed through, so that a wrapper which calls us back is not run again.
#[derive(Debug, Default)]
pub struct Chain(Vec<PathBuf>);

impl Chain {
    pub fn read(environment: &Environment) -> Self {
        let packed = environment.get(variables::CHAIN).map(text::of).unwrap_or_default();
        Self(packed.split_terminator(',').map(|path| text::unpack(path).into()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.0.iter().any(|visited| visited == path)
    }

    /// Notes this shim and the wrapper that it is about to run. Another copy of the shim looks
    /// like any wrapper, and must not take this one for the real nvcc.
    pub fn extend(environment: &mut Environment, wrapper: &Path) {
        let Self(mut paths) = Self::read(environment);
        paths.extend(std::env::current_exe());
        paths.push(wrapper.to_owned());
        environment.set(variables::CHAIN, text::list(paths.iter().map(text::pack), ","));
    }

    pub fn loop_error(&self) -> Error {
        let steps = self.0.iter().cloned().chain(std::env::current_exe());
        Error::new("every nvcc that was found leads back to the shim, in a loop")
            .kind(ErrorKind::CannotRun)
            .detail(text::list(steps.map(text::of), " -> "))
            .hint("name the toolkit's own nvcc with --nvcc or NVCC_SHIM_NVCC")
    }
}

#[cfg(test)]
mod tests {
    use super::forwards_to;

    #[test]
    fn only_a_fixed_exec_is_a_forwarder() {
        assert_eq!(forwards_to("#!/bin/sh\n\n# why\nexec /opt/cuda/bin/nvcc \"$@\"\n"), Some("/opt/cuda/bin/nvcc"));
        for script in [
            "#!/bin/sh\nexec $CUDA_HOME/bin/nvcc \"$@\"",
            "#!/bin/sh\nexec /opt/$V/nvcc \"$@\"",
            "#!/bin/sh\nexec /opt/nvcc -ccbin g++-9 \"$@\"",
            "#!/bin/sh\n[ -n \"$A\" ] && exec /b/nvcc \"$@\"\nexec /opt/nvcc \"$@\"",
        ] {
            assert_eq!(forwards_to(script), None, "{script}");
        }
    }
}
