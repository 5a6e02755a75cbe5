//! The values of the three options that name targets.

use super::Name;
use super::grammar::split_option;
use crate::cuda::Kind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flag {
    Gencode {
        arch: Name,
        codes: Vec<Name>,
    },
    Arch(Name),
    Code(Vec<Name>),
    /// nvcc will reject the flag, whichever targets it supports.
    Malformed,
}

impl Flag {
    pub(super) fn gencode(value: &[u8]) -> Option<Self> {
        let (mut arch, mut codes) = (None, None);
        for item in split_list(value, true)? {
            match split_option(&item) {
                (b"arch", Some(name)) if arch.is_none() => arch = Some(Name::read(name, Kind::Ptx)),
                (b"code", Some(list)) if codes.is_none() => {
                    let names = list.split(|byte| *byte == b',');
                    codes = Some(names.map(|name| Name::read(name, Kind::Cubin)).collect());
                }
                _ => return None,
            }
        }
        Some(Self::Gencode { arch: arch?, codes: codes? })
    }

    pub(super) fn code(value: &[u8], brackets_group: bool) -> Option<Self> {
        let names = split_list(value, brackets_group)?;
        Some(Self::Code(names.iter().map(|name| Name::read(name, Kind::Cubin)).collect()))
    }
}

/// Splits at the commas outside any group, and drops the grouping marks, blanks at either end
/// and empty items. `None` for a group that is never closed.
pub(super) fn split_list(value: &[u8], brackets_group: bool) -> Option<Vec<Vec<u8>>> {
    let mut items = Vec::new();
    let mut item = Vec::new();
    let (mut quoted, mut depth) = (false, 0_usize);
    for &byte in value.iter().chain(b",") {
        match byte {
            b'"' => quoted = !quoted,
            b'[' if brackets_group && !quoted => depth += 1,
            b']' if depth > 0 && !quoted => depth -= 1,
            b',' if !quoted && depth == 0 => {
                while matches!(item.last(), Some(b' ' | b'\t')) {
                    item.pop();
                }
                if !item.is_empty() {
                    items.push(std::mem::take(&mut item));
                }
            }
            b' ' | b'\t' if item.is_empty() => {}
            _ => item.push(byte),
        }
    }
    (!quoted && depth == 0).then_some(items)
}
