# shellcheck shell=sh
# After the module's removal: deletes the staged patches of each user's apps once that user has
# unlocked, in this boot or a later one, and then removes itself.
pending=/data/adb/patchd_cleanup

# Runs under the app's uid, because the app can replace any path component with a symlink.
unstage() {
    for data in /data/"$1"/* /mnt/expand/*/"$1"/*; do
        [ -f "$data/tinker/patchd.record" ] || continue
        owner=$(stat -c %u "$data")
        nsenter -S "$owner" -G "$owner" /system/bin/rm -rf "$data/tinker"
    done
}

# Names in a locked directory are ciphertext, which has no dots.
is_locked() {
    set -- "$1" "$1"/*.*
    [ -d "$1" ] && [ ! -e "$2" ]
}

while [ -d $pending ]; do
    for mark in "$pending"/*; do
        user=${mark##*/}
        unstage "user_de/$user"
        if ! is_locked "/data/user/$user"; then
            unstage "user/$user"
            rm "$mark"
        fi
    done
    rmdir $pending 2>/dev/null || sleep 2
done
rm -f "$0"
