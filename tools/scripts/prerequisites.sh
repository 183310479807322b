# shellcheck shell=bash disable=SC2034 # ./dev uses the lists.
# Part of ./dev: finds or installs what the build needs.

build_packages=(
  g++ cmake ninja-build make git pkg-config binutils gdb
  libtbb-dev libboost-dev libdw-dev libelf-dev nlohmann-json3-dev libfmt-dev
  libxxhash-dev libzstd-dev libgtest-dev libgmock-dev libcli11-dev librapidcheck-dev libeigen3-dev
)
test_packages=(chromium python3 python3-junitparser)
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

# The name of this system's folder in NVIDIA's package repository, if it is Debian or Ubuntu.
nvidia_repository() {
  local ID='' VERSION_ID=''
  if [[ -r /etc/os-release ]]; then
    # shellcheck source=/dev/null
    source /etc/os-release
  fi
  if [[ $ID =~ ^(debian|ubuntu)$ && -n $VERSION_ID && $(uname -m) == x86_64 ]]; then
    echo "$ID${VERSION_ID//./}/x86_64"
  fi
}

explain_toolkit() {
  local repository
  repository=$(nvidia_repository)
  echo "warpdiff needs the CUDA Toolkit to build, but no GPU and no driver."
  if [[ -n $repository ]]; then
    cat <<TEXT
To install it from NVIDIA's repository:

  wget https://developer.download.nvidia.com/compute/cuda/repos/$repository/cuda-keyring_1.1-1_all.deb
  sudo dpkg -i cuda-keyring_1.1-1_all.deb
  sudo apt-get update
  sudo apt-get install cuda-toolkit

TEXT
  fi
  echo "Installers for every system are at https://developer.nvidia.com/cuda-downloads."
  echo "If you have a toolkit already, set CUDA_HOME to the folder that holds bin/nvcc."
}

# Leaves nvcc on the PATH, where CMake looks for it.
find_nvcc() {
  command -v nvcc >/dev/null && return
  local home
  for home in "${CUDA_HOME:-}" /usr/local/cuda; do
    if [[ -n $home && -x $home/bin/nvcc ]]; then
      export PATH=$home/bin:$PATH
      return
    fi
  done
  say "found no nvcc on the PATH, in CUDA_HOME or in /usr/local/cuda."
  explain_toolkit >&2
  exit 1
}
