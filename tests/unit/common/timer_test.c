/* Tests of the heap of timers. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include "common/timer.h"

#include <cmocka.h>

enum { TIMERS = 200 };

static struct timers timers;
static uint64_t last_deadline_ns;

static void check_order(struct timer *timer)
{
    assert_false(timer_is_running(timer));
    assert_true(timer->deadline_ns >= last_deadline_ns);
    last_deadline_ns = timer->deadline_ns;
}

static void timers_expire_in_order_however_they_are_started_moved_and_stopped(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct timer all[TIMERS];
    uint64_t model_ns[TIMERS];
    for (int i = 0; i < TIMERS; i++) {
        all[i] = (struct timer){.expired = check_order};
        model_ns[i] = NEVER_NS;
    }
    for (uint64_t now_ns = 0; now_ns < 20000; now_ns += 4) {
        for (int change = 0; change < 4; change++) {
            int i = g_rand_int_range(random, 0, TIMERS);
            model_ns[i] = change ? now_ns + g_rand_int_range(random, 0, 500) : NEVER_NS;
            if (change)
                timer_start(&timers, &all[i], model_ns[i]);
            else
                timer_stop(&timers, &all[i]);
        }
        int due = 0;
        uint64_t next_ns = NEVER_NS;
        for (int i = 0; i < TIMERS; i++) {
            if (model_ns[i] <= now_ns) {
                model_ns[i] = NEVER_NS;
                due++;
            }
            next_ns = least(next_ns, model_ns[i]);
        }
        assert_int_equal(timers_run(&timers, now_ns), due);
        assert_int_equal(timers_next_ns(&timers), next_ns);
    }
    timers_release(&timers);
}

static void restart(struct timer *timer)
{
    timer_start(&timers, timer, 0);
}

static void a_timer_that_keeps_restarting_cannot_hold_up_the_loop(void **)
{
    struct timer timer = {.expired = restart};
    restart(&timer);
    assert_in_range(timers_run(&timers, 1), 1, 1000);
    assert_true(timer_is_running(&timer));
    timer_stop(&timers, &timer);
    assert_int_equal(timers_next_ns(&timers), NEVER_NS);
    timers_release(&timers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_expire_in_order_however_they_are_started_moved_and_stopped),
        cmocka_unit_test(a_timer_that_keeps_restarting_cannot_hold_up_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
