//! Which versions of PyTorch a requirements list or a project allows.

use std::fs;
use std::path::Path;

use pep440_rs::{Version, VersionSpecifiers};

use super::wanted::package_name;

/// The requirements on PyTorch in one file. Several are taken for alternatives, since they differ in their markers.
#[derive(Default)]
pub struct Limit {
    /// `None` is an address, which may hold any version.
    alternatives: Vec<Option<VersionSpecifiers>>,
}

impl Limit {
    /// Any text that is no requirement on PyTorch is passed over.
    pub fn among<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let read = |text: &str| {
            let requirement = text.split([';', '#', '\\']).next()?.split(" --").next()?.trim();
            let rest = requirement.get("torch".len()..).filter(|_| package_name(requirement) == "torch")?;
            let rest = rest.rsplit(']').next()?.trim_matches([' ', '(', ')']);
            if rest.starts_with('@') { Some(None) } else { rest.parse().ok().map(Some) }
        };
        Self { alternatives: texts.into_iter().filter_map(read).collect() }
    }

    pub fn names_pytorch(&self) -> bool {
        !self.alternatives.is_empty()
    }

    pub fn rules_out(&self, version: &str) -> bool {
        let Ok(version) = version.parse::<Version>() else { return false };
        let mut narrow = self.alternatives.iter().filter(|it| it.as_ref().is_none_or(|it| !it.is_empty())).peekable();
        narrow.peek().is_some() && !narrow.flatten().any(|specifiers| specifiers.contains(&version))
    }

    /// What a project's build needs.
    pub fn of_build(project: &Path) -> Self {
        Self::among(strings_at(&read_toml(&project.join("pyproject.toml")), "build-system", "requires"))
    }

    /// What a project needs once it is installed. A `setup.py` can compute that, so each of its strings counts, and so
    /// does each text file that it names. To see a limit that isn't there only delays the loan.
    pub fn of_use(project: &Path) -> Vec<Self> {
        let read = |name: &str| fs::read_to_string(project.join(name)).unwrap_or_default();
        let [script, settings, manifest] = ["setup.py", "setup.cfg", "pyproject.toml"].map(read);
        let strings = [&script, &settings, &manifest].into_iter().flat_map(|text| text.split(['"', '\'', ' ', '\n']));
        let lists = strings.filter(|string| string.ends_with(".txt")).map(read);
        let mut limits: Vec<Self> = lists.map(|list| Self::among(list.lines())).collect();
        limits.push(Self::among(script.split(['"', '\'', '\n']).chain(settings.lines())));
        limits.push(Self::among(strings_at(&read_toml(&project.join("pyproject.toml")), "project", "dependencies")));
        limits
    }

    /// The versions in a project's `uv.lock`.
    pub fn of_lock(project: &Path) -> Self {
        let lock = read_toml(&project.join("uv.lock"));
        let packages = lock.get("package").and_then(toml::Value::as_array).into_iter().flatten();
        let pin = |it: &toml::Value| Some(format!("{}=={}", it.get("name")?.as_str()?, it.get("version")?.as_str()?));
        Self::among(packages.filter_map(pin).collect::<Vec<_>>().iter().map(String::as_str))
    }
}

/// Whether the project's build requirements name PyTorch, or its `setup.py` imports it.
pub fn builds_with_pytorch(project: &Path) -> bool {
    let imports_it = |line: &str| {
        let mut words = line.split([' ', '\t', '.', ',']).filter(|word| !word.is_empty());
        matches!((words.next(), words.next()), (Some("import" | "from"), Some("torch")))
    };
    Limit::of_build(project).names_pytorch()
        || fs::read_to_string(project.join("setup.py")).is_ok_and(|script| script.lines().any(imports_it))
}

fn read_toml(path: &Path) -> toml::Table {
    toml::from_str(&fs::read_to_string(path).unwrap_or_default()).unwrap_or_default()
}

fn strings_at<'a>(manifest: &'a toml::Table, table: &str, key: &str) -> impl Iterator<Item = &'a str> {
    let list = manifest.get(table).and_then(|table| table.get(key)?.as_array());
    list.into_iter().flatten().filter_map(toml::Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_rules_a_version_out_only_if_no_line_allows_it() {
        for (list, expected) in [
            ("torch==2.4.0", true),
            ("Torch[opt] (>=2.8, <3) # new", true),
            ("torch==2.7.1+cu118 --hash=sha256:0", true),
            ("torch\ntorch~=2.4.0", true),
            ("torch @ file:///torch.whl", true),
            ("torch==2.7.1", false),
            ("torch==2.7.*", false),
            ("torch", false),
            ("torchvision==0.1\ntorch-scatter<1", false),
            ("torch>=2.8 is needed", false),
            ("torch<2.3; sys_platform == 'darwin'\ntorch>=2.3; sys_platform != 'darwin'", false),
        ] {
            assert_eq!(Limit::among(list.lines()).rules_out("2.7.1+cu126"), expected, "{list}");
        }
    }
}
