//! A cubin: an ELF file for the GPU. Where its target and its release stand differs between two ABIs.

use object::{File, Object, ObjectKind, ObjectSection, ReadRef, SectionKind};

use super::bytes::{Stretch, u16_at, u32_at};
use super::{BuiltBy, Image, MAGIC_SIZE, Module, Role, UnreadableBinary};
use crate::cuda::{Arch, Kind, Release, Suffix};

const MACHINE_CUDA: u16 = 190;
const CLASS_32_BIT: u8 = 1;
/// CUDA 13.0 and later write this ABI for every target. Earlier releases write it for `sm_100` and later.
const NEW_ABI: u8 = 8;

pub fn is_cubin(start: &[u8]) -> bool {
    start.starts_with(b"\x7fELF") && u16_at(start, 18) == Some(MACHINE_CUDA)
}

/// An `f` cubin reads as plain: nothing in it differs, and it runs on the same GPUs.
pub fn read<'a>(cubin: Stretch<impl ReadRef<'a>>) -> Result<Module, UnreadableBinary> {
    let header = cubin.bytes_up_to(0, MAGIC_SIZE);
    let flags_offset = if header.get(4) == Some(&CLASS_32_BIT) { 36 } else { 48 };
    let (Some(&abi), Some(flags)) = (header.get(8), u32_at(header, flags_offset)) else {
        return Err(UnreadableBinary::Damaged("its header is cut short".to_owned()));
    };
    if abi > NEW_ABI {
        return Err(UnreadableBinary::UnknownFormat);
    }
    let file = File::parse(cubin)?;
    let section = |name| file.section_by_name(name).map_or(Ok(&[][..]), |section| section.data());

    let (number, chip_flag, release) = match flags.to_le_bytes() {
        [_, number, ..] if abi == NEW_ABI => (number, 0x8, noted_release(section(NOTE)?)),
        // The old ABI has the release in the header's `e_version`.
        [number, ..] => (number, 0x800, u32_at(header, 20)),
    };
    // Releases up to CUDA 12.9 mark an `a` target with a flag.
    let is_for_one_chip = flags & chip_flag != 0 || has_chip_attribute(section(".nv.compat")?);
    let suffix = if is_for_one_chip { Suffix::Chip } else { Suffix::Plain };
    Ok(Module {
        role: if file.kind() == ObjectKind::Relocatable { Role::Relocatable } else { Role::Whole },
        images: vec![Image { target: Arch { number: number.into(), suffix }.target(Kind::Cubin), need: None }],
        built_by: release.map_or(BuiltBy::Unknown, built_by),
        ..Module::default()
    })
}

pub fn has_no_functions<'a>(cubin: Stretch<impl ReadRef<'a>>) -> bool {
    File::parse(cubin).is_ok_and(|file| file.sections().all(|section| section.kind() != SectionKind::Text))
}

/// 132 is CUDA 13.2.
fn built_by(number: u32) -> BuiltBy {
    BuiltBy::Release(Release::new((number / 10).into(), (number % 10).into()))
}

/// CUDA 13.0 and later name their release in this section.
const NOTE: &str = ".note.nv.cuinfo";

/// After the note's header and its owner's name come its version, the virtual arch, and the release.
fn noted_release(note: &[u8]) -> Option<u32> {
    u16_at(note, 28).map(u32::from)
}

/// CUDA 13.0 and later mark an `a` target with an attribute. Each attribute is a format, a name, and a 16-bit
/// value, which in one format is the size of the data that follows.
fn has_chip_attribute(mut attributes: &[u8]) -> bool {
    const SIZED_FORMAT: u8 = 4;
    const CHIP_ATTRIBUTE: u8 = 9;
    while let Some((&[format, name, low, high], rest)) = attributes.split_first_chunk() {
        let value = u16::from_le_bytes([low, high]);
        if name == CHIP_ATTRIBUTE {
            return value != 0;
        }
        let data_size = if format == SIZED_FORMAT { value.into() } else { 0 };
        attributes = rest.get(data_size..).unwrap_or_default();
    }
    false
}
