//! What the text of a Makefile says about its toolkit.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::sys::text;

/// The short options of make and ninja that take the rest of their word, or the next word.
const WITH_A_VALUE: &str = "CEIOWfjlo";

pub struct Makefile(String);

/// The values of one option, as in `-C a`, `-Ca`, `-sC a` and `--directory=a`.
fn values_of(letter: char, long: &str, command: &[OsString]) -> Vec<PathBuf> {
    let value = |(at, word): (usize, &OsString)| {
        let word = text::of(word);
        let rest = match word.strip_prefix(long) {
            Some("") => "",
            Some(rest) => rest.strip_prefix('=')?,
            None => word
                .strip_prefix('-')?
                .trim_start_matches(|flag: char| flag.is_ascii_alphabetic() && !WITH_A_VALUE.contains(flag))
                .strip_prefix(letter)?,
        };
        if rest.is_empty() { command.get(at + 1).map(PathBuf::from) } else { Some(rest.into()) }
    };
    command.iter().enumerate().skip(1).filter_map(value).collect()
}

/// The folder that a command of make or ninja works in.
pub fn working_folder(command: &[OsString]) -> PathBuf {
    [PathBuf::from(".")].into_iter().chain(values_of('C', "--directory", command)).collect()
}

impl Makefile {
    /// The file that this command reads first. `None` for a command other than make.
    pub fn of(command: &[OsString]) -> Option<Self> {
        Path::new(command.first()?).file_name().filter(|name| *name == "make" || *name == "gmake")?;
        let folder = working_folder(command);
        let names = values_of('f', "--file", command)
            .into_iter()
            .chain(["GNUmakefile", "makefile", "Makefile"].map(PathBuf::from));
        let file = names.map(|name| folder.join(name)).find(|file| file.is_file())?;
        Some(Self(text::of_bytes(&fs::read(file).ok()?)))
    }

    /// The name and the value of each line like `NAME ?= value`.
    fn defaults(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| {
            let (name, value) = line.split('#').next()?.split_once("?=")?;
            Some((name.trim().trim_start_matches("export ").trim(), value.trim().trim_matches('"')))
        })
    }

    /// Some Makefiles use a name like `CUDA_DIR` as a switch, or for a folder of their own sources.
    pub fn has_another_use_for(&self, name: &str) -> bool {
        let is_relative = |value: &str| value.starts_with(|first: char| first.is_alphanumeric() || first == '.');
        self.0.lines().any(|line| line.split_whitespace().eq(["ifdef", name]))
            || self.defaults().any(|(other, value)| other == name && is_relative(value))
    }

    /// The variables whose default is a toolkit's usual folder.
    pub fn toolkit_variables(&self) -> Vec<&str> {
        let Ok(usual) = Regex::new(r"(?-u)^/(?:usr/local|opt)/cuda[-\d.]*/?$") else { return Vec::new() };
        let names = self.defaults().filter(|(_, value)| usual.is_match(value)).map(|(name, _)| name);
        names.filter(|name| !self.has_another_use_for(name)).collect()
    }

    /// The folders like `../obj` and `.build`, which a search below the working folder would miss.
    pub fn outlying_build_folders(&self) -> Vec<&str> {
        let Ok(folder) = Regex::new(r"(?-u)[\s=]((?:(?:\.\./)+\.?|\.)(?:build|objs?|objects|bin|lib|out))\b") else {
            return Vec::new();
        };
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
}
