/* Runs the plan on seeded random scenarios until it has no action, and checks the selected
 * patch. */
#include "unit.h"

#include "plan/explain.h"

constexpr int PATCH_COUNT = 6;
constexpr int USER_COUNT = 3;
constexpr int INSTALLED_VERSION = 5;

struct scenario {
    struct package_snapshot snapshot;
    struct listed_package listed;
    Patchd__Install install;
    Patchd__InstalledApk installed_apk;
    Patchd__InstalledApk *installed_apks[1];
    Patchd__BaseApk base;
    Patchd__BaseApk *bases[1];
    struct patch_snapshot patches[PATCH_COUNT];
    Patchd__Patch manifests[PATCH_COUNT];
    struct record_builder rebuilt[PATCH_COUNT];
    struct user_snapshot users[USER_COUNT];
    Patchd__UserState states[USER_COUNT];
    struct record_builder records[USER_COUNT];
    struct health healths[USER_COUNT];
};

static bool draw_one_in(uint64_t *seed, unsigned count)
{
    return next_random(seed) % count == 0;
}

static void add_patch(struct scenario *scenario, size_t index, uint64_t *seed)
{
    Patchd__Patch *manifest = &scenario->manifests[index];
    patchd__patch__init(manifest);
    manifest->package = "a.b";
    manifest->number = PATCH_COUNT - index;
    manifest->version_code = INSTALLED_VERSION + (unsigned)draw_one_in(seed, 6);
    manifest->apks = scenario->bases;
    manifest->n_apks = 1;
    Patchd__StagedPatch staged = PATCHD__STAGED_PATCH__INIT;
    staged.number = manifest->number;
    record_builder_init(&scenario->rebuilt[index], nullptr, 0);
    record_builder_add_patch(&scenario->rebuilt[index], &staged, 0);
    struct patch_snapshot *patch = &scenario->patches[index];
    *patch =
        (struct patch_snapshot){.number = staged.number, .manifest = manifest, .has_payload = true};
    patch->key_status = draw_one_in(seed, 6) ? KEY_REMOVED : KEY_TRUSTED;
    patch->revoked = draw_one_in(seed, 6);
    patch->percent = draw_one_in(seed, 6) ? 0 : 100;
    patch->cached = draw_one_in(seed, 4);
}

static void add_user(struct scenario *scenario, size_t index, uint64_t *seed)
{
    record_builder_init(&scenario->records[index], nullptr, 0);
    health_init(&scenario->healths[index], nullptr);
    for (size_t i = 0; i < PATCH_COUNT; i++) {
        if (draw_one_in(seed, 4))
            record_builder_add_patch(&scenario->records[index], scenario->rebuilt[i].patches, 0);
        health_find_or_add_patch(&scenario->healths[index], PATCH_COUNT - i, 0)->blocked =
            draw_one_in(seed, 5);
    }
    patchd__user_state__init(&scenario->states[index]);
    scenario->states[index].record = &scenario->records[index].record;
    scenario->states[index].health = &scenario->healths[index].message;
    scenario->users[index] =
        (struct user_snapshot){.id = (uint32_t)index, .state = &scenario->states[index]};
}

static void make_scenario(struct scenario *scenario, uint64_t seed)
{
    *scenario = (struct scenario){
        .snapshot = {.package = "a.b",
                     .listed = &scenario->listed,
                     .install = &scenario->install,
                     .patches = {.items = scenario->patches, .count = PATCH_COUNT},
                     .users = {.items = scenario->users, .count = USER_COUNT}},
        .listed = {.name = "a.b", .volume = "data"},
        .install = PATCHD__INSTALL__INIT,
        .installed_apk = PATCHD__INSTALLED_APK__INIT,
        .installed_apks = {&scenario->installed_apk},
        .base = PATCHD__BASE_APK__INIT,
        .bases = {&scenario->base},
    };
    scenario->snapshot.direct = draw_one_in(&seed, 2);
    scenario->snapshot.disabled = draw_one_in(&seed, 10);
    scenario->install.version_code = INSTALLED_VERSION;
    scenario->install.apks = scenario->installed_apks;
    scenario->install.n_apks = 1;
    scenario->installed_apk.identity = scenario->base.identity =
        span_to_field(SPAN_OF("0123456789abcdef"));
    for (size_t i = 0; i < PATCH_COUNT; i++)
        add_patch(scenario, i, &seed);
    for (size_t i = 0; i < USER_COUNT; i++)
        add_user(scenario, i, &seed);
}

static void apply_action(struct scenario *scenario, struct action action)
{
    if (action.kind != ACTION_STAGE) {
        size_t index = (size_t)(action.patch - scenario->patches);
        scenario->patches[index].cached = action.kind == ACTION_REBUILD;
        scenario->patches[index].rebuilt =
            action.kind == ACTION_REBUILD ? &scenario->rebuilt[index].record : nullptr;
        return;
    }
    struct record_builder permitted;
    plan_build_record(&scenario->snapshot, action.user, &permitted);
    struct record_builder *record = &scenario->records[action.user->id];
    record_builder_init(record, nullptr, 0);
    for (size_t i = 0; i < permitted.record.n_patches; i++)
        record_builder_add_patch(record, &permitted.patches[i], 0);
    scenario->users[action.user->id].checked = true;
}

static uint64_t get_expected_patch(const struct scenario *scenario, size_t user)
{
    for (size_t i = 0; i < PATCH_COUNT && !scenario->snapshot.disabled; i++) {
        const struct patch_snapshot *patch = &scenario->patches[i];
        if (patch->manifest->version_code == INSTALLED_VERSION &&
            patch->key_status == KEY_TRUSTED && patch->percent && !patch->revoked &&
            !scenario->healths[user].patches[i].blocked)
            return patch->number;
    }
    return 0;
}

static void assert_every_row_has_a_reason(const struct package_snapshot *snapshot)
{
    struct error error;
    struct buffer rows = {};
    explain_package(snapshot, &rows);
    Patchd__Status *status = message_parse(&patchd__status__descriptor, buffer_span(&rows), &error);
    assert_true(status->n_patches >= PATCH_COUNT);
    for (size_t i = 0; i < status->n_patches; i++)
        assert_string_not_equal(status->patches[i]->reason, "");
    message_free(status);
    buffer_free(&rows);
}

TEST(every_scenario_converges_on_the_expected_patch)
{
    static struct scenario scenario;
    for (uint64_t seed = 0; seed < 2000; seed++) {
        make_scenario(&scenario, seed);
        int steps = 0;
        for (struct action action;
             (action = plan_select_action(&scenario.snapshot)).kind != ACTION_NONE;) {
            assert_true(++steps <= 3 * USER_COUNT + 2 * PATCH_COUNT);
            apply_action(&scenario, action);
        }
        for (size_t user = 0; user < USER_COUNT; user++) {
            uint64_t number = get_expected_patch(&scenario, user);
            assert_int_equal(plan_get_next_patch(&scenario.snapshot, &scenario.users[user]),
                             number);
            assert_true(!number ||
                        plan_needs_payload(&scenario.snapshot,
                                           snapshot_find_patch(&scenario.snapshot, number)));
        }
        for (size_t i = 0; scenario.snapshot.direct && i < PATCH_COUNT; i++)
            assert_false(scenario.patches[i].cached);
        assert_every_row_has_a_reason(&scenario.snapshot);
    }
}

TEST(an_app_cannot_clear_a_block_or_undo_an_unblock)
{
    struct health known;
    struct health observed;
    struct health merged;
    health_init(&known, nullptr);
    health_find_or_add_patch(&known, 1, 0)->blocked = true;
    health_find_or_add_patch(&known, 2, 1);
    health_init(&observed, nullptr);
    health_find_or_add_patch(&observed, 1, 0)->confirmed = true;
    health_find_or_add_patch(&observed, 2, 0)->blocked = true;
    plan_merge_health(&known.message, &observed.message, &merged);
    assert_true(health_find_patch(&merged.message, 1)->blocked);
    assert_false(health_find_patch(&merged.message, 2)->blocked);
    assert_int_equal(health_find_patch(&merged.message, 2)->unblock_generation, 1);
}

RUN_TESTS(cmocka_unit_test(every_scenario_converges_on_the_expected_patch),
          cmocka_unit_test(an_app_cannot_clear_a_block_or_undo_an_unblock))
