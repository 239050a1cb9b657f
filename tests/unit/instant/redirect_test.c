/* Runs the thunks of each processor. ART's first argument register is also C's. */
#include <unistd.h>

#include "redirect.h"
#include "thunks.h"
#include "unit.h"

struct method {
    uint32_t flags;
    int value;
    int (*entry)(struct method *self, int a, int b, int c);
};

constexpr int INTERPRETED = 10000;
constexpr uint32_t DONT_COMPILE = 0x02000000;

static int run_compiled(struct method *self, int a, int b, int c)
{
    return self->value + a - b + c;
}

static int run_interpreted(struct method *self, int a, int b, int c)
{
    return INTERPRETED + run_compiled(self, a, b, c);
}

static int call_method(struct method *method)
{
    return __atomic_load_n(&method->entry, __ATOMIC_SEQ_CST)(method, 1, 3, 2);
}

TEST(redirections_switch_atomically_and_stay_pinned)
{
    static struct method targets[THUNK_COUNT], substitutes[THUNK_COUNT];
    static struct method caller = {0, 7, run_compiled};
    static struct redirection redirections[THUNK_COUNT];
    struct art_layout layout = {offsetof(struct method, flags), offsetof(struct method, entry),
                                (void *)run_interpreted, 34};
    struct error error;
    assert_true(redirect_prepare(&layout, &error));
    for (int i = 0; i < THUNK_COUNT; i++) {
        targets[i] = (struct method){0, i, run_compiled};
        substitutes[i] = (struct method){0, -i, run_compiled};
        redirections[i] = (struct redirection){(char *)&targets[i], (char *)&substitutes[i]};
    }
    assert_true(redirect_set_methods(redirections, THUNK_COUNT, &error));
    for (int i = 0; i < THUNK_COUNT; i++)
        assert_int_equal(call_method(&targets[i]), -i);

    /* No thunk is free, so the call fails and changes nothing. */
    redirections[0] = (struct redirection){(char *)&caller, (char *)&substitutes[0]};
    assert_false(redirect_set_methods(redirections, 2, &error));
    assert_int_equal(call_method(&caller), 7);
    assert_int_equal(call_method(&targets[2]), -2);

    redirections[0].substitute = nullptr;
    assert_true(redirect_set_methods(redirections, 2, &error));
    assert_int_equal(call_method(&caller), INTERPRETED + 7);
    assert_int_equal(caller.flags, DONT_COMPILE);
    assert_int_equal(call_method(&targets[2]), INTERPRETED + 2);

    /* ART overwrites the entry point when a compilation ends. */
    __atomic_store_n(&targets[1].entry, run_compiled, __ATOMIC_SEQ_CST);
    for (int waited = 0; waited < 10000 && call_method(&targets[1]) != -1; waited++)
        usleep(1000);
    assert_int_equal(call_method(&targets[1]), -1);

    redirect_restore_methods();
    assert_int_equal(call_method(&targets[1]), INTERPRETED + 1);
    assert_int_equal(caller.flags, 0);
}

RUN_TESTS(cmocka_unit_test(redirections_switch_atomically_and_stay_pinned))
