#include "rebuild_fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "format/zip/zip_writer.h"
#include "ipc/message.h"

constexpr int LAYOUT_COUNT = 60;

static const char *const entry_names[OUTPUT_COUNT] = {
    "classes.dex", nullptr, "lib/arm64-v8a/libx.so", "lib/x86/libx.so", "classes2.dex"};

struct entry {
    const char *name, *fixed_name; /* nullptr if absent from that build */
    size_t size, edits;
    bool stored;
};

static const struct entry entries[] = {
    {"classes.dex", "classes.dex", 600000, 10, false},
    {"classes2.dex", "classes2.dex", 3000, 2, false},
    {"lib/arm64-v8a/libx.so", "lib/arm64-v8a/libx.so", 20000, 3, true},
    {"lib/x86/libx.so", "lib/x86/libx.so", 20000, 3, false},
    {"resources.arsc", "resources.arsc", 9000, 0, true},
    {"res/raw/kept.ogg", "res/raw/kept.ogg", 50001, 0, true},
    {"assets/kept.txt", "assets/kept.txt", 50000, 0, false},
    {"assets/empty", "assets/empty", 0, 0, true},
    {"assets/deleted.txt", nullptr, 100, 0, false},
    {nullptr, "assets/added.bin", 100, 0, false},
    {"assets/main.1f3a.js", "assets/main.77c0.js", 90000, 2, false},
    {"res/a/moved.png", "res/b/moved.png", 90001, 0, true},
    {"assets/v60/one/data.bin", "assets/v73/one/data.bin", 40002, 2, false},
    {"assets/v60/two/data.bin", "assets/v73/two/data.bin", 40003, 2, false},
};

static void add_entry(struct zip_writer *writer, struct entry entry, enum build_variant build)
{
    const char *name = build == BUILD_FIXED ? entry.fixed_name : entry.name;
    if (!name)
        return;
    uint64_t seed = entry.size;
    struct buffer old = {}, contents = {};
    append_random(&old, entry.size, 64, &seed);
    append_edited(&contents, buffer_span(&old), build == BUILD_FIXED ? entry.edits : 0, &seed);
    if (build == BUILD_ALTERED && text_equal(name, "classes.dex"))
        contents.data[contents.size - 1] ^= 1;
    struct error error;
    assert_ok(zip_writer_add(writer, name, buffer_span(&contents),
                             entry.stored != (build == BUILD_REPACKED), &error));
    buffer_free(&old);
    buffer_free(&contents);
}

static void build_apk(struct built_apk *built, enum build_variant build)
{
    struct error error;
    struct zip_writer writer;
    zip_writer_init(&writer, zip_append_to_buffer, &built->bytes);
    if (build == BUILD_REPACKED)
        assert_ok(zip_writer_add(&writer, "META-INF/CERT.RSA", SPAN_OF("other"), true, &error));
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        add_entry(&writer, entries[build == BUILD_REPACKED ? COUNT_OF(entries) - 1 - i : i], build);
    for (size_t i = 0; i < LAYOUT_COUNT; i++) {
        char name[32];
        text_format(name, sizeof name, "res/layout/%zu.xml", i);
        add_entry(&writer, (struct entry){name, name, 25000 + i, i % 6 ? 1 : 0, false}, build);
    }
    assert_ok(zip_writer_finish(&writer, &error));
    zip_writer_free(&writer);
    assert_ok(zip_open(buffer_span(&built->bytes), &built->apk.zip, &error));
}

static struct target_entry describe_target_entry(const struct rebuild_fixture *fixture,
                                                 const char *name)
{
    const struct zip *fixed = &fixture->builds[BUILD_FIXED].apk.zip;
    const struct zip_entry *new = zip_find(fixed, name);
    const struct zip_entry *old = zip_find(&fixture->builds[BUILD_OLD].apk.zip, name);
    return (struct target_entry){.name = name,
                                 .zip = fixed,
                                 .entry = new,
                                 .stored = new->stored,
                                 .unchanged = old && old->crc32 == new->crc32};
}

void rebuild_fixture_encode(const struct rebuild_fixture *fixture, struct buffer *recipe,
                            struct buffer *payload)
{
    const struct zip *fixed = &fixture->builds[BUILD_FIXED].apk.zip;
    struct target_entry targets[COUNT_OF(entries) + LAYOUT_COUNT], *next = targets;
    struct target_output outputs[OUTPUT_COUNT];
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        const Patchd__Output *output = &fixture->outputs[i];
        const struct target_entry *first = next;
        if (entry_names[i])
            *next++ = describe_target_entry(fixture, entry_names[i]);
        for (size_t j = 0; !entry_names[i] && j < fixed->count; j++)
            if (text_starts_with(fixed->entries[j].name, "res") ||
                text_starts_with(fixed->entries[j].name, "assets/"))
                *next++ = describe_target_entry(fixture, fixed->entries[j].name);
        outputs[i] =
            (struct target_output){output->path,          output->abi,
                                   output->role,          &fixture->installed[i == OUT_FEATURE],
                                   !entry_names[i],       first,
                                   (size_t)(next - first)};
    }
    struct error error;
    assert_ok(encode_outputs(outputs, OUTPUT_COUNT, recipe, payload, &error));
}

static void add_output(struct rebuild_fixture *fixture, char *path, Patchd__Role role, char *abi,
                       char *split)
{
    Patchd__Output *output = &fixture->outputs[fixture->patch.n_outputs];
    fixture->output_list[fixture->patch.n_outputs++] = output;
    patchd__output__init(output);
    output->path = path;
    output->role = role;
    output->abi = abi;
    output->split = split;
}

int rebuild_fixture_set_up(void **state)
{
    struct rebuild_fixture *fixture = *state = calloc(1, sizeof *fixture);
    if (!fixture)
        return -1;
    for (enum build_variant build = 0; build < BUILD_COUNT; build++)
        build_apk(&fixture->builds[build], build);
    fixture->installed[0] = fixture->installed[1] = fixture->builds[BUILD_OLD].apk;
    text_format(fixture->installed[1].split, PACKAGE_NAME_SIZE, "feature");
    patchd__patch__init(&fixture->patch);
    fixture->patch.number = 7;
    fixture->patch.outputs = fixture->output_list;
    add_output(fixture, "dex/classes.dex", PATCHD__ROLE__ROLE_DEX, "", "");
    add_output(fixture, "res/resources.apk", PATCHD__ROLE__ROLE_RESOURCES, "", "");
    add_output(fixture, "lib/arm64-v8a/libx.so", PATCHD__ROLE__ROLE_LIBRARY, "arm64-v8a", "");
    add_output(fixture, "lib/x86/libx.so", PATCHD__ROLE__ROLE_LIBRARY, "x86", "");
    add_output(fixture, "dex/feature.dex", PATCHD__ROLE__ROLE_DEX, "", "feature");
    rebuild_fixture_encode(fixture, &fixture->recipe, &fixture->payload);
    fixture->patch.recipe = span_to_field(buffer_span(&fixture->recipe));
    fixture->patch.payload_size = fixture->payload.size;
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        char path[] = "/tmp/patchd-rebuild-XXXXXX";
        fixture->files[i] = mkostemp(path, O_CLOEXEC);
        assert_int_equal(unlink(path), 0);
    }
    fixture->input = (struct rebuild_input){.patch = &fixture->patch,
                                            .payload = buffer_span(&fixture->payload),
                                            .apks = fixture->installed,
                                            .apk_count = 2,
                                            .files = fixture->files};
    return 0;
}

int rebuild_fixture_tear_down(void **state)
{
    struct rebuild_fixture *fixture = *state;
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        file_close(&fixture->files[i]);
    for (enum build_variant build = 0; build < BUILD_COUNT; build++) {
        apk_close(&fixture->builds[build].apk);
        buffer_free(&fixture->builds[build].bytes);
    }
    buffer_free(&fixture->recipe);
    buffer_free(&fixture->payload);
    free(fixture);
    return 0;
}

struct buffer rebuild_fixture_read_output(const struct rebuild_fixture *fixture, size_t output)
{
    struct error error;
    struct buffer bytes = {};
    assert_int_equal(lseek(fixture->files[output], 0, SEEK_SET), 0);
    assert_ok(file_read_rest(fixture->files[output], 1 << 24, &bytes, "an output", &error));
    return bytes;
}
