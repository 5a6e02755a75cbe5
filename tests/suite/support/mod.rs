//! What the tests share: a private home for each, the real tools, and ways to read results.

mod images;
mod mirror;
mod parts;
mod process;
mod sandbox;
mod stopwatch;
pub mod tools;

pub use images::{dryrun_images, image_counts, images_in, names};
pub use mirror::MirrorServer;
pub use parts::Part;
pub use process::{Done, Run};
pub use sandbox::{MANAGER, Sandbox};

pub const KERNEL: &str = "__global__ void kernel(int *out) { *out = 1; }\n";

pub fn checkout() -> &'static std::path::Path {
    env!("CARGO_MANIFEST_DIR").as_ref()
}

pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

#[macro_export]
macro_rules! assert_has {
    ($text:expr, $($part:expr),+) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&*$part), "no {:?} in:\n{text}", $part);)+
    }};
}

/// What a package manager needs from this machine to reach its registry.
pub fn network_settings() -> Vec<(&'static str, std::ffi::OsString)> {
    let names = "http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR \
        CARGO_HTTP_CAINFO PIP_CERT PIP_INDEX_URL REQUESTS_CA_BUNDLE";
    names.split_whitespace().filter_map(|name| Some((name, std::env::var_os(name)?))).collect()
}
