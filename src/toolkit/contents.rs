//! Which headers and libraries a toolkit has.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::cuda::{Part, Release};
use crate::resolve::PartFiles;
use crate::sys::glob;
use crate::sys::text::Packed;

/// This file is in the top folder of anything that we downloaded.
pub const FETCHED_MARKER: &str = ".nvcc-shim-fetched";

/// The header that shows the runtime's headers to be there, and that names their release.
pub const RUNTIME_HEADER: &str = "cuda_runtime_api.h";

impl PartFiles {
    /// `root` is laid out like a toolkit, a conda environment or one of NVIDIA's wheels.
    pub fn below(root: &Path, part: Part) -> Option<Self> {
        Self::among(root, &include_folders(root).collect::<Vec<_>>(), part)
    }

    fn among(root: &Path, include_folders: &[PathBuf], part: Part) -> Option<Self> {
        let libraries_beside = |include: &Path| ["lib", "lib64"].map(|name| include.with_file_name(name));
        if let Some(library) = part.static_library() {
            let mut folders = include_folders.iter().flat_map(|include| libraries_beside(include));
            let folder = folders.find(|folder| folder.join(library).is_file())?;
            return Some(Self { part, folder: Packed::new(folder), lib: Vec::new() });
        }
        let Some(header) = part.header() else {
            let program = root.join("bin").join(part.program()?).with_extension(std::env::consts::EXE_EXTENSION);
            return program.is_file().then(|| Self { part, folder: Packed::new(root.join("bin")), lib: Vec::new() });
        };
        let include = include_folders.iter().find(|folder| folder.join(header).is_file())?;
        let lib = libraries_beside(include).into_iter().find(|lib| lib.is_dir());
        Some(Self { part, lib: lib.into_iter().map(Packed::new).collect(), folder: Packed::new(include) })
    }

    /// The file that shows the part to be there.
    pub fn proof(&self) -> PathBuf {
        let program =
            || Path::new(self.part.program().unwrap_or_default()).with_extension(std::env::consts::EXE_EXTENSION);
        self.folder.path().join(self.part.header().or(self.part.static_library()).map_or_else(program, PathBuf::from))
    }

    /// The folders that hold the part's files, each after its place in a toolkit with this `include` and `lib`.
    pub fn places(&self, include: &Path, lib: &Path) -> Vec<(PathBuf, PathBuf)> {
        let bin = Path::new("bin");
        let own_place = self.part.program().map(|_| bin).or(self.part.header().map(|_| include)).unwrap_or(lib);
        let mut places = vec![(own_place.to_owned(), self.folder.path().to_owned())];
        // NVML is in the driver, so its part has only a stub to link against.
        let (below, its_place) = if cfg!(windows) { ("x64", lib.to_owned()) } else { ("stubs", lib.join("stubs")) };
        for folder in self.lib.iter().map(Packed::path) {
            places.extend([(lib.to_owned(), folder.to_owned()), (its_place.clone(), folder.join(below))]);
        }
        if cfg!(windows) && self.part.header().is_some() {
            let dlls = self.folder.path().with_file_name(bin);
            places.extend([dlls.join("x64"), dlls.join("x86_64"), dlls].map(|folder| (bin.to_owned(), folder)));
        }
        places.retain(|(_, folder)| folder.is_dir());
        places
    }

    /// cuSPARSE, cuSOLVER and cuFFT load nvJitLink, so that comes with them.
    pub fn owns(&self, file_name: &str) -> bool {
        self.part.owns(file_name) || ["libnvJitLink.so", "nvJitLink_1"].iter().any(|start| file_name.starts_with(start))
    }
}

/// These folders need not exist.
fn include_folders(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    glob(root, "targets/*").into_iter().chain([root.to_owned()]).map(|folder| folder.join("include"))
}

/// The folder above the `bin` of the toolkit's own nvcc.
pub fn root_of(program: &Path) -> &Path {
    program.ancestors().nth(2).unwrap_or(program)
}

/// Whether a file is part of a download of ours.
pub fn is_fetched(file: &Path) -> bool {
    file.ancestors().skip(1).any(|folder| folder.join(FETCHED_MARKER).exists())
}

/// The `/usr` over which Debian and Ubuntu spread a toolkit. `None` for any other layout.
pub fn debians_usr(root: &Path) -> Option<&Path> {
    root.ancestors().nth(2).filter(|_| root.ends_with("lib/nvidia-cuda-toolkit"))
}

/// NVIDIA's HPC SDK keeps cuBLAS and the like in `math_libs/11.8`, beside `cuda/11.8`.
pub fn hpc_sdks_math_libraries(root: &Path) -> Option<PathBuf> {
    let all_releases =
        root.ancestors().take(3).skip(1).map(|sdk| sdk.join("math_libs")).find(|folder| folder.is_dir())?;
    Some(all_releases.join(root.file_name()?)).filter(|folder| folder.is_dir()).or(Some(all_releases))
}

fn roots(program: &Path) -> Vec<PathBuf> {
    let root = root_of(program);
    let elsewhere = [debians_usr(root).map(Path::to_owned), hpc_sdks_math_libraries(root)];
    [root.to_owned()].into_iter().chain(elsewhere.into_iter().flatten()).collect()
}

/// The parts that a build with this toolkit finds with no help.
pub fn parts_of(program: &Path) -> Vec<Part> {
    let places: Vec<_> =
        roots(program).into_iter().map(|root| (include_folders(&root).collect::<Vec<_>>(), root)).collect();
    let has = |part: &Part| {
        places.iter().any(|(folders, root)| PartFiles::among(root, folders, *part).is_some()) || system_has(*part)
    };
    Part::all().filter(has).collect()
}

/// Whether the system has the part apart from any toolkit, where every compiler finds it.
pub fn system_has(part: Part) -> bool {
    let folders = ["/usr/include".to_owned(), format!("/usr/include/{}-linux-gnu", std::env::consts::ARCH)];
    part.is_sold_apart() && PartFiles::among("/usr".as_ref(), &folders.map(PathBuf::from), part).is_some()
}

/// The release of the runtime's headers. `None` where the toolkit has none.
pub fn headers_release(program: &Path) -> Option<Release> {
    roots(program).iter().flat_map(|root| include_folders(root)).find_map(|folder| release_of_headers_in(&folder))
}

/// The release of the toolkit whose `include`, `lib` or `lib64` this is.
pub fn release_of_folder(folder: &Path) -> Option<Release> {
    release_of_headers_in(&folder.with_file_name("include"))
}

pub fn release_of_headers_in(folder: &Path) -> Option<Release> {
    let lines = BufReader::new(File::open(folder.join(RUNTIME_HEADER)).ok()?).lines();
    let number = lines
        .map_while(Result::ok)
        .find_map(|line| line.strip_prefix("#define CUDART_VERSION")?.trim().parse().ok())?;
    Some(Release::from_number(number))
}
