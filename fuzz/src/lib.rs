//! What must hold for any input, beyond not panicking.

use std::collections::BTreeMap;
use std::ffi::OsString;

use nvcc_shim::cuda::{Gpu, Kind, KnownGpus, Supported};
use nvcc_shim::cuda::{Release, images};
use nvcc_shim::diagnose::diagnose;
use nvcc_shim::doctor::log;
use nvcc_shim::rewrite::nvcc::{Command, FLAG_VARIABLES, Invocation, Loaded, Toolkit};
use nvcc_shim::rewrite::{Action, Facts, Mode, Passed, plan};
use nvcc_shim::sys::text::os_string;

type Files = BTreeMap<OsString, Vec<u8>>;

const TOOLKITS: [(Release, &str, &str); 4] = [
    (Release::new(11, 2), "35 50 53 60 72 75 80 86", ""),
    (Release::new(12, 4), "50 60 72 75 80 86 87 89 90 90a", "all all-major native"),
    (Release::new(12, 9), "50 75 80 90 90a 100 100a 100f 101 101a 101f 103 103f 120 120f", "all all-major native"),
    (Release::new(13, 0), "75 80 87 88 90 90a 100 100a 100f 103 103f 110 110a 110f 120 121", "all all-major native"),
];

/// The first byte picks the setting. Then come the two variables and the arguments, a line each.
pub fn arguments(input: &[u8]) {
    let Some((setting, rest)) = input.split_first() else { return };
    let mut lines = rest.split(|byte| *byte == b'\n').filter(|line| !line.contains(&0)).map(os_string);
    let variables = [(); 2].map(|()| lines.next().unwrap_or_default());
    a_rewrite_is_stable(*setting, &Invocation { arguments: lines.collect(), variables }, Files::new());
}

/// The first byte picks the setting. Then come the files `a`, `b` and `c`, with form feeds between.
pub fn options_file(input: &[u8]) {
    let Some((setting, rest)) = input.split_first() else { return };
    let files =
        ["a", "b", "c"].map(OsString::from).into_iter().zip(rest.split(|byte| *byte == 0x0c).map(<[u8]>::to_vec));
    let invocation =
        Invocation { arguments: ["k.cu", "-optf", "a"].map(OsString::from).into(), ..Invocation::default() };
    a_rewrite_is_stable(*setting, &invocation, files.collect());
}

fn a_rewrite_is_stable(setting: u8, invocation: &Invocation, mut files: Files) {
    let (release, archs, keywords) = TOOLKITS[usize::from(setting & 3)];
    let names: Vec<_> =
        archs.split(' ').flat_map(|arch| Kind::ALL.map(|kind| format!("{}_{arch}", kind.prefix()))).collect();
    let supported = Supported::from_names(names.iter().map(String::as_str).chain(keywords.split_whitespace()));
    let mut toolkit = Toolkit::new("nvcc".into(), release, supported, "-I -D -x -rdc -Xcompiler");
    toolkit.grammar.windows = setting & 4 != 0;
    let grammar = &toolkit.grammar;
    let gpus = [&[][..], &[Gpu(61)], &[Gpu(89)], &[Gpu(75), Gpu(120)]][usize::from(setting >> 3 & 3)];
    let mode = if setting & 32 == 0 { Mode::Rewrite } else { Mode::Force };
    let gpus = KnownGpus::as_named(gpus);
    let facts = Facts::new(&toolkit, mode, &gpus);
    let load = |files: &Files, name: &std::ffi::OsStr| {
        files.get(name).cloned().map_or(Loaded::Failed(String::new()), Loaded::File)
    };

    let Ok(command) = Command::read(invocation, grammar, &mut |name, _| load(&files, name)) else { return };
    assert!(command.request.flags.is_empty() || invocation.may_name_targets());
    let first = plan(&command.request, facts);
    let Action::Rewrite(edits) = &first.action else { return };
    assert!(!first.changes.is_empty());

    let edited = command.edit(edits, grammar, &mut |_, content| {
        let name = OsString::from(format!("copy{}", files.len()));
        files.insert(name.clone(), content.concat());
        Ok(name)
    });
    let edited = edited.expect("copies are kept in memory");
    let mut again = Invocation {
        arguments: edited.arguments.iter().map(|argument| argument.text(&invocation.arguments).into()).collect(),
        ..invocation.clone()
    };
    for (name, value) in edited.variables {
        again.variables[usize::from(name != FLAG_VARIABLES[0])] = value;
    }
    let reread = Command::read(&again, grammar, &mut |name, _| load(&files, name)).expect("a rewrite can be read");
    assert_eq!(reread.request.sources, command.request.sources);
    let second = plan(&reread.request, facts);
    match second.action {
        Action::Pass(Passed::Query) => {}
        Action::Pass(Passed::Supported) => assert_eq!(second.built, first.built),
        action => panic!("{again:?} is planned as {action:?}"),
    }
}

pub fn help(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    nvcc_shim::rewrite::nvcc::help::parse_version(&text);
    if let Some(help) = nvcc_shim::rewrite::nvcc::help::parse_help(&text) {
        assert!(help.supported.stand_in(Kind::Cubin, 120).is_some());
        // A prefix's record keeps the names with blanks between them.
        let recorded = nvcc_shim::sys::text::list(help.supported.names(), " ");
        assert_eq!(Supported::from_names(recorded.split(' ')), help.supported);
    }
}

pub fn build_log(input: &[u8]) {
    let read = |bytes: &[u8]| diagnose(bytes).map(|found| log::findings(&found, Default::default, Default::default));
    let Ok(findings) = read(input) else { return };
    assert!(findings.iter().all(|finding| !finding.fixes.is_empty()));
    if let Ok(text) = str::from_utf8(input) {
        let marked = format!("\u{feff}{}", text.strip_prefix('\u{feff}').unwrap_or(text));
        let as_utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(&as_utf16[..]).ok(), Some(findings));
    }
}

pub fn fatbin(input: &[u8]) {
    for contents in [images::read(input), images::read_ptx(input)].into_iter().flatten() {
        assert!(!contents.is_one_image || contents.image_counts().len() == 1);
        for gpu in [Gpu(86), Gpu(87)] {
            let coverage = contents.coverage(images::Destination { gpu, driver: Some(Release::new(12, 2)) });
            assert!(coverage.too_new <= coverage.none);
            assert!(coverage.modules() <= contents.modules.len());
            assert!(!coverage.depends_on_release || gpu == Gpu(87));
        }
    }
    // A wheel's members are chosen by their first bytes.
    let start = &input[..input.len().min(images::MAGIC_SIZE as usize)];
    assert!(images::may_be_built(start) || images::read(input).unwrap_or_default().modules.is_empty());
}
