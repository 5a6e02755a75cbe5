#!/usr/bin/env bash
# Measures what the shim costs. docs/tried.md has the method and the current figures.
#
#   benches/run.sh [overhead] [scaling] [readers] [auto] [parent] [memory] [stale] [report] [trials] [prune] [first]
# shellcheck disable=SC2030,SC2031 # A part that is a subshell means to keep its variables to itself.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD

cargo build --quiet --release --locked
manager=${CARGO_TARGET_DIR:-$checkout/target}/release/nvcc-shim
cache=$(tests/fetch.sh cuda-12.4)
nvcc=$cache/cuda-12.4/bin/nvcc

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export XDG_DATA_HOME=$work XDG_STATE_HOME=$work XDG_CACHE_HOME=$work CCACHE_DIR=$work/ccache
unset "${!NVCC_@}" CUDA_HOME CUDA_PATH
cc -O2 "$checkout/benches/measure.c" -o measure
shim=$("$manager" setup --nvcc "$nvcc")/bin/nvcc

# Prints a row for each label, from the lines of `measure`. The ratios are to the row at `base`.
table() {
  local base=$1 labels=$2
  shift 2
  ./measure "$@" | awk -v base="$base" -v labels="$labels" '
    { time[NR] = $1; peak[NR] = $2 }
    END {
      split(labels, label, "|")
      for (row = 1; row <= NR; row++)
        printf "  %-40s %9.3f ms %6.2f %7.1f MiB\n",
          label[row], time[row] / 1000, time[row] / time[base], peak[row] / 1024
    }'
}

overhead() {
  cc -O2 -DREAL_NVCC="\"$nvcc\"" "$checkout/benches/exec_wrapper.c" -o c-wrapper
  printf '#!/bin/bash\nexec %q "$@"\n' "$nvcc" >bash-wrapper
  chmod +x bash-wrapper
  local flags=(-O3 -std=c++17 --expt-relaxed-constexpr -Xcompiler=-fPIC -lineinfo
    -DFEATURE_{1..17}"=1" -I/opt/project/include/{1..17})
  local passing=("${flags[@]}" -arch=sm_90 --version) rewriting=("${flags[@]}" -arch=sm_120 --version)
  echo "nvcc <40 flags> --version (the shim's ratios may be up to 1.40; the memory is mostly nvcc's own)"
  table 2 "direct|C execv wrapper|shim, passing|shim, rewriting and logging|bash wrapper|ccache" 2000 \
    "$nvcc" "${passing[@]}" :: ./c-wrapper "${passing[@]}" :: "$shim" "${passing[@]}" :: "$shim" "${rewriting[@]}" \
    :: ./bash-wrapper "${passing[@]}" :: "$(command -v ccache)" "$nvcc" "${passing[@]}"
  "$manager" log --summary

  echo "run on a ready prefix, with the driver aside"
  NVCC_SHIM_GPUS=none table 1 "true|nvcc-shim run -- true" 300 /bin/true :: "$manager" run --nvcc "$nvcc" -- /bin/true
}

# This nvcc ends at once, so that the time and the memory are the shim's own.
mock_nvcc() {
  mkdir -p idle/bin
  touch idle/bin/nvcc.profile
  cc -O2 -DREAL_NVCC="\"$nvcc\"" "$checkout/tests/data/spy.c" -o idle/bin/nvcc
}

scaling() {
  mock_nvcc
  local idle arguments
  idle=$("$manager" setup --nvcc idle)/bin/nvcc
  for arguments in 40 10000 100000; do
    { seq -f '-DFEATURE_%.0f=1' $((arguments - 1)); echo -arch=sm_120; } >"$arguments.rsp"
  done
  echo "rewriting an options file, up to the exec"
  table 1 "40 arguments|10,000 arguments|100,000 arguments" 100 \
    "$idle" -optf 40.rsp :: "$idle" -optf 10000.rsp :: "$idle" -optf 100000.rsp
}

# Notes how long shell code takes in a new home with no toolkit, and what that home then holds.
in_a_new_home() {
  local label=$1 source=$2 code=$3 start
  rm -rf home project && mkdir home project
  printf '%s\n__global__ void kernel() {}\nint main() {}\n' "$source" >project/k.cu
  printf 'k:\n\tnvcc -arch=sm_86 k.cu -o k\n' >project/Makefile
  start=$(date +%s%N)
  (cd project && env -u XDG_DATA_HOME -u XDG_STATE_HOME -u XDG_CACHE_HOME -u MAMBA_ROOT_PREFIX -u CONDA_PKGS_DIRS \
    HOME="$work/home" NVCC_SHIM_GPUS=8.6 sh -ec "$code" &>"$work/first.log") || { cat first.log >&2 && exit 1; }
  echo "$((($(date +%s%N) - start) / 1000000)) $(du -s --block-size=1MB home | cut -f1)" >>"first/$label"
}

# This part needs a network, and a machine with no CUDA of its own.
first() {
  local install="$manager toolkit install 12 --libraries" build="$manager run --auto -- make" file
  mkdir first
  for _ in 1 2 3; do
    in_a_new_home "1 the compiler alone" "" "\$($install none) -arch=sm_86 k.cu"
    in_a_new_home "2 run --auto -- make" "" "$build"
    in_a_new_home "3 the compiler and cuRAND" "#include <curand.h>" "\$($install curand) -arch=sm_86 k.cu"
    in_a_new_home "4 run --auto -- make, with cuRAND" "#include <curand.h>" "$build"
  done
  echo "the first build on a bare machine (the second row may take 700 MB, and 1.3 times as long as the first)"
  for file in first/*; do
    sort -n "$file" | awk -v label="${file#first/? }" 'NR == 2 { printf "  %-40s %7.1f s %6d MB\n", label, $1 / 1000, $2 }'
  done
}

pytorch() {
  echo "$(NVCC_SHIM_TEST_CACHE=$cache "$checkout/tests/fetch.sh" torch)/torch"
}

readers() {
  local libraries=("$(pytorch)"/lib/python*/site-packages/torch/lib/libtorch_cuda.so)
  seq -f '[%.0f/9] /usr/bin/nvcc -c /src/ops/kernel.cu -gencode arch=compute_86,code=sm_86 -O3 -o kernel.o' \
    11000000 >build.log
  seq -f $'/src/ops/kernel.cu(%.0f): error: identifier "x" is undefined\nmake[2]: *** [kernel.o] Error 1' \
    12000000 >errors.log
  truncate --size 1G build.log errors.log
  echo "reading large files, once cached"
  table 1 "check libtorch_cuda.so" 5 "$manager" check --gpus none "${libraries[0]}"
  # shellcheck disable=SC2016 # The inner shell expands it.
  WARM_UP=1 table 1 "doctor --log, 1 GiB with no error|doctor --log, 1 GiB of errors" 1 \
    "$manager" doctor --log build.log :: /bin/sh -c '! "$0" doctor --log errors.log' "$manager"
}

# A machine with only Python, PyTorch and gcc. The first run needs a network.
auto() (
  local run=("$manager" run --auto -- /bin/true) start
  PATH=$(pytorch)/bin:/usr/bin:/bin
  export HOME=$work NVCC_SHIM_GPUS=8.6
  start=$(date +%s%N)
  "${run[@]}"
  echo "the first run --auto, with py-rattler: $((($(date +%s%N) - start) / 1000000)) ms"
  du -sh nvcc-shim/toolkits/{cuda-*,.py-rattler-*}
  echo "later ones; this machine has no driver, but the child that looks for one is counted"
  table 1 "true|nvcc-shim run --auto -- true" 300 /bin/true :: "${run[@]}"
)

# One object in ten has GPU code. The Makefile has nothing to do, so the time is that of judging the folder.
stale() (
  # A Python that is a script, such as pyenv's, would be started on every run.
  PATH=/usr/bin:/bin
  mkdir objects && cd objects
  echo 'all:' >Makefile
  echo '__global__ void kernel() {}' >k.cu
  echo 'int host(void) { return 0; }' >host.c
  "$nvcc" -arch=sm_86 -c k.cu
  cc -c host.c
  local folder
  for folder in build/{1..100}; do
    mkdir -p "$folder"
    tee "$folder"/k{1..50}.o <k.o >/dev/null
    tee "$folder"/host{1..450}.o <host.o >/dev/null
  done
  local run=("$manager" run --auto --nvcc "$nvcc" --)
  cp ../measure .
  echo "an up-to-date folder of 50,000 objects (the start may add 20 ms, and judging 2 s)"
  NVCC_SHIM_GPUS=8.6 WARM_UP=1 table 1 "make|run --auto -- make" 10 "$(command -v make)" :: "${run[@]}" make
  local round start
  for round in {1..51}; do
    start=$(date +%s%N)
    echo "$((($(NVCC_SHIM_GPUS=8.6 "${run[@]}" date +%s%N 2>/dev/null) - start) / 1000)) $round"
  done | sort -n | awk 'NR == 26 { printf "  %-40s %9.3f ms\n", "until the command has started", $1 / 1000 }'
)

report() {
  local includes=("$(pytorch)"/lib/python*/site-packages/torch/include)
  local compile=(nvcc -c op.cu -arch=sm_120 -std=c++17 --expt-relaxed-constexpr -O3
    -I "${includes[0]}" -I "${includes[0]}/torch/csrc/api/include")
  printf '#include <torch/all.h>\n__global__ void kernel() {}\n' >op.cu
  echo "a PyTorch source whose target is rewritten"
  WARM_UP=0 table 1 "run|run --report" 3 \
    "$manager" run --nvcc "$nvcc" -- "${compile[@]}" :: "$manager" run --report --nvcc "$nvcc" -- "${compile[@]}"
}

parent() {
  mock_nvcc
  echo '__global__ void kernel() {}' >k.cu
  echo 'int n;' >n.cpp
  local compile=(-c k.cu -arch=sm_86)
  echo "under run --auto, a compile that works (the shim may add up to 3 ms)"
  # shellcheck disable=SC2016 # The inner shell expands it.
  NVCC_SHIM_GPUS=8.6 "$manager" run --auto --nvcc idle -- bash -ec "$(declare -f table)"'
    table 1 "mock nvcc|through the shim" 1000 idle/bin/nvcc "$@" :: "$CUDA_HOME/bin/nvcc" "$@"
    table 1 "g++ on one line|through the shim" 200 /usr/bin/env -u COMPILER_PATH g++ -c n.cpp :: /usr/bin/env g++ -c n.cpp
  ' bash "${compile[@]}"
}

# Sixteen compiles that each take 400 MiB for two seconds.
memory() {
  mkdir -p hungry
  printf '#!/bin/sh\ncase "$*" in *job*) exec python3 -c "%s";; esac\nexec %q "$@"\n' \
    "import time; held = b'x' * (400 << 20); time.sleep(2)" "$nvcc" >hungry/nvcc
  chmod +x hungry/nvcc
  printf 'all: %s\njob%%:\n\t@nvcc -c $@.cu\n' "$(echo job{1..16})" >hungry/Makefile
  local make=("$(command -v make)" -s -C hungry -j16)
  echo "make -j16 (with memory to spare, the ratio may be up to 1.05)"
  PATH=$PWD/hungry:$PATH NVCC_SHIM_GPUS=8.6 WARM_UP=1 table 1 "make|run --auto|run --auto --memory 1G" 5 "${make[@]}" \
    :: "$manager" run --auto -- "${make[@]}" :: "$manager" run --auto --memory 1G -- "${make[@]}"
}

# Each round forgets what the last has found. With no retry, a run is the failing compile and its search.
trials() (
  NVCC_SHIM_TEST_CACHE=$cache "$checkout/tests/fetch.sh" cuda-{12.8,12.9,13.0} >/dev/null
  export NVCC_SHIM_GPUS=8.6 NVCC_SHIM_OFFLINE=1
  local case own source
  for case in 12.4:no_arch.cu 12.4:newer_member.cpp 12.8:to_address.cu; do
    own=${case%:*} source=${case#*:}
    printf -v PATH '%s/bin:' "$cache"/cuda-{"$own",13.0,12.9,12.8,12.4} /usr
    PATH+=/bin
    local line="nvcc -c $checkout/tests/projects/trials/$source"
    [[ $source == no_arch.cu ]] || line+=" -arch=sm_86"
    echo "$source under CUDA $own (the ratio may be up to 5: the compile itself, and four more)"
    WARM_UP=1 table 1 "the failing compile|with its search" 3 /bin/sh -c "! $line 2>/dev/null" :: /bin/sh -c \
      "rm -rf nvcc-shim/projects; '$manager' run --auto --retries 0 -- $line 2>&1 | grep -q 'do better'"
  done
  rm -r nvcc-shim/projects
)

# PRUNE_ROUNDS and PRUNE_TYPES make it smaller, for a quick try.
prune() {
  local nvcc arch six=() compile=(-O3 -c "$checkout/benches/sorting.cu" -o sorting.o "-DTYPES=${PRUNE_TYPES:-3}")
  nvcc=$(NVCC_SHIM_TEST_CACHE=$cache "$checkout/tests/fetch.sh" cuda-12.8)/cuda-12.8/bin/nvcc
  for arch in 75 80 86 90 100 120; do six+=("-gencode=arch=compute_$arch,code=sm_$arch"); done
  # The first run makes the prefix and tries the host compiler, once for all builds.
  NVCC_SHIM_GPUS=8.0 "$manager" run --prune --nvcc "$nvcc" -- /bin/true
  echo "a CUB source with six targets, for GPU 8.0 (the ratio of --prune may be up to 1.03)"
  NVCC_SHIM_GPUS=8.0 CCACHE_RECACHE=1 WARM_UP=0 \
    table 4 "nvcc|cold ccache|--prune|cut to one target by hand" "${PRUNE_ROUNDS:-5}" \
    "$nvcc" "${compile[@]}" "${six[@]}" :: "$(command -v ccache)" "$nvcc" "${compile[@]}" "${six[@]}" \
    :: "$manager" run --prune --nvcc "$nvcc" -- nvcc "${compile[@]}" "${six[@]}" :: "$nvcc" "${compile[@]}" "${six[1]}"
}

(($# > 0)) || set -- overhead scaling readers auto parent memory stale report trials prune
for part in "$@"; do
  case $part in
    overhead) overhead ;;
    scaling) scaling ;;
    readers) readers ;;
    auto) auto ;;
    parent) parent ;;
    memory) memory ;;
    stale) stale ;;
    report) report ;;
    trials) trials ;;
    prune) prune ;;
    first) first ;;
    *) echo "benches/run.sh has no part '$part'; the head of the file lists them" >&2 && exit 2 ;;
  esac
done
