//! What a command of pip, uv or `python -m build` asks for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::requirements::{Limit, Requirements};
use crate::build::words::{CommandOption, Words};
use crate::sys::{glob, text};

const PIP_VALUES: &str = "-r --requirement -c --constraint --build-constraint --requirements-from-script -e --editable \
    -t --target --platform --python-version --implementation --abi --root --prefix --src --upgrade-strategy -C \
    --config-settings --global-option --build-option --install-option --progress-bar --root-user-action --report \
    --group --all-releases --only-final --no-binary --only-binary -i --index-url --extra-index-url --refresh-package \
    -f --find-links --uploaded-prior-to --python --log --keyring-provider --proxy --retries --timeout \
    --default-timeout --exists-action --trusted-host --cert --client-cert --cache-dir --use-feature --use-deprecated \
    --resume-retries -w --wheel-dir";
/// The flags of pip's that matter here, and those that would pass for the start of an option with a value.
const PIP_FLAGS: &str = "--pre --upgrade --no-build-isolation --no-deps --dry-run --require-hashes";
/// uv has these beside pip's.
const UV_VALUES: &str = "--requirements --constraints -b --build-constraints --override --overrides -o --out-dir -p \
    --directory --project --package --extra --index --default-index --index-strategy --link-mode --color -P \
    --upgrade-package --reinstall-package --no-build-isolation-package --config-file --config-setting \
    --torch-backend --prerelease --resolution --exclude-newer --python-platform";
const BUILD_VALUES: &str = "-o --outdir -C --config-setting --installer";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frontend {
    Pip,
    Uv,
    /// `python -m build`.
    Build,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Installs the packages that the command names.
    Install,
    /// Installs all that a project needs.
    Sync,
    Wheels,
}

impl Frontend {
    pub fn takes_a_value(self, option: &str) -> bool {
        let lists: &[&str] = match self {
            Self::Pip => &[PIP_VALUES],
            Self::Uv => &[PIP_VALUES, UV_VALUES],
            Self::Build => &[BUILD_VALUES],
        };
        lists.iter().flat_map(|list| list.split(' ')).any(|known| known == self.in_full(option))
    }

    /// pip takes any start of a long option that no other option shares.
    fn in_full(self, option: &str) -> &str {
        let may_be_short = self == Self::Pip && option.starts_with("--");
        let known = PIP_VALUES.split(' ').chain(PIP_FLAGS.split(' '));
        known.filter(|name| may_be_short && name.starts_with(option)).min_by_key(|name| name.len()).unwrap_or(option)
    }

    pub fn read(self, words: &[OsString]) -> Words {
        self.read_with(words, |_| false)
    }

    /// `has_a_value` tells of the options that we don't know.
    pub fn read_with(self, words: &[OsString], has_a_value: impl Fn(&str) -> bool) -> Words {
        let mut read = Words::read(words, |option| self.takes_a_value(option) || has_a_value(option));
        read.options.iter_mut().for_each(|option| option.name = self.in_full(&option.name).to_owned());
        read
    }

    fn goal_of(self, subcommand: &[OsString]) -> Option<Goal> {
        match (self, &*text::list(subcommand.iter().map(text::of), " ")) {
            (Self::Pip, "install") | (Self::Uv, "pip install") => Some(Goal::Install),
            (Self::Uv, "sync" | "add" | "pip sync") => Some(Goal::Sync),
            (Self::Pip, "wheel") | (Self::Uv, "build") | (Self::Build, "") => Some(Goal::Wheels),
            _ => None,
        }
    }
}

pub struct PythonCommand {
    pub frontend: Frontend,
    pub goal: Goal,
    /// The words that start the tool, such as `python -m pip`.
    pub program: Vec<OsString>,
    /// The tool's own options, and the subcommand.
    pub subcommand: Vec<OsString>,
    pub arguments: Vec<OsString>,
    /// The options from anywhere in the command, and the operands after the subcommand.
    pub words: Words,
    pub requirements: Requirements,
    pub here: PathBuf,
}

impl PythonCommand {
    /// `None` for a subcommand that builds nothing.
    pub fn of(frontend: Frontend, program: &[OsString], rest: &[OsString]) -> Option<Self> {
        let goal_at = |end: usize| Some((end, frontend.goal_of(&frontend.read(&rest[..end]).operands)?));
        let (end, goal) = (0..=rest.len()).find_map(goal_at)?;
        let (subcommand, arguments) = rest.split_at(end);
        let mut words = Words { options: frontend.read(rest).options, operands: frontend.read(arguments).operands };
        let here: PathBuf = words.values(&["--directory"]).collect();
        if goal == Goal::Sync && frontend.read(subcommand).operands.len() > 1 {
            // The operands of `uv pip sync` are requirements files.
            let files = words.operands.drain(..).map(|file| CommandOption { name: "-r".into(), value: Some(file) });
            words.options.extend(files);
        } else if goal == Goal::Sync || (goal == Goal::Wheels && frontend != Frontend::Pip && words.operands.is_empty())
        {
            let project = words.values(&["--project"]).last().unwrap_or(".".as_ref());
            words.operands.insert(0, Path::new(".").join(project).into());
        }
        let requirements = Requirements::of(&words, &here);
        let (program, subcommand, arguments) = (program.into(), subcommand.into(), arguments.into());
        Some(Self { frontend, goal, program, subcommand, arguments, words, requirements, here })
    }

    pub fn is_isolated(&self) -> bool {
        let is_build = self.frontend == Frontend::Build;
        !(self.words.has(&["--no-build-isolation", "--no-isolation"]) || (is_build && self.words.has(&["-n"])))
    }

    /// Whether a local project's build requires another PyTorch than this version.
    pub fn builds_with_another_pytorch(&self, version: &str) -> bool {
        self.requirements.projects().any(|project| Limit::of_build(project).rules_out(version))
    }

    /// Whether the command's requirements may leave another PyTorch installed than this version.
    pub fn may_replace_pytorch(&self, version: &str) -> bool {
        let projects = self.requirements.projects().filter(|_| !self.words.has(&["--no-deps"]));
        let mut of_projects: Vec<Limit> = projects.flat_map(Limit::of_use).collect();
        of_projects.extend(self.requirements.projects().filter(|_| self.goal == Goal::Sync).map(Limit::of_lock));
        // A target folder gets a PyTorch of its own, whichever one the environment has.
        let has_target = self.words.has(&["-t", "--target"]);
        let mut limits = self.requirements.limits.iter().chain(&of_projects);
        limits.any(|limit| limit.rules_out(version) || (has_target && limit.names_pytorch()))
    }

    /// Where the command installs, if that is not the Python's own place.
    pub fn other_destination(&self) -> Option<Vec<PathBuf>> {
        let folder = |names| self.words.values(names).last().map(|folder| self.here.join(folder));
        if self.words.has(&["--dry-run", "--root"]) {
            return Some(Vec::new());
        }
        let below_prefix = || Some(glob(&folder(&["--prefix"])?, "lib*/python*/site-packages"));
        folder(&["-t", "--target"]).map(|target| vec![target]).or_else(below_prefix)
    }

    pub fn wheel_folder(&self) -> PathBuf {
        let named = self.words.values(&["-w", "--wheel-dir", "-o", "--outdir", "--out-dir"]).last();
        let usual = || match self.requirements.projects().next() {
            Some(project) if self.frontend != Frontend::Pip => project.join("dist"),
            _ => ".".into(),
        };
        named.map_or_else(usual, |folder| self.here.join(folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pip_takes_the_start_of_an_option() {
        let words = "--pre a --no-dep --default-t 100 --targ=t b".split(' ').map(OsString::from);
        let read = Frontend::Pip.read(&words.collect::<Vec<_>>());
        let names: Vec<&str> = read.options.iter().map(|option| option.name.as_str()).collect();
        assert_eq!(names, ["--pre", "--no-deps", "--default-timeout", "--target"]);
        assert_eq!(read.operands, ["a", "b"]);
    }
}
