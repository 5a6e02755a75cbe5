//! Seeded builds of a whole program: compile, archive, device link and link, with and without LTO. What the shim
//! says is held against what `cuobjdump` finds in the program, and so is what `check` says. `DIFFERENTIAL_SEED` and
//! `DIFFERENTIAL_BUILDS` widen the search.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use fastrand::Rng;
use regex::Regex;
use serde_json::Value;

use crate::differential::setting;
use crate::support::{Run, Sandbox, images_in, tools};

const FIRST: &str = "void launch_second();
__global__ void first(int *out) { *out = 1; }
int main() { first<<<1, 1>>>(nullptr); launch_second(); }";
const SECOND: &str = "__global__ void second(int *out) { *out = 2; }
void launch_second() { second<<<1, 1>>>(nullptr); }";
const KERNELS: [&str; 2] = ["_Z5firstPi", "_Z6secondPi"];
/// None is a Tegra part, so the rules for what runs where are the simple ones below.
const GPUS: [u16; 5] = [75, 80, 86, 90, 120];
const ASKED: [u16; 8] = [75, 80, 86, 86, 90, 120, 120, 130];
/// The host compiler's level decides which records of a device link reach the program.
const LEVELS: [&str; 5] = ["", "-O0", "-O1", "-O2", "-O3"];
const LINKS_PER_BUILD: usize = 3;

/// What `cuobjdump` finds in a program: the number and the text of each image.
struct Program {
    cubins: Vec<(u16, String)>,
    ptx: Vec<(u16, String)>,
    is_relocatable: bool,
}

impl Program {
    fn read(sandbox: &Sandbox, is_relocatable: bool) -> Self {
        let heading = Regex::new(r"^(elf|ptx) code:\s*=+\s*arch = sm_(\d+)").unwrap();
        let images = |options: &str, kind: &str| {
            let dump = sandbox.command(tools::program("cuobjdump", "cuobjdump")).line(options).arg("program").ok();
            let entries = dump.stdout.split("Fatbin ").filter_map(|entry| Some((heading.captures(entry)?, entry)));
            let of_kind = entries.filter(|(found, _)| &found[1] == kind);
            of_kind.map(|(found, entry)| (found[2].parse().unwrap(), entry.to_owned())).collect()
        };
        // Without `-all`, it leaves out the cubins that were only the link's material.
        Self { cubins: images("-res-usage", "elf"), ptx: images("-all -ptx", "ptx"), is_relocatable }
    }

    fn runs_on(&self, gpu: u16) -> bool {
        let cubins: Vec<_> = self.cubins.iter().filter(|(number, _)| cubin_fits(*number, gpu)).collect();
        let in_cubin = |kernel: &str| cubins.iter().any(|(_, text)| text.contains(kernel));
        let in_ptx = |kernel: &str| self.ptx.iter().any(|(number, text)| *number <= gpu && text.contains(kernel));
        match (self.is_relocatable, cubins.is_empty()) {
            (true, false) => KERNELS.into_iter().all(in_cubin),
            (true, true) => KERNELS.into_iter().all(in_ptx),
            (false, _) => KERNELS.into_iter().all(|kernel| in_cubin(kernel) || in_ptx(kernel)),
        }
    }
}

fn cubin_fits(number: u16, gpu: u16) -> bool {
    number / 10 == gpu / 10 && number <= gpu
}

fn dotted(gpu: u16) -> String {
    format!("{}.{}", gpu / 10, gpu % 10)
}

fn warns_of(text: &str, gpu: u16) -> bool {
    let lists = Regex::new(r"will not run on GPUs? ([0-9., ]+)").unwrap();
    lists.captures_iter(text).any(|found| found[1].contains(&dotted(gpu)))
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Whole,
    Separate,
    Optimised,
}

struct Build<'a> {
    sandbox: &'a Sandbox,
    nvcc: PathBuf,
    shim: PathBuf,
    style: Style,
    /// The number that the project asks for.
    number: u16,
    named: Vec<u16>,
    has_prebuilt_object: bool,
    /// Each command, and what it printed.
    story: String,
}

impl Build<'_> {
    fn with_gpus(&self, mut command: Command) -> Command {
        let named: Vec<_> = self.named.iter().copied().map(dotted).collect();
        command.env("NVCC_SHIM_GPUS", if named.is_empty() { "none".to_owned() } else { named.join(",") });
        command
    }

    fn through_shim(&mut self, line: &str) -> bool {
        let done = self.with_gpus(self.sandbox.command(&self.shim)).line(line).done();
        self.story += &format!("$ nvcc {line}\n{}", done.stderr);
        done.code == Some(0)
    }

    fn compile_flags(&self, rng: &mut Rng, number: u16) -> String {
        let plain = ["-arch=sm_N", "-gencode arch=compute_N,code=sm_N", "-gencode arch=compute_N,code=compute_N"];
        let optimised = [
            "-dlto -arch=sm_N",
            "-dlto -arch=lto_N",
            "-dlto -arch=compute_N -code=lto_N",
            "-gencode arch=compute_N,code=lto_N",
        ];
        let flags = match self.style {
            Style::Whole => format!("-c {}", rng.choice(plain).unwrap()),
            Style::Separate => format!("-dc {}", rng.choice(plain).unwrap()),
            Style::Optimised => format!("-dc {}", rng.choice(optimised).unwrap()),
        };
        format!("{} {}", flags.replace('N', &number.to_string()), rng.choice(LEVELS).unwrap())
    }

    fn compile(&mut self, rng: &mut Rng) {
        let line = format!("first.cu {}", self.compile_flags(rng, self.number));
        assert!(self.through_shim(&line), "{}", self.story);
        if self.has_prebuilt_object {
            let number = rng.choice([75, 80, 86, 90]).unwrap();
            let line = format!("second.cu {}", self.compile_flags(rng, number));
            self.story += &format!("$ real-nvcc {line}\n");
            self.sandbox.command(&self.nvcc).line(&line).ok();
        } else {
            let line = format!("second.cu {}", self.compile_flags(rng, self.number));
            assert!(self.through_shim(&line), "{}", self.story);
        }
        let archive = "rm -f *.a; ar rc libsecond.a second.o; ar rcT libthin.a second.o";
        self.sandbox.shell("sh", &[], archive).ok();
        self.sandbox.take_log();
    }

    /// Gives the link's log record, if it has one.
    fn link_and_judge(&mut self, rng: &mut Rng) -> Option<Value> {
        let number = if rng.u8(..4) == 0 { rng.choice(ASKED).unwrap() } else { self.number };
        let inputs = rng.choice(["second.o", "libsecond.a", "-L. -lsecond", "libthin.a"]).unwrap();
        let targets = rng.choice(["-arch=sm_N", "-gencode arch=compute_N,code=sm_N"]).unwrap();
        let lto = if self.style == Style::Optimised { "-dlto" } else { "" };
        let has_own_device_link = self.style != Style::Whole && rng.bool();
        let output = if has_own_device_link { "-dlink -o linked.o" } else { "-o program" };
        let level = rng.choice(LEVELS).unwrap();
        let line = format!("first.o {inputs} {level} {lto} {} {output}", targets.replace('N', &number.to_string()));

        let mut explain = self.with_gpus(self.sandbox.manager("explain --json --nvcc"));
        let explained = explain.arg(&self.nvcc).arg("--").line(&line).ok().json();
        let links = self.through_shim(&line);
        let record = self.sandbox.take_log().pop();
        if !links {
            let direct = self.sandbox.command(&self.nvcc).line(&line).done();
            assert_ne!(direct.code, Some(0), "the shim broke this link:\n{}", self.story);
            return None;
        }
        if has_own_device_link {
            let line = format!("-nodlink first.o linked.o {inputs} -o program");
            self.sandbox.command(&self.nvcc).line(&line).ok();
        }
        self.judge(number, &explained, record.as_ref());
        record
    }

    fn judge(&self, linked_for: u16, explained: &Value, record: Option<&Value>) {
        let program = Program::read(self.sandbox, self.style != Style::Whole);
        let story = format!("GPUs {:?}\n{}{explained}", self.named, self.story);
        let said = record.map_or("", |record| record["message"].as_str().unwrap());
        let list = |value: &Value| serde_json::from_value::<BTreeSet<String>>(value.clone()).unwrap();

        assert!(list(&explained["built"]).is_subset(&images_in(&self.sandbox.path("program"))), "{story}");
        assert!(record.is_none_or(|record| record["built"] == explained["built"]), "{story}");
        assert!(!said.contains("the driver compiles") || program.runs_on(linked_for), "{story}");
        let said_to_run = &list(&explained["runs_on"]["native"]) | &list(&explained["runs_on"]["ptx"]);
        for gpu in GPUS {
            let checked = self.sandbox.manager(&format!("check --gpus {} program", dotted(gpu))).done();
            assert_eq!(checked.code, Some(i32::from(!program.runs_on(gpu))), "{}{story}", checked.stdout);
            assert_eq!(said_to_run.contains(&dotted(gpu)), program.runs_on(gpu), "GPU {gpu}, {story}");
            assert!(!warns_of(said, gpu) || !program.runs_on(gpu), "GPU {gpu}, {story}");
        }

        let is_changed = record.is_some_and(|record| record["outcome"] == "rewritten");
        for gpu in self.named.iter().copied().chain([linked_for]).filter(|gpu| !program.runs_on(*gpu)) {
            // A link that is left alone, and has a cubin for the GPU, doesn't have its inputs read.
            let is_unread = !is_changed && cubin_fits(linked_for, gpu);
            assert!(is_unread || warns_of(said, gpu), "GPU {gpu} is not told of, {story}");
            let is_one_project = !self.has_prebuilt_object && linked_for == self.number;
            assert!(!is_one_project || gpu < self.number, "GPU {gpu} could have been served, {story}");
        }
    }
}

/// The sources, the real nvcc, the shim, and a seed of this toolkit's own.
fn start(version: &str) -> (Sandbox, PathBuf, PathBuf, Rng) {
    let sandbox = Sandbox::new();
    sandbox.write("first.cu", FIRST);
    sandbox.write("second.cu", SECOND);
    let nvcc = tools::nvcc(version);
    let shim = sandbox.shim(&nvcc);
    let rng = Rng::with_seed(setting("DIFFERENTIAL_SEED", 86) + version.bytes().map(u64::from).sum::<u64>());
    (sandbox, nvcc, shim, rng)
}

fn search(version: &str) {
    let (sandbox, nvcc, shim, mut rng) = start(version);
    let styles = [Style::Optimised, Style::Separate, Style::Optimised, Style::Separate, Style::Whole];
    let mut records = Vec::new();
    for style in styles.into_iter().cycle().take(setting("DIFFERENTIAL_BUILDS", 5) as usize) {
        let gpu_count = rng.usize(..3);
        let mut build = Build {
            sandbox: &sandbox,
            nvcc: nvcc.clone(),
            shim: shim.clone(),
            style,
            number: rng.choice(ASKED).unwrap(),
            named: rng.choose_multiple(GPUS, gpu_count),
            has_prebuilt_object: rng.bool(),
            story: String::new(),
        };
        build.compile(&mut rng);
        records.extend((0..LINKS_PER_BUILD).filter_map(|_| build.link_and_judge(&mut rng)));
    }
    assert!(records.len() >= 3, "the shim had a say in only {} links", records.len());
}

/// Builds a program for several targets with `--prune`. It must run on the known GPUs, with one image for each.
fn search_pruned(version: &str) {
    let (sandbox, nvcc, shim, mut rng) = start(version);
    // Our 11.8 is made of Debian's files, without the libnvvm that a link with LTO loads.
    let optimised = if version == "11.8" { Style::Whole } else { Style::Optimised };
    let styles = [Style::Separate, optimised, Style::Whole, Style::Separate];
    for style in styles.into_iter().cycle().take(setting("DIFFERENTIAL_BUILDS", 4) as usize) {
        // Each step has 7.5, so that every GPU has code, and a list of its own above that.
        let shared = rng.choose_multiple([80, 86, 90], 1);
        let mut flags = |kind: &str, may_differ: bool| {
            let own = rng.choose_multiple([80, 86, 90], usize::from(may_differ));
            let numbers: BTreeSet<u16> = [75].into_iter().chain(shared.clone()).chain(own).collect();
            let images = numbers.iter().map(|number| format!("-gencode arch=compute_{number},code={kind}_{number} "));
            images.collect::<String>() + "-gencode arch=compute_75,code=compute_75"
        };
        let (step, kind, lto) = match style {
            Style::Whole => ("-c", "sm", ""),
            Style::Separate => ("-dc", "sm", ""),
            Style::Optimised => ("-dc", "lto", "-dlto"),
        };
        let lines = [
            format!("{step} first.cu {}", flags(kind, true)),
            format!("{step} second.cu {}", flags(kind, true)),
            format!("first.o second.o -o program {lto} {}", flags("sm", false)),
        ];
        let (count, has_whole_object) = (rng.usize(1..3), rng.u8(..3) == 0);
        let named = rng.choose_multiple(GPUS, count);
        let list = named.iter().copied().map(dotted).collect::<Vec<_>>().join(",");
        let mut story = format!("GPUs {list}\n");
        for (index, line) in lines.iter().enumerate() {
            let mut command = sandbox.command(if has_whole_object && index == 1 { &nvcc } else { &shim });
            let done = command.env("NVCC_SHIM_PRUNE", "1").env("NVCC_SHIM_GPUS", &list).line(line).done();
            story += &format!("$ nvcc {line}\n{}", done.stderr);
            assert!(done.code == Some(0) && !done.stderr.contains("will not run"), "{story}");
        }
        let program = Program::read(&sandbox, style != Style::Whole);
        assert!(named.iter().all(|gpu| program.runs_on(*gpu)), "{story}");
        assert_eq!(sandbox.manager(&format!("check --gpus {list} program")).done().code, Some(0), "{story}");
        let for_stubs = usize::from(named.len() > 1);
        assert!(images_in(&sandbox.path("first.o")).len() <= named.len() + for_stubs, "{story}");
    }
}

#[test]
fn pruned_with_cuda_12_4() {
    search_pruned("12.4");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn pruned_with_cuda_11_8_and_13_2() {
    ["11.8", "13.2"].into_iter().for_each(search_pruned);
}

#[test]
fn cuda_12_4() {
    search("12.4");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn cuda_11_8() {
    search("11.8");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn cuda_13_2() {
    search("13.2");
}
