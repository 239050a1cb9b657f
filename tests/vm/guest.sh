# shellcheck shell=sh
# Prepares the files that guest.py boots: Debian's kernel, a shell, and the static tools.
# shellcheck source=dist/assemble.sh
. "$PATCHD_ROOT/dist/assemble.sh"

# Not the smaller cloud kernel, which has no f2fs.
fetch_guest() {
    debian_apt amd64 update
    debian_apt amd64 download linux-image-amd64
    kernel=$(dpkg-deb --field ./*.deb Depends)
    rm ./*.deb
    unpack_packages amd64 "${kernel%% *}" busybox-static
    # Unpacked here, since under emulation that takes seconds.
    offset=$(LC_ALL=C grep -abo "$(printf '\3757zXZ')" boot/vmlinuz-* | cut -d : -f 1 | head -n 1)
    tail -c +$((offset + 1)) boot/vmlinuz-* | xz --decompress --single-stream >kernel
    mv bin/busybox .
    kernel_release=$(ls lib/modules)
    mkdir -p "modules/$kernel_release"
    ./busybox depmod -b . "$kernel_release"
    (
        cd "lib/modules/$kernel_release" || exit
        grep -E '/(ext4|f2fs|crc32c?_generic|virtio_blk|virtio_pci)\.ko:' modules.dep |
            tr -d : | xargs -n 1 cp -t "../../../modules/$kernel_release" --parents
    )
    rm -rf bin boot etc lib usr
}

prepare_guest() {
    install_packages dist tests/support tests/vm
    run_cached "$PATCHD_CACHE/guest" fetch_guest
    build_static x86_64 tests/vm/tool tests/e2e/app daemon/patchd client/cli/patchctl
}
