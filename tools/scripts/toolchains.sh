# shellcheck shell=bash disable=SC2154 # ./dev sets root and build.
# Part of ./dev: builds and tests warpdiff with the oldest, a middle and the newest of the supported
# toolchains. Each is a conda-forge environment, with its own copy of every library.

declare -A toolchain_packages=(
  [12.2]='gxx_linux-64=11 fmt=8'
  [12.8]='gxx_linux-64=13 fmt=10'
  [13.2]='gxx_linux-64=14 fmt=11'
)
common_toolchain_packages=(
  cuda-nvcc cuda-cudart-dev cuda-driver-dev cuda-cccl cuda-profiler-api libcublas-dev libcurand-dev
  sysroot_linux-64=2.34 pkg-config tbb-devel libboost-devel elfutils zlib liblzma-devel
  nlohmann_json xxhash zstd gtest gmock cli11 rapidcheck eigen=3.4
)

# The programs that depend most on the toolkit's headers and on the PTX that its nvcc makes.
toolchain_tests=(demo examples tensor_cores intrinsics_test libraries_test order_test programs_test)

test_toolchain() {
  local version=$1 own
  local tools=$build/toolchains/$version/tools folder=$build/toolchains/$version/build
  read -ra own <<<"${toolchain_packages[$version]}"
  if [[ ! -x $tools/bin/nvcc ]]; then
    say "installing CUDA $version, ${own[*]} from conda-forge into $tools"
    micromamba create --yes --quiet --prefix "$tools" --channel conda-forge \
      "cuda-version=$version" "${own[@]}" "${common_toolchain_packages[@]}" || return
  fi
  # The recordings are of another nvcc's code.
  local inside=(micromamba run --prefix "$tools" env WARPDIFF_GPU=off)
  "${inside[@]}" cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING \
    "-DCMAKE_PREFIX_PATH=$tools" "-DCUDAToolkit_ROOT=$tools/targets/x86_64-linux" &&
    "${inside[@]}" cmake --build "$folder" -j "$(nproc)" --target warpdiff_command "${toolchain_tests[@]}" &&
    "${inside[@]}" "$folder/bin/warpdiff" doctor &&
    "${inside[@]}" ctest --test-dir "$folder" -j "$(nproc)" --output-on-failure \
      -R "$(any_of "${toolchain_tests[@]}" "${toolchain_tests[@]/%/_from_ptx}")"
}

command_toolchains() {
  command -v micromamba >/dev/null || die "this needs micromamba on the PATH"
  install_missing cmake ninja-build
  (($# > 0)) || set -- 12.2 12.8 13.2
  local version failed=()
  for version in "$@"; do
    [[ -v toolchain_packages[$version] ]] ||
      die "there is no toolchain $version; choose from ${!toolchain_packages[*]}"
  done
  for version in "$@"; do
    test_toolchain "$version" || failed+=("$version")
  done
  ((${#failed[@]} == 0)) || die "failed with CUDA ${failed[*]}"
  say "passed with CUDA $*"
}
