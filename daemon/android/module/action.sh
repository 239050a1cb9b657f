# shellcheck shell=sh
# Runs when the user presses the module's action button in the root manager.
"${0%/*}/patchctl" doctor --socket /dev/socket/patchd
"${0%/*}/patchctl" status --socket /dev/socket/patchd
