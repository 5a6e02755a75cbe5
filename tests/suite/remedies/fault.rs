//! A build that fails, and the trial of each fix that is printed for it.

use std::collections::BTreeSet;
use std::process::Command;

use nvcc_shim::diagnose::diagnose;
use serde_json::Value;

use super::proof::{ClaimedCause, ClaimedFinding};
use crate::assert_has;
use crate::doctor::{Patient, text};
use crate::support::{Run, network_settings, tools};

const BUILD: &str = "<your build>";

/// What to do with one printed fix. The first field is some of its text.
#[derive(Clone, Copy)]
pub enum Fix<'a> {
    /// A command, which is run as it stands. `typed!` makes and registers it.
    Typed(&'a str),
    /// Advice in words, and what someone who follows it would type.
    Followed(&'a str, &'a str),
    /// It refers to `doctor`, whose fixes for this fault the test has already proved.
    AskDoctor,
    /// With why.
    NotRun(&'a str, &'a str),
}

pub struct Fault {
    patient: Patient,
    /// One command, which writes only below `out`.
    build: String,
    setup: String,
    /// Stands for running the result.
    judge: String,
    doctors_options: String,
    has_own_mounts: bool,
    may_download: bool,
    /// Of the build that failed.
    output: Option<String>,
    /// By `doctor`.
    report: Option<Value>,
    /// A fix that several findings print is run once.
    passed: BTreeSet<String>,
}

impl Fault {
    pub fn new(patient: Patient, build: &str) -> Self {
        tools::machine_without_cuda();
        Self {
            patient,
            build: build.to_owned(),
            setup: String::new(),
            judge: "true".to_owned(),
            doctors_options: String::new(),
            has_own_mounts: false,
            may_download: false,
            output: None,
            report: None,
            passed: BTreeSet::new(),
        }
    }

    /// What the user's shell has run before.
    pub fn after(self, setup: &str) -> Self {
        Self { setup: setup.to_owned(), ..self }
    }

    pub fn judged_by(self, judge: &str) -> Self {
        Self { judge: judge.to_owned(), ..self }
    }

    /// The build counts as passed only if its result would run on the machine's GPUs.
    pub fn checked(self) -> Self {
        self.judged_by("nvcc-shim check out")
    }

    pub fn for_python(self, python: &str) -> Self {
        Self { doctors_options: format!("--python {python}"), ..self }
    }

    pub fn with_own_mounts(self) -> Self {
        Self { has_own_mounts: true, ..self }
    }

    pub fn with_network(mut self) -> Self {
        self.patient.variables.extend(network_settings());
        Self { may_download: true, ..self }
    }

    /// Another build on the same machine.
    pub fn then(&mut self, build: &str) -> &mut Self {
        self.build = build.to_owned();
        self.start_over()
    }

    /// The same build, once this code has changed the machine.
    pub fn change(&mut self, code: &str) -> &mut Self {
        self.shell(code).ok();
        self.start_over()
    }

    fn start_over(&mut self) -> &mut Self {
        (self.output, self.report) = (None, None);
        self.passed.clear();
        self
    }

    /// Tries the fixes of one of `doctor`'s findings.
    #[track_caller]
    pub fn doctor(&mut self, ClaimedFinding(id): ClaimedFinding, expected: &[Fix<'_>]) -> &mut Self {
        self.see_it_fail();
        if self.report.is_none() {
            self.report = Some(self.shell(&format!("nvcc-shim doctor --json {}", self.doctors_options)).done().json());
        }
        let printed = fixes_of(self.report.as_ref().unwrap(), |finding| finding["id"] == <&str>::from(id));
        self.try_each(&printed, expected)
    }

    /// Tries the fixes that `doctor --log` gives for a cause.
    #[track_caller]
    pub fn log(&mut self, ClaimedCause(cause): ClaimedCause, expected: &[Fix<'_>]) -> &mut Self {
        let output = self.see_it_fail();
        let found = diagnose(output.as_bytes()).unwrap().causes.into_iter().find(|found| found.cause.name == cause);
        let found = found.unwrap_or_else(|| panic!("{cause} is not a cause of:\n{output}"));
        let sandbox = &self.patient.sandbox;
        let mut report = sandbox.manager("doctor --json --log").arg(sandbox.write("log", &output)).exits(1).json();
        report["log"] = output.into();
        let is_the_cause =
            |finding: &Value| finding["id"] == found.cause.id() && text(&finding["message"]).contains(&found.meaning());
        self.try_each(&fixes_of(&report, is_the_cause), expected)
    }

    /// Tries the hints in the build's own output, as under a refusal. The output must have these words.
    #[track_caller]
    pub fn hints(&mut self, words: &str, expected: &[Fix<'_>]) -> &mut Self {
        let output = self.see_it_fail();
        assert_has!(output, words);
        let hints = output.lines().filter_map(|line| line.trim().strip_prefix("hint: "));
        self.try_each(&hints.map(str::to_owned).collect::<Vec<_>>(), expected)
    }

    #[track_caller]
    fn see_it_fail(&mut self) -> String {
        if self.output.is_none() {
            let failed = self.attempt(BUILD).fails().stdout;
            assert_has!(failed, "the build starts");
            self.output = Some(failed);
        }
        self.output.clone().unwrap()
    }

    #[track_caller]
    fn try_each(&mut self, printed: &[String], expected: &[Fix<'_>]) -> &mut Self {
        assert_eq!(printed.len(), expected.len(), "{printed:#?}");
        assert!(!expected.iter().all(|fix| matches!(fix, Fix::NotRun(..))), "a proof must run one of {printed:#?}");
        for (printed, fix) in printed.iter().zip(expected) {
            match *fix {
                Fix::Typed(words) => {
                    assert_has!(printed, words);
                    self.see_it_pass(command_in(printed));
                }
                Fix::Followed(words, code) => {
                    assert_has!(printed, words);
                    self.see_it_pass(code);
                }
                Fix::AskDoctor => {
                    assert_has!(printed, "run `nvcc-shim doctor`");
                    assert!(self.report.is_some(), "prove the fixes of `doctor` first");
                }
                Fix::NotRun(words, why) => {
                    assert_has!(printed, words);
                    println!("not run, since {why}: {printed}");
                }
            }
        }
        self
    }

    #[track_caller]
    pub fn see_it_pass(&mut self, code: &str) {
        if self.passed.insert(code.to_owned()) {
            let output = self.attempt(code).ok().stdout;
            assert!(self.may_download || !output.contains("nvcc-shim: fetching"), "this test is to download nothing");
        }
    }

    /// Code that builds nothing into `out`, such as an `export`, is followed by the build.
    fn attempt(&self, code: &str) -> Command {
        let code = if code.contains(BUILD) || code.contains("out/") {
            code.replace(BUILD, &self.build)
        } else {
            format!("{code}\n{}", self.build)
        };
        self.shell(&format!("exec 2>&1; rm -rf out; mkdir out; echo the build starts\n{code}\n{}", self.judge))
    }

    fn shell(&self, code: &str) -> Command {
        let code = format!("set -e\n{}\n{code}", self.setup);
        // Without its package manager, a download that no test meant stops at once.
        let code = if self.may_download { code } else { format!("export PIP_NO_INDEX=1\n{code}") };
        if !self.has_own_mounts {
            return self.patient.shell(&code);
        }
        tools::system("unshare");
        let mut command = self.patient.shell("exec unshare -Urm bash -c \"$0\"");
        command.arg(code);
        command
    }
}

#[track_caller]
fn fixes_of(report: &Value, is_it: impl Fn(&Value) -> bool) -> Vec<String> {
    let finding = report["findings"].as_array().unwrap().iter().find(|finding| is_it(finding));
    let finding = finding.unwrap_or_else(|| panic!("the finding is not in {report:#}"));
    finding["fixes"].as_array().unwrap().iter().map(|fix| text(fix).to_owned()).collect()
}

/// A hint may say why before it gives the command.
fn command_in(fix: &str) -> &str {
    fix.find(": nvcc-shim ")
        .or(fix.find(": NVCC_SHIM_"))
        .or(fix.find(": python"))
        .map_or(fix, |colon| &fix[colon + 2..])
}
