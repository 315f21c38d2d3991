# shellcheck shell=bash
# What the checks in this folder share: a work folder, and packages that are removed again.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
export DEBIAN_FRONTEND=noninteractive
# Debian's Python is faster than most private builds, and with bytecode each worker need not compile the tests.
export PATH=/usr/bin:$PATH
unset PYTHONDONTWRITEBYTECODE
# make starts CMake again for each line of progress that it prints.
no_progress=-DCMAKE_RULE_MESSAGES=OFF
# For small jobs, neither optimising nor the wider vectors would repay their compiling.
# shellcheck disable=SC2034 # the checks use it
unoptimised=("$no_progress" -DCMAKE_BUILD_TYPE=Debug -DROWSORT_X86_METHODS=OFF)

fail() {
    echo "$0: $*" >&2
    exit 1
}
((EUID == 0)) || fail "this check installs Debian packages, so it needs root"

"$root/scripts/setup"
work=$(mktemp -d)
# Checks that run side by side may need the same package, so only the script that started them removes any.
export ROWSORT_BORROWED=${ROWSORT_BORROWED:-$work/borrowed}
clean_up() {
    [[ ! -s $work/borrowed ]] || xargs --arg-file "$work/borrowed" dpkg --purge >/dev/null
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
    [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>&1 | sort -u) != installed ]] || return 0
    {
        flock 9 # apt fails, rather than wait for another check's
        quietly apt-get update
        quietly "${install[@]}" --simulate
        # An upgrade shows the old version in brackets, and is not ours to remove.
        sed -n 's/^Inst \([^ ]*\) (.*/\1/p' "$work/log" >&9
        quietly "${install[@]}"
    } 9>>"$ROWSORT_BORROWED"
}

# Runs a sample of the command's tests again, on the programs in $ROWSORT_BUILD.
repeat_tests() { # CASES_PER_TEST PYTEST_OPTION...
    "$root/.venv/bin/pytest" "$root/tests/command" --cases-per-test "$1" --quiet -rfE --tb=short \
        --numprocesses auto --maxprocesses 8 --dist loadgroup --basetemp "$work/tests" "${@:2}"
}

build() { # SOURCE FOLDER CMAKE_OPTION...
    quietly cmake -S "$1" -B "$2" -DROWSORT_WARNINGS_AS_ERRORS=ON "$no_progress" "${@:3}"
    CCACHE_BASEDIR=$1 quietly cmake --build "$2" --parallel "$(nproc)"
}
