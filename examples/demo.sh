#!/usr/bin/env bash
# Shows a real compile failing, the same compile passing through the shim, and the log.
# Uses this machine's nvcc, or else fetches NVIDIA's wheel. Needs no GPU.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$checkout/install.sh" --bin-dir "$work/bin" >/dev/null
# The demo's prefix and log stay out of your own.
export PATH=$work/bin:$PATH XDG_DATA_HOME=$work NVCC_SHIM_LOG=$work/log.jsonl NVCC_SHIM_GPUS=none
unset NVCC_SHIM_MODE NVCC_SHIM_QUIET

real_nvcc() {
  nvcc-shim explain --json -- --version 2>/dev/null |
    python3 -c 'import json, sys; print(json.load(sys.stdin)["nvcc"])' 2>/dev/null
}

if ! nvcc=$(real_nvcc); then
  echo "This machine has no nvcc, so the demo uses NVIDIA's wheel of CUDA 13.0."
  cache=$(CI=true "$checkout/tests/fetch.sh" cuda-wheel)
  nvcc=$(echo "$cache"/cuda-wheel/lib/python*/site-packages/nvidia/cu13/bin/nvcc)
fi
PATH=$(dirname "$nvcc"):$PATH
export NVCC_SHIM_NVCC=$nvcc

# Every toolkit lacks one of these: a GPU that is newer than it, or one that it has dropped.
help=$(nvcc --help)
for number in 120 107 52; do
  [[ $help == *"'sm_$number'"* ]] || break
done
compile=(nvcc -c saxpy.cu -gencode "arch=compute_$number,code=sm_$number")

show() {
  printf '\n$ %s\n' "$*"
  "$@" 2>&1
}

cd "$work"
cp "$checkout/examples/saxpy.cu" .
if show "${compile[@]}"; then
  echo "That compile was meant to fail." >&2
  exit 1
fi
show nvcc-shim run -- "${compile[@]}"
show ls saxpy.o
show nvcc-shim log
