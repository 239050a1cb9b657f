# shellcheck shell=sh
# Builds the artifacts that apps link: the loader's jar and Soong modules, and with an NDK its AAR.
# shellcheck source=dist/debian.sh
. "$PATCHD_ROOT/dist/debian.sh"

protobuf_c=$PATCHD_CACHE/protobuf-c/source

fetch_protobuf_c() {
    debian_apt amd64 update
    debian_apt amd64 source protobuf-c
    mv protobuf-c-*/ source
}

# build_jni NDK ABI: writes build/ndk/ABI/libpatchd_jni.so.
build_jni() (
    case $2 in
    arm64-v8a) triple=aarch64-linux-android family=aarch64 ;;
    armeabi-v7a) triple=armv7a-linux-androideabi family=arm ;;
    x86) triple=i686-linux-android family=x86 ;;
    x86_64) triple=x86_64-linux-android family=x86_64 ;;
    esac
    tools=$1/toolchains/llvm/prebuilt/linux-x86_64/bin
    compiler=$tools/${triple}26-clang
    if [ ! -x "$compiler" ]; then
        echo "$1 is not an NDK: it has no ${compiler#"$1"/}" >&2
        exit 1
    fi
    output=$PATCHD_ROOT/build/ndk/$2
    rm -rf "$output"
    mkdir -p "$output"
    cd "$output" || exit
    "$compiler" -O2 -DNDEBUG -fPIC -ffunction-sections -fvisibility=hidden -c \
        "$protobuf_c/protobuf-c/protobuf-c.c"
    "$tools/llvm-ar" rcs libprotobuf-c.a protobuf-c.o
    printf '%s\n' "Name: libprotobuf-c" "Description: for $2" "Version: 1" \
        "Cflags: -I$protobuf_c" "Libs: -L$output -lprotobuf-c" >libprotobuf-c.pc
    printf '%s\n' "[constants]" "tools = '$tools'" "triple = '$triple'" "family = '$family'" \
        "needs = '$output'" >constants.ini
    configure "ndk/$2/meson" --cross-file constants.ini --cross-file "$PATCHD_ROOT/dist/ndk.ini"
    ninja --quiet -C "$PATCHD_BUILD" client/android/libpatchd_jni.so >&2
    "$tools/llvm-strip" -o libpatchd_jni.so "$PATCHD_BUILD/client/android/libpatchd_jni.so"
)

# add_loader OUT NDK: NDK may be "".
add_loader() (
    out=$1 ndk=$2
    run_cached "${protobuf_c%/*}" fetch_protobuf_c
    set --
    for abi in ${ndk:+arm64-v8a armeabi-v7a x86 x86_64}; do
        build_jni "$ndk" "$abi"
        set -- "$@" "$abi=$PATCHD_ROOT/build/ndk/$abi/libpatchd_jni.so"
    done
    "$PATCHD_ROOT/client/android/dist" "$out" "$protobuf_c" "$@"
)
