/* The input's parts are the files of an app's tinker/ directory: the messages of the record, the
 * health file and the Tinker offer, which get their checksums here; then the two state files of
 * Tinker's loader; then the files of patchd.starts. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <zlib.h>

#include "../../../client/lib/starts.h"
#include "base/deadline.h"
#include "base/text.h"
#include "harness.h"
#include "staging/stage.h"
#include "staging/tinker_loader.h"
#include "staging/tinker_state.h"
#include "staging/tree.h"

constexpr int MAX_STARTS = 8;

static void write_file(int directory, const char *name, struct span contents)
{
    struct error error;
    REQUIRE(!contents.size || file_replace(directory, name, contents, 0600, UNSYNCED, &error));
}

/* A part that begins with the state file's magic is written unchanged. */
static void write_state_file(int tinker, const char *name, struct span message)
{
    struct buffer file = {};
    if (message.size && !span_starts_with(message, SPAN_OF("PDST"))) {
        buffer_printf(&file, "PDST");
        buffer_u32(&file, 1);
        buffer_u32(&file, (uint32_t)crc32_z(0, message.data, message.size));
    }
    buffer_append(&file, message.data, message.size);
    write_file(tinker, name, fuzz_take_buffer(&file));
}

static void reap_starts(int tinker, struct cursor *parts)
{
    struct error error;
    int starts = tree_open_directory(tinker, STARTS_DIRECTORY, TREE_CREATE, &error);
    for (char name[] = "0"; cursor_left(parts) && *name < '0' + MAX_STARTS; ++*name)
        write_file(starts, name, fuzz_read_part(parts));
    struct health health, saved;
    struct siblings siblings;
    health_read(tinker, &health);
    starts_reap(starts, &health, &siblings);
    REQUIRE(!siblings.any);
    file_close(&starts);

    REQUIRE(health_write(tinker, &health, &error));
    health_read(tinker, &saved);
    REQUIRE(message_equal(&health.message, &saved.message));
    for (size_t i = 0; i < saved.message.n_patches; i++)
        require_printable(saved.patches[i].failure);
}

/* Supplies an empty file, the only contents that a fuzzed size and CRC are likely to match. */
static int open_empty(void *, const Patchd__StagedPatch *, const Patchd__StagedFile *,
                      struct error *)
{
    return open(fuzz_create_file(SPAN_OF("")), O_RDONLY | O_CLOEXEC);
}

static void stage_record(int tinker, const Patchd__Record *permitted)
{
    struct error error;
    struct staging staging = {
        .permitted = permitted,
        .source = {.open = open_empty},
        .check = CHECK_CONTENTS,
        .deadline = NO_DEADLINE,
    };
    fuzz_check_result(stage_apply(tinker, &staging, &error), &error);
    stage_collect_garbage(tinker);
}

void fuzz_run_input(struct span input)
{
    /* In memory, since staging syncs. */
    char path[] = "/dev/shm/patchd-fuzz-XXXXXX";
    REQUIRE(mkdtemp(path));
    int tinker = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct cursor parts = cursor_at(input, 0);
    write_state_file(tinker, RECORD_FILE, fuzz_read_part(&parts));
    write_state_file(tinker, HEALTH_FILE, fuzz_read_part(&parts));
    write_state_file(tinker, "patchd.tinker", fuzz_read_part(&parts));
    for (size_t i = 0; i < TINKER_STATE_NAME_COUNT; i++)
        write_file(tinker, tinker_state_names[i], fuzz_read_part(&parts));

    reap_starts(tinker, &parts);
    tinker_loader_observe(tinker, NO_DEADLINE);
    Patchd__Record *record = record_read(tinker);
    stage_record(tinker, record ? record : &(Patchd__Record)PATCHD__RECORD__INIT);
    message_free(record);
    file_close(&tinker);
    REQUIRE(tree_remove(AT_FDCWD, path, NO_DEADLINE));
}
