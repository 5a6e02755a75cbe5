use std::path::PathBuf;

use anstyle::Style;

use super::output::{BAD, GOOD, Printer, WARY};
use crate::advice::{Remedy, Result};
use crate::check::{self, CheckedFile, Excuse, Judgement, Report};
use crate::cuda::GpuList;
use crate::cuda::history::ORIN_JOINS_ITS_MAJOR;
use crate::cuda::images::{Coverage, DriverFeature, DriverNeed, LoadRoute};
use crate::report;
use crate::settings::Settings;
use crate::sys::{Environment, text};

/// Say whether built files will run on your GPUs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  nvcc-shim check build/\n  nvcc-shim check --gpus 8.6,12.0 libops.so")]
pub struct Check {
    /// The GPUs to check for, such as 8.6,12.0; or native, or none [default: NVCC_SHIM_GPUS, or this machine's]
    #[arg(long, value_name = "LIST", value_parser = parse_gpus)]
    gpus: Option<GpuList>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Objects, libraries, programs, cubins, PTX files, wheels, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

fn parse_gpus(list: &str) -> std::result::Result<GpuList, String> {
    GpuList::parse(list).map_err(|part| format!("'{}' is not a compute capability like 8.6", text::printable(&part)))
}

impl Check {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let gpus = match &self.gpus {
            Some(list) => super::options::gpus_from_list(Some(list), "--gpus", environment)?,
            None => super::options::gpus_from_settings(&Settings::read(environment)?, environment)?,
        };
        // A list of numbers may be meant for other machines, whose drivers are not known.
        let is_for_this_machine = self.gpus.as_ref().is_none_or(|list| list.has_native);
        let report = check::check(&self.paths, &check::destinations(&gpus, is_for_this_machine));
        if report.gpus.is_empty() && gpus.detected().is_some_and(|detected| detected.timed_out || detected.has_failed) {
            report::say("warning: the driver doesn't answer, so no GPU is checked for; `nvcc-shim doctor` says more");
        }
        report.errors.iter().for_each(report::complain);

        let mut output = Printer::new();
        if self.json {
            output.line(text::json(&report));
        } else {
            print(&report, &mut output);
        }
        output.finish(i32::from(!report.passes()))
    }
}

fn print(report: &Report, output: &mut Printer) {
    for file in &report.files {
        print_file(file, output);
    }
    for skipped in &report.skipped {
        output.line(format!("{}: not checked: {}", skipped.path, skipped.reason));
    }
    if let (Some(driver), Some(needed)) = (report.driver, report.needed_driver()) {
        output.line(format!("hint: this driver is for CUDA {driver}; build again: {}", Remedy::RunAuto));
        output.line(format!("hint: or update the driver to one for CUDA {needed} or later"));
    }
    let unserved = report.gpus_without_image();
    if !unserved.is_empty() {
        output.line(format!("hint: build again: {}", Remedy::RunForGpus(unserved.into_iter().collect())));
        output.line("hint: if a file came prebuilt, get a build of it for that GPU");
    } else if report.files.is_empty() && report.errors.is_empty() {
        output.line("No file with GPU code was found.");
    } else if report.gpus.is_empty() && !report.files.is_empty() {
        output.line("No GPU is known; --gpus says which to check for.");
    }
}

fn print_file(file: &CheckedFile, output: &mut Printer) {
    if file.images.is_empty() {
        output.line(format!("{}: holds no fatbin with GPU code", file.path));
    } else {
        output.line(format!("{}: holds {}", file.path, text::list(file.images.iter().map(|(name, _)| name), " ")));
    }
    for judgement in &file.verdicts {
        output.labelled(style(judgement), &format!("  GPU {}: ", judgement.coverage.gpu), &describe(judgement));
    }
}

fn style(judgement: &Judgement) -> Style {
    match judgement.coverage.worst {
        _ if judgement.is_fault() => BAD,
        LoadRoute::Cubin => GOOD,
        _ => WARY,
    }
}

fn describe(Judgement { coverage, excuse }: &Judgement) -> String {
    let excuse = excuse.map(|excuse| match excuse {
        Excuse::ChoosesItsKernels => "this NVIDIA library chooses its own kernels",
        Excuse::OnlyForLaterGpus => "this NVIDIA library is used only on later GPUs",
        Excuse::AnotherFileServes => "the same file built for another target serves this GPU",
        Excuse::Intermediate => "nvcc kept this from a device link, and nothing loads it",
    });
    match excuse {
        Some(excuse) => format!("fine: {excuse}"),
        None if coverage.depends_on_release => format!(
            "depends on the CUDA release that built it, which can't be read: \
             from {ORIN_JOINS_ITS_MAJOR} its cubins serve this GPU; before that, {}",
            outcome(coverage)
        ),
        None => outcome(coverage),
    }
}

fn outcome(coverage: &Coverage) -> String {
    let &Coverage { native, ptx, .. } = coverage;
    let total = coverage.modules();
    let through = |code: &str| match native {
        0 => format!("runs through {code}"),
        _ => format!("runs through {code} for {ptx} of {total} kernel modules, and natively for the rest"),
    };
    match coverage.worst {
        LoadRoute::Cubin => "runs natively".to_owned(),
        LoadRoute::Ptx => through("PTX"),
        LoadRoute::TileIr if ptx == 1 => through("Tile IR"),
        LoadRoute::TileIr => through("Tile IR or PTX"),
        LoadRoute::LtoIr => "runs only if its link asks for this GPU, since the driver can't compile LTO IR".to_owned(),
        LoadRoute::Missing => failure(coverage),
    }
}

fn failure(coverage: &Coverage) -> String {
    let &Coverage { native, ptx, too_new, needs_driver, .. } = coverage;
    let (total, without_image) = (coverage.modules(), coverage.without_image());
    match needs_driver.map(driver_fault) {
        None if without_image == total => "no kernel image".to_owned(),
        Some(fault) if too_new == total => format!("the driver is too old: {fault}"),
        fault => {
            let share = format!("only {} of {total} kernel modules would run", native + ptx);
            let no_image = (without_image > 0).then(|| format!("no kernel image for {without_image}"));
            let old_driver = fault.map(|fault| format!("the driver is too old for {too_new}: {fault}"));
            text::list([Some(share), no_image, old_driver].into_iter().flatten(), "; ")
        }
    }
}

fn driver_fault(DriverNeed { release, because }: DriverNeed) -> String {
    let code = match because {
        DriverFeature::CudaMajor => format!("code from CUDA {}", release.major),
        DriverFeature::Zstd => "code that is compressed with zstd (-compress-mode=size or balance)".to_owned(),
        DriverFeature::TileIr => "Tile IR".to_owned(),
        DriverFeature::PtxVersion => "this PTX".to_owned(),
    };
    format!("{code} needs a driver for CUDA {release}")
}
