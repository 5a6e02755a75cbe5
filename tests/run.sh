#!/usr/bin/env bash
# Fetches the real compilers and tools that a suite needs, then runs it. docs/contributing.md describes the suites.
#
#   tests/run.sh [SUITE] [OPTIONS FOR THE TEST RUNNER...]
#   tests/run.sh gpu --pack DIR     builds programs to try on another machine's GPU
#   tests/run.sh --suites           lists the suites
#   tests/run.sh --items SUITE      lists what one fetches
set -euo pipefail
started_in=$PWD
cd "$(dirname "$0")/.."

# A test is in `core` unless it has the attribute #[ignore = "tests/run.sh SUITE"].
# CI starts the suites in this order: those that need few downloads, then the slow ones.
suites=() items_of=()
suite() { suites+=("$1") items_of+=("${*:2}"); }
suite core cuda-{12.4,12.8,13.0,wheel} cuobjdump
suite package cuda-{12.4,wheel} cuobjdump package-tools
suite auto cuda-{11.2,11.8,12.4,12.8,12.9,13.0,13.2,13.3} cuobjdump build-tools glibc-2.41 rattler redist-11.8 \
  torch uv pip pips python-3.6 clang ipykernel old-setuptools torch-headers-2.{11,16}
suite windows cuda-12.4 cuda-windows redist-windows rust-windows
suite matrix cuda-{11.2,11.8,12.0,12.4,12.8,12.9,13.0,13.2,newest,wheel} cuobjdump powershell
suite builds cuda-{11.8,12.4,12.8,13.0,wheel} debian-11.8 cuobjdump build-tools sccache torch
suite remedies cuda-{11.2,11.8,12.4,12.8,13.0} glibc-2.41 redist-11.8 torch uv build-tools pips old-setuptools python-3.8
suite gpu cuda-{11.2,12.4}

fail() {
  echo "$2" >&2
  exit "$1"
}

items() {
  local index
  for index in "${!suites[@]}"; do
    [[ ${suites[index]} == "$1" ]] && echo "${items_of[index]}" && return
  done
  fail 2 "usage: tests/run.sh [SUITE] [OPTIONS FOR THE TEST RUNNER...], where the suites are: ${suites[*]}"
}

runner() {
  cargo test --locked --test suite -- "$@"
}

case ${1:-} in
  --suites) printf '%s\n' "${suites[@]}" && exit ;;
  --items) items "${2:-}" && exit ;;
esac

name=${1:-core}
options=("${@:2}")
NVCC_SHIM_TEST_ITEMS=$(items "$name")
pack=
if [[ $name == gpu && ${2:-} == --pack ]]; then
  (($# == 3)) || fail 2 "usage: tests/run.sh gpu --pack DIR"
  pack=$(cd "$started_in" && mkdir -p -- "$3" && realpath -- "$3")
  [[ -z $(ls -A "$pack") ]] || fail 1 "$pack is not empty. Name a new folder for the pack."
elif [[ $name == gpu ]] && ! nvidia-smi --list-gpus 2>/dev/null | grep GPU; then
  fail 1 "The gpu suite needs an NVIDIA GPU, and nvidia-smi lists none. For another machine's, add: --pack DIR"
fi
for program in cargo python3 g++; do
  command -v "$program" >/dev/null || fail 1 "The tests need $program, which is not on PATH."
done

read -ra wanted <<<"$NVCC_SHIM_TEST_ITEMS"
NVCC_SHIM_TEST_CACHE=$(tests/fetch.sh "${wanted[@]}")
export NVCC_SHIM_TEST_CACHE NVCC_SHIM_TEST_ITEMS NVCC_SHIM_TEST_SUITE=$name
if [[ -n $pack ]]; then
  # The tests' own build is used, since a plain one has other features and would compile much again.
  built=$(cargo test --locked --test suite --no-run --message-format json-render-diagnostics)
  shim=$(grep -Po '"executable":"\K[^"]+/nvcc-shim(?=")' <<<"$built")
  exec tests/gpu-pack/build.sh "$shim" "$NVCC_SHIM_TEST_CACHE" "$pack"
fi
[[ $name != core ]] || exec cargo test --locked --no-fail-fast -- "${options[@]}"

# Only a run prints each test's attribute, and a run of benchmarks starts no test.
attributes=$(runner --bench --format pretty --color never | sed -n 's/^test \([^ ]*\) .*\.\.\. ignored, /\1 /p')
strays=$(grep -Ev " tests/run.sh ($(IFS='|' && echo "${suites[*]}"))$" <<<"$attributes" || true)
[[ -z $strays ]] || fail 1 "These tests name no suite, so nothing would run them: $strays"

matching=$(runner --ignored --list "${options[@]}" 2>/dev/null | sed -n 's/: test$//p')
mapfile -t tests < <(sed -n "s| tests/run.sh $name$||p" <<<"$attributes" | grep -Fx "$matching")
((${#tests[@]} > 0)) || fail 1 "No test in the $name suite matches: ${options[*]}"

# The runner refuses an option that is given twice.
for index in "${!options[@]}"; do
  [[ ${options[index]} != --exact ]] || unset 'options[index]'
done
runner --ignored --exact "${tests[@]}" "${options[@]}"
