# shellcheck shell=sh
# Replaces init's role in a ROM: labels patchd's files, starts it in its domain, and restarts it.
module=${0%/*}
store=/data/misc/patchd
umask 077

# The platform's file_contexts has no entries for these, so a system update may relabel them.
mkdir -p $store/cache
chcon -R u:object_r:patchd_data_file:s0 $store
chcon -R u:object_r:patchd_cache_file:s0 $store/cache
chcon -R u:object_r:system_file:s0 "$module/etc"
chcon u:object_r:patchd_exec:s0 "$module/patchd" || exit

# /data is mounted nosuid, and from such a mount no program can enter another domain.
mount -o bind "$module/patchd" "$module/patchd" || exit
mount -o remount,bind,ro,suid "$module/patchd" || exit

# Do not start patchd in the root manager's domain, which is unconfined.
run_confined() (
    printf u:r:patchd:s0 >/proc/self/attr/exec || exit
    exec "$module/patchd" --mode direct --config "$module/etc" --sdk "$sdk" --abis "$abis"
)

sdk=$(getprop ro.build.version.sdk)
abis=$(getprop ro.product.cpu.abilist)
delay=1
until [ -e "$module/disable" ] || [ -e "$module/remove" ]; do
    started=$(date +%s)
    run_confined </dev/null >/dev/null 2>&1
    [ $(($(date +%s) - started)) -lt 60 ] || delay=1
    sleep $delay
    [ $delay -ge 64 ] || delay=$((delay * 2))
done
