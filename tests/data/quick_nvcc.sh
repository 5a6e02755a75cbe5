#!/bin/bash
# Has the real nvcc compile each source once for each set of options, and replays the result from then on.
#
#   quick_nvcc.sh REAL_NVCC STORE ARGUMENTS...
#
# This holds only for a source named quick_*.cu, which must include no file of its project. Such a compile adds a line
# to the file that RECIPES_RUN names. Any other command goes to the real nvcc as it is.
real=$1 store=$2
shift 2
all=("$@") options=() folders=() source='' object='' dependencies='' compiles=''
while (($#)); do
  case $1 in
    -o) object=$2 && shift ;;
    -MF) dependencies=$2 && shift ;;
    -MT) shift ;;
    -MD) ;;
    -c) compiles=yes ;;
    -I | -isystem) folders+=("$1" "$2") && shift ;;
    -I* | -L* | -isystem=*) folders+=("$1") ;;
    quick_*.cu | */quick_*.cu) source=$1 ;;
    *) options+=("$1") ;;
  esac
  shift
done
[[ $compiles && $source && $object ]] || exec "$real" "${all[@]}"
echo "nvcc ${source##*/}" >>"${RECIPES_RUN:-/dev/null}"

key=$(echo "$real ${options[*]} ${NVCC_PREPEND_FLAGS:-} ${NVCC_APPEND_FLAGS:-}" | cat - "$source" | md5sum)
result=$store/${key%% *}
if [[ ! -d $result ]]; then
  draft=$(mktemp -d "$store/draft.XXXXXX")
  cp "$source" "$draft/source.cu"
  (cd "$draft" && "$real" "${options[@]}" "${folders[@]}" -c source.cu -o object 2>errors; echo $? >code)
  mv -T "$draft" "$result" 2>/dev/null || rm -r "$draft"
fi

errors=$(<"$result/errors") code=$(<"$result/code")
[[ -z $errors ]] || echo "${errors//source.cu/$source}" >&2
((code == 0)) || exit "$code"
[[ -z $dependencies ]] || echo "$object: $source" >"$dependencies"
cp --remove-destination "$result/object" "$object"
