//! Reads NVIDIA's list of one release's archives, and picks those that make a toolkit or a part.

use std::path::{Component, Path};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::cuda::{Part, Release};

const COMPILER: [&str; 2] = ["cuda_nvcc", "cuda_cudart"];
/// These components come with the compiler where a release has them. Of the names in one entry, the first is taken.
const WITH_COMPILER: [&[&str]; 9] = [
    &["cuda_cccl", "cccl"],
    &["cuda_crt"],
    &["libnvvm"],
    &["libnvptxcompiler"],
    &["cuda_culibos"],
    // Before 11.8, `cuda_profiler_api.h` came with the old profiler.
    &["cuda_profiler_api", "cuda_nvprof"],
    &["cuda_nvml_dev"],
    &["cuda_nvtx"],
    &["visual_studio_integration"],
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Archive {
    /// The path below the mirror's top, with `/` between the names.
    pub path: String,
    pub sha256: String,
    pub size: u64,
}

#[derive(Deserialize)]
struct ManifestEntry {
    relative_path: String,
    sha256: String,
    size: String,
}

/// The components that a release has for one platform.
pub struct Manifest {
    components: Map<String, Value>,
    platform: &'static str,
}

/// NVIDIA's name for a kind of machine. `arch` is as Rust names it.
pub fn platform(is_windows: bool, arch: &str, is_a_jetson: bool, release: Release) -> &'static str {
    match arch {
        _ if is_windows => "windows-x86_64",
        "aarch64" if is_a_jetson && release < crate::cuda::ONE_BUILD_FOR_ARM => "linux-aarch64",
        "aarch64" => "linux-sbsa",
        "powerpc64" => "linux-ppc64le",
        _ => "linux-x86_64",
    }
}

impl Manifest {
    /// The error reads after the file's name.
    pub fn parse(text: &[u8], platform: &'static str) -> Result<Self, String> {
        match serde_json::from_slice::<Map<String, Value>>(text) {
            Ok(components) if components.contains_key(COMPILER[0]) => Ok(Self { components, platform }),
            _ if text.trim_ascii_start().starts_with(b"<") => {
                Err("is a web page, and not a manifest; a proxy or a login page may be in the way".to_owned())
            }
            Ok(_) => Err("lists no compiler".to_owned()),
            Err(cause) => Err(format!("is not a manifest: {cause}")),
        }
    }

    fn entry(&self, component: &str) -> Option<&Value> {
        self.components.get(component)?.get(self.platform)
    }

    pub fn has_compiler(&self) -> bool {
        COMPILER.iter().all(|component| self.entry(component).is_some())
    }

    pub fn has(&self, part: Part) -> bool {
        part.archives().next().is_some_and(|own| self.entry(own).is_some())
    }

    pub fn toolkit(&self, parts: &[Part]) -> Result<Vec<Archive>, String> {
        let present = |names: &&[&'static str]| names.iter().copied().find(|name| self.entry(name).is_some());
        self.archives(COMPILER.into_iter().chain(WITH_COMPILER.iter().filter_map(present)), parts)
    }

    pub fn parts(&self, parts: &[Part]) -> Result<Vec<Archive>, String> {
        self.archives([].into_iter(), parts)
    }

    fn archives(&self, others: impl Iterator<Item = &'static str>, parts: &[Part]) -> Result<Vec<Archive>, String> {
        let of_parts = parts.iter().filter(|part| self.has(**part)).flat_map(|part| part.archives());
        let mut archives = Vec::new();
        for (name, entry) in others.chain(of_parts).filter_map(|name| Some((name, self.entry(name)?))) {
            let archive = Archive::from_entry(entry).ok_or_else(|| format!("has a damaged entry for {name}"))?;
            if !archives.contains(&archive) {
                archives.push(archive);
            }
        }
        Ok(archives)
    }
}

impl Archive {
    /// The path and the digest both become names of files, so neither is taken on trust.
    fn from_entry(entry: &Value) -> Option<Self> {
        let ManifestEntry { relative_path: path, sha256, size } = ManifestEntry::deserialize(entry).ok()?;
        let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+".contains(&byte));
        let stays_inside = Path::new(&path).components().all(|name| matches!(name, Component::Normal(_)));
        let is_a_digest = sha256.len() == 64 && sha256.bytes().all(|byte| byte.is_ascii_hexdigit());
        let archive = Self { path, sha256: sha256.to_ascii_lowercase(), size: size.parse().ok()? };
        (is_plain && stays_inside && is_a_digest).then_some(archive)
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sys::text;

    fn manifest(components: &str, path: &str) -> Manifest {
        let entry = |name| json!({ "relative_path": format!("{path}{name}"), "sha256": "a".repeat(64), "size": "1" });
        let components = components.split(' ').map(|name| (name.to_owned(), json!({ "linux-sbsa": entry(name) })));
        Manifest::parse(text::json(&components.collect::<Map<_, _>>()).as_bytes(), "linux-sbsa").unwrap()
    }

    #[test]
    fn each_release_gives_its_own_components_once() {
        for (components, parts, expected) in [
            ("cuda_nvcc cuda_cudart cuda_cccl cuda_nvprof cuda_gdb", "none", "cuda_cccl cuda_nvprof"),
            ("cuda_nvcc cuda_cudart cuda_nvprof cuda_profiler_api", "cudnn", "cuda_profiler_api"),
            ("cuda_nvcc cuda_cudart cccl cuda_crt libnvvm cuda_nvtx", "nvtx", "cccl cuda_crt libnvvm cuda_nvtx"),
            (
                "cuda_nvcc cuda_cudart libcublas libcusolver libnvjitlink",
                "cublas,cusolver",
                "libcublas libcusolver libnvjitlink",
            ),
            ("cuda_nvcc cuda_cudart libcublas libcurand", "cusolver,curand", "libcurand"),
        ] {
            let archives = manifest(components, "a/").toolkit(&Part::parse_list(parts).unwrap()).unwrap();
            assert_eq!(
                text::list(archives.iter().map(Archive::name), " "),
                format!("cuda_nvcc cuda_cudart {expected}")
            );
        }
    }

    #[test]
    fn no_path_leads_out_of_the_mirror() {
        for path in ["../", "/", "a/../../", r"a\", "C:", "a?b="] {
            assert!(manifest("cuda_nvcc", path).toolkit(&[]).is_err(), "{path}");
        }
    }

    #[test]
    fn a_jetson_has_archives_of_its_own_until_cuda_13() {
        let on_arm = |is_a_jetson, major| platform(false, "aarch64", is_a_jetson, Release::new(major, 8));
        assert_eq!(
            [on_arm(true, 12), on_arm(true, 13), on_arm(false, 12)],
            ["linux-aarch64", "linux-sbsa", "linux-sbsa"]
        );
    }
}
