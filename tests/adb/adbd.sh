# shellcheck shell=sh
# A real adbd and its sandbox, for the adb suite and the benchmark.
# shellcheck source=dist/debian.sh
. "$PATCHD_ROOT/dist/debian.sh"

export PATCHD_ADBD="$PATCHD_CACHE/adbd"

# Debian 12 itself has no adbd, and installing this one would start it as a service.
unpack_adbd() {
    export DEBIAN_SUITE=bookworm-backports
    architecture=$(dpkg --print-architecture)
    debian_apt "$architecture" update
    unpack_packages "$architecture" adbd android-libbase android-libboringssl android-libcutils \
        android-liblog
}

# run_confined COMMAND...: runs COMMAND as root in the sandbox of confine.py.
run_confined() {
    install_packages tests/support tests/adb
    run_cached "$PATCHD_ADBD" unpack_adbd
    run_python_as_root "$PATCHD_ROOT/tests/adb/confine.py" "$@"
}
