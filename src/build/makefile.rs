//! What the text of a Makefile says about its toolkit, and what make's own database adds to that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::sys::text;
use crate::toolkit::prefix::Prefix;

pub struct Makefile(pub String);

impl Makefile {
    /// The name and the value of each line like `NAME ?= value`.
    fn defaults(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| {
            let (name, value) = line.split('#').next()?.split_once("?=")?;
            Some((name.trim().trim_start_matches("export ").trim(), value.trim().trim_matches('"')))
        })
    }

    /// The name and the value of each line that sets a variable or adds to it.
    fn assignments(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.0.lines().filter(|line| !line.starts_with('\t')).filter_map(|line| {
            let (before, value) = line.split('#').next()?.split_once('=')?;
            Some((before.trim_end_matches([':', '?', '+']).split_whitespace().last()?, value.trim()))
        })
    }

    /// Overrides for the makes that a dry run doesn't reach, since a recipe starts them as plain `make`. `root` is the
    /// toolkit that the build has missed. Each makefile comes with its path.
    pub fn overrides(all: &[(PathBuf, Self)], root: &str, ours: &str) -> String {
        let is_the_root = |value: &str| value.trim_matches('"').trim_end_matches('/') == root && root.contains("cuda");
        let is_no_toolkit =
            |value: &str| value.starts_with('/') && value.contains("cuda") && !Path::new(value).exists();
        let mut lines = BTreeSet::new();
        for (path, makefile) in all {
            let is_read_first = ["Makefile", "makefile", "GNUmakefile"].iter().any(|name| path.ends_with(name));
            let folder = path.parent().and_then(Path::to_str).filter(|_| is_read_first);
            for (name, value) in makefile.assignments() {
                let is_its = |(other, _): &(&str, &str)| *other == name;
                let mut everywhere = all.iter().flat_map(|(_, other)| other.assignments()).filter(is_its);
                // An override would drop what an included file adds.
                let may_be_added_to = makefile.0.contains("include ") && everywhere.clone().count() > 1;
                if is_the_root(value) && everywhere.all(|(_, other)| is_the_root(other) || is_no_toolkit(other)) {
                    // Any make may include this file, and none has another use for the name.
                    lines.insert(format!("override {name} = {ours}\n"));
                } else if (is_the_root(value) || value.contains(&format!("{root}/bin/nvcc")))
                    && makefile.assignments().filter(is_its).count() == 1
                    && !value.ends_with('\\')
                    && !may_be_added_to
                {
                    lines.extend(folder.and_then(|folder| override_in(folder, name, &value.replace(root, ours))));
                }
            }
        }
        lines.into_iter().collect()
    }

    /// Some Makefiles use a name like `CUDA_DIR` as a switch, or for a folder of their own sources.
    pub fn has_another_use_for(&self, name: &str) -> bool {
        let is_relative = |value: &str| value.starts_with(|first: char| first.is_alphanumeric() || first == '.');
        self.0.lines().any(|line| line.split_whitespace().eq(["ifdef", name]))
            || self.defaults().any(|(other, value)| other == name && is_relative(value))
    }

    /// The variables whose default is a toolkit's usual folder.
    pub fn toolkit_variables(&self) -> Vec<&str> {
        let usual = text::regex(r"^/(?:usr/local|opt)/cuda[-\d.]*/?$");
        let names = self.defaults().filter(|(_, value)| usual.is_match(value)).map(|(name, _)| name);
        names.filter(|name| !self.has_another_use_for(name)).collect()
    }

    /// The folders like `../obj` and `.build`, which a search below the working folder would miss.
    pub fn outlying_build_folders(&self) -> Vec<&str> {
        let folder = text::regex(r"[\s=]((?:(?:\.\./)+\.?|\.)(?:build|objs?|objects|bin|lib|out))\b");
        folder.captures_iter(&self.0).filter_map(|found| Some(found.get(1)?.as_str())).collect()
    }

    /// Each variable through which the Makefile calls nvcc, with the folder that it defaults to.
    pub fn default_toolkits(&self) -> impl Iterator<Item = (&str, &Path)> {
        let leads_to_nvcc = |name: &str| {
            [format!("$({name})/bin/nvcc"), format!("${{{name}}}/bin/nvcc")].iter().any(|call| self.0.contains(call))
        };
        let found = self.defaults().filter(move |(name, value)| value.starts_with('/') && leads_to_nvcc(name));
        found.map(|(name, value)| (name, Path::new(value)))
    }
}

/// What `make -p` prints of one make.
pub struct Database<'a> {
    folder: &'a str,
    text: &'a str,
}

/// A variable of make's that leads to a toolkit.
pub struct HardCoded<'a> {
    pub name: &'a str,
    value: &'a str,
    /// The toolkit's folder, within the value.
    pub root: &'a str,
}

impl<'a> Database<'a> {
    /// Gives the database of a make and of each of its sub-makes, and the recipes that they printed between those.
    pub fn all_in(printed: &'a str) -> (Vec<Self>, String) {
        let mut pieces = printed.split("# Make data base, printed on");
        let (mut databases, mut recipes) = (Vec::new(), pieces.next().unwrap_or_default().to_owned());
        for (text, after) in pieces.filter_map(|piece| piece.split_once("# Finished Make data base")) {
            let folder = text.lines().find_map(|line| line.strip_prefix("CURDIR := "));
            databases.extend(folder.map(|folder| Self { folder, text }));
            recipes += after;
        }
        (databases, recipes)
    }

    /// The files that make came to, and has a recipe for. A blank line ends each file's entry.
    pub fn targets(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.text.split("\n\n");
        let made = entries
            .filter(|entry| entry.contains("#  recipe to execute") && entry.contains("#  File has been updated"));
        let names = made.filter_map(|entry| entry.lines().find(|line| !line.starts_with('#'))?.split(':').next());
        names.map(|name| Path::new(self.folder).join(name))
    }

    /// A line says where a variable came from, and the next is its definition.
    pub fn hard_coded(&self) -> Vec<HardCoded<'a>> {
        let database = self.text;
        let lines: Vec<&str> = database.lines().collect();
        let definitions = lines.windows(2).filter(|pair| pair[0].starts_with("# makefile (from"));
        let definitions =
            definitions.filter_map(|pair| pair[1].split_once(" = ").or_else(|| pair[1].split_once(" := ")));
        // A line like `a: NVCC += -DA` is for one goal, and an override would drop what it adds.
        let is_for_all_goals = |name: &str| !name.contains([':', ' ']) && !database.contains(&format!(": {name} "));
        let definitions = definitions.filter(|(name, _)| is_for_all_goals(name));
        let definitions: Vec<(&str, &str)> = definitions.map(|(name, value)| (name, value.trim())).collect();

        let of_nvcc = |word: &'_ str| {
            word.trim_matches('"').strip_suffix("/bin/nvcc").map(|root| root.trim_end_matches('/').len())
        };
        let mut roots: Vec<&str> = Vec::new();
        for (name, value) in &definitions {
            let words = value.split_whitespace().map(|word| word.trim_matches('"'));
            roots.extend(words.filter_map(|word| word.get(..of_nvcc(word)?)));
            let is_a_root = [format!("$({name})/bin/nvcc"), format!("${{{name}}}/bin/nvcc")]
                .iter()
                .any(|used| database.contains(used));
            roots.extend(is_a_root.then(|| value.trim_matches('"').trim_end_matches('/')));
        }
        // `/usr` holds more than a toolkit, so only the path of its nvcc may change.
        let holds = |value: &str, root: &str| {
            let is_its_nvcc = value.contains(&format!("{root}/bin/nvcc"));
            root.starts_with('/')
                && (is_its_nvcc || (value.trim_matches('"').trim_end_matches('/') == root && root != "/usr"))
        };
        let found = definitions.into_iter().filter_map(|(name, value)| {
            Some(HardCoded { name, value, root: roots.iter().find(|root| holds(value, root))? })
        });
        found.filter(|found| Prefix::at(found.root.as_ref()).is_none()).collect()
    }

    /// The lines of a makefile that put `ours` in place of each hard-coded toolkit, folder by folder.
    pub fn overrides(databases: &[Self], ours: &str) -> String {
        let mut values = BTreeMap::<_, Vec<String>>::new();
        for database in databases {
            for HardCoded { name, value, root } in database.hard_coded() {
                let value = value.replace(root, ours).replace('#', r"\#");
                values.entry((database.folder, name)).or_default().push(value);
            }
        }
        // Two makefiles in one folder may give a variable different flags, and one override can't keep both.
        values.retain(|_, all| all.iter().all(|value| *value == all[0]));
        values.iter().filter_map(|((folder, name), all)| override_in(folder, name, &all[0])).collect()
    }
}

/// `None` for a folder whose name make would read as its own syntax.
fn override_in(folder: &str, name: &str, value: &str) -> Option<String> {
    let lines = format!("ifeq \"$(CURDIR)\" \"{folder}\"\noverride {name} = {value}\nendif\n");
    (!folder.contains(['"', '$', '#'])).then_some(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_variable_whose_default_is_a_toolkit_names_one() {
        let text = "CUDA ?= /usr/local/cuda-10.0/ # mine\nCUDA_DIR ?= src/cuda\nLIBS ?= /usr/local/cuda/lib64\n\
            ifdef GPU\nendif\nGPU ?= /opt/cuda\nexport SDK?=/opt/cuda\r\nNVCC = $(SDK)/bin/nvcc\n";
        let makefile = Makefile(text.to_owned());
        assert_eq!(makefile.toolkit_variables(), ["CUDA", "SDK"]);
        assert_eq!(["CUDA", "CUDA_DIR", "GPU"].map(|name| makefile.has_another_use_for(name)), [false, true, true]);
        assert_eq!(makefile.default_toolkits().collect::<Vec<_>>(), [("SDK", Path::new("/opt/cuda"))]);
    }

    #[test]
    fn the_variables_that_lead_to_nvcc_are_found() {
        let defined = |line: &str| format!("# makefile (from 'Makefile', line 1)\n{line}\n");
        let lines = [
            "NVCC := /opt/cuda/bin/nvcc -O2",
            "SDK = /usr/local/cuda/",
            "CU = $(SDK)/bin/nvcc",
            "PREFIX = /usr/local",
            "PLAIN = nvcc",
            "a: ONE = /opt/cuda/bin/nvcc",
            "MORE = /opt/cuda/bin/nvcc",
            "a: MORE += -DA",
        ];
        let database = lines.map(defined).concat() + "# environment\nOWN = /home/cuda/bin/nvcc\n";
        let found: Vec<_> = Database { folder: "/", text: &database }
            .hard_coded()
            .iter()
            .map(|found| (found.name, found.root))
            .collect();
        assert_eq!(found, [("NVCC", "/opt/cuda"), ("SDK", "/usr/local/cuda")]);
    }
}
