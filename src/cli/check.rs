use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::output::{BAD, GOOD, Output, WARY};
use crate::advice::{Error, Remedy, Result};
use crate::cuda::images::{self, Unreadable, Verdict};
use crate::cuda::{Fit, Gpu, GpuList, Target};
use crate::report;
use crate::settings::Settings;
use crate::sys::Environment;
use crate::sys::text;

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
    /// Objects, libraries, programs, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

fn parse_gpus(list: &str) -> std::result::Result<GpuList, String> {
    GpuList::parse(list).map_err(|part| format!("'{}' is not a compute capability like 8.6", text::printable(&part)))
}

#[derive(Default, Serialize)]
struct Report {
    gpus: Vec<Gpu>,
    files: Vec<Checked>,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct Checked {
    path: String,
    images: BTreeMap<Target, usize>,
    verdicts: Vec<Verdict>,
}

impl Check {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let gpus = match &self.gpus {
            Some(list) => super::gpus::from_list(Some(list), "--gpus", environment)?,
            None => super::gpus::from_settings(&Settings::read(environment)?, environment)?,
        };
        let gpus = gpus.at_any_cost().to_vec();
        let mut report = Report { gpus, ..Report::default() };
        let mut seen = BTreeSet::new();
        for path in &self.paths {
            if path.is_dir() {
                report.add_folder(path, &mut seen);
            } else {
                report.add_file(path, true);
            }
        }

        let mut output = Output::new();
        if self.json {
            output.line(text::json(&report))
        } else {
            report.print(&mut output)
        }
        let lacks_an_image =
            report.files.iter().flat_map(|file| &file.verdicts).any(|verdict| verdict.fit == Fit::Missing);
        output.finish(i32::from(lacks_an_image || !report.errors.is_empty()))
    }
}

impl Report {
    fn add_folder(&mut self, folder: &Path, seen: &mut BTreeSet<PathBuf>) {
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            match entry {
                // A library and the links to it are one file.
                Ok(entry)
                    if entry.path().is_file()
                        && dunce::canonicalize(entry.path()).is_ok_and(|real| seen.insert(real)) =>
                {
                    self.add_file(entry.path(), false);
                }
                Ok(_) => {}
                Err(cause) => self.fail(Error::new(format!("cannot read all of {}: {cause}", text::of(folder)))),
            }
        }
    }

    /// Of the files in a folder, only those with GPU code are of interest.
    fn add_file(&mut self, path: &Path, was_named: bool) {
        // Opening a pipe would wait for a writer.
        let file = path.metadata().and_then(|metadata| metadata.is_file().then(|| File::open(path)).transpose());
        let contents = match file {
            Ok(Some(file)) => images::read(&object::ReadCache::new(file)),
            Ok(None) => Err(Unreadable::NotBuilt),
            Err(cause) => return self.fail(Error::io("read", path, &cause)),
        };
        let path = text::of(path);
        match contents {
            Ok(contents) => {
                let images = contents.image_counts();
                let verdicts = self.gpus.iter().map(|gpu| contents.verdict(*gpu));
                let verdicts = verdicts.filter(|verdict| verdict.native + verdict.ptx + verdict.none > 0).collect();
                if was_named || !images.is_empty() {
                    self.files.push(Checked { path, images, verdicts });
                }
            }
            Err(Unreadable::Damaged(cause)) => {
                self.fail(Error::new(format!("{path} is damaged: {cause}")).hint("build or download it again"))
            }
            Err(_) if !was_named => {}
            Err(Unreadable::ThinArchive) => self.fail(
                Error::new(format!("{path} is a thin archive, which holds only names"))
                    .hint("check the folder of its objects"),
            ),
            Err(Unreadable::BareCubin) => self.fail(
                Error::new(format!("{path} is a bare cubin, which check can't read"))
                    .hint("build it with -fatbin, or read it with cuobjdump"),
            ),
            Err(Unreadable::NotBuilt) => {
                self.fail(
                    Error::new(format!("{path} is not an object, a library or a program"))
                        .hint("give a built file or a folder; unzip a wheel first"),
                );
            }
        }
    }

    fn fail(&mut self, error: Error) {
        report::complain(&error);
        self.errors.push(error.message);
    }

    fn print(&self, output: &mut Output) {
        for file in &self.files {
            if file.images.is_empty() {
                output.line(format!("{}: holds no fatbin with GPU code", file.path));
            } else {
                output.line(format!("{}: holds {}", file.path, text::list(file.images.keys(), " ")));
            }
            for verdict in &file.verdicts {
                let (style, words) = describe(verdict);
                output.labelled(style, &format!("  GPU {}: ", verdict.gpu), &words);
            }
        }
        let lacking: BTreeSet<Gpu> = self
            .files
            .iter()
            .flat_map(|file| &file.verdicts)
            .filter(|verdict| verdict.none > 0)
            .map(|verdict| verdict.gpu)
            .collect();
        if !lacking.is_empty() {
            output.line(format!("hint: clean the build, then: {}", Remedy::RunForGpus(lacking.into_iter().collect())));
            output.line("hint: a prebuilt file must be replaced by a build of it for that GPU");
        } else if self.files.is_empty() && self.errors.is_empty() {
            output.line("No file with GPU code was found.");
        } else if self.gpus.is_empty() && !self.files.is_empty() {
            output.line("No GPU is known; --gpus says which to check for.");
        }
    }
}

fn describe(&Verdict { fit, native, ptx, none, .. }: &Verdict) -> (anstyle::Style, String) {
    let total = native + ptx + none;
    match fit {
        Fit::Native => (GOOD, "runs natively".to_owned()),
        Fit::Ptx if native == 0 => (WARY, "runs through PTX".to_owned()),
        Fit::Ptx => (WARY, format!("runs through PTX for {ptx} of {total} kernel modules, and natively for the rest")),
        Fit::Missing if none == total => (BAD, "no kernel image".to_owned()),
        Fit::Missing => {
            (BAD, format!("only {} of {total} kernel modules would run; no kernel image for {none}", native + ptx))
        }
    }
}
