//! Finds the fatbins in an ELF, PE or COFF file, in an archive of them, or in a bare `.fatbin`.
//! A bare cubin is read too.

use std::collections::{BTreeMap, BTreeSet};

use object::read::archive::ArchiveFile;
use object::{File, FileKind, Object, ObjectKind, ObjectSection, ObjectSymbol, ReadRef, RelocationTarget};

use super::bytes::{Stretch, u32_at, u64_at};
use super::{GpuCode, Module, Role, cubin, fatbin};
use crate::sys::text;

/// Each section's name, then what is left of it in a Windows program.
const WHOLE: [&str; 2] = [".nv_fatbin", ".nv_fatb"];
const RELOCATABLE: [&str; 2] = ["__nv_relfatbin", "__nv_rel"];
const MODULE_IDS: [&str; 2] = ["__nv_module_id", "__nv_mod"];
const WRAPPERS: [&str; 2] = [".nvFatBinSegment", ".nvFatBi"];
const LINKED_WRAPPER_VERSION: u32 = 2;

/// How many of a file's first bytes tell its kind.
pub const MAGIC_SIZE: u64 = 64;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";
/// The last two are the machines that a COFF object starts with: x86-64 and Arm64.
const MAGICS: [&[u8]; 6] = [ELF_MAGIC, ARCHIVE_MAGIC, &fatbin::MAGIC, b"MZ", b"\x64\x86", b"\x64\xaa"];

#[derive(Debug, PartialEq, Eq)]
pub enum UnreadableBinary {
    NotBuilt,
    ThinArchive,
    /// The file holds GPU code of a kind that has no reader here.
    UnknownFormat,
    Damaged(String),
}

impl From<object::Error> for UnreadableBinary {
    fn from(cause: object::Error) -> Self {
        Self::Damaged(cause.to_string())
    }
}

/// Whether `read` could find anything in a file that starts with these bytes.
pub fn may_be_built(start: &[u8]) -> bool {
    MAGICS.iter().any(|magic| start.starts_with(magic)) || FileKind::parse(start).is_ok()
}

/// Whether a file's first bytes, however few, are those of a built file.
pub fn starts_like_built(start: &[u8]) -> bool {
    MAGICS.iter().any(|magic| start.starts_with(magic) || magic.starts_with(start))
}

pub fn read<'a>(data: impl ReadRef<'a>) -> Result<GpuCode, UnreadableBinary> {
    let file = Stretch::whole(data);
    match file.bytes_up_to(0, 8) {
        b"!<thin>\n" => Err(UnreadableBinary::ThinArchive),
        ARCHIVE_MAGIC => read_archive(file),
        start if start.starts_with(&fatbin::MAGIC) => read_bare_fatbins(file),
        _ => read_object(file),
    }
}

fn read_bare_fatbins<'a>(file: Stretch<impl ReadRef<'a>>) -> Result<GpuCode, UnreadableBinary> {
    let modules = fatbin::read_all(file)?.into_iter().map(|fatbin| fatbin.module);
    Ok(GpuCode { modules: modules.collect(), is_finished: true, ..GpuCode::default() })
}

fn read_archive<'a>(archive: Stretch<impl ReadRef<'a>>) -> Result<GpuCode, UnreadableBinary> {
    let mut contents = GpuCode::default();
    let file = ArchiveFile::parse(archive)?;
    if lacks_indexed_members(&file, archive.size) {
        return Err(UnreadableBinary::Damaged("it is cut short".to_owned()));
    }
    for member in file.members() {
        let member = member?;
        let name = text::of_bytes(member.name());
        let (offset, size) = member.file_range();
        let Some(member) = archive.part(offset, size) else {
            return Err(UnreadableBinary::Damaged(format!("its member {name} is cut short")));
        };
        match read_object(member) {
            Ok(member) => {
                contents.modules.extend(member.modules);
                contents.part_ids.extend(member.part_ids);
                contents.linked_ids.extend(member.linked_ids);
            }
            Err(UnreadableBinary::Damaged(cause)) => {
                return Err(UnreadableBinary::Damaged(format!("in its member {name}, {cause}")));
            }
            // An archive may hold any file.
            Err(_) => {}
        }
    }
    Ok(contents)
}

/// An archive states no size of its own, so only its index shows a cut that splits no member.
fn lacks_indexed_members<'a>(archive: &ArchiveFile<'a, impl ReadRef<'a>>, size: u64) -> bool {
    archive
        .symbols()
        .map_or(true, |symbols| symbols.into_iter().flatten().flatten().any(|symbol| symbol.offset().0 >= size))
}

fn read_object<'a>(stretch: Stretch<impl ReadRef<'a>>) -> Result<GpuCode, UnreadableBinary> {
    let start = stretch.bytes_up_to(0, MAGIC_SIZE);
    if cubin::is_cubin(start) {
        return cubin::read(stretch).map(GpuCode::of_one_image);
    }
    let is_elf = start.starts_with(ELF_MAGIC);
    let is_pe = matches!(FileKind::parse(stretch), Ok(FileKind::Pe32 | FileKind::Pe64));
    let file = match File::parse(stretch) {
        Ok(file) => file,
        Err(cause) if is_elf || is_pe => return Err(cause.into()),
        // COFF has only two bytes of magic, which any data may start with.
        Err(_) => return Err(UnreadableBinary::NotBuilt),
    };

    let wrappers = read_wrappers(&file)?;
    let mut contents = GpuCode { is_finished: file.kind() != ObjectKind::Relocatable, ..GpuCode::default() };
    for section in file.sections() {
        let name = section.name().unwrap_or_default();
        if MODULE_IDS.contains(&name) {
            add_module_ids(section.data()?, &mut contents);
        }
        let is_relocatable = RELOCATABLE.contains(&name);
        if !is_relocatable && !WHOLE.contains(&name) {
            continue;
        }
        // A file of debug information names the section, and has none of its bytes.
        let Some((offset, size)) = section.file_range() else { continue };
        let Some(fatbins) = stretch.part(offset, size) else {
            return Err(UnreadableBinary::Damaged(format!("its section {name} is cut short")));
        };
        for fatbin in fatbin::read_all(fatbins)? {
            let address = section.address().wrapping_add(fatbin.offset);
            let role = if is_relocatable {
                Role::Relocatable
            } else if wrappers.contains(&(address, LINKED_WRAPPER_VERSION)) {
                Role::Linked
            } else if wrappers.range((address, 0)..=(address, u32::MAX)).next().is_none() && fatbin.looks_empty() {
                // An optimising host compiler drops the wrapper of a link that had nothing to link. A fatbin
                // with code and no wrapper still counts, since a program can load it through the driver.
                Role::Unused
            } else {
                Role::Whole
            };
            contents.modules.push(Module { role, ..fatbin.module });
        }
    }
    Ok(contents)
}

/// Each part holds its id as a C string. A device link holds `def ID` for each part that it took.
fn add_module_ids(section: &[u8], contents: &mut GpuCode) {
    for entry in section.split(|byte| *byte == 0).filter(|entry| !entry.is_empty()) {
        match entry.strip_prefix(b"def ") {
            Some(id) => contents.linked_ids.insert(text::of_bytes(id)),
            None => contents.part_ids.insert(text::of_bytes(entry)),
        };
    }
}

/// Gives the address and the version in each record by which host code registers a fatbin. Only these
/// wrappers tell which fatbins a device link made, and which fatbins the CUDA runtime never sees.
fn read_wrappers<'a, R: ReadRef<'a>>(file: &File<'a, R>) -> object::Result<BTreeSet<(u64, u32)>> {
    const MAGIC: u32 = 0x4662_43b1;
    const POINTER_SIZE: usize = 8;
    let section = file.sections().find(|section| section.name().is_ok_and(|name| WRAPPERS.contains(&name)));
    let Some(section) = section else { return Ok(BTreeSet::new()) };

    // A wrapper is the magic number, a version and a pointer. A relocation names it by the address of that pointer.
    let bytes = section.data()?;
    let wrapper_at = |offset: usize| {
        let pointer_offset = offset + POINTER_SIZE;
        let wrapper = (u64_at(bytes, pointer_offset)?, u32_at(bytes, offset + 4)?);
        (u32_at(bytes, offset)? == MAGIC).then_some((section.address().wrapping_add(pointer_offset as u64), wrapper))
    };
    let mut wrappers: BTreeMap<_, _> = (0..bytes.len()).step_by(POINTER_SIZE).filter_map(wrapper_at).collect();

    let is_object = file.kind() == ObjectKind::Relocatable;
    let of_object = is_object.then(|| section.relocations()).into_iter().flatten();
    for (place, relocation) in of_object.chain(file.dynamic_relocations().filter(|_| !is_object).into_iter().flatten())
    {
        let Some((pointer, _)) = wrappers.get_mut(&place) else { continue };
        let base = match relocation.target() {
            RelocationTarget::Symbol(index) if is_object => {
                file.symbol_by_index(index).map_or(0, |symbol| symbol.address())
            }
            _ => 0,
        };
        let in_place = if relocation.has_implicit_addend() { *pointer } else { 0 };
        *pointer = base.wrapping_add(in_place).wrapping_add_signed(relocation.addend());
    }
    Ok(wrappers.into_values().collect())
}
