#!/usr/bin/env bash
# Runs cargo for Windows on Linux, with the Rust from conda-forge that has its standard library.
#
#   tests/windows-cargo.sh clippy   lints for x86_64-pc-windows-msvc
#   tests/windows-cargo.sh build    builds an .exe that wine 8 runs, and prints its path
set -euo pipefail
cd "$(dirname "$0")/.."

PATH=$(tests/fetch.sh rust-windows)/rust-windows/bin:$PATH
export CARGO_TARGET_DIR=$PWD/target/windows
# Under `cargo test`, these would lead this rustc to the other toolchain's libraries.
unset RUSTC RUSTUP_TOOLCHAIN LD_LIBRARY_PATH

# Only `build` needs this, but the macro crates that both share are compiled again whenever it changes.
export RUSTC_BOOTSTRAP=1

case ${1:-} in
  clippy) cargo-clippy clippy --locked --target x86_64-pc-windows-msvc -- -D warnings ;;
  build)
    # Optimising these would take longer than it saves in the few tests for Windows.
    unoptimised=()
    for crate in aho-corasick encoding_rs lzma-rust2 regex-automata regex-syntax; do
      unoptimised+=(--config "profile.dev.package.$crate.opt-level=0")
    done
    # The usual GNU target needs bcryptprimitives.dll, which wine 8 lacks.
    CARGO_TARGET_X86_64_WIN7_WINDOWS_GNU_LINKER=x86_64-w64-mingw32-gcc \
      cargo build --locked --bin nvcc-shim -Zbuild-std=std,panic_abort --config 'profile.dev.panic="abort"' \
      "${unoptimised[@]}" --target x86_64-win7-windows-gnu
    echo "$CARGO_TARGET_DIR/x86_64-win7-windows-gnu/debug/nvcc-shim.exe"
    ;;
  *)
    echo "usage: tests/windows-cargo.sh clippy|build" >&2
    exit 2
    ;;
esac
