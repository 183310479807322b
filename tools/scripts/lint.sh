# shellcheck shell=bash disable=SC2154,SC2034 # ./dev sets root and build, and reads cmake_options.
# Part of ./dev: clang-format, the check of the layers, and clang-tidy.
#
# clang-tidy reads a .cu file as plain C++. One that cannot be, because it holds <<<>>> or is meant
# not to compile, says so in a comment that starts with these words.
not_plain_cpp='// Not for clang-tidy:'

command_lint() {
  # clang-tidy needs a compile command for each source, which a unity build does not have.
  build=$build/lint
  cmake_options=(-DWARPDIFF_UNITY_BUILD=OFF -DWARPDIFF_BUILD_BENCHMARKS=ON)
  configure clang-format clang-tidy python3 "${bench_libraries[@]}"
  local file files=() sources=() status=0
  if (($# == 0)); then
    cd "$root" || exit
    mapfile -d '' files < <(git ls-files -z '*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh')
    ((${#files[@]} > 0)) || die "git lists no sources in $root; name the files to lint"
    set -- "${files[@]}"
  fi

  files=()
  for file in "$@"; do
    [[ -f $file ]] || die "there is no file $file"
    files+=("$(realpath -- "$file")")
    if [[ $file == *.cpp || $file == *.cu ]] && ! grep -qF "$not_plain_cpp" -- "$file"; then
      sources+=("${files[-1]}")
    fi
  done

  say "clang-format on ${#files[@]} files, clang-tidy on ${#sources[@]} sources"
  clang-format --dry-run --Werror "${files[@]}" || status=1
  python3 -B "$root/tools/scripts/layers.py" "$root" || status=1
  if ((${#sources[@]} > 0)); then
    python3 -B "$root/tools/scripts/tidy.py" "$build" "${sources[@]}" || status=1
  fi
  ((status == 0)) || die "lint failed; clang-format -i FILE mends a file's formatting"
}
