//! A machine with one project on it, on which a history's steps are taken.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::history::Step;
use super::outcome::{Files, Outcome, files_below};
use super::project::{Project, Tool};
use super::{build_files, quick_toolkits};
use crate::auto::Machine;
use crate::support::{Run, tools};

/// A file's time moves on only at each tick of the kernel's clock.
const TICK: Duration = Duration::from_millis(12);

pub struct World {
    machine: Machine,
    gpu: u32,
    release: &'static str,
    /// A result with `--prune`'s objects in it is not what the command asks for, even where it runs here.
    has_pruned: bool,
    /// The project's folder.
    root: PathBuf,
    /// The files that the user wrote, and that no build has a reason to touch.
    inputs: Vec<String>,
}

impl World {
    pub fn new(project: &Project) -> Self {
        let machine = Machine::new(&[], "");
        let root = machine.sandbox.path("p");
        let mut world = Self { machine, gpu: 75, release: "12.4", has_pruned: false, root, inputs: Vec::new() };
        let build_files = build_files::of(project).into_iter().map(|(name, text)| (name.to_owned(), text));
        for (name, text) in project.sources().into_iter().chain(build_files) {
            world.machine.sandbox.write(world.root.join(&name), text);
            world.inputs.push(name);
        }
        world.inputs.extend(["blob.o", "vendor.o", "attic/old.o"].map(String::from));
        std::thread::sleep(TICK);
        if project.has_blob {
            world.shell("gcc -DREAL=int -Dscale=blob -c host.c -o blob.o").ok();
        }
        if project.has_vendor_object {
            world.prebuild("vendor.o", 75);
        }
        if project.has_stray_object {
            world.prebuild("attic/old.o", 90);
        }
        if project.tool == Tool::Pip {
            world.shell("/usr/bin/python3 -m venv --without-pip .venv").ok();
            let pip = tools::cached("pips").join("new").display().to_string();
            world.machine.sandbox.write(tools::site_packages(&world.root.join(".venv")).join("pip.pth"), pip);
        }
        world
    }

    fn shell(&self, code: &str) -> Command {
        let folders = [quick_toolkits::search_path(self.release), vec![self.root.join(".venv/bin")]].concat();
        let mut command = self.machine.shell(&format!("PATH=$FIRST_ON_PATH:$PATH; {code}"));
        command.current_dir(&self.root).env("FIRST_ON_PATH", std::env::join_paths(folders).unwrap());
        command.env("MOCK_GPUS", self.gpu.to_string()).env("RECIPES_RUN", self.machine.sandbox.path("recipes"));
        command.env("PIP_NO_INDEX", "1").env("PIP_DISABLE_PIP_VERSION_CHECK", "1");
        command
    }

    fn prebuild(&self, object: &str, gpu: u32) {
        self.machine.sandbox.write("quick_vendor.cu", crate::support::KERNEL);
        let compile = format!("nvcc -gencode arch=compute_{gpu},code=sm_{gpu} -c ../quick_vendor.cu -o {object}");
        self.shell(&format!("mkdir -p $(dirname {object}); {compile}")).ok();
    }

    fn build(&self, command: &str) -> Outcome {
        let list = self.machine.sandbox.write("recipes", "");
        let done = self.shell(command).done();
        let mut recipes = BTreeMap::new();
        for recipe in fs::read_to_string(list).unwrap().lines() {
            *recipes.entry(recipe.to_owned()).or_default() += 1;
        }
        Outcome { code: done.code, output: done.both(), recipes, files: files_below(&self.root) }
    }

    /// The copy lies where the project does, since build folders know their paths. The project itself is only moved.
    fn in_a_copy<T>(&self, action: impl FnOnce() -> T) -> T {
        let aside = self.machine.sandbox.path("aside");
        fs::rename(&self.root, &aside).unwrap();
        Command::new("cp").arg("-a").args([&aside, &self.root]).ok();
        let result = action();
        fs::remove_dir_all(&self.root).unwrap();
        fs::rename(&aside, &self.root).unwrap();
        result
    }

    /// The result is the libraries that this command makes. Any other file only lies in the same tree.
    fn result_runs(&self, command: &str, files: &Files) -> bool {
        let other_folder = if command.contains("O=other") { "obj/" } else { "other/" };
        let is_a_result = |name: &str| {
            name.ends_with(".a") && ![other_folder, "installed/"].iter().any(|folder| name.starts_with(folder))
        };
        let libraries: Vec<_> = files.iter().filter(|(name, file)| is_a_result(name) && file.has_gpu_code()).collect();
        assert!(!libraries.is_empty(), "`{command}` passed, and made no GPU code");
        let gpus = if self.has_pruned { "--gpus 7.5,8.6" } else { "" };
        let check = self
            .shell(&format!("nvcc-shim check {gpus} \"$0\" \"$@\""))
            .args(libraries.iter().map(|(name, _)| name))
            .done();
        assert!(matches!(check.code, Some(0 | 1)), "{}", check.both());
        check.code == Some(0) && !(self.has_pruned && check.stdout.contains("PTX"))
    }

    /// Gives whether the plain build passed with a result that runs here, or else what `--auto` did worse.
    fn compare(&self, command: &str) -> Result<bool, String> {
        let before = files_below(&self.root);
        let (plain, plain_result_runs) = self.in_a_copy(|| {
            let plain = self.build(command);
            let runs = plain.has_passed() && self.result_runs(command, &plain.files);
            (plain, runs)
        });
        let ours = self.build(&format!("nvcc-shim run --auto -- {command}"));

        let mut faults = ours.harm_to(&before, &self.inputs);
        if plain.has_passed() {
            faults.extend(ours.differences_from(&plain, plain_result_runs));
            if plain_result_runs && ours.has_passed() && !self.result_runs(command, &ours.files) {
                faults.push("the result doesn't run here".into());
            }
            let afterwards = self.in_a_copy(|| self.build(command));
            if !afterwards.has_passed() {
                faults.push(format!("a plain build afterwards fails:\n{}", afterwards.output));
            }
        }
        if faults.is_empty() {
            return Ok(plain_result_runs);
        }
        Err(format!(
            "- {}\nThe plain build ended with {:?}, and its result runs here: {plain_result_runs}. Ours said:\n{}",
            faults.join("\n- "),
            plain.code,
            ours.output
        ))
    }

    /// Gives whether the step compared two builds in full, or else what `--auto` did worse.
    pub fn take(&mut self, step: &Step) -> Result<bool, String> {
        std::thread::sleep(TICK);
        match *step {
            Step::UseGpu(gpu) => {
                self.gpu = gpu;
                self.machine.sandbox.write("gpu", gpu.to_string());
            }
            Step::PutFirstOnPath(release) => self.release = release,
            Step::Write(kernel, source) => fs::write(self.root.join(format!("{kernel}.cu")), source.text()).unwrap(),
            Step::EditMesh => fs::write(self.root.join("scan.obj"), "# mended by hand\nv 0 0 1\n").unwrap(),
            Step::ReplaceVendorObject(gpu) => self.prebuild("vendor.o", gpu),
            Step::Plain(command) => drop(self.build(command)),
            Step::Auto(command) => drop(self.shell(&format!("nvcc-shim run --auto -- {command}")).ok()),
            Step::Pruned(command) => {
                self.has_pruned = true;
                self.build(&format!("nvcc-shim run --auto --prune -- {command}"));
            }
            Step::Compared(command) => return self.compare(command),
        }
        Ok(false)
    }
}
