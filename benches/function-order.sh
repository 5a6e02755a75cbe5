#!/usr/bin/env bash
# Writes function-order.ld again, from what a compile runs today. It needs valgrind.
# An outdated list costs only speed, so run this when `benches/run.sh overhead` has slipped.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo rustc --quiet --release --locked --bin nvcc-shim -- -C strip=none
manager=${CARGO_TARGET_DIR:-$PWD/target}/release/nvcc-shim
nvcc=$(tests/fetch.sh cuda-12.4)/cuda-12.4/bin/nvcc
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export XDG_DATA_HOME=$work XDG_STATE_HOME=$work XDG_CACHE_HOME=$work
shim=$("$manager" setup --nvcc "$nvcc")/bin/nvcc

# The first record goes into an empty log, which takes another path than the later ones.
for target in -arch=sm_{90,120,120} -gencode=arch=compute_120,code=sm_120; do
  valgrind --quiet --tool=callgrind --demangle=no --compress-strings=no --dump-before=execvp \
    --callgrind-out-file="$work/calls.%p" "$shim" -O3 -std=c++17 -I/include -DA=1 -Xcompiler=-fPIC "$target" \
    --version &>/dev/null
done

# The hashes in the names differ from build to build, and `$` means something to the linker.
{
  echo '/* Written by function-order.sh. */'
  echo 'SECTIONS { .text.compile : {'
  sed -nE 's/^fn=(_ZN.*|_R.*|main)$/\1/p' "$work"/calls.* \
    | sed -E "s/'[0-9]+$//; s/17h[0-9a-f]{16}E.*//; s/Cs[0-9A-Za-z]+_/Cs*_/g; s/[$]/?/g; s/.*/  *(.text*.&*)/" \
    | LC_ALL=C sort -u
  echo '} } INSERT BEFORE .text;'
} >benches/function-order.ld
