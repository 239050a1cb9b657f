#include <time.h>

#include "cli/commands/commands.h"
#include "cli/commands/signed_command.h"

/* The default --sequence. The signer's clock increases without stored state, and no device's clock
 * is involved. */
static uint64_t get_unix_time_ms()
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static enum exit_status run_rollout(const struct arguments *arguments)
{
    Patchd__Rollout rollout = PATCHD__ROLLOUT__INIT;
    rollout.package = (char *)flag_get_text(arguments, "package");
    rollout.number = flag_get_number(arguments, "number", 0);
    rollout.percent = (uint32_t)flag_get_number(arguments, "percent", 0);
    rollout.sequence = flag_get_number(arguments, "sequence", get_unix_time_ms());
    Patchd__Manifest manifest = PATCHD__MANIFEST__INIT;
    manifest.body_case = PATCHD__MANIFEST__BODY_ROLLOUT;
    manifest.rollout = &rollout;
    return signed_command_run(arguments, &manifest);
}

static const struct flag flags[] = {
    PACKAGE_FLAG,
    NUMBER_FLAG,
    {.name = "percent",
     .value = "X",
     .help = "the percentage of devices, from 0 (halt) to 100",
     .required = true,
     .max = 100},
    {.name = "sequence",
     .value = "N",
     .help = "the highest wins; the default is the time in ms",
     .min = 1,
     .max = MAX_PATCH_NUMBER},
    HOLD_FLAG,
    OUTPUT_FLAG,
    {},
};

const struct command rollout_command = {
    .name = "rollout",
    .synopsis = "--key KEY --package PACKAGE --number N --percent X [OPTION...]",
    .summary = "Widen or halt a patch's rollout",
    .details = "A lower percentage stops new adoption. Only revoke takes a patch from the devices\n"
               "that have it.\n",
    .flags = {flags, signer_flags, device_flags},
    .run = run_rollout,
};
