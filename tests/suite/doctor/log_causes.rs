//! The reader of build logs, on the samples of each cause and on logs that hold several causes or none.

use nvcc_shim::diagnose::{CAUSES, diagnose};
use nvcc_shim::doctor::{self, Finding, Severity};

use crate::assert_has;

/// One log as people save it.
fn saved_forms(log: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let wrapped = |text: &str, width| {
        text.chars().collect::<Vec<_>>().chunks(width).map(String::from_iter).collect::<Vec<_>>().join("\r\n")
    };
    let windows = format!("\u{feff}C:\\Users\\张伟\\项目> 构建失败\r\n{}", log.replace('\n', "\r\n"));
    let coloured = log.replace(' ', "\x1b[m\x1b[K \x1b[01;31m").replace('\n', "\x1b]8;;file:///a\x1b\\\x1b(B\n");
    vec![
        ("CRLF", windows.clone().into()),
        ("UTF-16LE", utf16(&wrapped(&windows, 120), u16::to_le_bytes)),
        ("UTF-16BE", utf16(&windows, u16::to_be_bytes)),
        ("UTF-16 after UTF-8", [b"odd".to_vec(), utf16(log, u16::to_le_bytes)].concat()),
        ("coloured", coloured.clone().into()),
        ("coloured, then wrapped", wrapped(&log.replace(' ', " \x1b[01;31m"), 80).into()),
        ("after a code that never ends", format!("\x1b]0;title\nmaking\n{log}").into()),
        ("wrapped", wrapped(log, 17).into()),
        ("one line", log.replace('\n', " ").into()),
        ("pasted from a page", log.replace(' ', "\u{a0}").replace('\'', "\u{2019}").into()),
        ("Latin-1 around it", [b"\xe9chec ", log.as_bytes(), b" \xff"].concat()),
        ("repeated", log.repeat(200).into()),
    ]
}

fn findings(log: impl AsRef<[u8]>) -> Vec<Finding> {
    doctor::log::findings(&diagnose(log.as_ref()).unwrap(), Default::default, Default::default)
}

fn ids(log: &str) -> Vec<&'static str> {
    findings(log).iter().map(|finding| finding.id).collect()
}

/// Each finding's fixes, on one line.
fn fixes(log: &str) -> Vec<String> {
    let line = |finding: &Finding| finding.fixes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | ");
    findings(log).iter().map(line).collect()
}

#[track_caller]
pub fn assert_every_form_reads_alike(log: &str) {
    // The line that is quoted for an unknown error is cut where the form cuts it, and its side is read from that line.
    let unquoted = |mut findings: Vec<Finding>| {
        findings.iter_mut().filter(|finding| finding.id == "other-error").for_each(|finding| {
            finding.message.clear();
            finding.fixes.retain(|fix| !fix.to_string().contains("run --auto"));
        });
        findings
    };
    let expected = unquoted(findings(log));
    // The end of a line is all that marks the end of one of the shim's own notices.
    let hides_the_rest = |form: &str| log.contains("nvcc-shim: ") && (form == "one line" || form.contains("wrapped"));
    for (form, bytes) in saved_forms(log).into_iter().filter(|(form, _)| !hides_the_rest(form)) {
        assert_eq!(unquoted(findings(bytes)), expected, "{form}: {log}");
    }
}

/// Such as `<version>`, which a user can't type. A header's name is none.
fn has_a_blank_to_fill(fixes: &str) -> bool {
    ["<your build>", "<your program>", "include <", " <cuda/"]
        .iter()
        .fold(fixes.to_owned(), |text, fine| text.replace(fine, ""))
        .contains(" <")
}

#[test]
fn each_sample_shows_its_cause_and_no_other() {
    for cause in CAUSES.iter() {
        for sample in &cause.samples {
            let found = findings(sample);
            assert_eq!(ids(sample), [cause.id()], "{sample}");
            let mut own_words = cause.means.split(['{', '}']).step_by(2);
            assert!(own_words.all(|words| found[0].message.contains(words)), "{sample}: {found:?}");
            let fixes = fixes(sample).concat();
            assert!(!fixes.is_empty() && !has_a_blank_to_fill(&fixes), "{fixes}");
            // Naming packages is fine. A conda command is what goes stale.
            let fixes = fixes.replace("conda-forge has", "");
            assert!(!fixes.contains("conda") && !fixes.contains("-ccbin") && !fixes.contains(" # "), "{fixes}");
            // That one is known by how its line starts.
            if cause.name != "error-line" {
                assert_every_form_reads_alike(sample);
            }
            // In C++, a name's letter case counts.
            if cause.name != "error-line" && !cause.goes_by_a_table() {
                assert_eq!(ids(&sample.to_uppercase()), [cause.id()], "{sample}");
            }
        }
    }
}

#[test]
fn the_manual_lists_every_id() {
    let manual = std::fs::read_to_string(crate::support::checkout().join("docs/reference.md")).unwrap();
    for cause in CAUSES.iter().filter(|cause| !cause.is_clue()) {
        assert_has!(manual, &format!("`{}`", cause.id()));
    }
}

const ARCH: &str = "nvcc fatal   : Unsupported gpu architecture 'compute_120'\n";
const GCC: &str = "error: #error -- unsupported GNU version! gcc versions later than 13 are not supported!\n";
const REMOVED_IN_13: &str = "a.cu(3): error: identifier \"CUFFT_PARSE_ERROR\" is undefined\n";
const REMOVED_IN_12: &str = "a.cu(1): error: texture is not a template\n";
const WANTS_12_8: &str = "RuntimeError: CUDA 12.8 or higher is required for compute capability 12.0.\n";

#[test]
fn every_cause_is_told_once_and_the_first_one_first() {
    assert_eq!(ids(&[GCC, ARCH, GCC].concat()), ["host-compiler", "unsupported-arch"]);
    assert_eq!(ids(&[ARCH, GCC, &ARCH.replace("compute", "sm")].concat()), ["unsupported-arch", "host-compiler"]);
    assert_eq!(ids(&(ARCH.repeat(500) + &ARCH.replace("120", "100"))), ["unsupported-arch"; 2]);

    let unknown = format!("b.cu(9): error: expected a \";\"\n{}", "compiling another file\n".repeat(10));
    assert_eq!(ids(&[&unknown, ARCH].concat()), ["other-error", "unsupported-arch"]);
    assert_eq!(ids(&[ARCH, &unknown].concat()), ["unsupported-arch"]);
}

#[test]
fn the_fixes_on_one_screen_agree() {
    let (auto, plain) = ("nvcc-shim run --auto -- <your build>", "nvcc-shim run -- <your build>");
    assert_eq!(fixes(ARCH), [format!("{auto} | {plain}")]);
    assert_eq!(fixes(&[ARCH, GCC].concat()), [auto, auto]);
    let libraries = "k.cu:1:10: fatal error: curand.h: No such file or directory\nld: cannot find -lcublas\n";
    let with_all = "nvcc-shim run --auto --cuda '>=12.8' --libraries cublas,curand -- <your build>";
    assert_eq!(fixes(&[ARCH, libraries, WANTS_12_8].concat()), [with_all; 4]);
    for (log, first) in [
        ([ARCH, REMOVED_IN_13].concat(), "nvcc-shim run --auto --cuda '<13' -- <your build>"),
        ([GCC, REMOVED_IN_13, WANTS_12_8].concat(), "nvcc-shim run --auto --cuda '>=12.8,<13' -- <your build>"),
        ([REMOVED_IN_13, REMOVED_IN_12].concat(), "nvcc-shim run --auto --cuda '<12' -- <your build>"),
        ([REMOVED_IN_12, WANTS_12_8].concat(), "no one toolkit will do"),
    ] {
        assert_eq!(fixes(&log).len(), log.lines().count());
        for fixes in fixes(&log) {
            assert!(fixes.starts_with(first) && !fixes.contains(auto) && !fixes.contains(plain), "{fixes}");
        }
    }
}

#[test]
fn a_fix_names_a_release_that_can_be_had() {
    let mismatch = |nvcc: &str, pytorch: &str| {
        format!(
            "The detected CUDA version ({nvcc}) mismatches the version that was used to compile PyTorch ({pytorch})."
        )
    };
    let lacking = "with CUDA capability sm_61 is not compatible with the current PyTorch installation";
    for (log, expected) in [
        (mismatch("10.1", "11.8"), "nvcc-shim run --auto -- "),
        (mismatch("11.8", "10.2"), "install CUDA 10 from"),
        (mismatch("12.4", "11.8"), "cu128/bin/python -m pip install 'torch>=2.8,<2.11'"),
        (mismatch("11.8", "12.1"), "nvcc-shim run --auto -- "),
        (ARCH.replace("120", "120a"), "--cuda '>=12.8' --"),
        (ARCH.replace("nvcc fatal   :", "nvcc-shim: error:").replace("120", "61"), "--cuda '>=8.0,<=12.9' --"),
        ("PTXASError: Value 'sm_121a' is not defined for option 'gpu-name'".into(), "toolkit install 12.9"),
        (format!("{lacking}\nno kernel image is available"), "pip install 'torch>=2.7,<2.8'"),
    ] {
        let [fixes] = &fixes(&log)[..] else { panic!("{log}") };
        assert_has!(fixes, expected);
    }
}

#[test]
fn an_unknown_error_is_quoted() {
    for (log, quote) in [
        ("error: subprocess-exited-with-error\n  KeyError: 'ARCH'\n", "KeyError: 'ARCH'"),
        ("#9 4.512 ValueError: {line} $(x)\n#9 ERROR: failed\n", "#9 4.512 ValueError: {line} $(x)"),
        ("CMake Error at a.txt:4 (message):\n  No zlib.\n", "CMake Error at a.txt:4 (message): No zlib."),
        ("web-1  | KeyError: 'ARCH'\n", "KeyError: 'ARCH'"),
        ("loading 50%\rerror:\u{a0}no space\r", "error: no space"),
        ("ok\nerror[E0432]: unresolved import\n", "error[E0432]: unresolved import"),
        ("a.c:1:10: fatal error: my_cuda.h: No such file or directory\n", "my_cuda.h: No such file or directory"),
        ("a.cu(1): error: first\na.cu(2): error: second\nmake: *** [a.o] Error 1\n", "a.cu(1): error: first"),
    ] {
        let [finding] = &findings(log)[..] else { panic!("{log}") };
        assert_eq!((finding.id, finding.severity), ("other-error", Severity::Error));
        assert!(finding.message.ends_with(quote), "{}", finding.message);
    }
}

#[test]
fn an_error_that_trials_may_cure_is_told_with_its_side() {
    for (error, side) in [
        ("<command-line>: error: ‘nvrtcGetCUBINSize’ was not declared in this scope", "the toolkit"),
        ("/e/torch/include/ATen/core/List_inl.h:202:52: error: need 'typename' before 'decltype", "PyTorch"),
        ("/usr/include/c++/14/bits/ptr_traits.h(9): error: more than one instance matches", "the C++ library"),
    ] {
        for ending in ["ninja: build stopped: subcommand failed.", "Successfully installed a-1.0"] {
            let [finding] = &findings(format!("FAILED: k.o\n{error}\n{ending}\n"))[..] else { panic!("{error}") };
            assert_eq!(finding.severity, Severity::Error);
            assert_has!(finding.message, &format!("has to do with {side}"), "`run --auto` searches", error);
            assert_has!(finding.fixes[0], "nvcc-shim run --auto -- ");
        }
    }
}

#[test]
fn what_builds_that_succeed_print_is_no_cause() {
    for log in [
        "[1/2] nvcc -Werror all-warnings -DERROR=1 -I/src/error -c error.cu -lcudart -lcublas",
        "In file included from a.cpp:1:\nerror_handling.h:12:3: warning: unused variable 'error'",
        "a.cpp:3:1: warning: label 'error' defined but not used\n    3 | error: return 1;",
        "a.cu(3): warning #1444-D: function \"cudaThreadSynchronize\" was declared deprecated",
        "a.cpp:9:5: warning: 'at::DeprecatedTypeProperties& at::Tensor::type() const' is deprecated",
        "    raise ValueError(f\"Unknown CUDA arch ({arch}) or GPU not supported\")",
        "    raise RuntimeError(\"CUDA 12.8 or higher is required\")\n  except ImportError:",
        "UserWarning: CUDA 12.8 or higher is required for compute capability 12.0, which is left out",
        "UserWarning: The detected CUDA version (12.4) has a minor version mismatch with the version that was used",
        "Installed CUDA version 12.4 does not match the version torch was compiled with 12.1 but since the APIs",
        "UserWarning: Failed to load image Python extension: 'image.so: undefined symbol: _ZN3c1017RegisterOp'",
        "No CUDA runtime is found, using CUDA_HOME='/usr/local/cuda'",
        "-- Could NOT find CUDA (missing: CUDA_NVCC_EXECUTABLE)\n-- Performing Test HAS_X - Failed\n-- WERROR: OFF",
        "CMake Warning at a.txt:4 (message):\n  CUDA Toolkit not found. CUDA 12.8 or higher is required for FP4.",
        "UserWarning: Error checking compiler version for c++: Command '['which', 'c++']' returned non-zero exit",
        "dlerror: libcudart.so.11.0: cannot open shared object file: No such file or directory",
        "checking for nvcc... no\nwhich: no nvcc in (/usr/bin)\nmake: [clean] Error 1 (ignored)",
        "ERROR: pip's dependency resolver does not currently take into account all the packages that are installed.",
        "fatal: not a git repository (or any of the parent directories): .git",
        "   Compiling thiserror v1.0.69\n    0 Error(s)\nptxas info    : 0 bytes gmem",
        "nvcc warning : Support for offline compilation for architectures prior to '_75' will be removed",
        "error: no wheel\nSuccessfully installed a-1.0\n\n[notice] A new",
    ] {
        assert_eq!(findings(log), [], "{log}");
    }
}

#[test]
fn a_log_that_auto_produced_is_not_sent_back_to_it() {
    let auto = "nvcc-shim: using CUDA 12.8 (/opt/cuda/bin/nvcc): it has sm_120\n";
    for sample in CAUSES.iter().flat_map(|cause| &cause.samples) {
        let [fixes] = &fixes(&[auto, sample].concat())[..] else { panic!("{sample}") };
        assert!(!fixes.is_empty() && !fixes.contains("--auto -- ") && !fixes.contains("run -- "), "{fixes}");
    }
    assert_has!(fixes(&[auto, REMOVED_IN_13].concat())[0], "--auto --cuda '<13' --");
    let again = "nvcc-shim: running the command again: using CUDA 12.8\n";
    assert_eq!(ids(&[auto, WANTS_12_8, again, GCC].concat()), ["host-compiler"]);
    assert_eq!(ids(&[auto, WANTS_12_8, "ninja: build stopped\n", again, "Built target k\n"].concat()), [""; 0]);
}

#[test]
fn what_the_shim_says_of_a_cause_is_no_cause() {
    for sample in CAUSES.iter().flat_map(|cause| &cause.samples) {
        let lessons = diagnose(sample.as_bytes()).unwrap().lessons();
        let said = lessons.iter().map(|lesson| lesson.in_words()).chain(fixes(sample));
        let said = said.chain(findings(sample).into_iter().map(|finding| finding.message));
        let quoted =
            sample.lines().filter(|line| !line.contains("nvcc-shim")).map(|line| format!("failed with: {line}"));
        let log: String = said.chain(quoted).map(|line| format!("nvcc-shim: {line}\n")).collect();
        assert_eq!(findings(&log), [], "{log}");
    }
}

#[test]
fn what_a_second_run_needs() {
    let isolated = "Getting requirements to build wheel ... error\n";
    for (log, action) in [
        (&*format!("{isolated}ModuleNotFoundError: No module named 'torch'"), "building against the installed PyTorch"),
        (&format!("{isolated}ImportError: Please install PyTorch first."), "building against the installed PyTorch"),
        ("ModuleNotFoundError: No module named 'torch'", ""),
        ("make[2]: /usr/local/cuda-9.2/bin/nvcc: Command not found", "in place of /usr/local/cuda-9.2/bin/nvcc"),
        ("Error: a\nmake: /opt/CUDA/bin/nvcc: 没有那个文件或目录", "in place of /opt/CUDA/bin/nvcc"),
        ("make: ninja: Engin slík skrá\nmake: *** [Makefile:2: all] Error 127", "supplying ninja"),
        ("zsh: command not found: cmake", "supplying cmake"),
        ("include: rules.cmake: No such file or directory", ""),
        ("sh: 1: /prefix/bin/cuobjdump: not found", "supplying cuobjdump"),
        ("CMake Error at a.txt:4 (message):\n  cuDNN not found", "supplying cudnn"),
        ("-- Could NOT find CUDNN (missing: CUDNN_LIBRARY)", ""),
        ("CMake Error at cuda.cmake:70 (message):\n  Failed to find nvToolsExt", "12.8 or older, supplying nvtx"),
        ("ld: a.out: hidden symbol `_ZN3Foo3barEv' isn't defined", ""),
        ("a.cpp:(.text+0x9): undefined reference to `void fill<true>(float*)'", ""),
    ] {
        let lessons = diagnose(log.as_bytes()).unwrap().lessons();
        let actions = lessons.iter().map(|lesson| lesson.action()).collect::<Vec<_>>().join(", ");
        assert!(actions.ends_with(action) && actions.is_empty() == action.is_empty(), "{log}: {actions}");
    }
}

#[test]
fn the_systems_language_makes_no_difference() {
    let groups: [&[&str]; 6] = [
        &[
            "a.cpp:1:9: error: 'FLT_MAX' was not declared in this scope",
            "a.cpp:1:9: Fehler: »FLT_MAX« wurde in diesem Gültigkeitsbereich nicht definiert",
            "a.cpp:1:9: erreur: «\u{a0}FLT_MAX\u{a0}» n'a pas été déclaré dans cette portée",
            "a.cpp:1:9: error: ‘FLT_MAX’ no se declaró en este ámbito",
            "a.cpp:1:9: 错误：‘FLT_MAX’在此作用域中尚未声明",
            "a.cpp:1:9: ошибка: нет декларации «FLT_MAX» в этой области видимости",
            "a.cpp(1): error C2065: “FLT_MAX”: 未声明的标识符",
        ],
        &[
            "a.cpp:1:9: error: 'iota' is not a member of 'std'",
            "a.cpp:1:9: erreur: « iota » n'est pas un membre de « std »",
            "a.cpp:1:9: 錯誤：「iota」 不是 「std」 的成員",
            "a.cpp(1): error C2039: \"iota\" ist kein Member von \"std\".",
        ],
        &[
            "a.cu:1:10: fatal error: cusparse.h: No such file or directory",
            "a.cu:1:10: 致命的エラー: cusparse.h: そのようなファイルやディレクトリはありません",
            "a.cu:1:10: 致命错误：cusparse.h：没有那个文件或目录",
            "a.cu:1:10: fatal error: cusparse.h: Engin slík skrá eða mappa",
            "a.cu(1): fatal error C1083: Datei (Include) kann nicht geöffnet werden: \"cusparse.h\": No such file",
        ],
        &[
            "/usr/bin/ld: cannot find -lcublas: No such file or directory",
            "/usr/bin/ld : ne peut pas trouver -lcublas : Aucun fichier ou dossier de ce type",
            "/usr/bin/ld: -lcublas が見つかりません",
            "/usr/bin/ld: 找不到 -lcublas",
        ],
        &["a.c:(.text+0x5): undefined reference to `cudaMalloc'", "a.c:(.text+0x5)：对‘cudaMalloc’未定义的引用"],
        &["bash: nvcc: command not found", "bash: nvcc : commande introuvable", "bash: nvcc: команда не найдена"],
    ];
    for group in groups {
        assert_ne!(ids(group[0]), ["other-error"]);
        for log in group {
            assert_eq!(findings(log), findings(group[0]), "{log}");
        }
    }
    assert_eq!(ids("a.c:1:9: Fehler: expected »;«"), ["other-error"]);
    assert_eq!(ids("a.c:1:9: Warnung: Variable »FLT_MAX« wird nicht verwendet"), [""; 0]);
}

#[test]
fn a_cause_that_the_build_got_past_is_a_warning() {
    let severities = |log: &str| findings(log).iter().map(|finding| finding.severity).collect::<Vec<_>>();
    let (cause, success) = ("sh: 1: nvcc: not found\n", "Successfully installed a-1.0\n");
    assert_eq!(severities(&[cause, success].concat()), [Severity::Warning]);
    assert_eq!(severities(&[success, cause].concat()), [Severity::Error]);
    assert_eq!(severities(&[cause, "ninja: build stopped\n", success].concat()), [Severity::Error]);
}
