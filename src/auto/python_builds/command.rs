//! What a command of pip, uv or `python -m build` asks for.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::limits::Limit;
use super::wanted::Wanted;
use crate::auto::build_tool::BuildTool;
use crate::sys::{glob, text};

/// All of pip's options that take a value, and those of uv and `build` that matter here.
const WITH_A_VALUE: &str = "-r --requirement --requirements -c --constraint --constraints --build-constraint \
    --requirements-from-script -e --editable -t --target --platform --python-version --implementation --abi --root \
    --prefix --src --upgrade-strategy -C --config-settings --global-option --build-option --install-option \
    --progress-bar --root-user-action --report --group --all-releases --only-final --no-binary --only-binary -i \
    --index-url --extra-index-url --refresh-package -f --find-links --uploaded-prior-to --python --log \
    --keyring-provider --proxy --retries --timeout --exists-action --trusted-host --cert --client-cert --cache-dir \
    --use-feature --use-deprecated --resume-retries -w --wheel-dir -o --outdir --out-dir --directory --project -p \
    --default-timeout --pypi-url --source --source-dir --source-directory --log-file --local-log";
/// The flags that matter here, and those that would pass for the start of an option with a value.
const FLAGS: &str =
    "--pre --upgrade --no-build-isolation --no-isolation --no-deps --dry-run --require-hashes --no-cache";
pub const REQUIREMENT_FILES: [&str; 3] = ["-r", "--requirement", "--requirements"];
pub const EDITABLE: [&str; 2] = ["-e", "--editable"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Installs the packages that the command names.
    Install,
    /// Installs all that a project needs.
    Sync,
    Wheels,
}

pub struct PipOption {
    pub name: String,
    pub value: Option<OsString>,
    /// The next word, where that is an operand. It is the value if this is an option with one that we don't know.
    pub next_word: Option<OsString>,
}

#[derive(Default)]
pub struct PipArguments {
    pub options: Vec<PipOption>,
    pub operands: Vec<OsString>,
}

impl PipArguments {
    /// A line of a requirements file has the same options as a command.
    pub fn read(words: &[OsString], tool: BuildTool) -> Self {
        let is_a_flag = |name: &str| tool == BuildTool::Setuptools && name == "-w";
        let takes_a_value = |name: &str| WITH_A_VALUE.split(' ').any(|known| known == name) && !is_a_flag(name);
        let (mut read, mut words) = (Self::default(), words.iter().peekable());
        while let Some(word) = words.next() {
            let bytes = word.as_encoded_bytes();
            let (name, attached) = match bytes {
                b"--" => {
                    read.operands.extend(words.by_ref().cloned());
                    break;
                }
                [b'-', b'-', ..] => match bytes.iter().position(|byte| *byte == b'=') {
                    Some(sign) => (&bytes[..sign], Some(&bytes[sign + 1..])),
                    None => (bytes, None),
                },
                [b'-', letters @ ..] => {
                    // As in `-ve.`, a letter that takes a value ends its group.
                    let name_of = |letter: &u8| format!("-{}", char::from(*letter));
                    let flags = letters.iter().take_while(|letter| !takes_a_value(&name_of(letter))).count();
                    let names = letters[..flags].iter().map(name_of);
                    read.options.extend(names.map(|name| PipOption { name, value: None, next_word: None }));
                    let Some((letter, rest)) = letters[flags..].split_first() else { continue };
                    (&[b'-', *letter][..], (!rest.is_empty()).then_some(rest))
                }
                _ => {
                    read.operands.push(word.clone());
                    continue;
                }
            };
            let name = text::of_bytes(name);
            let name = if tool == BuildTool::Pip { in_full(name) } else { name };
            let value =
                attached.map(text::os_string).or_else(|| takes_a_value(&name).then(|| words.next().cloned())?);
            let next_word = words.peek().filter(|next| value.is_none() && !next.as_encoded_bytes().starts_with(b"-"));
            read.options.push(PipOption { name, value, next_word: next_word.map(|next| (*next).clone()) });
        }
        read
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|option| names.contains(&option.name.as_str()))
    }

    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a OsStr> {
        let named = self.options.iter().filter(|option| names.contains(&option.name.as_str()));
        named.filter_map(|option| option.value.as_deref())
    }
}

/// pip takes any start of a long option that no other option shares.
fn in_full(typed: String) -> String {
    let known = || WITH_A_VALUE.split(' ').chain(FLAGS.split(' '));
    let shortest = known().filter(|name| name.starts_with(&typed)).min_by_key(|name| name.len());
    shortest.filter(|_| typed.starts_with("--")).map_or(typed, str::to_owned)
}

pub struct PythonCommand {
    pub tool: BuildTool,
    pub goal: Goal,
    /// The words up to the subcommand, such as `python -m pip install`.
    pub start: Vec<OsString>,
    pub arguments: PipArguments,
    pub wanted: Wanted,
    pub here: PathBuf,
}

impl PythonCommand {
    /// `None` for any other command, `setup.py` among them.
    pub fn of(command: &[OsString]) -> Option<Self> {
        let tool = BuildTool::of(command)?;
        let subcommands: &[&str] = match tool {
            BuildTool::Pip => &["install", "wheel"],
            BuildTool::Uv => &["install", "sync", "add", "build"],
            BuildTool::Setuptools if command.iter().any(|word| word == "-m") => &["build"],
            _ => return None,
        };
        let at = command.iter().position(|word| subcommands.iter().any(|name| word == name))?;
        let goal = match command[at].to_str()? {
            "install" => Goal::Install,
            "sync" | "add" => Goal::Sync,
            _ => Goal::Wheels,
        };
        let (start, rest) = command.split_at(at + 1);
        let mut arguments = PipArguments::read(rest, tool);
        let all = PipArguments::read(command, tool);
        let here: PathBuf = all.values(&["--directory"]).collect();
        if goal == Goal::Sync || (command[at] == "build" && arguments.operands.is_empty()) {
            arguments.operands.insert(0, all.values(&["--project"]).last().unwrap_or(".".as_ref()).to_owned());
        }
        let wanted = Wanted::by(&arguments, &here);
        Some(Self { tool, goal, start: start.to_vec(), arguments, wanted, here })
    }

    /// The words that start the tool itself.
    pub fn launcher(&self) -> &[OsString] {
        let end = if self.tool == BuildTool::Uv { self.start.iter().position(|word| word == "pip") } else { None };
        &self.start[..end.unwrap_or(self.start.len() - 1)]
    }

    /// Whether the command's requirements may leave another PyTorch installed than this version.
    pub fn may_replace_pytorch(&self, version: &str) -> bool {
        let projects = self.wanted.projects().filter(|_| !self.arguments.has(&["--no-deps"]));
        let mut of_projects: Vec<Limit> = projects.flat_map(Limit::of_use).collect();
        of_projects.extend(self.wanted.projects().filter(|_| self.goal == Goal::Sync).map(Limit::of_lock));
        // A target folder gets a PyTorch of its own, whichever one the environment has.
        let has_target = self.arguments.has(&["-t", "--target"]);
        let mut limits = self.wanted.limits.iter().chain(&of_projects);
        limits.any(|limit| limit.rules_out(version) || (has_target && limit.names_pytorch()))
    }

    pub fn is_isolated(&self) -> bool {
        let is_build = self.tool == BuildTool::Setuptools;
        !(self.arguments.has(&["--no-build-isolation", "--no-isolation"]) || (is_build && self.arguments.has(&["-n"])))
    }

    /// Where the command installs, if that is not the Python's own place.
    pub fn other_destination(&self) -> Option<Vec<PathBuf>> {
        let folder = |names| self.arguments.values(names).last().map(|folder| self.here.join(folder));
        if self.arguments.has(&["--dry-run", "--root"]) {
            return Some(Vec::new());
        }
        let below_prefix = || Some(glob(&folder(&["--prefix"])?, "lib*/python*/site-packages"));
        folder(&["-t", "--target"]).map(|target| vec![target]).or_else(below_prefix)
    }

    pub fn wheel_folder(&self) -> PathBuf {
        let named = self.arguments.values(&["-w", "--wheel-dir", "-o", "--outdir", "--out-dir"]).last();
        let usual = || match self.wanted.projects().next() {
            Some(project) if self.tool != BuildTool::Pip => project.join("dist"),
            _ => ".".into(),
        };
        named.map_or_else(usual, |folder| self.here.join(folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_told_from_packages() {
        let words = "-qUe. -f wheels --index-url=u a --pre -rlist -- -b".split(' ').map(OsString::from);
        let read = PipArguments::read(&words.collect::<Vec<_>>(), BuildTool::Pip);
        let shown =
            |option: &PipOption| format!("{}:{}", option.name, text::list(option.value.iter().map(text::of), ""));
        assert_eq!(
            text::list(read.options.iter().map(shown), " "),
            "-q: -U: -e:. -f:wheels --index-url:u --pre: -r:list"
        );
        assert_eq!(read.operands, ["a", "-b"]);
    }
}
