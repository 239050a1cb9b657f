# shellcheck shell=sh
# Installs the module into $MODPATH, with the functions that Magisk and KernelSU provide to it.
ui_print() { echo "$1"; }

abort() {
    echo "$1"
    rm -rf "$MODPATH"
    exit 1
}

set_perm() {
    chown "$2:$3" "$1" && chmod "$4" "$1" && chcon u:object_r:system_file:s0 "$1"
}

set_perm_recursive() {
    find "$1" -type d | while read -r path; do set_perm "$path" "$2" "$3" "$4"; done
    find "$1" -type f | while read -r path; do set_perm "$path" "$2" "$3" "$5"; done
}

mkdir -p "$MODPATH"
unzip -q /module/patchd-module.zip -d "$MODPATH"
set_perm_recursive "$MODPATH" 0 0 0755 0644
# shellcheck source=daemon/android/module/customize.sh
. "$MODPATH/customize.sh"
rm "$MODPATH/customize.sh"
