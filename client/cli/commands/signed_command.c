#include "cli/commands/signed_command.h"

#include "cli/device/change.h"
#include "cli/device/upload.h"
#include "cli/print.h"

static enum exit_status check_flags(const struct arguments *arguments)
{
    if (signer_check_flags(arguments) != EXIT_DONE ||
        check_package_name(arguments, flag_get_text(arguments, "package")) != EXIT_DONE)
        return EXIT_USAGE;
    if (!flag_is_set(arguments, "output"))
        return flag_is_set(arguments, "unsigned")
                   ? fail_usage(arguments, "devices reject an unsigned file: add -o FILE")
                   : change_check_flags(arguments);
    const char *unused_flag = flag_is_set(arguments, "restart") ? "restart" : nullptr;
    if (flag_is_set(arguments, "hold"))
        unused_flag = "hold";
    for (const struct flag *flag = device_flags; flag->name; flag++)
        if (flag_is_set(arguments, flag->name))
            unused_flag = flag->name;
    if (unused_flag)
        return fail_usage(arguments, "with -o nothing is pushed, so --%s has no effect",
                          unused_flag);
    return EXIT_DONE;
}

enum exit_status signed_command_run(const struct arguments *arguments,
                                    const Patchd__Manifest *manifest)
{
    if (check_flags(arguments) != EXIT_DONE)
        return EXIT_USAGE;
    const char *path = flag_get_text(arguments, "output");
    CLEANUP(buffer_free) struct buffer file = {};
    struct error error;
    bundle_append_head(&file, manifest);
    if (!signer_sign_file(arguments, &file, &error))
        return print_failure(&error);
    if (!path) {
        const struct ipc_upload upload = {.bytes = buffer_span(&file),
                                          .name = "the signed command"};
        return upload_run(arguments, upload, true);
    }
    if (!signer_write_file(arguments, path, buffer_span(&file), &error))
        return print_failure(&error);
    if (!flag_is_set(arguments, "unsigned"))
        print_line("wrote %s: 'patchctl push' delivers it", path);
    return EXIT_DONE;
}
