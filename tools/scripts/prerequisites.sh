# shellcheck shell=bash disable=SC2034 # ./dev uses the lists.
# Part of ./dev: finds or installs what the build needs.

build_packages=(
  g++ cmake ninja-build make git pkg-config binutils gdb
  libtbb-dev libboost-dev libdw-dev libelf-dev nlohmann-json3-dev libfmt-dev
  libxxhash-dev libzstd-dev libgtest-dev libgmock-dev libcli11-dev librapidcheck-dev libeigen3-dev
)
test_packages=(python3 python3-junitparser)
bench_libraries=(libbenchmark-dev ocl-icd-opencl-dev opencl-clhpp-headers)
bench_packages=("${bench_libraries[@]}" oclgrind pocl-opencl-icd)

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

install_missing() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    say "this is not Debian or Ubuntu, so nothing is installed for you."
    say "you need your system's equivalents of: $*"
    return
  fi

  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get)
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  say "installing with apt-get: ${missing[*]}"
  "${apt[@]}" update -qq || say "apt-get update failed; trying with the package lists at hand"
  "${apt[@]}" install -y -qq --no-install-recommends "${missing[@]}" ||
    die "apt-get could not install: ${missing[*]}"
}

# NVIDIA's own packages of the compiler, the runtime, and the libraries that warpdiff stands in for.
# The recordings in tests/ are of this version's code.
toolkit_package='cuda-toolkit[nvcc,cudart,cccl,crt,nvvm,profiler,culibos,cublas,curand]==13.0.2'
own_toolkit=$root/build/cuda

install_toolkit() {
  say "found no nvcc of CUDA 12.2 or newer in CUDA_HOME, on the PATH or in /usr/local/cuda."
  say "getting NVIDIA's CUDA 13.0 packages with pip, under NVIDIA's licence, into $own_toolkit (1 GB)."
  say "to use a toolkit of your own instead, set CUDA_HOME to the folder that holds bin/nvcc."
  python3 -m pip --version >/dev/null 2>&1 || install_missing python3-pip
  local download=$own_toolkit.download library
  rm -rf "$download"
  python3 -m pip install --quiet --target "$download" "$toolkit_package" ||
    die "pip could not install $toolkit_package"
  # The packages are meant for running programs, and lack the names that a linker looks for.
  for library in "$download"/nvidia/cu13/lib/lib*.so.*; do
    ln -sf "${library##*/}" "${library%.so.*}.so"
  done
  ln -s lib "$download/nvidia/cu13/lib64"
  mv -T "$download/nvidia/cu13" "$own_toolkit"
  rm -rf "$download"
}

is_recent_nvcc() {
  [[ $("$1" --version 2>/dev/null) =~ release\ ([0-9]+)\.([0-9]+) ]] &&
    ((BASH_REMATCH[1] * 100 + BASH_REMATCH[2] >= 1202))
}

# Leaves nvcc on the PATH, where CMake looks for it.
find_nvcc() {
  local nvcc
  for nvcc in "${CUDA_HOME:+$CUDA_HOME/bin/nvcc}" nvcc /usr/local/cuda/bin/nvcc "$own_toolkit/bin/nvcc"; do
    is_recent_nvcc "$nvcc" && break
  done
  is_recent_nvcc "$nvcc" || install_toolkit
  [[ $nvcc == nvcc ]] || export PATH=${nvcc%/*}:$PATH
}

# Without a browser, the test of the HTML page is skipped. Installing one is tried once.
install_browser() {
  if [[ ! -e $build/no-browser ]] && ! (install_missing chromium); then
    say "going on without a browser"
    touch "$build/no-browser"
  fi
}
