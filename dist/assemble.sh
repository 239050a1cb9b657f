# shellcheck shell=sh
# Collects the artifacts for devices: the programs, the files for a ROM and the root module.
# shellcheck source=dist/static.sh
. "$PATCHD_ROOT/dist/static.sh"

release=$(get_release_version)

# add_programs OUT TARGET
add_programs() {
    build_static "$2" daemon/patchd client/cli/patchctl
    mkdir -p "$1/$2"
    for program in daemon/patchd client/cli/patchctl; do
        "$triplet-strip" -o "$1/$2/${program##*/}" "$PATCHD_BUILD/$program"
    done
}

# print_notice DIRECTORY PACKAGE VERSION
print_notice() {
    printf '\n======== %s %s ========\n\n' "$2" "$3"
    cat "$1/usr/share/doc/$2/copyright"
}

# For the libraries of the latest build_static. Every target has the same ones.
print_notices() {
    echo "patchd $release is linked statically with the libraries below. Debian publishes their"
    echo "sources. To link with another glibc, run ./dev dist in patchd's sources."
    cat "$PATCHD_ROOT/LICENSE"
    grep -v cmocka "$sysroot/versions" | while read -r package version; do
        print_notice "$sysroot" "${package%:*}" "$version"
    done
    for package in libc6 libgcc-s1; do
        print_notice / $package "$(dpkg-query -W -f '${Version}' $package:amd64)"
    done
    cat /usr/share/common-licenses/LGPL-2.1 /usr/share/common-licenses/GPL-3
}

# add_config OUT DIRECTORY: copies files by name, so that a secret key there is not shipped.
add_config() {
    if [ ! -f "$2/trusted_keys" ]; then
        echo "there is no trusted_keys in $2" >&2
        exit 1
    fi
    mkdir -p "$1/etc"
    for name in trusted_keys operator_domains library_domains; do
        [ ! -f "$2/$name" ] || install -m 0644 "$2/$name" "$1/etc/"
    done
}

# add_rom_files OUT
add_rom_files() {
    print_notices >"$1/NOTICE"
    cp "$PATCHD_ROOT"/daemon/android/rom/* "$1/"
    cp -r "$PATCHD_ROOT/sepolicy" "$1/"
    rm -r "$1/sepolicy/module"
}

# add_module OUT TARGET...: from the programs, NOTICE and etc/ that OUT holds.
add_module() (
    out=$1
    shift
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work" || exit
    cp "$PATCHD_ROOT"/daemon/android/module/* "$out/NOTICE" .
    [ ! -d "$out/etc" ] || cp -r "$out/etc" .
    mkdir bin
    for target in "$@"; do cp -r "$out/$target" bin/; done
    code=$(echo "$release" | awk -F . '{ print $1 * 10000 + $2 * 100 + $3 }')
    sed -i "s/@VERSION@/$release/; s/@VERSION_CODE@/$code/" module.prop

    sepolicy=$PATCHD_ROOT/sepolicy
    set -- "$sepolicy/core" "$sepolicy/direct" "$sepolicy/module"
    for policy in "$sepolicy"/libraries/*; do
        if grep -qsE "^[^#]*\b${policy##*/}\b" etc/library_domains; then set -- "$@" "$policy"; fi
    done
    "$PYTHON" "$PATCHD_ROOT/dist/sepolicy_rule.py" "$@" >sepolicy.rule

    find . -type f -exec touch -d 2009-01-01 {} +
    find . -type f | LC_ALL=C sort | zip -q -9 -X "$out/patchd-module.zip" -@
)

# assemble OUT CONFIG TARGET...: empties OUT first. CONFIG may be "".
assemble() {
    out=$1 config=$2
    shift 2
    for target in "$@"; do describe_target "$target"; done
    rm -rf "$out"
    [ -z "$config" ] || add_config "$out" "$config"
    # In parallel, since SQLite compiles on one core. add_programs reports any failure.
    for target in "$@"; do prepare_sysroot "$target" & done
    wait
    for target in "$@"; do add_programs "$out" "$target"; done
    add_rom_files "$out"
    add_module "$out" "$@"
}
