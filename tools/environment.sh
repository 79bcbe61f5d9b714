# shellcheck shell=bash
# Shared by the scripts in this folder: where downloads live, and how to get them.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${TALLOW_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tallow}

checkout=$(printf %s "$root" | cksum | cut -d ' ' -f 1)
output_base=$cache/output/${TALLOW_OUTPUT_NAME:-$checkout}

step() { printf '==> %s\n' "$*" >&2; }

# fail WHAT CAUSE FIX
fail() {
  printf 'error: %s\n  cause: %s\n  fix:   %s\n' "$@" >&2
  exit 1
}

# need PROGRAM DEBIAN_PACKAGE
need() {
  command -v "$1" >/dev/null ||
    fail "$1 was not found" "it is not installed, or not on the PATH" \
      "install it; on Debian and Ubuntu: sudo apt-get install $2"
}

# install_once FOLDER STAMP COMMAND...
# Runs COMMAND to fill FOLDER, unless it was filled for this STAMP. An interrupted run starts afresh.
install_once() {
  local folder=$1 stamp=$2
  shift 2
  [[ -f $folder/.installed && $(<"$folder/.installed") == "$stamp" ]] && return
  rm -rf "$folder"
  mkdir -p "$cache"
  "$@" >&2 && echo "$stamp" >"$folder/.installed"
}

create_venv() {
  local folder=$1
  shift
  step "Installing $* into $folder"
  python3 -m venv "$folder" && "$folder/bin/pip" install --quiet "$@"
}

create_conda_environment() {
  local folder=$1 client
  shift
  step "Installing $* into $folder"
  for client in micromamba mamba conda; do
    if command -v "$client" >/dev/null; then
      CONDA_PKGS_DIRS=$cache/conda-packages \
        "$client" create --yes --prefix "$folder" --override-channels -c conda-forge "$@"
      return
    fi
  done
  local installer=py-rattler==0.30.0
  install_once "$cache/rattler" "$installer" create_venv "$cache/rattler" "$installer" &&
    "$cache/rattler/bin/python" "$root/tools/conda_install.py" "$cache/conda-packages" "$folder" "$@"
}

# conda_environment NAME PACKAGE...
# Makes sure that $cache/NAME holds these packages from conda-forge.
conda_environment() {
  local folder=$cache/$1
  shift
  install_once "$folder" "$*" create_conda_environment "$folder" "$@" ||
    fail "cannot install $*" \
      "conda-forge cannot be reached, or there is neither a conda client nor Python 3.10+ with venv" \
      "check the network, and install micromamba (or, on Debian and Ubuntu, python3-venv)"
}

# The address of the Debian mirror that this machine uses, with a slash at its end.
debian_mirror() {
  # shellcheck disable=SC2016 # apt expands it
  local mirror=${TALLOW_DEBIAN_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '^http.*/debian/$')}
  [[ -n $mirror ]] || fail "no Debian mirror is known" "apt lists none" "set TALLOW_DEBIAN_MIRROR"
  echo "${mirror%/}/"
}

# PyTorch and the rest of what the Python tests need, in $cache/test.
test_environment() {
  local packages
  read -r -d '' -a packages <"$root/test/environment.txt" || true
  conda_environment test "${packages[@]}"
  "$cache/test/bin/python" -m pip install --quiet --no-deps -r "$root/test/requirements.txt"
}

# Lavapipe, Vulkan's loader, its validation layers and the tests' own layer, in $cache/vulkan.
vulkan_environment() {
  conda_environment vulkan mesa-lavapipe=26.2.3 vulkan-validation-layers=1.4.341.0 libvulkan-loader=1.4.357.0
  install -C "$(bazel_output //test/vulkan:libfaults.so)" "$cache/vulkan/lib"
}

# install_package PYTHON
# Builds the checkout and installs it into the folder $package, apart from any environment.
install_package() {
  step "Building Tallow"
  "$root/tools/bazel" build //bindings/python:native
  package=$cache/package/$checkout
  rm -rf "$package"
  TALLOW_OUTPUT_NAME=${output_base##*/} "$1" -m pip install --quiet --no-deps --target "$package" "$root"
}

# bazel_output [FLAGS] TARGET
# Builds a target that has one output, and prints the path of that.
bazel_output() {
  "$root/tools/bazel" build --symlink_prefix=/ "$@" >&2 &&
    echo "$output_base/execroot/tallow/$("$root/tools/bazel" cquery --symlink_prefix=/ --output=files "$@" 2>/dev/null)"
}
