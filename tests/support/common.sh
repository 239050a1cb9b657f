# shellcheck shell=sh
# Functions and variables for ./dev and the `run` scripts. ./dev sets PATCHD_ROOT.

: "${PATCHD_ROOT:?start this through ./dev}"
# All checkouts share this cache of downloads and of what is built from them.
: "${PATCHD_CACHE:=${XDG_CACHE_HOME:-$HOME/.cache}/patchd}"
export PATCHD_CACHE
# Created here, since the tests would create it, and ~/.cache, as root.
mkdir -p "$PATCHD_CACHE"
export PYTHONDONTWRITEBYTECODE=1
# Whether compiler warnings are errors. CI and the lint set it to true.
export PATCHD_WERROR="${PATCHD_WERROR:-false}"
# shellcheck source=tests/support/toolchain.sh
. "$PATCHD_ROOT/tests/support/toolchain.sh"

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo --preserve-env env PATH="$PATH" "$@"; fi
}

# run_cached DIRECTORY COMMAND...: runs COMMAND in an empty DIRECTORY, unless it has succeeded there
# before. Its output is shown only if it fails.
run_cached() (
    directory=$1
    shift
    mkdir -p "$(dirname "$directory")"
    # Opened for reading, since a test may have created it as root.
    [ -e "$directory.lock" ] || : >"$directory.lock"
    exec 9<"$directory.lock"
    flock 9
    [ ! -f "$directory/.complete" ] || exit 0
    echo "Preparing $directory" >&2
    rm -rf "$directory"
    mkdir "$directory"
    cd "$directory" || exit
    # Not `|| ...`, which would disable `set -e` inside COMMAND.
    trap '[ -f .complete ] || cat .log >&2' EXIT
    ("$@") >.log 2>&1
    touch .complete
)

# install_packages DIRECTORY...: installs the missing Debian packages of each `packages` file.
install_packages() (
    cd "$PATCHD_ROOT" || exit
    missing=
    for directory in "$@"; do
        [ -f "$directory/packages" ] || continue
        required=$(sed 's/#.*//' "$directory/packages")
        for package in $required; do
            dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
                missing="$missing $package"
        done
    done
    [ -n "$missing" ] || exit 0
    echo "Installing Debian packages:$missing" >&2
    as_root apt-get -qq update
    # shellcheck disable=SC2086 # a list of words
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 \
        install --no-install-recommends $missing >/dev/null
)

# configure NAME [MESON OPTION...]: sets up build/NAME, and points PATCHD_BUILD at it.
configure() {
    export PATCHD_BUILD="$PATCHD_ROOT/build/$1"
    shift
    # Meson reads these only when it creates a build directory.
    configuration=$(echo "$PYTHON ${CC:-} ${CXX:-} $*" && cc --version)
    if [ "$configuration" != "$(cat "$PATCHD_BUILD/configuration" 2>/dev/null)" ]; then
        rm -rf "$PATCHD_BUILD"
    elif [ -n "$(find /var/lib/dpkg/status -newer "$PATCHD_BUILD/configuration")" ] ||
        [ "$(cat "$PATCHD_BUILD/werror")" != "$PATCHD_WERROR" ]; then
        # A new Debian package may provide an optional dependency.
        set -- --reconfigure "$@"
    else
        return 0
    fi
    set -- "-Dwerror=$PATCHD_WERROR" "$@"
    if ! output=$(meson setup "$PATCHD_BUILD" "$PATCHD_ROOT" "$@" 2>&1); then
        echo "$output" >&2
        return 1
    fi
    echo "$PATCHD_WERROR" >"$PATCHD_BUILD/werror"
    echo "$configuration" >"$PATCHD_BUILD/configuration"
}

build_release() {
    configure release -Dtests=enabled
    ninja --quiet -C "$PATCHD_BUILD" >&2
}

build_sanitized() {
    configure sanitized -Dtests=enabled -Dbuildtype=debugoptimized -Doptimization=1 \
        -Db_sanitize=address,undefined -Db_lundef=false \
        '-Dc_args=-fno-sanitize-recover=all -ftrivial-auto-var-init=pattern'
    ninja --quiet -C "$PATCHD_BUILD" >&2
}

# run_python_as_root ARG...: with tests/ on the module path.
run_python_as_root() {
    as_root env PYTHONPATH="$PATCHD_ROOT/tests" "$PYTHON" "$@"
}

# run_pytest_under WRAPPER PATH [ARG...]: WRAPPER is a function that runs its arguments as root.
run_pytest_under() {
    wrapper=$1 suite=$PATCHD_ROOT/$2
    shift 2
    "$wrapper" "$PYTHON" -m pytest -c "$PATCHD_ROOT/tests/pytest.ini" "$suite" "$@"
}

# run_pytest PATH [ARG...]: as root, because the tests run programs under several uids.
run_pytest() {
    run_pytest_under as_root "$@"
}

get_release_version() {
    sed -n "s/^  version: '\(.*\)',/\1/p" "$PATCHD_ROOT/meson.build"
}
