# shellcheck shell=bash
# What the checks in this folder share: a work folder, and packages that are removed again.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
export DEBIAN_FRONTEND=noninteractive

fail() {
    echo "$0: $*" >&2
    exit 1
}
((EUID == 0)) || fail "this check installs Debian packages, so it needs root"

"$root/scripts/setup"
work=$(mktemp -d)
borrowed=()
clean_up() {
    ((${#borrowed[@]} == 0)) || dpkg --purge "${borrowed[@]}" >/dev/null
    rm -rf "$work"
}
trap clean_up EXIT

step() { echo "[$SECONDS s] $*"; }

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && fail "failed: $*"; }
}

# Installs packages, by name or file, until the check ends.
borrow() {
    local install=(apt-get install --yes --no-install-recommends "$@")
    quietly apt-get update
    # An upgrade shows the old version in brackets, and is not ours to remove.
    mapfile -t -O ${#borrowed[@]} borrowed < <("${install[@]}" --simulate | sed -n 's/^Inst \([^ ]*\) (.*/\1/p')
    quietly "${install[@]}"
}

build() { # SOURCE FOLDER CMAKE_OPTION...
    quietly cmake -S "$1" -B "$2" -DROWSORT_WARNINGS_AS_ERRORS=ON "${@:3}"
    CCACHE_BASEDIR=$1 quietly cmake --build "$2" --parallel "$(nproc)"
}
