# shellcheck shell=sh
# Sourced by Magisk's or KernelSU's installer, after it has unpacked the module into $MODPATH.

[ "$API" -ge 26 ] || abort "! patchd needs Android 8 or later"
[ ! -e /system/etc/init/patchd.rc ] || abort "! This ROM already has patchd"

case $ARCH in
arm) target=armv7 ;;
x64) target=x86_64 ;;
*) target=$ARCH ;;
esac
[ -d "$MODPATH/bin/$target" ] || abort "! This module has no patchd for $ARCH"
for program in patchd patchctl; do
    mv "$MODPATH/bin/$target/$program" "$MODPATH/"
    set_perm "$MODPATH/$program" 0 0 0755
done
rm -r "${MODPATH:?}/bin"

# An update without keys keeps the installed ones.
installed=/data/adb/modules/patchd/etc
mkdir -p "$MODPATH/etc"
for name in trusted_keys operator_domains; do
    if [ ! -f "$MODPATH/etc/$name" ] && [ -f "$installed/$name" ]; then
        cp "$installed/$name" "$MODPATH/etc/"
    fi
done
set_perm_recursive "$MODPATH/etc" 0 0 0755 0644
[ -f "$MODPATH/etc/trusted_keys" ] ||
    ui_print "- patchd trusts nobody yet: after the reboot, put keys in $installed/trusted_keys"

# Cancels the pending cleanup of an earlier removal.
rm -rf /data/adb/service.d/patchd_cleanup.sh /data/adb/patchd_cleanup
