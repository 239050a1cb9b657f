/* An app with a scratch data directory and no daemon. */
#pragma once

#include "patchd.h"
#include "scratch.h"
#include "staging/health.h"
#include "staging/record.h"

#define EMPTY_ZIP "PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"

static struct scratch scratch;
static char apk[128];
static const char *const apks[] = {apk};
static struct patchd_app app;
static struct patchd_error api_error;
static int tinker;

static int set_up(void **)
{
    struct error error;
    scratch = scratch_create();
    text_format(apk, sizeof apk, "%s/base.apk", scratch.path);
    assert_ok(file_replace(scratch.fd, "base.apk", SPAN_OF(EMPTY_ZIP), 0600, UNSYNCED, &error));
    tinker = tree_open_directory(scratch.fd, TINKER_DIRECTORY, TREE_CREATE, &error);
    app = (struct patchd_app){"a.b", scratch.path, nullptr, apks, 1, .socket = "absent"};
    return 0;
}

static int tear_down(void **)
{
    close(tinker);
    scratch_remove(&scratch);
    return 0;
}

/* Stages a patch of one empty file, as the only patch in the record. */
static void stage_patch(uint64_t number, Patchd__Role role, Patchd__Loader loader)
{
    struct error error;
    char name[] = "patch-0000000?";
    name[sizeof name - 2] = (char)('0' + number);
    int directory = tree_open_directory(tinker, name, TREE_CREATE, &error);
    assert_ok(file_replace(directory, "file", SPAN_OF(""), 0400, UNSYNCED, &error));
    close(directory);
    Patchd__StagedFile file = PATCHD__STAGED_FILE__INIT, *files[] = {&file};
    file.path = "file";
    file.role = role;
    Patchd__StagedPatch patch = PATCHD__STAGED_PATCH__INIT;
    patch.number = number;
    patch.directory = name;
    patch.loader = loader;
    patch.files = files;
    patch.n_files = 1;
    Patchd__Stamp stamp, *stamps[] = {&stamp};
    assert_ok(stamp_compute(SPAN_OF(EMPTY_ZIP), &stamp, &error));
    struct record_builder builder;
    record_builder_init(&builder, stamps, 1);
    record_builder_add_patch(&builder, &patch, 0);
    assert_ok(state_write(tinker, RECORD_FILE, &builder.record, UNSYNCED, &error));
}

static void stage_dex(uint64_t number)
{
    stage_patch(number, PATCHD__ROLE__ROLE_DEX, PATCHD__LOADER__LOADER_PATCHD);
}

static struct patchd_run *start_run(unsigned flags)
{
    struct patchd_run *run;
    app.flags = flags;
    assert_int_equal(patchd_start(&app, &run, &api_error), PATCHD_OK);
    return run;
}

static void report_outcome(struct patchd_run *run, enum patchd_outcome outcome, const char *reason)
{
    assert_int_equal(patchd_report(run, outcome, reason, &api_error), PATCHD_OK);
}

static const Patchd__PatchHealth *read_patch_health(uint64_t number)
{
    static struct health health;
    health_read(tinker, &health);
    return health_find_or_add_patch(&health, number, 0);
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
