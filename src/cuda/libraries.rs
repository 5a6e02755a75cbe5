//! NVIDIA's libraries that builds expect beside nvcc, as plain data.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Library {
    Cublas,
    Cudnn,
    Cufft,
    Curand,
    Cusolver,
    Cusparse,
    Nccl,
    Nvrtc,
}

impl Library {
    pub const ALL: [Self; 8] =
        [Self::Cublas, Self::Cudnn, Self::Cufft, Self::Curand, Self::Cusolver, Self::Cusparse, Self::Nccl, Self::Nvrtc];
    pub const MATH: [Self; 5] = [Self::Cublas, Self::Cufft, Self::Curand, Self::Cusolver, Self::Cusparse];
    /// `ATen/cuda/CUDAContext.h` includes their headers, and most extensions include that.
    pub const IN_PYTORCHS_HEADERS: [Self; 3] = [Self::Cublas, Self::Cusolver, Self::Cusparse];

    /// The header that shows that the library is there.
    pub fn header(self) -> String {
        match self {
            Self::Cublas => "cublas_v2.h".to_owned(),
            Self::Cusolver => "cusolverDn.h".to_owned(),
            _ => format!("{self}.h"),
        }
    }

    pub fn conda_package(self) -> String {
        match self {
            Self::Cudnn | Self::Nccl => self.to_string(),
            Self::Nvrtc => "cuda-nvrtc-dev".to_owned(),
            _ => format!("lib{self}-dev"),
        }
    }

    /// Its folder in `site-packages/nvidia`, which also names its wheel.
    pub fn wheel(self) -> String {
        if self == Self::Nvrtc { "cuda_nvrtc".to_owned() } else { self.to_string() }
    }

    /// NVIDIA's installer leaves these out, so a system often has them apart from any toolkit.
    pub fn is_sold_apart(self) -> bool {
        matches!(self, Self::Cudnn | Self::Nccl)
    }

    /// Whether a header or a library file is this one's.
    pub fn owns(self, file_name: &str) -> bool {
        let name = file_name.strip_prefix("lib").unwrap_or(file_name);
        name.starts_with(&self.to_string()) || (self == Self::Cufft && name.starts_with("cudalibxt"))
    }

    /// Reads `all`, `none` or `cublas,cudnn`. The error is the part that names no library.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        let mut libraries = Vec::new();
        for name in text.to_ascii_lowercase().split([',', ';', ' ']).map(str::trim).filter(|name| !name.is_empty()) {
            match Self::ALL.into_iter().find(|library| library.to_string() == name) {
                Some(library) => libraries.push(library),
                None if name == "all" => libraries.extend(Self::ALL),
                None if name == "none" => {}
                None => return Err(name.to_owned()),
            }
        }
        libraries.sort();
        libraries.dedup();
        Ok(libraries)
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists() {
        assert_eq!(Library::parse_list("cuDNN, cublas,cudnn\r\n"), Ok(vec![Library::Cublas, Library::Cudnn]));
        assert_eq!((Library::parse_list("ALL"), Library::parse_list("none")), (Ok(Library::ALL.into()), Ok(vec![])));
        assert_eq!(Library::parse_list("cublas,blas"), Err("blas".to_owned()));
    }
}
