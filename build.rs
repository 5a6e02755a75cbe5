fn main() {
    // A position-independent program applies thousands of relocations as it starts, before every compile.
    let is = |name, value| std::env::var(name).is_ok_and(|actual| actual == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && is("CARGO_CFG_TARGET_ARCH", "x86_64")
    {
        let is_static = std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
        if !is_static {
            println!("cargo::rustc-link-arg-bins=-no-pie");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
