//! Writes changes to the environment as code for a shell. Values stay text, whatever they hold.

use std::ffi::OsStr;

use crate::environment::Environment;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Sh,
    Fish,
    Csh,
}

impl Shell {
    pub fn script(self, environment: &Environment) -> Result<String> {
        let mut lines = Vec::new();
        for (name, value) in environment.changes() {
            let line = self
                .template(if value.is_some() { "set" } else { "unset" })
                .unwrap_or_default()
                .replace("{name}", name);
            lines.push(match value {
                Some(value) => line.replace("{value}", &self.quote(value)),
                None => line,
            });
        }
        lines.extend(self.template("end").map(str::to_owned));
        Ok(lines.into_iter().map(|line| line + "\n").collect())
    }

    fn template(self, action: &str) -> Option<&'static str> {
        let templates = match self {
            Self::Sh => include_str!("../../shims/sh.template"),
            Self::Fish => include_str!("../../shims/fish.template"),
            Self::Csh => include_str!("../../shims/csh.template"),
        };
        templates.lines().find_map(|line| line.strip_prefix(action)?.strip_prefix(": "))
    }

    /// Single quotes around everything, left only for what can't stand inside them. Control
    /// characters are spelled out, since the script may be printed to a terminal.
    fn quote(self, value: &OsStr) -> String {
        let mut quoted = String::from("'");
        for chunk in value.as_encoded_bytes().utf8_chunks() {
            for c in chunk.valid().chars() {
                match (self, c) {
                    (Self::Sh | Self::Csh, '\'') => quoted.push_str(r"'\''"),
                    (Self::Sh, '\n') => quoted.push(c),
                    (Self::Fish, '\'' | '\\') => quoted.extend(['\\', c]),
                    (Self::Csh, '!' | '\\') => quoted.extend(['\'', '\\', c, '\'']),
                    _ if c.is_control() => quoted.push_str(&self.spell_out(c.to_string().as_bytes())),
                    _ => quoted.push(c),
                }
            }
            if !chunk.invalid().is_empty() {
                quoted.push_str(&self.spell_out(chunk.invalid()));
            }
        }
        quoted + "'"
    }

    fn spell_out(self, bytes: &[u8]) -> String {
        let octal: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
        match self {
            Self::Sh => format!("'\"$(printf '{octal}')\"'"),
            Self::Fish => format!("'{}'", bytes.iter().map(|byte| format!("\\X{byte:02x}")).collect::<String>()),
            // A backquote would turn it into a word break. This form needs tcsh 6.23.
            Self::Csh if bytes == b"\n" => r"'$'\n''".to_owned(),
            Self::Csh => format!("'\"`printf '{octal}'`\"'"),
        }
    }
}
