#!/usr/bin/env bash
# Makes each kind of prefix for the toolkit in $1, and prints its path. It mounts, so that the paths are always the same.
set -eu
mount -t tmpfs none /opt
mkdir /opt/cuda-12.4
mount --bind "$1" /opt/cuda-12.4
export PATH=/opt/cuda-12.4/bin:$PATH XDG_DATA_HOME=/opt/data NVCC_SHIM_OFFLINE=1 NVCC_SHIM_GPUS=8.6

show() { nvcc-shim run "$@" -- printenv CUDA_HOME; }
make_files() { for file; do install -D /dev/null "$file"; done; }

show
show --auto

make_files /opt/site/nvidia/{cublas/{include/cublas_v2.h,lib/libcublas.so.12},cudnn/{include/cudnn.h,lib/libcudnn.so.9}} \
  /opt/site/nvidia/{nvjitlink/lib/libnvJitLink.so.12,cuda_cupti/include/cupti.h,nvtx/include/nvToolsExt.h} \
  /opt/site/nvidia_{cublas,cudnn,nvjitlink,cuda_cupti,nvtx}_cu12-1.dist-info/RECORD
PYTHONPATH=/opt/site show --auto
PYTHONPATH=/opt/site show --cuda 12.4

download=/opt/data/nvcc-shim/toolkits/libraries-12.4-cublas-cusparse
make_files "$download"/targets/x86_64-linux/{include/{cublas_v2.h,cusparse.h},lib/libcu{blas,sparse}.so.12}
grep libraries "$(dirname "$0")/downloads.jsonl" >"$download/.nvcc-shim-fetched"
show --auto
PYTHONPATH=/opt/site show --auto
