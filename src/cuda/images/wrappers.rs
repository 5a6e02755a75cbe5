//! The records by which host code registers each fatbin. Only these wrappers tell which fatbins a device link
//! made, and which fatbins the CUDA runtime never sees.

use std::collections::{BTreeMap, BTreeSet};

use object::{File, Object, ObjectKind, ObjectSection, ObjectSymbol, ReadRef, Relocation, RelocationTarget};

use super::bytes::{u32_at, u64_at};

/// The section's name, then what is left of it in a Windows program.
const SECTION: [&str; 2] = [".nvFatBinSegment", ".nvFatBi"];

struct Wrapper {
    version: u32,
    /// The address as the file has it, before relocation.
    fatbin_address: u64,
}

impl Wrapper {
    const MAGIC: u32 = 0x4662_43b1;
    const ALIGNMENT: usize = 8;
    const ADDRESS_OFFSET: usize = 8;
    const LINKED_VERSION: u32 = 2;

    fn parse(bytes: &[u8]) -> Option<Self> {
        let wrapper = Self { version: u32_at(bytes, 4)?, fatbin_address: u64_at(bytes, Self::ADDRESS_OFFSET)? };
        (u32_at(bytes, 0)? == Self::MAGIC).then_some(wrapper)
    }
}

/// The addresses of the fatbins that have a wrapper.
#[derive(Default)]
pub struct Registered {
    pub by_device_links: BTreeSet<u64>,
    pub by_sources: BTreeSet<u64>,
}

pub fn read<'a, R: ReadRef<'a>>(file: &File<'a, R>) -> object::Result<Registered> {
    let mut registered = Registered::default();
    let section = file.sections().find(|section| section.name().is_ok_and(|name| SECTION.contains(&name)));
    let Some(section) = section else { return Ok(registered) };

    // A relocation names a wrapper by the address of its pointer.
    let mut wrappers = BTreeMap::new();
    let bytes = section.data()?;
    for offset in (0..bytes.len()).step_by(Wrapper::ALIGNMENT) {
        if let Some(wrapper) = Wrapper::parse(&bytes[offset..]) {
            wrappers.insert(section.address().wrapping_add((offset + Wrapper::ADDRESS_OFFSET) as u64), wrapper);
        }
    }

    if file.kind() == ObjectKind::Relocatable {
        for (place, relocation) in section.relocations() {
            let base = symbol_address(file, &relocation).unwrap_or(0);
            wrappers.entry(place).and_modify(|wrapper| relocate(&mut wrapper.fatbin_address, base, &relocation));
        }
    } else {
        for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
            wrappers.entry(place).and_modify(|wrapper| relocate(&mut wrapper.fatbin_address, 0, &relocation));
        }
    }
    for Wrapper { version, fatbin_address } in wrappers.into_values() {
        match version {
            Wrapper::LINKED_VERSION => registered.by_device_links.insert(fatbin_address),
            _ => registered.by_sources.insert(fatbin_address),
        };
    }
    Ok(registered)
}

fn symbol_address<'a, R: ReadRef<'a>>(file: &File<'a, R>, relocation: &Relocation) -> Option<u64> {
    let RelocationTarget::Symbol(index) = relocation.target() else { return None };
    Some(file.symbol_by_index(index).ok()?.address())
}

fn relocate(pointer: &mut u64, base: u64, relocation: &Relocation) {
    let in_place = if relocation.has_implicit_addend() { *pointer } else { 0 };
    *pointer = base.wrapping_add(in_place).wrapping_add_signed(relocation.addend());
}
