#include "scratch.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <zlib.h>

#include "staging/health.h"
#include "staging/stage.h"

#define CONTENTS "some code"

constexpr size_t PATCH_COUNT = 4;

/* Patches 1 to 4, each of one file, and a source that supplies only patch `available_number`. */
struct fixture {
    struct scratch scratch;
    int tinker;
    Patchd__StagedFile file;
    Patchd__StagedFile *files[1];
    Patchd__StagedPatch patches[PATCH_COUNT + 1];
    uint64_t available_number;
};

static void create_fixture(struct fixture *fixture)
{
    static char *const names[] = {"", "patch-00000001", "patch-00000002", "patch-00000003",
                                  "patch-00000004"};
    struct error error;
    fixture->scratch = scratch_create();
    fixture->tinker = tree_open_directory(fixture->scratch.fd, "tinker", TREE_CREATE, &error);
    scratch_write(fixture->scratch.fd, "source", CONTENTS);
    patchd__staged_file__init(&fixture->file);
    fixture->file.path = "dex/classes.dex";
    fixture->file.size = strlen(CONTENTS);
    fixture->file.crc32 = (uint32_t)crc32_z(0, (const Bytef *)CONTENTS, strlen(CONTENTS));
    fixture->files[0] = &fixture->file;
    for (size_t i = 1; i <= PATCH_COUNT; i++) {
        patchd__staged_patch__init(&fixture->patches[i]);
        fixture->patches[i].number = i;
        fixture->patches[i].directory = names[i];
        fixture->patches[i].files = fixture->files;
        fixture->patches[i].n_files = 1;
    }
}

static void remove_fixture(struct fixture *fixture)
{
    close(fixture->tinker);
    scratch_remove(&fixture->scratch);
}

static int open_source(void *context, const Patchd__StagedPatch *patch, const Patchd__StagedFile *,
                       struct error *error)
{
    const struct fixture *fixture = context;
    uint64_t size;
    return tree_open_file(fixture->scratch.fd,
                          patch->number == fixture->available_number ? "source" : "none", &size,
                          error);
}

/* `numbers` lists the permitted patches as digits, best first. The source supplies the first. */
static bool stage_patches(struct fixture *fixture, const char *numbers, struct error *error)
{
    struct record_builder permitted;
    record_builder_init(&permitted, nullptr, 0);
    for (const char *digit = numbers; *digit; digit++)
        record_builder_add_patch(&permitted, &fixture->patches[*digit - '0'], 0);
    fixture->available_number = *numbers ? (uint64_t)(*numbers - '0') : 0;
    struct staging staging = {
        &permitted.record, {open_source, fixture}, nullptr, CHECK_CONTENTS, deadline_create(20)};
    return stage_apply(fixture->tinker, &staging, error);
}

static void assert_record(const struct fixture *fixture, const char *numbers)
{
    char found[MAX_RECORD_PATCHES + 1] = "";
    Patchd__Record *record = record_read(fixture->tinker);
    for (size_t i = 0; record && i < record->n_patches; i++)
        found[i] = (char)('0' + record->patches[i]->number);
    message_free(record);
    assert_string_equal(found, numbers);
}

TEST(keeps_the_best_patch_and_one_fallback)
{
    struct error error;
    struct fixture fixture;
    create_fixture(&fixture);
    assert_ok(stage_patches(&fixture, "1", &error) && stage_patches(&fixture, "21", &error));
    assert_ok(stage_patches(&fixture, "321", &error));
    assert_record(&fixture, "32");
    assert_false(scratch_contains(fixture.tinker, "patch-00000001"));

    struct health health;
    health_init(&health, nullptr);
    health_find_or_add_patch(&health, 2, 0)->confirmed = true;
    assert_ok(health_write(fixture.tinker, &health, &error) &&
              stage_patches(&fixture, "432", &error));
    assert_record(&fixture, "42");

    assert_ok(stage_patches(&fixture, "", &error));
    assert_record(&fixture, "");
    assert_false(scratch_contains(fixture.tinker, "patch-00000004"));
    remove_fixture(&fixture);
}

TEST(a_locked_patch_outlives_its_record)
{
    struct error error;
    struct fixture fixture;
    create_fixture(&fixture);
    assert_ok(stage_patches(&fixture, "1", &error));
    int lock = stage_lock_patch(fixture.tinker, &fixture.patches[1]);
    assert_true(lock >= 0);
    assert_ok(stage_patches(&fixture, "2", &error));
    assert_true(scratch_contains(fixture.tinker, "patch-00000001/dex/classes.dex"));
    close(lock);
    stage_collect_garbage(fixture.tinker);
    assert_false(scratch_contains(fixture.tinker, "patch-00000001"));
    assert_int_equal(stage_lock_patch(fixture.tinker, &fixture.patches[1]), -1);
    remove_fixture(&fixture);
}

TEST(a_bad_source_stages_nothing_but_withdrawals_still_happen)
{
    struct error error;
    struct fixture fixture;
    create_fixture(&fixture);
    assert_ok(stage_patches(&fixture, "1", &error) && stage_patches(&fixture, "21", &error));
    scratch_write(fixture.scratch.fd, "source", "some cod3");
    assert_error(stage_patches(&fixture, "31", &error), ERROR_MALFORMED,
                 "patch 3: the rebuilt dex/classes");
    assert_record(&fixture, "1");
    scratch_write(fixture.scratch.fd, "source", "some");
    assert_error(stage_patches(&fixture, "31", &error), ERROR_MALFORMED, "cut short");
    assert_false(scratch_contains(fixture.tinker, "patch-00000003"));
    assert_false(scratch_contains(fixture.tinker, "patchd.incoming"));
    remove_fixture(&fixture);
}

TEST(links_and_fifos_in_a_patch_are_never_written_through)
{
    struct error error;
    struct fixture fixture;
    create_fixture(&fixture);
    int root = fixture.scratch.fd;
    const char *staged = "tinker/patch-00000001/dex/classes.dex";
    scratch_write(root, "victim", "precious!");
    assert_ok(stage_patches(&fixture, "1", &error));
    for (int kind = 0; kind < 3; kind++) {
        assert_int_equal(unlinkat(root, staged, 0), 0);
        if (kind == 0)
            assert_int_equal(symlinkat("../../../victim", root, staged), 0);
        else
            assert_int_equal(kind == 1 ? linkat(root, "victim", root, staged, 0)
                                       : mkfifoat(root, staged, 0600),
                             0);
        assert_ok(stage_patches(&fixture, "1", &error));
    }
    char text[10] = "";
    int victim = openat(root, "victim", O_RDONLY | O_CLOEXEC);
    assert_ok(file_read_at(victim, 0, text, sizeof text - 1, "victim", &error));
    close(victim);
    assert_string_equal(text, "precious!");

    assert_true(tree_remove(fixture.tinker, "patch-00000001/dex", NO_DEADLINE));
    assert_int_equal(symlinkat("../..", root, "tinker/patch-00000001/dex"), 0);
    assert_error(stage_patches(&fixture, "1", &error), ERROR_REFUSED, "dex is a link");
    assert_false(scratch_contains(root, "classes.dex"));
    remove_fixture(&fixture);
}

TEST(a_lock_that_is_never_released_ends_in_a_timeout)
{
    struct error error;
    struct fixture fixture;
    create_fixture(&fixture);
    int other = tree_open_directory(fixture.scratch.fd, "tinker", TREE_EXISTING, &error);
    assert_int_equal(flock(other, LOCK_EX), 0);
    assert_error(stage_patches(&fixture, "1", &error), ERROR_TIMEOUT, "locked");
    close(other);
    remove_fixture(&fixture);
}

TEST(a_record_with_an_unsafe_name_is_not_read)
{
    struct error error;
    struct fixture fixture;
    create_fixture(&fixture);
    struct record_builder builder;
    record_builder_init(&builder, nullptr, 0);
    record_builder_add_patch(&builder, &fixture.patches[1], 0);
    fixture.file.path = "../../escape";
    assert_ok(state_write(fixture.tinker, RECORD_FILE, &builder.record, UNSYNCED, &error));
    assert_null(record_read(fixture.tinker));
    remove_fixture(&fixture);
}

TEST(a_deep_tree_is_removed_without_following_links)
{
    struct error error;
    struct scratch scratch = scratch_create();
    scratch_write(scratch.fd, "bystander", "");
    int level = tree_open_directory(scratch.fd, "deep", TREE_CREATE, &error);
    assert_int_equal(symlinkat("..", level, "up"), 0);
    /* The total path is longer than PATH_MAX. */
    for (int depth = 0; depth < PATH_MAX / 32; depth++) {
        int next =
            tree_open_directory(level, "a-name-of-more-than-thirty-two-bytes", TREE_CREATE, &error);
        close(level);
        level = next;
    }
    assert_true(level >= 0);
    close(level);
    assert_true(tree_remove(scratch.fd, "deep", NO_DEADLINE));
    assert_true(scratch_contains(scratch.fd, "bystander"));
    scratch_remove(&scratch);
}

RUN_TESTS(cmocka_unit_test(keeps_the_best_patch_and_one_fallback),
          cmocka_unit_test(a_locked_patch_outlives_its_record),
          cmocka_unit_test(a_bad_source_stages_nothing_but_withdrawals_still_happen),
          cmocka_unit_test(links_and_fifos_in_a_patch_are_never_written_through),
          cmocka_unit_test(a_lock_that_is_never_released_ends_in_a_timeout),
          cmocka_unit_test(a_record_with_an_unsafe_name_is_not_read),
          cmocka_unit_test(a_deep_tree_is_removed_without_following_links))
