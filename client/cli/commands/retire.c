#include "cli/commands/commands.h"
#include "cli/commands/signed_command.h"

static enum exit_status run_retire(const struct arguments *arguments)
{
    Patchd__Retire retire = PATCHD__RETIRE__INIT;
    Patchd__Manifest manifest = PATCHD__MANIFEST__INIT;
    manifest.body_case = PATCHD__MANIFEST__BODY_RETIRE;
    manifest.retire = &retire;
    return signed_command_run(arguments, &manifest);
}

static const struct flag flags[] = {
    {.name = "hold", .help = "send it even if the device trusts no other key yet"},
    OUTPUT_FLAG,
    {},
};

const struct command retire_command = {
    .name = "retire",
    .synopsis = "--key KEY [OPTION...]",
    .summary = "Stop trusting the signing key permanently",
    .details = "The key's patches are withdrawn, and nothing more that it signs is accepted.\n"
               "It is refused where trusted_keys lists no spare.\n",
    .flags = {flags, signer_flags, device_flags},
    .run = run_retire,
};
