//! The object that a device link makes holds only cubins. Whether that object runs on a later GPU depends on
//! the PTX in its parts, which are other files until the host linker joins them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::BuiltFile;
use crate::cuda::images::{GpuCode, Role};
use crate::sys::text;

/// The files that hold each separately compiled source.
pub struct Parts<'a> {
    files: &'a [BuiltFile],
    indexes_by_id: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Parts<'a> {
    pub fn among(files: &'a [BuiltFile]) -> Self {
        let mut indexes_by_id: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, file) in files.iter().enumerate() {
            for id in &file.contents.part_ids {
                indexes_by_id.entry(id).or_default().push(index);
            }
        }
        Self { files, indexes_by_id }
    }

    /// The contents as they will be once the host linker has added the parts.
    pub fn complete<'c>(&self, contents: &'c GpuCode) -> Cow<'c, GpuCode> {
        if contents.is_finished {
            return Cow::Borrowed(contents);
        }
        let mut holders: BTreeSet<usize> = BTreeSet::new();
        for id in contents.linked_ids.difference(&contents.part_ids) {
            let indexes = self.indexes_by_id.get(id.as_str()).map_or(&[][..], Vec::as_slice);
            // A program also holds other parts, so it is used only where the objects are gone.
            let objects: Vec<usize> =
                indexes.iter().copied().filter(|index| !self.files[*index].contents.is_finished).collect();
            holders.extend(if objects.is_empty() { indexes } else { &objects });
        }
        let mut completed = Cow::Borrowed(contents);
        for index in holders {
            completed.to_mut().modules.extend(self.files[index].contents.with_role(Role::Relocatable).cloned());
        }
        completed
    }
}

/// `nvcc --keep` leaves a link's cubins in `a_dlink.sm_52.cubin` and `a_dlink.fatbin`, which name no parts.
/// The link's object holds the same cubins, and is judged.
pub fn is_kept_intermediate(file: &BuiltFile) -> bool {
    let name = text::of(file.path.file_name().unwrap_or_default());
    let is_of_a_link = name.contains("_dlink.") || name.starts_with("cmake_device_link.");
    !file.was_named && is_of_a_link && (name.ends_with(".cubin") || name.ends_with(".fatbin"))
}
