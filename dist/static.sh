# shellcheck shell=sh
# Static builds for devices.
# shellcheck source=dist/sysroot.sh
. "$PATCHD_ROOT/dist/sysroot.sh"

format_meson_list() {
    echo "['$*']" | sed "s/ -/', '-/g"
}

print_cross_file() {
    case $1 in
    arm64) link='-static-pie -Wl,-z,max-page-size=16384' ;;
    # glibc 2.36 cannot start a static position-independent program on 32-bit ARM.
    armv7) link=-static ;;
    x86_64) link='-static-pie -Wl,-z,max-page-size=16384,-z,pack-relative-relocs' ;;
    esac
    # glob can expand ~, and libuv can look up a user. patchd uses neither, but they would link
    # glibc's name service, which loads libraries that Android lacks.
    for unused in __getlogin_r __getpwnam_r getpwuid_r; do
        link="$link -Wl,--defsym=$unused=abort"
    done
    cat <<END
[binaries]
c = ['clang-22', '--target=$triplet']
ar = '$triplet-ar'
objcopy = '$triplet-objcopy'
strip = '$triplet-strip'
pkg-config = 'pkg-config'

[properties]
# The build executes none of its outputs, and tests/arm provides its own emulator.
needs_exe_wrapper = false
skip_sanity_check = true
sys_root = '$sysroot'
pkg_config_libdir = '$sysroot/usr/lib/$triplet/pkgconfig'

[built-in options]
prefer_static = true
b_pie = false
c_args = $(format_meson_list "$compile -isystem$sysroot/usr/include/$triplet")
c_link_args = $(format_meson_list "$link -Wl,-z,noexecstack")

[host_machine]
system = 'linux'
cpu_family = '${triplet%%-*}'
cpu = '${triplet%%-*}'
endian = 'little'
END
}

# build_static TARGET NINJA-TARGET...: in build/TARGET. Sets what prepare_sysroot and configure set.
build_static() {
    prepare_sysroot "$1"
    # Meson reads a cross file only when it sets a directory up.
    cross=$PATCHD_ROOT/build/$1.ini
    if ! print_cross_file "$1" | cmp -s - "$cross"; then
        rm -rf "${cross%.ini}"
        mkdir -p "${cross%/*}"
        print_cross_file "$1" >"$cross"
    fi
    configure "$1" --cross-file "$cross" -Dtests=enabled -Djni=disabled
    shift
    ninja --quiet -C "$PATCHD_BUILD" "$@" >&2
}
