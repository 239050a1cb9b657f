#include "unit.h"

#include "staging/health.h"

static struct attempt begin_attempt(struct health *health, uint64_t number)
{
    return (struct attempt){number, 0, health_find_or_add_patch(health, number, 0)->crashes, false};
}

static void record_failures(struct health *health, uint64_t number, enum failure failure, int count)
{
    for (int i = 0; i < count; i++) {
        struct attempt attempt = begin_attempt(health, number);
        health_record_failure(health, &attempt, failure, "boom");
    }
}

static void record_good_start(struct health *health, uint64_t number)
{
    struct attempt attempt = begin_attempt(health, number);
    health_record_confirmation(health, &attempt);
    health_record_good_start(health, &attempt);
}

static bool is_blocked(struct health *health, uint64_t number)
{
    return health_find_or_add_patch(health, number, 0)->blocked;
}

TEST(crashes_and_hangs_add_up)
{
    struct health health;
    health_init(&health, nullptr);
    record_failures(&health, 1, FAILURE_CRASH, 1);
    record_failures(&health, 1, FAILURE_UNFINISHED, 1);
    assert_false(is_blocked(&health, 1));
    record_failures(&health, 1, FAILURE_CRASH, 1);
    assert_true(is_blocked(&health, 1));
}

TEST(a_fallback_that_never_worked_is_blocked_too)
{
    struct health health;
    health_init(&health, nullptr);
    record_failures(&health, 2, FAILURE_CRASH, 3);
    record_failures(&health, 1, FAILURE_CRASH, 3);
    assert_true(is_blocked(&health, 2) && is_blocked(&health, 1));
    record_failures(&health, 0, FAILURE_CRASH, 3);
    assert_false(is_blocked(&health, 2) || is_blocked(&health, 1) || is_blocked(&health, 0));
}

TEST(a_fallback_that_fails_differently_lifts_no_block)
{
    struct health health;
    health_init(&health, nullptr);
    record_failures(&health, 1, FAILURE_CRASH, 3);
    record_failures(&health, 0, FAILURE_UNFINISHED, 9);
    assert_true(is_blocked(&health, 1));
}

TEST(an_exemption_lasts_until_the_next_good_start)
{
    struct health health;
    health_init(&health, nullptr);
    record_failures(&health, 1, FAILURE_CRASH, 3);
    record_failures(&health, 0, FAILURE_CRASH, 3);
    record_failures(&health, 1, FAILURE_CRASH, 9);
    assert_false(is_blocked(&health, 1));
    record_good_start(&health, 1);
    record_failures(&health, 1, FAILURE_CRASH, 3);
    assert_true(is_blocked(&health, 1));
}

static void prove_patch(struct health *health, uint64_t number)
{
    for (int i = 0; i < GOOD_STARTS_TO_PROVE; i++)
        record_good_start(health, number);
}

TEST(kills_do_not_add_to_the_failures_of_a_proven_patch)
{
    struct health health;
    health_init(&health, nullptr);
    prove_patch(&health, 1);
    record_failures(&health, 1, FAILURE_HANG, 1);
    record_failures(&health, 1, FAILURE_UNFINISHED, 20);
    record_failures(&health, 1, FAILURE_CRASH, 1);
    assert_false(is_blocked(&health, 1));
    record_failures(&health, 1, FAILURE_HANG, 1);
    assert_true(is_blocked(&health, 1));
}

TEST(kills_of_a_proven_fallback_lift_a_block_that_kills_caused)
{
    struct health health;
    health_init(&health, nullptr);
    prove_patch(&health, 1);
    record_failures(&health, 2, FAILURE_UNFINISHED, 3);
    record_failures(&health, 1, FAILURE_UNFINISHED, 2);
    assert_true(is_blocked(&health, 2));
    record_failures(&health, 1, FAILURE_UNFINISHED, 1);
    assert_false(is_blocked(&health, 2) || is_blocked(&health, 1));
}

TEST(a_confirmed_instant_patch_is_blocked_by_the_third_failure_to_apply)
{
    struct health health;
    health_init(&health, nullptr);
    record_good_start(&health, 1);
    for (int i = 0; i < FAILED_STARTS_TO_BLOCK; i++) {
        assert_false(is_blocked(&health, 1));
        struct attempt attempt = begin_attempt(&health, 1);
        health_record_instant_failure(&health, &attempt, "self-test");
    }
    assert_true(is_blocked(&health, 1));
}

TEST(a_start_from_before_an_unblock_is_ignored)
{
    struct health health;
    health_init(&health, nullptr);
    struct attempt attempt = begin_attempt(&health, 1);
    health_find_or_add_patch(&health, 1, 1);
    health_record_failure(&health, &attempt, FAILURE_CRASH, "late");
    assert_int_equal(health_find_or_add_patch(&health, 1, 1)->crashes, 0);
}

TEST(the_lowest_patch_number_is_evicted)
{
    struct health health;
    health_init(&health, nullptr);
    for (uint64_t number = 0; number <= 100; number++)
        record_good_start(&health, number);
    assert_int_equal(health.message.n_patches, MAX_HEALTH_PATCHES);
    assert_non_null(health_find_patch(&health.message, 0));
    assert_non_null(health_find_patch(&health.message, 102 - MAX_HEALTH_PATCHES));
    assert_null(health_find_patch(&health.message, 101 - MAX_HEALTH_PATCHES));
}

RUN_TESTS(cmocka_unit_test(crashes_and_hangs_add_up),
          cmocka_unit_test(a_fallback_that_never_worked_is_blocked_too),
          cmocka_unit_test(a_fallback_that_fails_differently_lifts_no_block),
          cmocka_unit_test(an_exemption_lasts_until_the_next_good_start),
          cmocka_unit_test(kills_do_not_add_to_the_failures_of_a_proven_patch),
          cmocka_unit_test(kills_of_a_proven_fallback_lift_a_block_that_kills_caused),
          cmocka_unit_test(a_confirmed_instant_patch_is_blocked_by_the_third_failure_to_apply),
          cmocka_unit_test(a_start_from_before_an_unblock_is_ignored),
          cmocka_unit_test(the_lowest_patch_number_is_evicted))
