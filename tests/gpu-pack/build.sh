#!/usr/bin/env bash
# Builds the programs that run.sh tries on a GPU. `tests/run.sh gpu --pack DIR` calls this.
#
#   tests/gpu-pack/build.sh NVCC-SHIM TOOLKIT-CACHE EMPTY-DIR
set -euo pipefail

shim=$1 cache=$2 pack=$3
here=$(cd "$(dirname "$0")" && pwd)
main=$here/../data/on_gpu.cu part=$here/../data/on_gpu_part.cu
limit_in_mb=50
sample_gpus=7.5,8.6,9.0,12.0

fail() {
  echo "$1" >&2
  exit 1
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir "$pack/programs"
install -s "$shim" "$pack/nvcc-shim"
install "$here/run.sh" "$pack/run.sh"

# through_shim RELEASE ARGUMENT...
through_shim() {
  # The pack must not depend on this machine's settings or GPUs, nor leave a prefix in its home.
  env -i PATH="$PATH" HOME="$work" NVCC_SHIM_GPUS="${gpus:-none}" NVCC_SHIM_LOG=off \
    "$shim" run --nvcc "$cache/cuda-$1/bin/nvcc" -- nvcc -Wno-deprecated-gpu-targets "${@:2}" 2>>build.log ||
    fail "$(cat build.log)"
}

# link NAME FITS RELEASE ARGUMENT...
# FITS is what check must predict for the sample GPUs, so that each program stays the case that it is named for.
link() {
  local program=$pack/programs/$1 fits
  # The other machine may have no C++ library.
  through_shim "${@:3}" -Xcompiler -static-libstdc++,-static-libgcc -Xlinker --strip-all -o "$program"
  fits=$("$shim" check --json --gpus "$sample_gpus" "$program" | grep -Po '"fit":"\K\w+' | xargs || true)
  [[ $fits == "$2" ]] || fail "For GPUs $sample_gpus, check says '$fits' of $1, where '$2' was meant."
  echo "built $1"
}

cubin() { echo "-gencode=arch=compute_$1,code=sm_$1"; }

link too-new 'none native ptx ptx' 11.2 "$main" "$(cubin 120)"
link too-old 'ptx ptx ptx ptx' 12.4 "$main" "$(cubin 35)"
gpus=8.0,9.0 link named-gpus 'native native native ptx' 12.4 "$main" "$(cubin 75)"

through_shim 11.2 -dc -DSEPARATE "$main" "$part" -arch=sm_120
link separate 'none native ptx ptx' 11.2 on_gpu.o on_gpu_part.o -arch=sm_120
through_shim 12.4 -dc -dlto -DSEPARATE "$main" "$part" -arch=sm_120
link lto 'none none native ptx' 12.4 on_gpu.o on_gpu_part.o -dlto -arch=sm_120

# run.sh expects the sm_90a path of each program that is named so, where it runs natively.
link sm_90a-beside-too-new 'none none native ptx' 12.4 "$main" "$(cubin 90a)" "$(cubin 120)"
link sm_90a-alone 'none none native none' 12.4 "$main" "$(cubin 90a)"

# nvcc accepts these, so the shim leaves them as they are. They must fail on any GPU from 6.0.
link fails-cubin-only 'none none none none' 11.2 "$main" "$(cubin 50)"
through_shim 11.2 -dc -DSEPARATE "$main" -arch=sm_50
through_shim 11.2 -dc "$part" "$(cubin 50)"
link fails-part-without-ptx 'none none none none' 11.2 on_gpu.o on_gpu_part.o -arch=sm_50
through_shim 12.4 -dc -DSEPARATE "$main" "$part" -gencode=arch=compute_50,code=lto_50
link fails-lto-without-ptx 'none none none none' 12.4 on_gpu.o on_gpu_part.o -dlto -arch=sm_50

cp build.log "$pack"
size_in_mb=$(du -s --apparent-size --block-size=MB "$pack" | grep -o '^[0-9]*')
((size_in_mb < limit_in_mb)) || fail "The pack takes $size_in_mb MB, and must stay under $limit_in_mb."
echo "The pack takes $size_in_mb MB. Copy $pack to a machine with a GPU, and there: sh run.sh"
