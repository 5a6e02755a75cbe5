//! Finds the fatbins in an ELF, PE or COFF file, in an archive of them, or in a bare `.fatbin`.

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectKind, ObjectSection, ReadRef};

use super::bytes::{Stretch, u16_at};
use super::fatbin::{self, BadHeader, Fatbin};
use super::{Contents, Module, Role, wrappers};
use crate::sys::text;

/// Each section's name, then what is left of it in a Windows program.
const WHOLE: [&str; 2] = [".nv_fatbin", ".nv_fatb"];
const RELOCATABLE: [&str; 2] = ["__nv_relfatbin", "__nv_rel"];
const ELF_MACHINE_OFFSET: usize = 18;
const ELF_MACHINE_CUDA: u16 = 190;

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

pub fn read<'a>(data: impl ReadRef<'a>) -> Result<Contents, Unreadable> {
    let file = Stretch::whole(data);
    match file.bytes_up_to(0, 8) {
        b"!<thin>\n" => Err(Unreadable::ThinArchive),
        b"!<arch>\n" => read_archive(file),
        start if start.starts_with(&fatbin::MAGIC) => read_bare_fatbins(file),
        _ => read_object(file),
    }
}

fn read_fatbins<'a>(stretch: Stretch<impl ReadRef<'a>>) -> Result<Vec<Fatbin>, Unreadable> {
    fatbin::read_all(stretch).map_err(|BadHeader(offset)| {
        let place = stretch.start + offset;
        Unreadable::Damaged(format!("the fatbin header at byte {place} is cut short or makes no sense"))
    })
}

fn read_bare_fatbins<'a>(file: Stretch<impl ReadRef<'a>>) -> Result<Contents, Unreadable> {
    let modules = read_fatbins(file)?.into_iter().map(|fatbin| Module { role: Role::Whole, images: fatbin.images });
    Ok(Contents { modules: modules.collect(), is_finished: true })
}

fn read_archive<'a>(archive: Stretch<impl ReadRef<'a>>) -> Result<Contents, Unreadable> {
    let mut contents = Contents::default();
    for member in ArchiveFile::parse(archive)?.members() {
        let member = member?;
        let name = text::of_bytes(member.name());
        let (offset, size) = member.file_range();
        let Some(member) = archive.part(offset, size) else {
            return Err(Unreadable::Damaged(format!("its member {name} is cut short")));
        };
        match read_object(member) {
            Ok(member) => contents.modules.extend(member.modules),
            Err(Unreadable::Damaged(cause)) => {
                return Err(Unreadable::Damaged(format!("in its member {name}, {cause}")));
            }
            // An archive may hold any file.
            Err(_) => {}
        }
    }
    Ok(contents)
}

fn read_object<'a>(stretch: Stretch<impl ReadRef<'a>>) -> Result<Contents, Unreadable> {
    let start = stretch.bytes_up_to(0, 64);
    let is_elf = start.starts_with(b"\x7fELF");
    if is_elf && u16_at(start, ELF_MACHINE_OFFSET) == Some(ELF_MACHINE_CUDA) {
        return Err(Unreadable::BareCubin);
    }
    let is_pe = matches!(FileKind::parse(stretch), Ok(FileKind::Pe32 | FileKind::Pe64));
    let file = match object::File::parse(stretch) {
        Ok(file) => file,
        Err(cause) if is_elf || is_pe => return Err(cause.into()),
        // COFF has only two bytes of magic, which any data may start with.
        Err(_) => return Err(Unreadable::NotBuilt),
    };

    let linked = wrappers::linked_addresses(&file)?;
    let mut modules = Vec::new();
    for section in file.sections() {
        let name = section.name().unwrap_or_default();
        let is_relocatable = RELOCATABLE.contains(&name);
        if !is_relocatable && !WHOLE.contains(&name) {
            continue;
        }
        // A file of debug information names the section, and has none of its bytes.
        let Some((offset, size)) = section.file_range() else { continue };
        let Some(fatbins) = stretch.part(offset, size) else {
            return Err(Unreadable::Damaged(format!("its section {name} is cut short")));
        };
        for fatbin in read_fatbins(fatbins)? {
            let role = if is_relocatable {
                Role::Relocatable
            } else if linked.contains(&section.address().wrapping_add(fatbin.offset)) {
                Role::Linked
            } else {
                Role::Whole
            };
            modules.push(Module { role, images: fatbin.images });
        }
    }
    Ok(Contents { modules, is_finished: file.kind() != ObjectKind::Relocatable })
}
