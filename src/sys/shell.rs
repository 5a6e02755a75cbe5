//! Text for a shell: quoted arguments, and code that changes its variables. Values stay text, whatever they hold.

use std::ffi::OsStr;

use super::{Environment, platform, text};

/// An argument as it would be typed in a command that we suggest.
pub fn quoted(argument: impl AsRef<OsStr>) -> String {
    let argument = text::of(argument);
    if !cfg!(windows) {
        return shell_escape::unix::escape(argument.into()).into_owned();
    }
    // The C runtime needs no quotes around these, but cmd.exe and PowerShell do.
    match shell_escape::windows::escape(argument.into()) {
        bare if !bare.starts_with('"') && bare.contains(|c| "&|<>^()%;,'$`{}@#".contains(c)) => format!("\"{bare}\""),
        escaped => escaped.into_owned(),
    }
}

/// The command that sets a variable in this platform's usual shell.
pub fn set_variable(name: &str, value: &str) -> String {
    if cfg!(windows) {
        format!("$env:{name} = {}", quote_for_powershell(value))
    } else {
        format!("export {name}={}", quoted(value))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Sh,
    Fish,
    Csh,
    Powershell,
    Cmd,
    /// A running Python, such as a notebook's.
    Python,
}

impl Shell {
    /// The error is the name of a variable whose value this shell can't be given.
    pub fn script(self, environment: &Environment) -> Result<Vec<u8>, &str> {
        let mut script = Vec::new();
        for (name, value) in environment.changes() {
            script.extend(self.line(name, value).ok_or(name)?);
        }
        script.extend(self.template("end").map(|line| format!("{line}\n")).unwrap_or_default().bytes());
        script.extend(if self == Self::Python { include_str!("../../shims/notebook.py") } else { "" }.bytes());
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
            Self::Python => {
                Some(template.replace("{value}", &format!("b\"{}\"", value.as_encoded_bytes().escape_ascii())).into())
            }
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
            Self::Python => include_str!("../../shims/python.template"),
        };
        templates.lines().find_map(|line| line.strip_prefix(action)?.strip_prefix(": "))
    }

    /// Control characters are spelled out, since the script may be printed to a terminal.
    pub fn quote(self, value: &OsStr) -> String {
        let mut quoted = String::new();
        for chunk in value.as_encoded_bytes().utf8_chunks() {
            let mut start = 0;
            for (at, special) in chunk.valid().match_indices(|c| self.must_spell_out(c)) {
                quoted += &(single_quoted(&chunk.valid()[start..at]) + &self.spell_out(special.as_bytes()));
                start = at + special.len();
            }
            quoted += &single_quoted(&chunk.valid()[start..]);
            if !chunk.invalid().is_empty() {
                quoted += &self.spell_out(chunk.invalid());
            }
        }
        if quoted.is_empty() { single_quoted("") } else { quoted }
    }

    fn must_spell_out(self, c: char) -> bool {
        match c {
            // `$(printf ...)` would drop a newline.
            '\n' => self != Self::Sh,
            // A backslash is an escape even inside the single quotes of fish and csh.
            '\\' => self != Self::Sh,
            _ => c.is_control(),
        }
    }

    fn spell_out(self, bytes: &[u8]) -> String {
        let octal: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
        match self {
            _ if bytes == b"\\" => r"\\".to_owned(),
            Self::Fish => bytes.iter().map(|byte| format!("\\X{byte:02x}")).collect(),
            // A backquote would turn a newline into a word break. Only a recent tcsh has this form.
            Self::Csh if bytes == b"\n" => r"$'\n'".to_owned(),
            Self::Csh => format!("\"`printf '{octal}'`\""),
            _ => format!("\"$(printf '{octal}')\""),
        }
    }
}

/// Even harmless text gets quotes, since zsh expands a value that starts with `=`.
fn single_quoted(text: &str) -> String {
    let escaped = shell_escape::unix::escape(text.into());
    if escaped.starts_with('\'') { escaped.into_owned() } else { format!("'{escaped}'") }
}

/// The result is all ASCII, since PowerShell decodes our output by the console's code page.
fn quote_for_powershell(value: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(b'\'') => "''".to_owned(),
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("'+[char]{unit}+'"),
    };
    format!("'{}'", value.encode_utf16().map(spell).collect::<String>())
}

/// Escapes a value for `set "NAME=..."` in a batch file. A quote in the value ends the quoting until the next.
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
            Shell::Cmd.script(&environment).map(|script| String::from_utf8(script).unwrap()).map_err(str::to_owned)
        };
        assert_eq!(script(r#"a&b "c&d" %OS%"#).unwrap(), "set \"NVCC=a&b \"c^&d\" %%OS%%\"\r\n");
        assert_eq!(script("a\r\nexit").unwrap_err(), "NVCC");
    }
}
