//! Unpacks archives over each other, each without its top folder. No entry and no link may lead out of the folder.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Component, Path, PathBuf};

use tar::EntryType;

use crate::sys::text;

pub fn unpack(file: &Path, name: &str, root: &Path) -> io::Result<()> {
    fs::create_dir_all(root)?;
    let file = BufReader::new(File::open(file)?);
    if name.ends_with(".zip") { zip(file, root) } else { tar(lzma_rust2::XzReader::new(file, true), root) }
}

fn tar(stream: impl io::Read, root: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        let (name, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let path = place(&name, root)?;
        match kind {
            EntryType::XGlobalHeader => {}
            EntryType::Directory => fs::create_dir_all(path)?,
            EntryType::Regular | EntryType::GNUSparse => drop(entry.unpack(vacate(&path)?)?),
            EntryType::Symlink if stays_inside(&target, &path, root) => drop(entry.unpack(vacate(&path)?)?),
            // A hard link to a symbolic link would be that link, at another depth.
            EntryType::Link if !place(&target, root)?.is_symlink() => {
                fs::hard_link(place(&target, root)?, vacate(&path)?)?
            }
            _ => return Err(refused(&name)),
        }
    }
    Ok(())
}

fn zip(file: BufReader<File>, root: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(file)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let path = place(text::of_bytes(entry.name_raw()).replace('\\', "/").as_ref(), root)?;
        if entry.is_dir() {
            fs::create_dir_all(path)?;
        } else {
            io::copy(&mut entry, &mut File::create_new(vacate(&path)?)?)?;
        }
    }
    Ok(())
}

fn refused(name: &Path) -> io::Error {
    let message = format!("its entry {} leads out of the toolkit's folder, or is not a file", text::of(name));
    io::Error::new(io::ErrorKind::InvalidData, text::printable(&message).into_owned())
}

/// The path that an entry is unpacked to. No link may lie on the way, so the path's depth is its true depth.
fn place(name: &Path, root: &Path) -> io::Result<PathBuf> {
    let mut path = root.to_owned();
    for (depth, component) in name.components().filter(|component| *component != Component::CurDir).enumerate() {
        match component {
            // On Windows, a colon would name a drive or a stream.
            Component::Normal(name) if !name.as_encoded_bytes().contains(&b':') && !path.is_symlink() => {
                path.extend((depth > 0).then_some(name));
            }
            _ => return Err(refused(name)),
        }
    }
    Ok(path)
}

/// A link may climb only at its start, since after a name that is itself a link, `..` could lead anywhere.
fn stays_inside(target: &Path, link: &Path, root: &Path) -> bool {
    let steps = || target.components().filter(|component| *component != Component::CurDir);
    let climbs = steps().take_while(|component| *component == Component::ParentDir).count();
    climbs < link.components().count() - root.components().count()
        && steps().skip(climbs).all(|component| matches!(component, Component::Normal(_)))
}

/// Removes what is at the path, so that nothing is written through a link. Several archives hold a `LICENSE`.
fn vacate(path: &Path) -> io::Result<&Path> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        _ => Ok(path),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;

    use super::*;

    /// Each entry is a file's name, `link -> target`, or `hard link => target`.
    fn unpack_tar(entries: &str, root: &Path) -> io::Result<()> {
        let mut builder = tar::Builder::new(Vec::new());
        for entry in entries.split(", ") {
            let words: Vec<_> = entry.split(' ').collect();
            let (kind, target) = match words[1..] {
                ["->", target] => (EntryType::Symlink, target),
                ["=>", target] => (EntryType::Link, target),
                _ => (EntryType::Regular, ""),
            };
            // The crate's own setters would refuse these names.
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..words[0].len()].copy_from_slice(words[0].as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(kind);
            header.set_size(0);
            header.set_mode(0o644);
            header.set_cksum();
            builder.append(&header, io::empty())?;
        }
        tar(&builder.into_inner()?[..], root)
    }

    #[test]
    fn nothing_leaves_the_folder() {
        for entries in [
            "top/../../out",
            "../out",
            "top/link -> ..",
            "top/a/link -> ../../out",
            "top/link -> OUTSIDE/out",
            "OUTSIDE/out",
            "top/here -> ., top/here/link -> ..",
            "top/here -> ., top/link -> here/..",
            "top/a/up -> .., top/link => top/a/up",
            "top/link => top/../../out",
        ] {
            let folder = tempfile::tempdir().unwrap();
            let entries = entries.replace("OUTSIDE", folder.path().to_str().unwrap());
            let failure = unpack_tar(&entries, &folder.path().join("root")).unwrap_err();
            assert!(failure.to_string().contains("leads out"), "{entries}: {failure}");
            assert!(!folder.path().join("out").exists(), "{entries}");
        }
    }

    #[test]
    fn links_within_the_folder_are_kept() {
        let root = tempfile::tempdir().unwrap();
        let entries =
            "./top/lib/a.so.1, top/lib/a.so -> a.so.1, top/bin/a -> ../lib/a.so, top/b => top/lib/a.so.1, top/b";
        unpack_tar(entries, root.path()).unwrap();
        assert!(root.path().join("bin/a").is_file() && root.path().join("b").is_file());
    }

    #[test]
    fn nothing_leaves_the_folder_of_a_zip() {
        for (name, is_kept) in
            [("top/bin/a", true), ("top/../../out", false), (r"top\..\..\out", false), ("top/C:a", false)]
        {
            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join("a.zip");
            let mut writer = zip::ZipWriter::new(File::create(&file).unwrap());
            writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            writer.write_all(b"a").unwrap();
            writer.finish().unwrap();
            assert_eq!(unpack(&file, "a.zip", &folder.path().join("root")).is_ok(), is_kept, "{name}");
            assert_eq!(folder.path().join("root/bin/a").exists(), is_kept, "{name}");
        }
    }
}
