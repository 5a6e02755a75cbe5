//! Writes changes to the environment as code for a shell. Values stay text, whatever they hold.

use std::ffi::OsStr;

use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::platform;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Sh,
    Fish,
    Csh,
    Powershell,
    Cmd,
}

impl Shell {
    pub fn script(self, environment: &Environment) -> Result<Vec<u8>> {
        let mut script = Vec::new();
        for (name, value) in environment.changes() {
            script.extend(self.line(name, value.map(|value| &**value)).ok_or_else(|| {
                Error::new(format!("{name} holds a character that can't be passed to this shell"))
                    .hint("use `nvcc-shim run -- <your build>` instead")
            })?);
        }
        script.extend(self.template("end").map(|line| format!("{line}\n")).unwrap_or_default().bytes());
        Ok(script)
    }

    fn line(self, name: &str, value: Option<&OsStr>) -> Option<Vec<u8>> {
        let template = self.template(if value.is_some() { "set" } else { "unset" })?.replace("{name}", name) + "\n";
        let value = value.unwrap_or_default();
        match self {
            Self::Cmd => {
                let value = value.to_str().filter(|value| !value.contains(char::is_control))?;
                platform::encode_for_cmd(&template.replace('\n', "\r\n").replace("{value}", &escape_for_cmd(value)))
            }
            Self::Powershell => Some(template.replace("{value}", &quote_for_powershell(value.to_str()?)).into()),
            Self::Sh | Self::Fish | Self::Csh => Some(template.replace("{value}", &self.quote(value)).into()),
        }
    }

    fn template(self, action: &str) -> Option<&'static str> {
        let templates = match self {
            Self::Sh => include_str!("../../shims/sh.template"),
            Self::Fish => include_str!("../../shims/fish.template"),
            Self::Csh => include_str!("../../shims/csh.template"),
            Self::Powershell => include_str!("../../shims/powershell.template"),
            Self::Cmd => include_str!("../../shims/cmd.template"),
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
            Self::Fish => format!("'{}'", bytes.iter().map(|byte| format!("\\X{byte:02x}")).collect::<String>()),
            // A backquote would turn it into a word break. Only a recent tcsh has this form.
            Self::Csh if bytes == b"\n" => r"'$'\n''".to_owned(),
            Self::Csh => format!("'\"`printf '{octal}'`\"'"),
            _ => format!("'\"$(printf '{octal}')\"'"),
        }
    }
}

/// Only ASCII, since PowerShell decodes our output by the console's code page.
fn quote_for_powershell(value: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(b'\'') => "''".to_owned(),
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("'+[char]{unit}+'"),
    };
    format!("'{}'", value.encode_utf16().map(spell).collect::<String>())
}

/// For inside `set "NAME=..."` in a batch file. A quote in the value ends the quoting until the next.
fn escape_for_cmd(value: &str) -> String {
    let (mut escaped, mut quoted) = (String::new(), true);
    for c in value.chars() {
        match c {
            '"' => quoted = !quoted,
            '%' => escaped.push('%'),
            '&' | '|' | '<' | '>' | '^' | '(' | ')' if !quoted => escaped.push('^'),
            _ => {}
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cmd_gets_text_or_an_error() {
        let script = |value: &str| {
            let mut environment = Environment::default();
            environment.set("NVCC", value);
            Shell::Cmd.script(&environment).map(|script| String::from_utf8(script).unwrap())
        };
        assert_eq!(script(r#"a&b "c&d" %OS%"#).unwrap(), "set \"NVCC=a&b \"c^&d\" %%OS%%\"\r\n");
        assert!(script("a\r\nexit").unwrap_err().message.starts_with("NVCC holds a character"));
    }
}
