use std::collections::BTreeMap;
use std::ffi::OsString;

use super::*;
use crate::cuda::Release;

fn grammar(windows: bool) -> Grammar {
    let mut grammar = Grammar::new("-I -D -o -odir -x -Xcompiler -ccbin", Release::new(12, 4));
    grammar.windows = windows;
    grammar
}

fn invocation(arguments: &str, prepend: &str, append: &str) -> Invocation {
    Invocation {
        arguments: arguments.split(' ').map(OsString::from).collect(),
        variables: [prepend.into(), append.into()],
    }
}

fn read<'a>(invocation: &'a Invocation, files: &[(&str, &str)]) -> Result<Command<'a>, Unreadable> {
    Command::read(invocation, &grammar(false), &mut |name, _| match files.iter().find(|(known, _)| name == *known) {
        Some((_, content)) => Loaded::File(content.as_bytes().to_vec()),
        None => Loaded::Failed("missing".into()),
    })
}

/// Replaces every flag with `NEW`, and gives the arguments, the variables and the copies.
fn replace_all(invocation: &Invocation, files: &[(&str, &str)]) -> (String, Vec<String>, BTreeMap<String, String>) {
    let command = read(invocation, files).unwrap();
    let edits: Vec<_> =
        command.request.flag_sites.iter().map(|site| Edit::Replace(site.clone(), vec!["NEW".into()])).collect();
    apply(&command, &edits)
}

fn apply(command: &Command<'_>, edits: &[Edit]) -> (String, Vec<String>, BTreeMap<String, String>) {
    let invocation = command.invocation;
    let mut copies = BTreeMap::new();
    let edited = command.edit(edits, &grammar(false), &mut |name, content| {
        let name = format!("copy-of-{}", name.display());
        copies.insert(name.clone(), String::from_utf8(content.concat()).unwrap());
        Ok(name.into())
    });
    let Edited { arguments, variables } = edited.unwrap();
    let arguments =
        crate::sys::text::list(arguments.iter().map(|argument| argument.text(&invocation.arguments).display()), " ");
    (arguments, variables.iter().map(|(name, value)| format!("{name}={}", value.display())).collect(), copies)
}

fn file_arguments(text: &str, windows: bool) -> Option<Vec<String>> {
    let tokens = read::Tokens::of_file(text.as_bytes(), &grammar(windows));
    tokens.map(|token| Some(String::from_utf8(token.ok()?.argument.into()).unwrap())).collect()
}

#[test]
fn a_value_that_looks_like_a_flag_is_not_one() {
    let invocation =
        invocation("-Xcompiler -arch=sm_1 -I -gencode  -Xcicc -arch=sm_2 --arch=sm_3 -archsm_4 -arch sm_5", "", "");
    assert_eq!(
        read(&invocation, &[]).unwrap().request.flags,
        [Flag::Arch(Name::read(b"sm_5", crate::cuda::Kind::Cubin))]
    );
}

#[test]
fn each_flag_is_edited_on_its_own_route() {
    let invocation = invocation("sm_1 -c -gencode x --gpu-code", " -DA=\"x  -arch=y\"\t-arch", "sm_2 -arch=sm_3 -g");
    let (arguments, variables, _) = replace_all(&invocation, &[]);
    assert_eq!(arguments, "-c NEW NEW");
    assert_eq!(variables, ["NVCC_PREPEND_FLAGS= -DA=\"x  -arch=y\"\tNEW", "NVCC_APPEND_FLAGS= NEW -g"]);
}

#[test]
fn only_the_files_on_the_way_to_a_flag_are_copied() {
    let files = [("a", "-DA=\"x y\"\r\n-optf b -optf=plain\r\n"), ("b", "'q' \"-arch\" sm\\_1 #c"), ("plain", "-g")];
    let (arguments, _, copies) = replace_all(&invocation("-optf plain --options-file a", "", ""), &files);
    assert_eq!(arguments, "-optf plain -optf=copy-of-a");
    assert_eq!(copies["copy-of-a"], "-DA=\"x y\"\r\n-optf=copy-of-b  -optf=plain\r\n");
    assert_eq!(copies["copy-of-b"], "'q' NEW  #c");
    assert_eq!(copies.len(), 2);
}

#[test]
fn any_option_can_be_replaced_or_appended_and_is_quoted_for_its_route() {
    let invocation = invocation("-ccbin a -optf file -I", "-ccbin=b", "include");
    let command = read(&invocation, &[("file", "-g -ccbin c -O2")]).unwrap();
    let sites = command.request.host_compilers.iter().map(|(_, site)| site.clone());
    let mut edits: Vec<_> = sites.map(|site| Edit::Replace(site, vec![r"-ccbin=/x y\z".into()])).collect();
    edits.push(Edit::Append(vec!["-DNEW".into()]));

    let (arguments, variables, copies) = apply(&command, &edits);
    assert_eq!(arguments, r"-ccbin=/x y\z -optf=copy-of-file -DNEW -I");
    assert_eq!(variables, ["NVCC_PREPEND_FLAGS=-optf=copy-of-NVCC_PREPEND_FLAGS"]);
    assert_eq!(file_arguments(&copies["copy-of-NVCC_PREPEND_FLAGS"], false).unwrap(), [r"-ccbin=/x y\z"]);
    assert_eq!(file_arguments(&copies["copy-of-file"], false).unwrap(), ["-g", r"-ccbin=/x y\z", "-O2"]);
}

#[test]
fn what_nvcc_would_reject_is_unreadable() {
    for (content, expected) in [
        ("-optf a", Unreadable::IncludesItself("a".into())),
        ("-optf b", Unreadable::CannotOpen("b".into(), "missing".into())),
        ("-DA=\"x", Unreadable::UnfinishedQuote("a".into())),
        ("\u{feff}-g", Unreadable::ByteOrderMark("a".into())),
        ("-arch", Unreadable::MissingValue("-arch".into())),
    ] {
        assert_eq!(read(&invocation("-optf a sm_80", "", ""), &[("a", content)]).unwrap_err(), expected);
    }
}

#[test]
fn a_backslash_escapes_on_linux_and_not_on_windows() {
    let text = r#"-IC:\a\b "x\ y" a\ b"#;
    assert_eq!(file_arguments(text, false).unwrap(), ["-IC:ab", "x y", "a b"]);
    assert_eq!(file_arguments(text, true).unwrap(), [r"-IC:\a\b", r"x\ y", r"a\", "b"]);
    assert_eq!(file_arguments(r#""a\" b""#, true).unwrap(), [r#"a\" b"#]);
    assert_eq!(file_arguments(r#""a\\" b"#, true), None);
    assert_eq!(file_arguments("a\x1a b", true).unwrap(), ["a"]);
}

#[test]
fn only_names_of_sources_are_kept() {
    let invocation = invocation(
        "-o out.cu --token secret a.cu b.o c.cpp -DKEY=a.cu -DMIN_ARCH=8.9 -D CUDA_ARCH_LIST=750;860",
        "",
        "",
    );
    let request = read(&invocation, &[]).unwrap().request;
    assert_eq!(request.sources, [b"a.cu".to_vec(), b"c.cpp".to_vec()]);
    assert_eq!(request.arch_macros.iter().map(|definition| definition.number).collect::<Vec<_>>(), [89, 750, 860]);
}

#[test]
fn the_quick_look_misses_no_flag() {
    for variable in ["[-code=101]", "-g\t-ar[ch]=sm_80", " --options-file a"] {
        assert!(invocation("-c", variable, "").may_name_targets(), "{variable}");
    }
    assert!(!invocation("-c k.cu -march=native", " -ccbin=g++", "").may_name_targets());
}

#[test]
#[cfg(unix)]
fn outputs_are_named_as_nvcc_names_them() {
    for (arguments, expected) in [
        ("-c d/k.x.cu j.cpp l.cu", "k.x.o l.o"),
        ("-dc -x cu j.cpp -odir out", "out/j.o"),
        ("-c k.cu -o first.o -odir out -o d/last.o", "d/last.o"),
        ("-shared k.cu l.o", "a.out"),
        ("-lib k.o", "a.a"),
        ("-dlink k.o", "a_dlink.o"),
        ("-dlink -cubin k.o", "a_dlink.cubin"),
        ("-fatbin k.cu", "k.fatbin"),
        ("-c -ptx k.cu", "k.ptx"),
        ("-c j.cpp -o j.o", ""),
        ("-M k.cu -o k.d", ""),
        ("--dryrun k.cu", ""),
        ("--version", ""),
    ] {
        let outputs = read(&invocation(arguments, "", ""), &[]).unwrap().request.outputs();
        assert_eq!(crate::sys::text::list(outputs.iter().map(|file| file.display()), " "), expected, "{arguments}");
    }
}
