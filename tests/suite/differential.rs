//! Seeded random commands, against `nvcc --dryrun`: what nvcc accepts is untouched, and what the
//! shim rewrites, nvcc accepts. `DIFFERENTIAL_SEED` and `DIFFERENTIAL_CASES` widen the search.

use std::collections::BTreeSet;
use std::path::Path;

use fastrand::Rng;

use crate::cases::comparable;
use crate::support::{Done, Run, Sandbox, dryrun_images, tools};

const COMMON: &str = "75 80 86";
const PLAIN: &str = "20 30 35 50 52 61 70 72 75 80 86 87 88 89 90 100 101 103 107 110 120 121 130";
const SPECIFIC: &str = "90a 100a 100f 101a 103f 107f 110a 110f 120a 120f";
const STEPS: &str =
    "-c,k.cu -c,k.cu -c,k.cu -dc,k.cu -dc,k.cu -dlink,k.o k.cu -dc,-dlto,k.cu -ptx,k.cu -cubin,k.cu -fatbin,k.cu";
const BYSTANDERS: &str =
    "-O3 -Xcompiler,-arch=sm_999 -I,-gencode -DA=-arch=sm_1 -lineinfo -isystem,-code=sm_1 -Xptxas,-v";

struct Generator(Rng);

#[derive(Debug, Default)]
struct Case {
    arguments: Vec<String>,
    prepend: Vec<String>,
    append: Vec<String>,
    outer_file: Vec<String>,
    inner_file: Vec<String>,
}

impl Generator {
    fn pick(&mut self, choices: &'static str) -> &'static str {
        self.0.choice(choices.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn arch(&mut self) -> &'static str {
        let kind = self.0.choice([COMMON, COMMON, COMMON, PLAIN, PLAIN, PLAIN, PLAIN, SPECIFIC]).unwrap();
        self.pick(kind)
    }

    fn option(&mut self, names: &'static str, value: String) -> Vec<String> {
        let name = self.pick(names).to_owned();
        if self.0.bool() { vec![name, value] } else { vec![format!("{name}={value}")] }
    }

    /// Quotes and blanks are only for arguments, since each route reads them its own way.
    fn target_flag(&mut self, is_argument: bool, is_relocatable: bool) -> Vec<String> {
        let arch = self.arch();
        let (a, b) = (self.pick(PLAIN).parse::<u16>().unwrap(), self.pick(PLAIN).parse::<u16>().unwrap());
        let (low, high) = (a.min(b), a.max(b));
        let gencode = match self.0.u8(..14) {
            0..=2 => {
                let value = self
                    .pick("sm_N sm_N sm_N compute_N all all-major native SM_N")
                    .replace('N', arch)
                    .replace("SM_", "sm");
                return self.option("-arch --gpu-architecture", value);
            }
            3 => {
                let codes = self.option("-code --gpu-code", format!("sm_{low},sm_{high}"));
                return [self.option("-arch", format!("compute_{low}")), codes].concat();
            }
            4 => format!("arch=compute_{low},code=sm_{high}"),
            5 => format!("code=compute_{arch},arch=compute_{arch},"),
            6 if is_relocatable => format!("arch=compute_{arch},code=lto_{arch}"),
            7 if is_argument => format!("arch=compute_{arch},code=[sm_{arch},compute_{arch}]"),
            8 if is_argument => format!("code=\"sm_{arch},compute_{arch}\", arch=compute_{arch} "),
            9 if is_argument => format!("arch=compute_{arch},\"code=compute_{arch},sm_{arch}\""),
            10 => self
                .pick("arch=compute_100f,code=sm_103 arch=compute_100f,code=sm_107 arch=compute_52,code=sm_90a")
                .to_owned(),
            _ => format!("arch=compute_{arch},code=sm_{arch}"),
        };
        self.option("-gencode --generate-code", gencode)
    }

    fn case(&mut self) -> Case {
        let split = |list: &str| list.split(',').map(str::to_owned).collect::<Vec<_>>();
        let mut case = Case { arguments: split(self.pick(STEPS)), ..Case::default() };
        let is_relocatable = case.arguments[0] == "-dc";
        for _ in 0..self.0.choice([1, 1, 2, 2, 3, 4]).unwrap() {
            let route = self.0.u8(..8);
            let mut arguments = self.target_flag(route > 3, is_relocatable);
            if self.0.bool() {
                arguments.extend(split(self.pick(BYSTANDERS)));
            }
            match route {
                0 => case.prepend.extend(arguments),
                1 => case.append.extend(arguments),
                2 => case.outer_file.extend(arguments),
                3 => case.inner_file.extend(arguments),
                _ => case.arguments.extend(arguments),
            }
        }
        case
    }
}

fn dry_run(sandbox: &Sandbox, program: &Path, case: &Case) -> Done {
    let mut command = sandbox.command(program);
    command.env("NVCC_PREPEND_FLAGS", case.prepend.join(" ")).env("NVCC_APPEND_FLAGS", case.append.join("\t"));
    command.line("--dryrun -optf outer").args(&case.arguments).done()
}

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn compare(version: &str) {
    let nvcc = tools::nvcc(version);
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&nvcc);
    sandbox.write("k.o", "");
    let mut generator =
        Generator(Rng::with_seed(setting("DIFFERENTIAL_SEED", 86) + version.bytes().map(u64::from).sum::<u64>()));
    let (mut accepted, mut rewritten) = (0, 0);

    for _ in 0..setting("DIFFERENTIAL_CASES", 150) {
        let case = generator.case();
        sandbox.write("outer", format!("{}\r\n--options-file=inner", case.outer_file.join("\r\n")));
        sandbox.write("inner", case.inner_file.iter().map(|argument| format!("\"{argument}\" ")).collect::<String>());
        let (direct, through) = (dry_run(&sandbox, &nvcc, &case), dry_run(&sandbox, &shim, &case));
        let context = format!(
            "{case:?}\n{}",
            through.stderr.lines().filter(|line| !line.starts_with("#$")).collect::<Vec<_>>().join("\n")
        );
        match &sandbox.take_log()[..] {
            [] => {
                assert_eq!(comparable(&through), comparable(&direct), "{context}");
                accepted += u32::from(direct.code == Some(0));
            }
            [record] => {
                assert_ne!(direct.code, Some(0), "nvcc accepts {context}");
                if record["outcome"] == "rewritten" {
                    assert_eq!(through.code, Some(0), "{context}");
                    rewritten += 1;
                    // A link makes only cubins, and what `native` finds is nvcc's own affair.
                    if case.arguments[0] != "-dlink" && !context.contains("native") {
                        let built: BTreeSet<String> = serde_json::from_value(record["built"].clone()).unwrap();
                        assert_eq!(dryrun_images(&through.stderr), built, "{context}");
                    }
                }
            }
            records => panic!("{records:?}"),
        }
    }
    assert!(accepted >= 15 && rewritten >= 15, "{accepted} accepted, {rewritten} rewritten");
}

macro_rules! on_each {
    ($($(#[$suite:meta])? $name:ident $version:literal,)*) => {
        $(#[test] $(#[$suite])? fn $name() { compare($version) })*
    };
}

on_each! {
    #[ignore = "tests/run.sh matrix"] cuda_11_2 "11.2",
    cuda_12_4 "12.4",
    cuda_12_8 "12.8",
    #[ignore = "tests/run.sh matrix"] cuda_12_9 "12.9",
    cuda_13_0 "13.0",
    #[ignore = "tests/run.sh matrix"] newest "newest",
}
