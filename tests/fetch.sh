#!/usr/bin/env bash
# Fetches the real compilers and tools that the tests use into a cache, and prints the cache's path.
# It tries every item, and fails if one can't be had. Several may run at once.
#
#   tests/fetch.sh ITEM...
set -euo pipefail

here=$(dirname "${BASH_SOURCE[0]}")
cache=${NVCC_SHIM_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/nvcc-shim-tests}
mkdir -p "$cache/.locks"
cache=$(cd "$cache" && pwd -P)

need() {
  command -v "$1" >/dev/null || { echo "this needs $1" >&2; return 1; }
}

# conda_env DIR PACKAGE...
conda_env() {
  # All environments share one cache of packages, so they are made in turn.
  local tool in_turn=(flock "$cache/.locks/conda")
  for tool in micromamba mamba conda; do
    if [[ -z ${NVCC_SHIM_TEST_NO_CONDA:-} ]] && command -v "$tool" >/dev/null; then
      "${in_turn[@]}" "$tool" create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
      return
    fi
  done
  fetch rattler
  "${in_turn[@]}" "$cache/rattler/bin/python" "$here/conda_create.py" "$cache/rattler/downloads" "$@"
}

# python_env DIR PIP-ARGUMENT...
python_env() {
  [[ -d $1 ]] || python3 -m venv --without-pip "$1"
  # Giving each environment a pip of its own would take longer than most of them take to fill.
  fetch pip
  PYTHONPATH=$cache/pip/alone "$1/bin/python" -m pip install --quiet --no-cache-dir "${@:2}"
}

# An environment whose own pip the tests run.
python_env_with_pip() {
  python3 -m venv "$1"
  python_env "$@"
}

# The folder `alone` holds nothing but pip, which would take any package beside it for installed.
shared_pip() {
  python3 -m venv "$1"
  mkdir "$1/alone"
  ln -s "$1"/lib/*/site-packages/pip "$1/alone"
}

# download_debian WORK SUITE COMPONENT PACKAGE...
download_debian() {
  local work=$1 suite=$2 component=$3 keyring=/usr/share/keyrings/debian-archive-keyring.gpg mirror
  need apt-get
  [[ -e $keyring ]] || need "Debian's archive keyring"
  mirror=$(cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null | grep -v '^ *#' |
    grep -Eo 'https?://[^ ]+/debian/?( |$)' | sed -n 1p || true)
  [[ -n $mirror ]] || need "a Debian mirror in apt's sources"

  mkdir -p "$work/lists/partial" "$work/none"
  echo "deb [signed-by=$keyring] $mirror $suite $component" >"$work/sources.list"
  local options=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/none" -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" update
  (cd "$work" && apt-get "${options[@]}" download "${@:4}")
}

# The headers of Debian 13's C library, to lay over /usr/include.
glibc_headers() {
  download_debian "$1/download" trixie main libc6-dev
  dpkg-deb --extract "$1"/download/libc6-dev_2.41*.deb "$1/download/files"
  mv "$1/download/files/usr/include" "$1"
  rm -r "$1/download"
}

# Unpacks Debian's CUDA packages into DIR without installing them. Of the libraries only cudart is kept.
unpack_debian() {
  local dir=$2 work=$2/download package
  download_debian "$work" "$1" non-free nvidia-cuda-toolkit libcudart11.0 nvidia-cuda-dev
  for package in "$work"/{nvidia-cuda-toolkit,libcudart11.0}_*.deb; do
    dpkg-deb --extract "$package" "$dir"
  done
  dpkg-deb --fsys-tarfile "$work"/nvidia-cuda-dev_*.deb |
    tar --extract --directory "$dir" --wildcards '*/include/*' '*/libcudart*' '*/libcudadevrt.a' '*/libculibos.a'
  rm -r "$work"
}

# Lays Debian's files out as NVIDIA's installer does, with a gcc that is old enough for them.
classic() {
  local dir=$1 gcc=$2 packages=$cache/debian-${1##*-} tool
  local usr=$packages/usr own=$packages/usr/lib/nvidia-cuda-toolkit target=$dir/targets/x86_64-linux
  fetch "${packages##*/}"
  conda_env "$dir/.host" "gxx_linux-64=$gcc" sysroot_linux-64=2.17
  mkdir -p "$dir/bin" "$dir/nvvm/bin" "$dir/.host/names" "$target/lib"
  cp -al "$own/bin/nvcc" "$own/bin/crt" "$usr"/bin/{bin2c,cudafe++,cuobjdump,fatbinary,nvlink,ptxas} "$dir/bin"
  cp -al "$own/bin/cicc" "$dir/nvvm/bin"
  cp -al "$own/libdevice" "$dir/nvvm"
  cp -al "$usr/include" "$target"
  cp -al "$usr"/lib/x86_64-linux-gnu/lib* "$target/lib"
  ln -s targets/x86_64-linux/include "$dir/include"
  ln -s targets/x86_64-linux/lib "$dir/lib64"
  for tool in gcc g++; do
    printf '#!/bin/sh\nexec "%s" "$@"\n' "$dir/.host/bin/x86_64-conda-linux-gnu-$tool" >"$dir/.host/names/$tool"
    chmod +x "$dir/.host/names/$tool"
  done
  cp "$here/data/nvcc.profile" "$dir/bin"
}

# A mirror of NVIDIA's archives for 11.8, out of Debian's files. Its only library is nvJPEG, which is small.
linux_mirror() {
  local work=$1/work toolkit=$cache/cuda-11.8
  fetch cuda-11.8
  download_debian "$work/download" bookworm non-free libnvjpeg11
  dpkg-deb --extract "$work"/download/libnvjpeg11_*.deb "$work/download"
  mkdir -p "$work"/parts/{cuda_nvcc,cuda_cudart,libnvjpeg/{include,lib}}
  (
    cd "$work/parts"
    cp -r "$toolkit"/{bin,nvvm} cuda_nvcc
    sed -i 's|[^:]*/.host/names:||' cuda_nvcc/bin/nvcc.profile
    cp -a "$toolkit"/targets/*/{include,lib} cuda_cudart
    mv cuda_cudart/include/nvjpeg.h libnvjpeg/include
    rm cuda_cudart/include/{cublas,cufft,curand,cusolver,cusparse,npp,nvrtc}*
    cp -a ../download/usr/lib/*/libnvjpeg.so.* libnvjpeg/lib
    ln -s libnvjpeg.so.11 libnvjpeg/lib/libnvjpeg.so
  )
  python3 "$here/make_mirror.py" "$work/parts" "$1" 11.8.0 linux-x86_64
  rm -r "$work"
}

# The same for 13.0 on Windows, out of NVIDIA's wheels.
windows_mirror() {
  local work=$1/work pair
  mkdir -p "$work/parts"
  for pair in cuda_nvcc:cuda-nvcc==13.0.88 cuda_crt:cuda-crt==13.0.88 cuda_cudart:cuda-runtime==13.0.96 \
    'libnvjpeg:nvjpeg==13.0.*'; do
    python_env "$work/python" --no-deps --only-binary :all: --platform win_amd64 --target "$work/${pair%:*}" \
      "nvidia-${pair#*:}"
    mv "$work/${pair%:*}/nvidia/cu13" "$work/parts/${pair%:*}"
  done
  python3 "$here/make_mirror.py" "$work/parts" "$1" 13.0.1 windows-x86_64
  rm -r "$work"
}

# The least of PyTorch's CUDA build that imports, and DeepSpeed with the headers that its ops include.
torch() {
  python_env_with_pip "$1" --no-compile --no-deps torch==2.7.1 \
    nvidia-cublas-cu12==12.6.4.1 nvidia-cuda-cupti-cu12==12.6.80 \
    nvidia-cuda-runtime-cu12==12.6.77 nvidia-cudnn-cu12==9.5.1.17 nvidia-cufft-cu12==11.3.0.4 \
    nvidia-cufile-cu12==1.11.1.6 nvidia-curand-cu12==10.3.7.77 nvidia-cusolver-cu12==11.7.1.2 \
    nvidia-cusparse-cu12==12.5.4.2 nvidia-cusparselt-cu12==0.6.3 nvidia-nccl-cu12==2.26.2 \
    nvidia-nvjitlink-cu12==12.6.85
  python_env "$1" --no-compile --no-warn-conflicts einops filelock fsspec hjson jinja2 msgpack networkx ninja numpy \
    packaging psutil py-cpuinfo pydantic sympy tqdm typing-extensions wheel
  python_env "$1" --no-compile --no-deps deepspeed==0.20.3
  # Many tests import PyTorch. Most of an import's time would go to what no build needs: collecting garbage, idle
  # threads of NumPy's, the rules for tracing shapes, and two huge patterns for ROCm.
  local package=("$1"/lib/*/site-packages/torch)
  sed -i -e '1i import atexit, gc; gc.disable(); atexit.register(gc.freeze)' \
    -e '1i import os; os.environ["OPENBLAS_NUM_THREADS"] = "1"' \
    -e 's/from torch import _meta_registrations$/pass/' "${package[0]}/__init__.py"
  sed -Ei '/^RE_(CAFFE2|PYTORCH)_PREPROCESSOR = /d' "${package[0]}/utils/hipify/hipify_python.py"
  # Only the modules that are used get bytecode, where pip would have compiled them all.
  env -u PYTHONDONTWRITEBYTECODE "$1/bin/python" -c 'import torch.utils.cpp_extension'
}

# torch_headers DIR VERSION
torch_headers() {
  fetch pip
  "$cache/pip/bin/pip" download --quiet --no-cache-dir --no-deps --dest "$1" "torch==$2"
  python3 -c 'import sys, zipfile
wheel = zipfile.ZipFile(sys.argv[2])
wheel.extractall(sys.argv[1], [name for name in wheel.namelist() if name.startswith("torch/include/")])' "$1" "$1"/*.whl
  rm "$1"/*.whl
}

# Ubuntu 22.04's pip and the newest, to link into environments, and the wheels that a build of a setup.py asks for.
pips() {
  python_env "$1" --target "$1/old" pip==22.0.2
  # For each isolated build this pip runs a zip of itself, in which Python finds bytecode only beside the source.
  python3 -m compileall -q -b --invalidation-mode unchecked-hash "$1/old/pip"
  python_env "$1" --target "$1/new" pip build
  "$cache/pip/bin/pip" download --quiet --no-cache-dir --dest "$1/wheels" setuptools wheel
}

# The wheels that `--auto` fetches for an old setup.py.
old_setuptools() {
  local limit
  fetch pip
  for limit in 70 74 82; do
    "$cache/pip/bin/pip" download --quiet --no-cache-dir --dest "$1" "setuptools<$limit"
  done
}

install_item() {
  local dir=$cache/$1
  case $1 in
    debian-11.2) unpack_debian bullseye "$dir" ;;
    debian-11.8) unpack_debian bookworm "$dir" ;;
    glibc-2.41) glibc_headers "$dir" ;;
    uv) python_env "$dir" uv ;;
    pip) shared_pip "$dir" ;;
    pips) pips "$dir" ;;
    old-setuptools) old_setuptools "$dir" ;;
    ipykernel) python_env "$dir" --no-compile --target "$dir/packages" ipykernel ;;
    python-*) conda_env "$dir" "python=${1#python-}" ;;
    # It is too old for the headers of CUDA 12.
    clang) conda_env "$dir" clangxx=14 ;;
    cuda-11.2) classic "$dir" 9 ;;
    cuda-11.8) classic "$dir" 11 ;;
    cuda-newest) python_env "$dir" nvidia-cuda-nvcc nvidia-cuda-cccl ;;
    cuda-13.3) python_env "$dir" nvidia-{cuda-nvcc,nvvm,cuda-crt,cuda-runtime,cuda-cccl}=='13.3.*' ;;
    cuda-wheel)
      python_env "$dir" nvidia-{cuda-nvcc,nvvm,cuda-crt}==13.0.88 nvidia-cuda-{runtime==13.0.96,cccl==13.0.85}
      ;;
    cuda-windows)
      python_env "$dir" --no-deps --only-binary :all: --platform win_amd64 --target "$dir/files" \
        nvidia-cuda-nvcc==13.0.88
      ;;
    cuda-*) conda_env "$dir" "cuda-nvcc=${1#cuda-}" "cuda-version=${1#cuda-}" ;;
    # The last one that reads the output of both old and new toolkits.
    cuobjdump) conda_env "$dir" cuda-cuobjdump=12.9 cuda-nvdisasm=12.9 ;;
    sccache | powershell) conda_env "$dir" "$1" ;;
    rust-windows) conda_env "$dir" rust=1.95.0 rust-src=1.95.0 rust-std-x86_64-pc-windows-msvc=1.95.0 ;;
    build-tools) python_env_with_pip "$dir" cmake meson ;;
    package-tools) python_env "$dir" auditwheel 'maturin[zig]' ;;
    linters) python_env "$dir" mypy ruff ;;
    rattler) python_env "$dir" --only-binary :all: 'py-rattler<0.31' ;;
    redist-11.8) linux_mirror "$dir" ;;
    redist-windows) windows_mirror "$dir" ;;
    torch) torch "$dir" ;;
    torch-headers-*) torch_headers "$dir" "${1##*-}" ;;
    *) echo "there is no such item" >&2; return 1 ;;
  esac
}

fetch() (
  [[ -e $cache/$1/.complete ]] && return
  exec 9>"$cache/.locks/$1"
  flock 9
  [[ -e $cache/$1/.complete ]] && return
  echo "fetching $1 into $cache" >&2
  rm -rf "${cache:?}/$1"
  install_item "$1"
  touch "$cache/$1/.complete"
)

failed=()
for item in "$@"; do
  # Bash ignores `set -e` inside a condition, so the item is fetched outside one.
  set +e
  (set -e; fetch "$item") >&2
  status=$?
  set -e
  ((status == 0)) || failed+=("$item")
done

if ((${#failed[@]} > 0)); then
  echo "could not fetch: ${failed[*]}" >&2
  exit 1
fi
echo "$cache"
