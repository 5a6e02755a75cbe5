//! The headers of the fatbins in one stretch of a file.
//!
//! A fatbin is a header and a row of entries. An entry is a header and one image, which may be compressed.

use object::ReadRef;

use super::bytes::{Stretch, u16_at, u32_at, u64_at};
use super::coverage::first_with_ptx;
use super::{BuiltBy, DriverNeed, Image, MAGIC_SIZE, Module, UnreadableBinary, cubin};
use crate::cuda::{Arch, Kind, Suffix};

pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

pub struct Fatbin<R> {
    /// The offset counts from the start of the stretch.
    pub offset: u64,
    /// The module's role is `Whole`, since the headers tell no other.
    pub module: Module,
    entries: Stretch<R>,
}

impl<'a, R: ReadRef<'a>> Fatbin<R> {
    /// Whether the fatbin holds only cubins with no functions, as a device link makes from nothing.
    pub fn looks_empty(&self) -> bool {
        // A compressed cubin shows only its size. An empty one has about 1 KiB, and from CUDA 13 nvlink's options.
        const LARGEST_EMPTY: u64 = 8 << 10;
        let is_empty = |(header, image): &(EntryHeader, Stretch<R>)| match header.kind {
            EntryHeader::CUBIN if header.is_compressed() => {
                header.unpacked_size.is_some_and(|size| size <= LARGEST_EMPTY)
            }
            EntryHeader::CUBIN => cubin::has_no_functions(*image),
            _ => false,
        };
        split_entries(self.entries).is_ok_and(|entries| entries.iter().all(is_empty))
    }
}

struct EntryHeader {
    kind: u16,
    version: u16,
    size: u64,
    image_size: u64,
    /// The version of the image's format: 1.8 for a cubin of ABI 8, or the `.version` of PTX.
    image_major: u16,
    image_minor: u16,
    arch_number: u32,
    flags: u64,
    unpacked_size: Option<u64>,
}

impl EntryHeader {
    /// Every release writes a header of at least this size.
    const SMALLEST: u64 = 48;
    /// Releases that can concatenate write a header of this size.
    const FULL: usize = 64;
    const LARGEST: u64 = 1 << 20;

    const PTX: u16 = 1;
    const CUBIN: u16 = 2;
    const LTO_IR: u16 = 8;
    const TILE_IR: u16 = 0x80;
    /// `nvcc -concat` packs several images into one entry, and their headers into its header.
    const CONCATENATED: u16 = 0x100;

    const LZ4_FLAG: u64 = 0x2000;
    const ZSTD_FLAG: u64 = 0x8000;
    const CHIP_FLAG: u64 = 0x10_0000;
    const FAMILY_FLAG: u64 = 0x20_0000;

    fn parse(bytes: &[u8]) -> Option<Self> {
        Some(Self {
            kind: u16_at(bytes, 0)?,
            version: u16_at(bytes, 2)?,
            size: u32_at(bytes, 4)?.into(),
            image_size: u64_at(bytes, 8)?,
            image_minor: u16_at(bytes, 24)?,
            image_major: u16_at(bytes, 26)?,
            arch_number: u32_at(bytes, 28)?,
            flags: u64_at(bytes, 40)?,
            unpacked_size: u64_at(bytes, 56),
        })
    }

    fn is_compressed(&self) -> bool {
        self.flags & (Self::LZ4_FLAG | Self::ZSTD_FLAG) != 0
    }

    fn suffix(&self) -> Suffix {
        if self.flags & Self::CHIP_FLAG != 0 {
            Suffix::Chip
        } else if self.flags & Self::FAMILY_FLAG != 0 {
            Suffix::Family
        } else {
            Suffix::Plain
        }
    }

    /// The version of the image's format gives the release away. CUDA 13 never writes cubins of ABI 7.
    fn built_by(&self) -> BuiltBy {
        match (self.kind, self.image_major, self.image_minor) {
            (Self::CUBIN, 1, ..=7) => BuiltBy::BeforeCuda13,
            (Self::PTX, major, minor) => BuiltBy::Release(first_with_ptx(major, minor)),
            _ => BuiltBy::Unknown,
        }
    }

    fn driver_need(&self) -> Option<DriverNeed> {
        let of_format = match (self.kind, self.image_major, self.image_minor) {
            (Self::PTX, major, minor) => Some(DriverNeed::of_ptx(major, minor)),
            // Before CUDA 13, only `sm_100` and later have ABI 8.
            (Self::CUBIN, 1, 8..) if self.arch_number < 100 => Some(DriverNeed::of_toolkit(13)),
            _ => None,
        };
        of_format.max((self.flags & Self::ZSTD_FLAG != 0).then_some(DriverNeed::ZSTD))
    }

    fn add_to(&self, module: &mut Module) {
        let arch = self.arch_number.try_into().map(|number| Arch { number, suffix: self.suffix() });
        let image = |arch: Arch, kind| Image { target: arch.target(kind), need: self.driver_need() };
        match (self.kind, arch) {
            (Self::PTX, Ok(arch)) => module.images.push(image(arch, Kind::Ptx)),
            (Self::CUBIN, Ok(arch)) => module.images.push(image(arch, Kind::Cubin)),
            (Self::LTO_IR, Ok(arch)) => module.images.push(image(arch, Kind::Lto)),
            (Self::TILE_IR, Ok(arch)) => module.tile_ir.push(arch),
            _ => module.has_unknown_images = true,
        }
        if let (BuiltBy::Unknown, told) | (BuiltBy::BeforeCuda13, told @ BuiltBy::Release(_)) =
            (module.built_by, self.built_by())
        {
            module.built_by = told;
        }
    }
}

pub fn read_all<'a, R: ReadRef<'a>>(stretch: Stretch<R>) -> Result<Vec<Fatbin<R>>, UnreadableBinary> {
    let mut fatbins = Vec::new();
    let mut offset = stretch.skip_zeros(0);
    while offset < stretch.size {
        let entries = entries_of(stretch, offset).ok_or_else(|| bad_header(stretch, offset))?;
        fatbins.push(Fatbin { offset, module: read_entries(entries)?, entries });
        // Linkers pad between fatbins.
        offset = stretch.skip_zeros(entries.start - stretch.start + entries.size);
    }
    Ok(fatbins)
}

fn bad_header<R>(stretch: Stretch<R>, offset: u64) -> UnreadableBinary {
    let place = stretch.start + offset;
    UnreadableBinary::Damaged(format!("the fatbin header at byte {place} is cut short or makes no sense"))
}

/// The entries of the fatbin at this offset. Its header holds its own size, and then theirs.
fn entries_of<'a, R: ReadRef<'a>>(stretch: Stretch<R>, offset: u64) -> Option<Stretch<R>> {
    const SMALLEST_HEADER: u64 = 16;
    let header = stretch.bytes(offset, SMALLEST_HEADER).filter(|header| header.starts_with(&MAGIC))?;
    let header_size = u16_at(header, 6).map(u64::from).filter(|size| *size >= SMALLEST_HEADER)?;
    stretch.part(offset + header_size, u64_at(header, 8)?)
}

/// Gives each entry's header and image.
fn split_entries<'a, R: ReadRef<'a>>(entries: Stretch<R>) -> Result<Vec<(EntryHeader, Stretch<R>)>, UnreadableBinary> {
    let mut split = Vec::new();
    let mut offset = 0;
    while offset < entries.size {
        let header = EntryHeader::parse(entries.bytes_up_to(offset, EntryHeader::FULL as u64));
        let header = header.filter(|header| header.size >= EntryHeader::SMALLEST);
        let image = header.as_ref().and_then(|header| entries.part(offset + header.size, header.image_size));
        let (header, image) = header.zip(image).ok_or_else(|| bad_header(entries, offset))?;
        offset += header.size + image.size;
        split.push((header, image));
    }
    Ok(split)
}

fn read_entries<'a>(entries: Stretch<impl ReadRef<'a>>) -> Result<Module, UnreadableBinary> {
    let mut module = Module::default();
    let mut first_cubin = None;
    for (header, image) in split_entries(entries)? {
        let offset = image.start - entries.start - header.size;
        if header.kind == EntryHeader::CONCATENATED {
            let whole_header = entries.bytes(offset, header.size.min(EntryHeader::LARGEST));
            let inner = whole_header.and_then(|bytes| inner_headers(bytes, header.version));
            inner.ok_or_else(|| bad_header(entries, offset))?.iter().for_each(|header| header.add_to(&mut module));
        } else {
            header.add_to(&mut module);
        }
        if header.kind == EntryHeader::CUBIN {
            first_cubin.get_or_insert(image);
        }
    }
    // A cubin names its release, which can be read unless it is compressed.
    if let Some(image) = first_cubin.filter(|_| !matches!(module.built_by, BuiltBy::Release(_)))
        && cubin::is_cubin(image.bytes_up_to(0, MAGIC_SIZE))
        && let Ok(cubin) = cubin::read(image)
        && cubin.built_by != BuiltBy::Unknown
    {
        module.built_by = cubin.built_by;
    }
    Ok(module)
}

/// After a concatenated entry's own header come a count, a size, and the inner headers. An inner header
/// doesn't hold its own size, so it is found by the version that it shares with the outer header.
fn inner_headers(outer: &[u8], version: u16) -> Option<Vec<EntryHeader>> {
    const ALIGNMENT: usize = 8;
    let count = u32_at(outer, EntryHeader::FULL)? as usize;
    let mut offset = EntryHeader::FULL + 8;
    let mut headers = Vec::new();
    while headers.len() < count {
        let candidate = EntryHeader::parse(outer.get(offset..offset + EntryHeader::FULL)?)?;
        if candidate.version == version {
            headers.push(candidate);
            offset += EntryHeader::FULL;
        } else {
            offset += ALIGNMENT;
        }
    }
    Some(headers)
}
