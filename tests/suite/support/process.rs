use std::process::Command;

pub struct Done {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub raw_stdout: Vec<u8>,
}

impl Done {
    pub fn both(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}", self.both()))
    }
}

pub trait Run {
    fn done(&mut self) -> Done;
    fn exits(&mut self, code: i32) -> Done;
    fn ok(&mut self) -> Done;
    fn fails(&mut self) -> Done;
    /// Adds the words of a shell-quoted line.
    fn line(&mut self, line: &str) -> &mut Self;
}

impl Run for Command {
    fn done(&mut self) -> Done {
        let output = self.output().unwrap_or_else(|cause| panic!("{self:?}: {cause}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let done = Done {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            raw_stdout: output.stdout,
        };
        assert!(!done.stderr.contains("panicked at src/"), "{self:?}\n{}", done.stderr);
        done
    }

    #[track_caller]
    fn exits(&mut self, code: i32) -> Done {
        let done = self.done();
        assert_eq!(done.code, Some(code), "{self:?}\n{}", done.both());
        done
    }

    #[track_caller]
    fn ok(&mut self) -> Done {
        self.exits(0)
    }

    #[track_caller]
    fn fails(&mut self) -> Done {
        let done = self.done();
        assert_ne!(done.code, Some(0), "{self:?}\n{}", done.both());
        done
    }

    fn line(&mut self, line: &str) -> &mut Self {
        self.args(super::words(line))
    }
}
