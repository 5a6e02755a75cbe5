#!/usr/bin/env bash
# Fetches the real compilers and tools that a suite needs, then runs it. docs/testing.md lists the suites.
#
#   tests/run.sh [core|builds|package|windows|gpu] [OPTIONS FOR THE TEST RUNNER...]
set -euo pipefail
cd "$(dirname "$0")/.."

suite=${1:-core}
case $suite in
  core) items=(cuda-{11.2,11.8,12.0,12.4,12.8,12.9,13.0,13.2,newest,wheel} debian-11.8 cuobjdump powershell sccache) ;;
  builds) items=(cuda-{11.8,12.4,12.8,13.0,wheel} debian-11.8 cuobjdump build-tools sccache torch) ;;
  package) items=(cuda-12.4 cuobjdump package-tools) ;;
  windows) items=(cuda-12.4 cuda-windows rust-windows) ;;
  gpu)
    if ! nvidia-smi --list-gpus 2>/dev/null | grep GPU; then
      echo "NOT RUN: the gpu suite needs an NVIDIA GPU, and nvidia-smi lists none." >&2
      [[ ${CI:-} != true ]]
      exit
    fi
    items=(cuda-{11.2,12.4})
    ;;
  *)
    echo "usage: tests/run.sh [core|builds|package|windows|gpu] [OPTIONS FOR THE TEST RUNNER...]" >&2
    exit 2
    ;;
esac

NVCC_SHIM_TEST_CACHE=$(tests/fetch.sh "${items[@]}")
export NVCC_SHIM_TEST_CACHE
if [[ $suite == core ]]; then
  exec cargo test --locked --no-fail-fast -- "${@:2}"
fi
exec cargo test --locked --test suite -- --ignored "$suite::" "${@:2}"
