# shellcheck shell=sh
# Runs early in the boot that removes the module. Apps' data is still locked then, so their staged
# patches are deleted later, by cleanup.sh.
rm -rf /data/misc/patchd

mkdir -p /data/adb/service.d /data/adb/patchd_cleanup
for user in /data/user/*; do
    touch "/data/adb/patchd_cleanup/${user##*/}"
done
cp "${0%/*}/cleanup.sh" /data/adb/service.d/patchd_cleanup.sh
chmod 0755 /data/adb/service.d/patchd_cleanup.sh
