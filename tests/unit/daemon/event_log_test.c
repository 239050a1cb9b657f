#include "scratch.h"

#include "server/peer.h"

static void count_event(void *context, Patchd__LogEntry *entry)
{
    size_t *counts = context;
    counts[text_equal(entry->event, "operator")]++;
}

TEST(an_app_with_the_system_uid_does_not_limit_an_operator_with_that_uid)
{
    constexpr size_t EVENT_COUNT = 120;
    struct error error;
    struct scratch scratch = scratch_create();
    struct daemon daemon = {.store = store_open(scratch.path, &error)};
    assert_non_null(daemon.store);
    const struct peer operator_peer = {SYSTEM_UID, true};
    const struct peer app_peer = {SYSTEM_UID, false};
    for (size_t i = 0; i < EVENT_COUNT; i++)
        event_log_add(&daemon, peer_make_event(&operator_peer, "operator", "", 0), "%zu", i);
    for (size_t i = 0; i < EVENT_COUNT; i++)
        event_log_add(&daemon, peer_make_event(&app_peer, "app", "", 0), "%zu", i);
    size_t counts[2] = {};
    assert_ok(store_visit_events(daemon.store, count_event, counts, &error));
    assert_in_range(counts[0], 50, 99);
    assert_int_equal(counts[1], EVENT_COUNT);
    array_free(&daemon.log_rate_limiters);
    store_close(daemon.store);
    scratch_remove(&scratch);
}

RUN_TESTS(cmocka_unit_test(an_app_with_the_system_uid_does_not_limit_an_operator_with_that_uid))
