# shellcheck shell=bash disable=SC2154 # ./dev sets root, build and demo.
# Part of ./dev: makes bundle/, which holds the `run` script, zstd, and one archive of
#   an installation of warpdiff, with the libraries that it and the programs need in its lib/
#   the GPU tests, their REQUIRED_FILES and the demo, laid out as in build/
#   programs.txt, which lists those to run
#   recordings/
#   sources/, with the tests' sources under their own paths, since findings quote them

gpu_tests() {
  ctest --test-dir "$build" -L '^gpu$' --show-only=json-v1 | jq '.tests[]'
}

# Prints the path of each library that a file needs, but for the GPU's driver and the C and C++
# libraries. Those must be the other machine's own, which its compiler builds programs for.
libraries_of() {
  local name arrow path
  { ldd "$1" 2>/dev/null || true; } | while read -r name arrow path; do
    [[ $arrow == '=>' ]] || continue
    case $name in
      libc.so* | libm.so* | libdl.so* | libpthread.so* | librt.so*) continue ;;
      libstdc++.so* | libgcc_s.so* | libcuda.so*) continue ;;
    esac
    [[ $path == /* ]] || die "$1 needs $name, which was not found"
    echo "${path% (0x*}"
  done
}

add_libraries_of() {
  local file=$1 lib=$2 libraries library
  libraries=$(libraries_of "$file")
  while read -r library; do
    if [[ -n $library && ! -e $lib/${library##*/} ]]; then
      cp -L "$library" "$lib/"
      # TBB loads its allocator at run time, so ldd does not list that.
      if [[ $library == */libtbb.so* && -e ${library%/*}/libtbbmalloc.so.2 ]]; then
        cp -L "${library%/*}/libtbbmalloc.so.2" "$lib/"
      fi
    fi
  done <<<"$libraries"
}

# Nothing is stripped: findings in host code take their lines from the debug information.
add_built_file() {
  local file=$1 payload=$2
  [[ $file == "$build"/* && -f $file ]] || die "the bundle needs $file, which is no file in build/"
  install -D "$file" "$payload/${file#"$build"/}"
  add_libraries_of "$file" "$payload/lib"
}

# Further arguments are more files of build/ to carry.
fill_payload() {
  local payload=$1 tests programs required file
  cmake --install "$build" --prefix "$payload" >/dev/null
  tests=$(gpu_tests)
  programs=$({ jq -r '.command[0]' <<<"$tests" && echo "$demo"; } | sort -u)
  required=$(jq -r '.properties[] | select(.name == "REQUIRED_FILES").value[]' <<<"$tests")
  while read -r file; do
    [[ -z $file ]] || add_built_file "$file" "$payload"
  done <<<"$programs"$'\n'"$required"
  for file in "${@:2}"; do
    add_built_file "$(realpath -- "$file")" "$payload"
  done
  for file in "$payload"/bin/* "$payload"/libexec/warpdiff/*; do
    add_libraries_of "$file" "$payload/lib"
  done

  # The largest tend to take longest, and so start first.
  while read -r file; do
    echo "$(stat -c %s "$file") ${file#"$build"/}"
  done <<<"$programs" | sort -rn | cut -d ' ' -f 2- >"$payload/programs.txt"
  mkdir "$payload/sources" "$payload/recordings"
  find "$root/tests" "$root/examples" \( -name '*.cu' -o -name '*.cuh' -o -name '*.[ch]pp' \) \
    -exec cp --parents -t "$payload/sources" {} +
  if [[ -d $root/tests/recordings ]]; then
    cp -R "$root/tests/recordings/." "$payload/recordings"
  fi
}

pack_bundle() {
  local payload=$build/bundle-payload bundle=$root/bundle
  rm -rf "$payload" "$bundle"
  fill_payload "$payload" "$@"
  install -D "$(command -v zstd)" "$bundle/unpack/zstd"
  add_libraries_of "$bundle/unpack/zstd" "$bundle/unpack"
  # Programs repeat most of each other, which only a window as long as the archive can see.
  tar -c -C "$payload" . | zstd -q -T0 -12 --long=30 -o "$bundle/payload.tar.zst"
  install "$root/tools/scripts/bundle_run.sh" "$bundle/run"
  rm -rf "$payload"
  say "made bundle/ ($(du -sh "$bundle" | cut -f1)). Copy it to a GPU machine and run: bundle/run test"
}

command_bundle() {
  configure jq zstd
  cmake --build "$build"
  pack_bundle "$@"
}
