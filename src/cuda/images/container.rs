//! Finds the fatbins in an ELF, PE or COFF file, in an archive of them, or in a bare `.fatbin`.

use std::collections::{BTreeMap, BTreeSet};

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectKind, ObjectSection, ObjectSymbol, ReadRef, Relocation, RelocationTarget};

use super::fatbin::{self, number};
use super::{Contents, Module, Role};

/// Each section's name, then what is left of it in a Windows program.
const WHOLE: [&str; 2] = [".nv_fatbin", ".nv_fatb"];
const RELOCATABLE: [&str; 2] = ["__nv_relfatbin", "__nv_rel"];
/// Holds a record for each fatbin: a magic number, a version, and the fatbin's address.
const WRAPPERS: [&str; 2] = [".nvFatBinSegment", ".nvFatBi"];
const WRAPPER_MAGIC: u64 = 0x4662_43b1;
const ELF_MACHINE_CUDA: u64 = 190;
const LINKED_VERSION: u64 = 2;

#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    NotBuilt,
    ThinArchive,
    /// Where its header keeps the `a` or `f` differs between releases.
    BareCubin,
    Damaged(String),
}

impl From<object::Error> for Unreadable {
    fn from(cause: object::Error) -> Self {
        Self::Damaged(cause.to_string())
    }
}

fn damaged_at(offset: u64) -> Unreadable {
    Unreadable::Damaged(format!("the fatbin header at byte {offset} is cut short or makes no sense"))
}

pub fn read<'a>(data: impl ReadRef<'a>) -> Result<Contents, Unreadable> {
    let length = data.len().unwrap_or(0);
    let start = data.read_bytes_at(0, length.min(8)).unwrap_or_default();
    if start.starts_with(&fatbin::MAGIC) {
        let fatbins = fatbin::read_all(data, 0, length).map_err(damaged_at)?;
        let modules = fatbins.into_iter().map(|fatbin| Module { role: Role::Whole, images: fatbin.images }).collect();
        return Ok(Contents { modules, is_finished: true });
    }
    match start {
        b"!<thin>\n" => Err(Unreadable::ThinArchive),
        b"!<arch>\n" => read_archive(data),
        _ => read_object(data),
    }
}

fn read_archive<'a>(data: impl ReadRef<'a>) -> Result<Contents, Unreadable> {
    let mut contents = Contents::default();
    for member in ArchiveFile::parse(data)?.members() {
        let member = member?;
        let (start, size) = member.file_range();
        let name = crate::sys::text::of_bytes(member.name());
        if start.saturating_add(size) > data.len().unwrap_or(0) {
            return Err(Unreadable::Damaged(format!("its member {name} is cut short")));
        }
        match read_object(Stretch { data, start, size }) {
            Ok(member) => contents.modules.extend(member.modules),
            Err(Unreadable::Damaged(cause)) => {
                return Err(Unreadable::Damaged(format!("in its member {name}, {cause}")));
            }
            Err(_) => {}
        }
    }
    Ok(contents)
}

fn read_object<'a>(data: impl ReadRef<'a>) -> Result<Contents, Unreadable> {
    let is_elf = data.read_bytes_at(0, 4) == Ok(b"\x7fELF");
    if is_elf && number(data.read_bytes_at(0, 20).unwrap_or_default(), 18, 2) == ELF_MACHINE_CUDA {
        return Err(Unreadable::BareCubin);
    }
    let file = match (FileKind::parse(data), object::File::parse(data)) {
        (_, Ok(file)) => file,
        (Ok(FileKind::Pe32 | FileKind::Pe64), Err(cause)) => return Err(cause.into()),
        (_, Err(cause)) if is_elf => return Err(cause.into()),
        // COFF has only two bytes of magic, which any data may start with.
        _ => return Err(Unreadable::NotBuilt),
    };

    let linked = linked_addresses(&file)?;
    let mut modules = Vec::new();
    for section in file.sections() {
        let name = section.name().unwrap_or_default();
        let Some((start, size)) = section.file_range().filter(|_| WHOLE.contains(&name) || RELOCATABLE.contains(&name))
        else {
            continue;
        };
        for fatbin in fatbin::read_all(data, start, size).map_err(damaged_at)? {
            let role = match linked.contains(&section.address().wrapping_add(fatbin.offset)) {
                _ if RELOCATABLE.contains(&name) => Role::Relocatable,
                true => Role::Linked,
                false => Role::Whole,
            };
            modules.push(Module { role, images: fatbin.images });
        }
    }
    Ok(Contents { modules, is_finished: file.kind() != ObjectKind::Relocatable })
}

/// Where the fatbins that device links made are. Their own headers don't tell them apart.
fn linked_addresses<'a, R: ReadRef<'a>>(file: &object::File<'a, R>) -> Result<BTreeSet<u64>, Unreadable> {
    let Some(section) = file.sections().find(|section| section.name().is_ok_and(|name| WRAPPERS.contains(&name)))
    else {
        return Ok(BTreeSet::new());
    };
    let wrappers = section.data()?;
    let starts = (0..wrappers.len())
        .step_by(8)
        .filter(|at| number(&wrappers[*at..], 0, 8) == LINKED_VERSION << 32 | WRAPPER_MAGIC);
    let mut pointers: BTreeMap<u64, u64> =
        starts.map(|at| (section.address().wrapping_add(at as u64 + 8), number(&wrappers[at..], 8, 8))).collect();

    let mut relocate = |(place, relocation): (u64, Relocation), is_dynamic: bool| {
        let Some(pointer) = pointers.get_mut(&place) else { return };
        let base = match relocation.target() {
            RelocationTarget::Symbol(index) if !is_dynamic => {
                file.symbol_by_index(index).map_or(0, |symbol| symbol.address())
            }
            _ => 0,
        };
        let in_place = if relocation.has_implicit_addend() { *pointer } else { 0 };
        *pointer = base.wrapping_add(in_place).wrapping_add_signed(relocation.addend());
    };
    if file.kind() == ObjectKind::Relocatable {
        section.relocations().for_each(|relocation| relocate(relocation, false));
    } else {
        file.dynamic_relocations().into_iter().flatten().for_each(|relocation| relocate(relocation, true));
    }
    Ok(pointers.into_values().collect())
}

/// One member of an archive, read only where it is looked at.
#[derive(Clone, Copy)]
struct Stretch<R> {
    data: R,
    start: u64,
    size: u64,
}

impl<'a, R: ReadRef<'a>> ReadRef<'a> for Stretch<R> {
    fn len(self) -> Result<u64, ()> {
        Ok(self.size)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        offset.checked_add(size).filter(|end| *end <= self.size).ok_or(())?;
        self.data.read_bytes_at(self.start + offset, size)
    }

    fn read_bytes_at_until(self, range: std::ops::Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        if range.start > range.end || range.end > self.size {
            return Err(());
        }
        self.data.read_bytes_at_until(self.start + range.start..self.start + range.end, delimiter)
    }
}
