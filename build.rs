//! Has the linker put together the functions that every compile runs, which saves each some twenty page faults.

use std::env;

const ORDER: &str = "benches/function-order.ld";

fn main() {
    let is = |name, value| env::var(name).is_ok_and(|actual| actual == value);
    // Not every linker reads such a script.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let has_default_linker = env::var_os("RUSTC_LINKER").is_none() && !flags.contains("link");
    if is("PROFILE", "release") && is("TARGET", "x86_64-unknown-linux-gnu") && has_default_linker {
        println!("cargo::rustc-link-arg-bins=-T");
        println!("cargo::rustc-link-arg-bins={}/{ORDER}", env!("CARGO_MANIFEST_DIR"));
    }
    println!("cargo::rerun-if-changed={ORDER}");
}
