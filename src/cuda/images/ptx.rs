//! A PTX file. Its first two directives are `.version` and `.target`.

use std::sync::LazyLock;

use object::ReadRef;
use regex::Regex;

use super::bytes::Stretch;
use super::{DriverNeed, GpuCode, Image, Module, UnreadableBinary};
use crate::cuda::{Kind, Target};

/// Only comments can stand before the directives.
const LONGEST_START: u64 = 1 << 20;
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"//.*|/\*(?s:.*?)(\*/|$)").expect("the pattern is fixed"));

pub fn read_ptx<'a>(data: impl ReadRef<'a>) -> Result<GpuCode, UnreadableBinary> {
    let start = String::from_utf8_lossy(Stretch::whole(data).bytes_up_to(0, LONGEST_START));
    let code = COMMENT.replace_all(&start, " ");
    let mut tokens = code.split(|c: char| c.is_ascii_whitespace() || c == ',').filter(|token| !token.is_empty());
    if tokens.next() != Some(".version") {
        return Err(UnreadableBinary::NotBuilt);
    }
    // NVRTC ends its output with a zero byte. The driver stops reading at the first such byte.
    if start.trim_end_matches(['\0', '\r', '\n']).contains('\0') {
        return Err(UnreadableBinary::Damaged("it has a zero byte before its end".to_owned()));
    }
    let need = tokens.next().and_then(need_of_version);
    if tokens.next() != Some(".target") {
        return Err(UnreadableBinary::Damaged("no .target follows its .version".to_owned()));
    }
    // Beside the arch stand options, such as `debug`.
    let mut specifiers = tokens.take_while(|token| !token.starts_with('.'));
    let target = specifiers.find_map(Target::parse);
    let target = target.ok_or_else(|| UnreadableBinary::Damaged("its .target names no GPU".to_owned()))?;
    let image = Image { target: target.arch.target(Kind::Ptx), need };
    Ok(GpuCode::of_one_image(Module { images: vec![image], ..Module::default() }))
}

fn need_of_version(version: &str) -> Option<DriverNeed> {
    let (major, minor) = version.split_once('.')?;
    Some(DriverNeed::of_ptx(major.parse().ok()?, minor.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str) -> Result<String, UnreadableBinary> {
        read_ptx(text.as_bytes()).map(|contents| contents.modules[0].images[0].target.to_string())
    }

    #[test]
    fn the_target_is_found_past_comments_and_options() {
        for (text, expected) in [
            ("//\n// Generated\n//\n\n.version 8.4\n.target sm_80\n.address_size 64\n", "compute_80"),
            ("// .target sm_50\r\n.version 8.0\r\n.target sm_90a, debug\r\n", "compute_90a"),
            ("/*/ .version 1.0\n.target sm_13 */ .version\t8.8 .target/**/sm_100f//x", "compute_100f"),
            (".version 7.0\n.target texmode_independent,compute_75\n\0", "compute_75"),
        ] {
            assert_eq!(target(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn other_text_gets_no_target() {
        for text in ["", "// .version 8.0\n", "/* .version 8.0 .target sm_80", "\u{feff}.version 8.0 .target sm_80"] {
            assert_eq!(target(text), Err(UnreadableBinary::NotBuilt), "{text}");
        }
        for text in
            [".version 8.0", ".version 8.0\n.target debug\n.entry sm_80", ".version 8.0 .target sm_80 \0 .entry"]
        {
            assert!(matches!(target(text), Err(UnreadableBinary::Damaged(_))), "{text}");
        }
    }
}
