# Sourced by the other scripts: installs what is missing on Debian or Ubuntu, and says so first.
# shellcheck shell=bash

REPOSITORY="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
declare -r REPOSITORY

# To build and run OpenMP offload programs. clang links them against LLVM's own runtime.
declare -ra RUN_PACKAGES=(
  build-essential clang-22 clang-tools-22 llvm-22 libomp-22-dev liboffload-22-dev
  ocl-icd-libopencl1 pocl-opencl-icd
)
declare -ra TEST_PACKAGES=(
  chromium clang-19 clang-tools-19 cmake flang-22 gdb libclang-rt-22-dev libclblast-dev libclc-22
  libffi-dev liboclgrind-dev libopenmpi-dev llvm-14-dev meson ninja-build ocl-icd-opencl-dev oclgrind
  openmpi-bin valgrind
)

# The OpenCL drivers that Debian lacks. The tests and benchmarks look for them here.
declare -r DRIVER_FOLDER="${XDG_CACHE_HOME:-$HOME/.cache}/ompzc-drivers"
declare -rA DRIVER_PACKAGES=([pocl]=pocl-cpu=7.1 [intel]=intel-opencl-rt=2026)
# With these, the tests compile kernels to AMD's and NVIDIA's machine code.
declare -ra GPU_TOOL_PACKAGES=(
  rocm-device-libs=6.4.3 cuda-nvcc-tools=12.9 cuda-nvdisasm=12.9 cuda-nvvm-tools=12.9
)
# The newest clang that ompzc supports, which Debian lacks.
declare -ra CLANG_23_PACKAGES=(clang-23=23.1 llvm-openmp=23.1)
# Mesa's rusticl, and the shim that lets it drive an AMD GPU that is not there. Older releases than
# Mesa 26 give wrong answers.
declare -r MESA_RELEASE=trixie
declare -ra MESA_PACKAGES=(mesa-opencl-icd mesa-drm-shim)

fail() {
  echo "error: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    command -v sudo >/dev/null || fail "this needs root, and there is no sudo: $*"
    sudo "$@"
  fi
}

is_installed() {
  [[ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" == installed ]]
}

is_available() {
  [[ "$(LC_ALL=C apt-cache policy "$1")" =~ Candidate:\ [0-9] ]]
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so it must have the equivalents of: $*" >&2
    return
  fi
  local -a missing=() unknown=()
  local package
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0

  echo "Installing with apt-get: ${missing[*]}"
  # One unreachable source is no reason to stop; a package that cannot be had is reported below.
  as_root apt-get update -qq || true
  for package in "${missing[@]}"; do is_available "$package" || unknown+=("$package"); done
  ((${#unknown[@]} == 0)) ||
    fail "this release has no ${unknown[*]}. Add LLVM's own apt repository for that version, then run this again."
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# install_from_conda FOLDER ARGUMENTS...: fails only if there is no micromamba and none is required.
install_from_conda() {
  local -r prefix="$DRIVER_FOLDER/$1"
  shift
  [[ -e "$prefix/complete" ]] && return
  if ! command -v micromamba >/dev/null; then
    [[ -z "${REQUIRE_ALL_DRIVERS:-}" ]] || fail "install micromamba, which fetches $* from conda-forge"
    return 1
  fi
  echo "Installing from conda-forge into $prefix: $*"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" ||
    fail "micromamba could not install $*"
  touch "$prefix/complete"
}

install_drivers() {
  local name
  unset ONLY_DEBIAN_DRIVERS
  for name in "${!DRIVER_PACKAGES[@]}"; do
    install_from_conda "$name" "${DRIVER_PACKAGES[$name]}" && continue
    echo "WARNING: there is no micromamba to fetch ${DRIVER_PACKAGES[*]}, so only Debian's OpenCL drivers are used" >&2
    export ONLY_DEBIAN_DRIVERS=1
    return
  done
}

# Fails where they cannot be had. Their dependencies are host compilers, which the tests do not use.
install_gpu_tools() {
  install_from_conda gpu-tools --no-deps "${GPU_TOOL_PACKAGES[@]}"
}

# Fails where it cannot be had. conda-forge has none of its offload tools, so it borrows clang 22's.
install_clang_23() {
  install_from_conda clang-23 "${CLANG_23_PACKAGES[@]}" || return
  local tool
  for tool in clang-linker-wrapper llvm-offload-binary; do
    ln -sf "$(clang-22 -print-prog-name="$tool")" "$DRIVER_FOLDER/clang-23/bin/$tool" || fail "cannot link $tool"
  done
}

# Fails where there is no Debian mirror, and none is required.
install_rusticl() {
  [[ -e "$DRIVER_FOLDER/mesa/complete" ]] || unpack_mesa "$DRIVER_FOLDER/mesa" || return
  # rusticl reads this from a fixed path, and the packages that put it there conflict with libclc-22.
  local -r builtins=/usr/lib/clc/spirv64-mesa3d-.spv
  [[ -e "$builtins" ]] && return
  echo "Installing $builtins"
  as_root install -D -m 644 "$DRIVER_FOLDER/mesa$builtins" "$builtins" || fail "cannot write $builtins"
}

# Unpacks Mesa with all that it needs, down to its C library. apt gets sources and state of its own
# for that, so the system's stay as they are.
unpack_mesa() {
  local -r prefix="$1"
  local mirror=
  # shellcheck disable=SC2016
  command -v apt-get >/dev/null &&
    mirror="$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)"
  if [[ -z "$mirror" ]]; then
    [[ -z "${REQUIRE_ALL_DRIVERS:-}" ]] || fail "apt knows no Debian mirror to fetch rusticl from; run apt-get update"
    return 1
  fi
  echo "Unpacking from Debian's $MESA_RELEASE-backports into $prefix: ${MESA_PACKAGES[*]}"
  local -r state="$prefix/apt"
  rm -rf "$prefix"
  mkdir -p "$state"/{lists/partial,archives/partial,empty}
  touch "$state/status"
  local suite
  for suite in "$MESA_RELEASE" "$MESA_RELEASE-backports"; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$state/sources.list"
  local -ra apt=(
    apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/empty"
    -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o "Dir::State::extended_states=$state/extended" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1
  )
  "${apt[@]}" update &&
    "${apt[@]}" install -y --download-only --no-install-recommends -t "$MESA_RELEASE-backports" "${MESA_PACKAGES[@]}" ||
    fail "apt could not fetch ${MESA_PACKAGES[*]}"
  local package
  for package in "$state"/archives/*.deb; do dpkg -x "$package" "$prefix" || fail "cannot unpack $package"; done
  rm -rf "$state"
  touch "$prefix/complete"
}

require_rust() {
  command -v cargo >/dev/null || fail "cargo is not on the PATH; install Rust with rustup"
}

cargo_target_folder() {
  cargo metadata --no-deps --format-version 1 | sed -E 's/.*"target_directory":"([^"]*)".*/\1/'
}

# In a checkout the libraries lie beside the command, which then needs no copy of them inside it.
build_release() {
  export OMPZC_EMBED_LIBRARIES=0
  cargo build --release --workspace --locked
}
