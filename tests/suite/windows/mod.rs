//! The Windows build, under wine. With no MSVC, a compile that passes nvcc's target check ends at `cl.exe`.

mod downloads;
mod visual_studio;
mod wine;

use std::fs;

use wine::{TOOLKIT, Wine};

use crate::assert_has;
use crate::prefix::listing;
use crate::support::{Run, checkout, tools};

const PAST_THE_CHECK: &str = "Cannot find compiler 'cl.exe'";

#[test]
#[ignore = "tests/run.sh windows"]
fn from_setup_to_remove() {
    let wine = Wine::new();
    let before = listing(&wine.path(TOOLKIT));
    let prefix = wine.manager("setup").ok().stdout.trim().to_owned();
    assert_has!(prefix, r"\AppData\Local\nvcc-shim\prefixes\v13.0-");
    for file in [
        r"bin\nvcc.exe",
        r"bin\ptxas.exe",
        r"include\fatbinary_section.h",
        r"lib\x64\cudart.lib",
        r"bin\cudart64_13.dll",
        r"bin\x64\cublas64_13.dll",
    ] {
        assert!(wine.path(&format!(r"{prefix}\{file}")).is_file(), "{file}");
    }

    let compile = "-c k.cu -gencode arch=compute_52,code=sm_52";
    assert_has!(
        wine.command(&format!(r"{TOOLKIT}\bin\nvcc.exe")).line(compile).fails().both(),
        "Unsupported gpu architecture"
    );
    assert_has!(wine.manager("run -- nvcc").line(compile).fails().both(), "CUDA 13.0 has no sm_52", PAST_THE_CHECK);
    assert_eq!(wine.manager("log --json").ok().json()["nvcc"], format!(r"{TOOLKIT}\bin\nvcc.exe"));
    assert!(wine.path(&prefix).join("../../log.jsonl").exists());
    assert_has!(wine.manager("explain --").line(compile).ok().stdout, "rewritten", "sm_75 compute_75");
    assert_has!(wine.manager("doctor").exits(1).stdout, "has an nvcc, but not the runtime's headers");
    let runtime = wine.write(&format!(r"{TOOLKIT}\include\cuda_runtime_api.h"), "#define CUDART_VERSION 13000\n");
    assert_has!(wine.manager("doctor").exits(1).stdout, "can't find cl.exe", "Build Tools");
    fs::remove_file(runtime).unwrap();

    let cudnn = wine.write(&format!(r"{TOOLKIT}\include\cudnn.h"), "");
    wine.write(
        r"C:\work\conda.bat",
        "@echo %1 %2 %CUDA_PATH% %PATH%\r\n@dir /b \"%CUDA_HOME%\\include\"\r\n@exit /b 7\r\n",
    );
    assert_has!(
        wine.manager("run -- conda 'a b' c").exits(7).stdout,
        format!(r#""a b" c {prefix} {prefix}\bin;{prefix}\bin\x64;"#),
        "cudnn.h"
    );
    fs::remove_file(cudnn).unwrap();
    wine.manager("run -- no-such-program").exits(127);

    assert_has!(wine.manager("remove").ok().stderr, "removed");
    assert!(!wine.path(&prefix).exists());
    assert_eq!(listing(&wine.path(TOOLKIT)), before);
}

#[test]
#[ignore = "tests/run.sh windows"]
fn toolkits_are_found_and_cmd_is_activated() {
    let wine = Wine::new();
    let home = r"C:\conda é & %OS%\Library";
    fs::create_dir_all(wine.path(home)).unwrap();
    fs::rename(wine.path(TOOLKIT), wine.path(home)).unwrap();
    assert_has!(wine.manager("setup").exits(1).stderr, "no real nvcc", "CUDA_PATH_V*");
    let bin = format!(r"{home}\bin");
    for (name, value) in
        [("CUDA_PATH", home), ("CUDA_PATH_V13_0", home), ("WINEPATH", &bin), ("CONDA_PREFIX", r"C:\conda é & %OS%")]
    {
        assert_eq!(
            wine.manager("explain --json -- -c").env(name, value).ok().json()["nvcc"],
            format!(r"{bin}\nvcc.exe"),
            "{name}"
        );
    }

    let evaluate = |options| format!("@nvcc-shim env --shell cmd {options} >activate.cmd\r\n@call activate.cmd\r\n");
    let lines =
        ["@set >before\r\n", &evaluate(""), "@nvcc -c k.cu -arch=sm_52\r\n", &evaluate("--undo"), "@set >after\r\n"];
    wine.write(r"C:\work\steps.cmd", lines.concat());
    assert_has!(
        wine.command("cmd").line("/c steps.cmd").env("CUDA_PATH", home).done().both(),
        "has no sm_52",
        PAST_THE_CHECK
    );
    let variables = |file: &str| {
        let mut lines: Vec<_> = fs::read(wine.path(r"C:\work").join(file))
            .unwrap()
            .split(|byte| *byte == b'\n')
            .map(<[u8]>::to_vec)
            .collect();
        lines.sort();
        lines.iter().map(|line| line.escape_ascii().to_string()).collect::<Vec<_>>()
    };
    assert_eq!(variables("after"), variables("before"));
    assert_has!(wine.manager("env").env("CUDA_PATH", home).ok().stdout, "$env:CUDA_HOME = 'C:");
}

#[test]
#[ignore = "tests/run.sh windows"]
fn words_arrive_as_they_were_spelled() {
    let wine = Wine::new();
    let shim = wine.shim_for_spy();
    let awkward = r#""" -I"C:\a b\\" -DA=\"x\" -DB="y z" "-DC=a""b" C:\dir\ \\"q r" é中 %PATH%^&"#;
    let msbuild = |number| format!(r#"-gencode=arch=compute_{number},code=\"sm_{number},compute_{number}\""#);
    for (asked, arrives) in [
        (msbuild(120), msbuild(120)),
        (msbuild(140), "-gencode=arch=compute_121,code=sm_121 -gencode=arch=compute_121,code=compute_121".into()),
    ] {
        let expected = format!("\"C:\\spy\\bin\\nvcc.exe\" {awkward} {arrives} {awkward}\r\n");
        assert_eq!(wine.drive(&format!("{shim} {awkward} {asked} {awkward}"), &[]).0.stdout, expected);
        assert_eq!(
            wine.drive(&format!(r"nvcc-shim run --nvcc C:\spy -- nvcc {awkward} {asked} {awkward}"), &[]).0.stdout,
            expected
        );
    }
    let real = wine.manager("setup").ok().stdout.trim().to_owned();
    assert_has!(
        wine.drive(&format!(r#""{real}\bin\nvcc.exe" -c k.cu {}"#, msbuild(140)), &[]).0.both(),
        PAST_THE_CHECK
    );
}

#[test]
#[ignore = "tests/run.sh windows"]
fn exit_codes_kills_and_ctrl_c() {
    let wine = Wine::new();
    for line in
        [format!("{} -arch=sm_52", wine.shim_for_spy()), r"nvcc-shim run --nvcc C:\spy -- nvcc -arch=sm_52".to_owned()]
    {
        assert_eq!(wine.drive(&line, &[("SPY_EXIT", "c0000005")]).1, "c0000005");
        // The caller fails unless the compiler ends too.
        assert_eq!(wine.drive(&line, &[("SPY_THEN", "kill")]).1, "9");
        assert_eq!(wine.drive(&line, &[("SPY_THEN", "interrupt")]).1, "28");
    }
}

#[test]
#[ignore = "tests/run.sh windows"]
fn options_files_and_the_length_limit() {
    let wine = Wine::new();
    wine.shim_for_spy();
    wine.manager(r"setup --prefix 'C:\q'").ok();
    let temp = r"C:\temp é files";
    fs::create_dir(wine.path(temp)).unwrap();
    wine.write(r"C:\work\sub dir\inner.rsp", "-gencode arch=compute_52,code=[sm_52,compute_52]\r\n");
    wine.write(r"C:\work\outer.rsp", "-IC:\\ends\\in\\ -optf \"sub dir\\inner.rsp\"\r\n");
    let nested = r"cmd /c set TMP=C:\temp é files&& C:\q\bin\nvcc.exe -c k.cu --options-file outer.rsp";
    assert_has!(wine.drive(nested, &[]).0.both(), "has no sm_52", PAST_THE_CHECK);
    assert_eq!(fs::read_dir(wine.path(temp).join("nvcc-shim")).unwrap().count(), 0);

    // The real nvcc's path is longer than ours, so these are too long even with no rewrite.
    for flags in [
        "-arch=sm_80",
        "-gencode arch=compute_140,code=sm_140",
        "-arch=all-major -gencode arch=compute_52,code=sm_52 -std=c++99",
    ] {
        let mut line = format!(r"C:\q\bin\nvcc.exe -c k.cu {flags}");
        while line.len() < 32_700 {
            line.push_str(r#" -I "C:\some where\include" -DA=1"#);
        }
        line.push_str(&format!(" -DB={}", "x".repeat(32_766 - line.len() - 5)));
        assert_has!(
            wine.drive(&line, &[]).0.both(),
            if flags.contains("c++99") { "'c++99' is not defined" } else { PAST_THE_CHECK }
        );
    }
}

#[test]
#[ignore = "tests/run.sh windows"]
fn the_driver_and_check() {
    let wine = Wine::new();
    let cuda = tools::cuda("12.4");
    let headers = cuda.join("targets/x86_64-linux/include");
    wine.compile(
        &checkout().join("tests/data/mock_driver.c"),
        r"C:\windows\nvcuda.dll",
        &["-shared".as_ref(), "-I".as_ref(), headers.as_ref()],
    );
    let on_gpu = |line: &str| wine.manager(line).env("MOCK_GPUS", "89").env("MOCK_CALLS", "calls").done();
    assert_has!(on_gpu("explain -- -c k.cu -arch=native -gencode arch=compute_52,code=sm_52").stdout, "sm_89");

    // With no MSVC, a real fatbin is linked by hand into the section that nvcc would use.
    wine.sandbox.command(cuda.join("bin/nvcc")).line("-fatbin k.cu -arch=sm_75").ok();
    let source = wine.sandbox.write(
        "holder.c",
        "asm(\".section .nv_fatb,\\\"dr\\\"\\n.incbin \\\"k.fatbin\\\"\\n.text\");\nint main(void) { return 0; }\n",
    );
    for (name, kind) in [("ops.pyd", "-shared"), ("ops.dll", "-shared"), ("app.exe", "-s"), ("k.obj", "-c")] {
        wine.compile(&source, &format!(r"C:\work\out\{name}"), &[kind.as_ref()]);
    }
    assert_eq!(on_gpu("check out").stdout.matches("holds sm_75 compute_75\n  GPU 8.9: runs through PTX").count(), 4);
}
