#!/bin/sh
# Builds nvcc-shim from this checkout and installs it. Needs no root, and is safe to run again.
set -eu

usage() {
  cat <<'TEXT'
usage: ./install.sh [--bin-dir DIR] [--uninstall]

  --bin-dir DIR  where nvcc-shim goes (default: ~/.local/bin)
  --uninstall    remove it from there
TEXT
}

fail() {
  printf 'install.sh: error: %s\n  hint: %s\n' "$1" "$2" >&2
  exit "${3:-1}"
}

# A word as it would be typed in a shell.
quoted() {
  case $1 in
    *[!A-Za-z0-9_./-]*) printf "'%s'" "$(printf '%s' "$1" | sed "s/'/'\\\\''/g")" ;;
    *) printf '%s' "$1" ;;
  esac
}

bin_dir=${HOME:+$HOME/.local/bin}
uninstall=false
while [ $# -gt 0 ]; do
  case $1 in
    --bin-dir)
      [ $# -gt 1 ] || fail "--bin-dir needs a folder" "for example: --bin-dir ~/bin" 2
      bin_dir=$2
      shift
      ;;
    --bin-dir=*) bin_dir=${1#*=} ;;
    --uninstall) uninstall=true ;;
    -h | --help) usage && exit ;;
    *) fail "unknown option $(quoted "$1")" "./install.sh --help lists the options" 2 ;;
  esac
  shift
done
case $bin_dir in
  '') fail "there is no folder to install into" "name one with --bin-dir" 2 ;;
  /*) ;;
  *) bin_dir=$PWD/$bin_dir ;;
esac
installed=${bin_dir%/}/nvcc-shim
# Earlier releases installed this second program.
retired=$installed-exec

if $uninstall; then
  rm -f "$retired"
  if [ -e "$installed" ]; then
    rm -f "$installed"
    printf 'Removed %s.\n' "$(quoted "$installed")"
  else
    printf 'There is no %s.\n' "$(quoted "$installed")"
  fi
  printf '%s\n' "Prefixes and fetched toolkits are kept, because built programs may load libraries from them." \
    "To remove them, run:" \
    "  rm -r $(quoted "${XDG_DATA_HOME:-${HOME:-~}/.local/share}/nvcc-shim")"
  exit
fi

command -v cargo >/dev/null || fail "cargo is not on PATH" "install Rust with rustup, which needs no root"
mkdir -p "$bin_dir" 2>/dev/null || true
work=$(mktemp -d "$bin_dir/.nvcc-shim.XXXXXX" 2>/dev/null) ||
  fail "cannot write to $(quoted "$bin_dir")" "choose another folder with --bin-dir"
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

# Cargo would tell the user to put the work folder on PATH.
PATH=$PATH:$work/bin cargo install --locked --no-track --path "$(dirname "$0")" --root "$work" ||
  fail "the build failed" "cargo's output above says why; an old Rust is mended by 'rustup update'"
# A rename, so that a copy which is running is not disturbed.
mv -f "$work/bin/nvcc-shim" "$installed"
rm -f "$retired"

printf 'Installed %s.\n' "$(quoted "$installed")"
case :$PATH: in
  *:"${bin_dir%/}":* | *:"${bin_dir%/}"/:*) ;;
  *) printf '%s\n' "That folder is not on your PATH. Add it with:" "  export PATH=$(quoted "$bin_dir"):\"\$PATH\"" ;;
esac
printf '%s\n' "Next, put it in front of the command that fails:" "  nvcc-shim run --auto -- python train.py"
