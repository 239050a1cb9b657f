# shellcheck shell=sh
# The static libraries for one kind of device, kept in the cache.
# shellcheck source=dist/debian.sh
. "$PATCHD_ROOT/dist/debian.sh"

# Anything that changes what a sysroot holds gives it a new place.
sysroots=$PATCHD_CACHE/sysroot-$(cat "$PATCHD_ROOT/packages" "$PATCHD_ROOT/dist/sysroot.sh" |
    sha256sum | cut -c 1-8)
sources=$sysroots/sources

describe_target() {
    compile='-fPIE -D_FORTIFY_SOURCE=2 -fstack-protector-strong'
    compile="$compile -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables"
    case $1 in
    arm64)
        architecture=arm64 triplet=aarch64-linux-gnu
        compile="$compile -fstack-clash-protection -mbranch-protection=pac-ret"
        ;;
    armv7)
        architecture=armhf triplet=arm-linux-gnueabihf
        # clang has no -fstack-clash-protection for this target.
        compile="$compile -march=armv7-a -mfpu=vfpv3-d16 -mthumb"
        ;;
    x86_64)
        architecture=amd64 triplet=x86_64-linux-gnu
        compile="$compile -fstack-clash-protection"
        ;;
    *)
        echo "unknown target $1: choose from arm64, armv7 and x86_64" >&2
        exit 2
        ;;
    esac
}

# Debian has no static cmocka or libdivsufsort. Its SQLite is twice the size that patchd needs, its
# libuv cannot be linked without glibc's resolver, and its zstd decodes obsolete formats too.
fetch_sources() {
    debian_apt amd64 update
    debian_apt amd64 source cmocka libdivsufsort libuv1 libzstd sqlite3
    mkdir amalgamation
    cd amalgamation || exit
    sh ../sqlite3-*/configure --disable-tcl
    make sqlite3.c
}

# Temporary tables stay in memory, because Android has no /tmp.
build_sqlite() {
    # shellcheck disable=SC2086 # a list of words
    clang-22 --target="$triplet" $compile -Oz -DHAVE_FDATASYNC -DHAVE_USLEEP \
        -DSQLITE_DEFAULT_MEMSTATUS=0 -DSQLITE_OMIT_DEPRECATED -DSQLITE_OMIT_JSON \
        -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_OMIT_SHARED_CACHE -DSQLITE_TEMP_STORE=3 \
        -c "$sources/amalgamation/sqlite3.c"
    rm "$libraries/libsqlite3.a"
    "$triplet-ar" rcs "$libraries/libsqlite3.a" sqlite3.o
    rm sqlite3.o
}

# build_with_cmake SOURCE TARGET LIBRARY CMAKE-OPTION...
# The policy version is for sources that declare a CMake older than 3.5, which CMake 4 rejects.
build_with_cmake() (
    source=$1 target=$2 library=$3
    shift 3
    cmake -G Ninja -S "$source" -B objects -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux \
        -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_COMPILER_TARGET="$triplet" \
        -DCMAKE_AR="$(command -v "$triplet-ar")" -DCMAKE_RANLIB="$(command -v "$triplet-ranlib")" \
        -DCMAKE_C_FLAGS="$compile" -DCMAKE_C_FLAGS_RELEASE='-O2 -DNDEBUG' \
        -DCMAKE_POLICY_VERSION_MINIMUM=3.10 "$@"
    ninja -C objects "$target"
    cp "$(find objects -name '*.a')" "$libraries/$library"
    rm -r objects
)

fill_sysroot() {
    libraries=$PWD/usr/lib/$triplet
    debian_apt "$architecture" update
    # shellcheck disable=SC2046 # a list of words
    unpack_packages "$architecture" \
        $(sed 's/#.*//' "$PATCHD_ROOT/packages" | grep -oE '[^ ]+-dev')
    rm "$libraries"/*.so
    # Some of Debian's .pc files name no directory, and Meson would then take the host's library.
    sed -i "s|^Libs:|& -L/usr/lib/$triplet|" "$libraries"/pkgconfig/*.pc
    build_sqlite
    build_with_cmake "$sources"/cmocka-*/ cmocka-static libcmocka.a -DWITH_STATIC_LIB=ON
    build_with_cmake "$sources"/libdivsufsort-*/ divsufsort libdivsufsort.a -DBUILD_SHARED_LIBS=OFF
    build_with_cmake "$sources"/libuv1-*/ uv_a libuv.a
    build_with_cmake "$sources"/libzstd-*/build/cmake libzstd_static libzstd.a \
        -DZSTD_LEGACY_SUPPORT=OFF -DZSTD_BUILD_PROGRAMS=OFF
}

# prepare_sysroot TARGET: sets $sysroot, and what describe_target sets.
prepare_sysroot() {
    describe_target "$1"
    sysroot=$sysroots/$1
    require_version CMake 4.4 cmake --version
    run_cached "$sources" fetch_sources
    run_cached "$sysroot" fill_sysroot
}
