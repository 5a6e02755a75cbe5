#!/bin/sh
# Runs each program of this pack on the GPU, and compares what happens with what `nvcc-shim check` predicts.
# It needs only sh and NVIDIA's driver. It exits 0 if all agree, 1 if one does not, and 2 if it can't try.
set -u

cannot_try() {
  printf '%s\n' "$@" "Nothing was tested." >&2
  exit 2
}

# json_text KEY JSON: the first string under that key.
json_text() {
  case $2 in *"\"$1\":"*) ;; *) return ;; esac
  rest=${2#*"\"$1\":"}
  rest=${rest#*\"}
  printf '%s' "${rest%%\"*}"
}

# outcome PROGRAM: what it prints, in one form for each way that the runtime says "no code for this GPU".
outcome() {
  printed=$("$1" 2>&1)
  status=$?
  case $status:$printed in
    0:*) printf '%s' "$printed" ;;
    '1:no kernel image'* | '1:invalid device function' | '1:named symbol not found') printf 'no kernel image' ;;
    *) printf 'exit %s: %s' "$status" "$printed" ;;
  esac
}

# agrees FIT NUMBERS WITH-JIT WITHOUT-JIT
# Only a run with the driver's compiler turned off tells a cubin from PTX.
agrees() {
  case $1 in
    native) [ "$3" = "$2" ] && [ "$4" = "$2" ] ;;
    ptx) [ "$3" = "$2" ] && [ "${4#sum }" = "$4" ] ;;
    none) [ "$3" = 'no kernel image' ] ;;
    *) false ;;
  esac
}

case $0 in */*) cd "${0%/*}" || exit 2 ;; esac
unset CUDA_FORCE_PTX_JIT CUDA_FORCE_JIT CUDA_DISABLE_PTX_JIT CUDA_DISABLE_JIT
export CUDA_CACHE_DISABLE=1

version=$(./nvcc-shim --version) ||
  cannot_try "The pack's programs don't start here. They need x86-64 Linux, permission to execute, and a glibc" \
    "as new as that of the machine that built them."
set -- programs/*
[ -f "$1" ] || cannot_try "The pack has no programs. Copy the whole folder."
report=$(./nvcc-shim check --json --gpus native "$1" 2>&1)
gpu=$(json_text gpus "$report")
[ -n "$gpu" ] || cannot_try "There is no GPU here, or its driver does not answer." "${report%%?  hint:*}"
case $report in
  *"\"gpus\":[\"$gpu\"]"*) ;;
  *) cannot_try "This machine has several kinds of GPU. Choose one, as in: CUDA_VISIBLE_DEVICES=0 sh run.sh" ;;
esac

echo "$version, on GPU $gpu"
disagreements=0
for program; do
  name=${program#programs/}
  fit=$(json_text fit "$(./nvcc-shim check --json --gpus "$gpu" "$program")")
  # The sum of the squares below 32, and the path that the kernel took.
  case $fit:$name in
    native:sm_90a-*) numbers='sum 10416, sm_90a' ;;
    *) numbers='sum 10416, portable' ;;
  esac
  with_jit=$(outcome "$program")
  without_jit=$(export CUDA_DISABLE_PTX_JIT=1 && outcome "$program")
  if agrees "$fit" "$numbers" "$with_jit" "$without_jit"; then
    printf 'ok     %-24s %-6s %s\n' "$name" "$fit" "$with_jit"
  else
    disagreements=$((disagreements + 1))
    printf 'WRONG  %-24s check predicted: %s\n' "$name" "${fit:-nothing}"
    printf '         %s\n' "right numbers: $numbers" "it gave:       $with_jit" "without JIT:   $without_jit"
  fi
done
echo "$(($# - disagreements)) of $# programs did what check predicted."
[ "$disagreements" = 0 ]
