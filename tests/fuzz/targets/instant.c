/* Parts: a base's manifest and dex file, a fix, R8's mapping, and a flag: if it is not empty, the
 * fix is wrapped in an .apatch. Builds an instant part, whose dex file and plan must parse. */
#include "pack/instant/instant.h"

#include "format/apk/apk.h"
#include "format/dex/dex.h"
#include "harness.h"
#include "instant.pb-c.h"
#include "ipc/message.h"

static void require_parsable(const struct instant_part *part)
{
    struct error error;
    struct dex dex;
    REQUIRE(dex_open(buffer_span(&part->dex), 0, &dex, &error));
    void *plan = message_parse(&patchd__instant_plan__descriptor, buffer_span(&part->plan), &error);
    REQUIRE(plan);
    message_free(plan);
}

void fuzz_run_input(struct span input)
{
    struct cursor parts = cursor_at(input, 0);
    struct span manifest = fuzz_read_part(&parts);
    const struct named_file base[] = {{APK_MANIFEST, manifest},
                                      {"classes.dex", fuzz_read_part(&parts)}};
    struct span fix = fuzz_copy_dex_part(&parts), mapping = fuzz_read_part(&parts);
    if (fuzz_read_part(&parts).size)
        fix = fuzz_build_zip(&(struct named_file){"classes.dex", fix}, 1);

    struct error error;
    struct pack_request request = {.base = fuzz_create_file(fuzz_build_zip(base, COUNT_OF(base))),
                                   .number = 1};
    struct diagnostics diagnostics = fuzz_create_diagnostics();
    struct instant_part part = {};
    if (fuzz_check_result(instant_build_part(&request, fuzz_create_file(fix),
                                             mapping.size ? fuzz_create_file(mapping) : nullptr,
                                             &diagnostics, &part, &error),
                          &error))
        require_parsable(&part);
    buffer_free(&part.dex);
    buffer_free(&part.plan);
}
