use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::options::ToolkitChoice;
use super::output::{BAD, GOOD, Printer, WARY};
use crate::advice::{Error, Result};
use crate::auto::{Options, Session, remembered};
use crate::build::Build;
use crate::cuda::{Fit, Gpu};
use crate::diagnose::{Diagnosis, Mends, diagnose};
use crate::doctor::{self, Activation, Checkup, Finding, Severity};
use crate::resolve::Machine;
use crate::rewrite::nvcc::Toolkit;
use crate::settings::Settings;
use crate::sys::{Environment, quoted, text};
use crate::toolkit::driver::Driver;

/// Name the cause of failing CUDA builds, and the fix. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  nvcc-shim doctor\n  pip install -v . 2>&1 | nvcc-shim doctor --log -")]
pub struct Doctor {
    #[command(flatten)]
    toolkit: ToolkitChoice,
    /// The Python whose PyTorch to check [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Look for the cause in a failed build's output instead; - is standard input
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let mut output = Printer::new();
        let findings = if let Some(log) = &self.log {
            // The log doesn't tell which Python the build used.
            let findings = self.with_session(environment, |session| Ok(session.findings(&read_log(log)?)))?;
            if self.json {
                output.line(text::json(&json!({ "findings": findings })));
            } else {
                print_findings(&findings, "The log shows no failure that nvcc-shim knows.", &mut output);
            }
            findings
        } else {
            let lessons = remembered(&Build::parse(&[]), environment);
            let diagnosis =
                doctor::examine(self.toolkit.find(environment), self.python.as_deref(), &lessons, environment)?;
            if self.json {
                output.line(as_json(&diagnosis))
            } else {
                print(&diagnosis, &mut output)
            }
            diagnosis.findings
        };
        output.finish(i32::from(findings.iter().any(|finding| finding.severity == Severity::Error)))
    }

    /// A session gathers the facts that `run --auto` would go by. A bad setting must not keep a log from being read.
    fn with_session<T>(&self, environment: &Environment, act: impl FnOnce(&Session<'_>) -> Result<T>) -> Result<T> {
        let options = Options { nvcc: self.toolkit.nvcc.clone(), python: self.python.clone(), ..Options::default() };
        let settings = Settings::read(environment).unwrap_or_default();
        let list = settings.gpus.as_ref().filter(|list| !list.has_native);
        let gpus = crate::toolkit::driver::current_gpus(list, environment)?;
        act(&Session { options: &options, build: &Build::parse(&[]), settings: &settings, gpus: &gpus, environment })
    }
}

/// Names a compressed log, which would otherwise pass for one with no failure in it, and the command that prints its text.
fn compression_of(start: &[u8]) -> Option<(&'static str, &'static str)> {
    use infer::archive::{is_7z, is_bz2, is_gz, is_lz4, is_xz, is_zip, is_zst};
    Some(match start {
        _ if is_gz(start) => ("gzip", "gzip -dc"),
        _ if is_zst(start) => ("zstd", "zstd -dc"),
        _ if is_xz(start) => ("xz", "xz -dc"),
        _ if is_bz2(start) => ("bzip2", "bzip2 -dc"),
        _ if is_lz4(start) => ("lz4", "lz4 -dc"),
        _ if is_zip(start) => ("zip", "unzip -p"),
        _ if is_7z(start) => ("7-Zip", "7z x -so"),
        _ => return None,
    })
}

fn read_log(path: &Path) -> Result<Diagnosis> {
    const MAGIC_LENGTH: u64 = 64;
    let cannot_read = |cause: io::Error| {
        Error::io("read", path, &cause).hint("save the build's output with: <your build> >build.log 2>&1")
    };
    let mut log: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin().lock()) } else { Box::new(File::open(path).map_err(cannot_read)?) };
    let mut start = Vec::new();
    log.by_ref().take(MAGIC_LENGTH).read_to_end(&mut start).map_err(cannot_read)?;
    match compression_of(&start) {
        None => diagnose(start.chain(log)).map_err(cannot_read),
        Some((name, unpack)) if path == "-" => {
            Err(Error::new(format!("the log is compressed with {name}"))
                .hint(format!("unpack it first, with {unpack}")))
        }
        Some((name, unpack)) => {
            // `./` keeps a name that starts with a dash from being read as an option.
            let file = quoted(Path::new(".").join(path));
            let error = Error::new(format!("{} is compressed with {name}", text::of(path)));
            Err(error.hint(format!("{unpack} {file} | nvcc-shim doctor --log -")))
        }
    }
}

fn print_findings(findings: &[Finding], when_none: &str, output: &mut Printer) {
    if findings.is_empty() {
        output.labelled(GOOD, when_none, "");
    }
    for finding in findings {
        let (style, label) = match finding.severity {
            Severity::Error => (BAD, "error: "),
            Severity::Warning => (WARY, "warning: "),
            Severity::Note => (GOOD, "note: "),
        };
        output.labelled(style, label, &finding.message);
        match finding.shim_mends {
            Some(Mends::Yes) => output.line("  The shim mends this."),
            Some(Mends::Sometimes) => output.line("  The shim may mend this."),
            Some(Mends::No) => output.line("  The shim alone does not mend this."),
            None => {}
        }
        for (index, fix) in finding.fixes.iter().enumerate() {
            output.line(format!("  {} {fix}", if index == 0 { "fix:" } else { " or:" }));
        }
    }
}

/// The toolkit that a build would use comes first.
fn toolkits(machine: &Machine) -> impl Iterator<Item = (&Toolkit, Option<String>)> {
    machine
        .toolkits
        .iter()
        .map(|installed| (&installed.toolkit, installed.found_by.map(|found_by| found_by.to_string())))
}

fn print(Checkup { exam, pytorch, findings }: &Checkup, output: &mut Printer) {
    let machine = &exam.machine;
    print_findings(findings, "No problem was found.", output);
    if let Some(chosen) = machine.builds_own().filter(|_| exam.arch_is_not_the_problem(findings)) {
        output.line(format!(
            "The arch is not the problem: CUDA {} builds for {}.",
            chosen.toolkit.release,
            Gpu::in_words(&machine.gpus)
        ));
    }

    output.line("");
    let named = exam.settings.gpus.as_ref().map(|_| match &machine.gpus[..] {
        [] => "no GPU, from NVCC_SHIM_GPUS".to_owned(),
        named => format!("{}, from NVCC_SHIM_GPUS", Gpu::in_words(named)),
    });
    let shim = match exam.activation {
        Activation::Active => "active",
        Activation::Bypassed => "set up, but bypassed",
        Activation::Inactive => "not active here; `nvcc-shim run` activates it for one command",
    };
    output.fields(&[
        ("Driver:", exam.driver.as_ref().map_or_else(|why| format!("no GPU is known: {why}"), describe)),
        ("For:", named.unwrap_or_default()),
        ("Shim:", shim.to_owned()),
        ("PyTorch:", pytorch.clone()),
    ]);
    if toolkits(machine).next().is_some() {
        output.line("");
        output.table(&toolkits_against_gpus(machine));
    }
}

fn describe(driver: &Driver) -> String {
    let names: Vec<_> = driver.devices.iter().map(|device| format!("{} ({})", device.name, device.gpu())).collect();
    let counted = names.chunk_by(String::eq).map(|alike| format!("{} x {}", alike.len(), alike[0]));
    let limit = driver.release().map(|release| format!("; up to CUDA {release}")).unwrap_or_default();
    text::list(counted, ", ") + &limit
}

fn toolkits_against_gpus(machine: &Machine) -> Vec<Vec<String>> {
    let row = |first: String, cell: &dyn Fn(Gpu) -> String, last: String| -> Vec<String> {
        [first].into_iter().chain(machine.gpus.iter().copied().map(cell)).chain([last]).collect()
    };
    let mut rows = vec![row("  CUDA".to_owned(), &|gpu| format!("GPU {gpu}"), "nvcc".to_owned())];
    for (toolkit, chosen_by) in toolkits(machine) {
        let cell = |gpu| match toolkit.supported.best_fit(gpu) {
            Fit::Native => "native".to_owned(),
            Fit::Ptx => "through PTX".to_owned(),
            Fit::Missing => "can't".to_owned(),
        };
        let (release, nvcc) = (toolkit.release, text::of(&toolkit.nvcc));
        rows.push(match chosen_by {
            Some(found_by) => {
                row(format!("* {release}"), &cell, format!("{nvcc}  (a build would use this, from {found_by})"))
            }
            None => row(format!("  {release}"), &cell, nvcc),
        });
    }
    rows
}

fn as_json(Checkup { exam, pytorch, findings }: &Checkup) -> String {
    let machine = &exam.machine;
    let toolkits = toolkits(machine).map(|(toolkit, chosen_by)| {
        let fits = machine.gpus.iter().map(|gpu| (gpu.to_string(), json!(toolkit.supported.best_fit(*gpu))));
        let fits: serde_json::Map<_, _> = fits.collect();
        json!({ "nvcc": text::of(&toolkit.nvcc), "cuda": toolkit.release, "chosen_by": chosen_by, "gpus": fits })
    });
    let driver = exam.driver.as_ref().ok().map(|driver| {
        let devices: Vec<_> =
            driver.devices.iter().map(|device| json!({ "name": device.name, "gpu": device.gpu() })).collect();
        json!({ "cuda": driver.release().map(|release| release.to_string()), "devices": devices })
    });
    text::json(&json!({
        "findings": findings,
        "shim": exam.activation,
        "driver": driver,
        "gpus": machine.gpus,
        "toolkits": toolkits.collect::<Vec<_>>(),
        "pytorch": pytorch,
    }))
}
