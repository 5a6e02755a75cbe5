//! A project's files mean the same however an editor or a shell has saved them.

use nvcc_shim::build::Build;

#[test]
fn a_requirements_file_names_the_same_packages_in_any_encoding() {
    let text = "torch==2.4.0 \\\n  --hash=sha256:0\n# by Jos\u{e9}\nflash_attn\n";
    let with_a_mark = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (encoding, bytes) in [
        ("UTF-8", text.as_bytes().to_vec()),
        ("Latin-1", text.chars().map(|character| character as u8).collect()),
        ("Notepad's UTF-8", with_a_mark.as_bytes().to_vec()),
        ("PowerShell's UTF-16", with_a_mark.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let build = Build::parse(&["pip".into(), "install".into(), "-r".into(), file.path().into()]);
        assert_eq!(build.packages, ["torch", "flash-attn"], "{encoding}");
    }
}
