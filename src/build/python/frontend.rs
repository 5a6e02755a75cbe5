//! The options and the subcommands of pip, uv and `python -m build`.

use std::ffi::OsString;

use crate::build::words::Words;
use crate::sys::text;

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

    pub fn goal_of(self, subcommand: &[OsString]) -> Option<Goal> {
        match (self, &*text::list(subcommand.iter().map(text::of), " ")) {
            (Self::Pip, "install") | (Self::Uv, "pip install") => Some(Goal::Install),
            (Self::Uv, "sync" | "add" | "pip sync") => Some(Goal::Sync),
            (Self::Pip, "wheel") | (Self::Uv, "build") | (Self::Build, "") => Some(Goal::Wheels),
            _ => None,
        }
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
