/* Tests of the histogram of delays. */
#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "perf/delays.h"

#include <cmocka.h>

static int compare(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void percentiles_are_within_the_stated_error_at_every_scale(void **)
{
    static uint64_t values[10000];
    static struct delays delays;
    const size_t count = count_of(values);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < count; i++) {
        values[i] = (uint64_t)exp2(g_rand_double_range(random, 0, 63));
        delays_add(&delays, values[i]);
    }
    qsort(values, count, sizeof values[0], compare);

    for (size_t i = 0; i < count; i += 7) {
        uint64_t found = delays_percentile_ns(&delays, ((double)i + 0.5) / (double)count);
        assert_in_range(found, values[i] - values[i] / 250, values[i] + values[i] / 250);
    }
    assert_int_equal(delays.max_ns, values[count - 1]);
}

static void small_delays_are_exact_and_the_extremes_fit(void **)
{
    static struct delays delays;
    assert_int_equal(delays_percentile_ns(&delays, 0.5), 0);
    for (uint64_t delay_ns = 0; delay_ns < 99; delay_ns++)
        delays_add(&delays, delay_ns);
    delays_add(&delays, UINT64_MAX);
    assert_int_equal(delays_percentile_ns(&delays, 0), 0);
    assert_int_equal(delays_percentile_ns(&delays, 0.5), 49);
    assert_int_equal(delays_percentile_ns(&delays, 0.99), 98);
    assert_true(delays_percentile_ns(&delays, 1) > UINT64_MAX - UINT64_MAX / 250);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_within_the_stated_error_at_every_scale),
        cmocka_unit_test(small_delays_are_exact_and_the_extremes_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
