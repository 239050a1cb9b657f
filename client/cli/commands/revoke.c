#include "cli/commands/commands.h"
#include "cli/commands/signed_command.h"
#include "cli/device/change.h"

static enum exit_status run_revoke(const struct arguments *arguments)
{
    Patchd__Revoke revoke = PATCHD__REVOKE__INIT;
    revoke.package = (char *)flag_get_text(arguments, "package");
    revoke.number = flag_get_number(arguments, "number", 0);
    Patchd__Manifest manifest = PATCHD__MANIFEST__INIT;
    manifest.body_case = PATCHD__MANIFEST__BODY_REVOKE;
    manifest.revoke = &revoke;
    return signed_command_run(arguments, &manifest);
}

static const struct flag flags[] = {PACKAGE_FLAG, NUMBER_FLAG,  HOLD_FLAG,
                                    OUTPUT_FLAG,  RESTART_FLAG, {}};

const struct command revoke_command = {
    .name = "revoke",
    .synopsis = "--key KEY --package PACKAGE --number N [OPTION...]",
    .summary = "Withdraw a patch permanently",
    .details = "The app returns to the newest good patch before it, or to its installed code.\n"
               "With --hold or -o, the signed command may arrive before the patch.\n",
    .flags = {flags, signer_flags, device_flags},
    .run = run_revoke,
};
