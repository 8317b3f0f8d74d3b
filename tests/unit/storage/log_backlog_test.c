/* Write-back by bytes, and pushing back on producers. Amounts are counted in batches. */
#include <errno.h>

#include "storage/log_private.h"
#include "tests/unit/storage/coarse_clock.h"
#include "tests/unit/storage/log_rig.h"

enum { LIMIT = 120, STEADY = LIMIT / 6, AMPLE = 1000000 };

static void set_limits(uint64_t unflushed, uint64_t unrecorded)
{
    log_host_set_limits(rig.host,
                        (struct log_limits){.unflushed_bytes = unflushed * RIG_BATCH_BYTES,
                                            .unrecorded_bytes = unrecorded * RIG_BATCH_BYTES});
}

static void create(uint64_t unflushed, uint64_t unrecorded)
{
    rig.config.segment_bytes = MIB;
    set_limits(unflushed, unrecorded);
    rig_create();
}

static struct log *another_log(int number)
{
    struct log *first = rig.log;
    g_autofree char *path = g_strdup_printf("%s/other-%d", rig.root, number);
    rig_attach(log_create(path, &rig.config, &rig.error));
    struct log *other = rig.log;
    rig.log = first;
    rig.offsets = log_offsets(first);
    return other;
}

static void drop(struct log *other)
{
    struct log *first = rig.log;
    rig_detach(other);
    log_abandon(other);
    rig.log = first;
}

static void append_to(struct log *log)
{
    struct log_appended appended;
    assert_int_equal(rig_queue(log, rig_batch(RIG_BATCH_BYTES, rig.now_ms), false, &appended),
                     ERR_NONE);
    log_write(log);
}

/* Returns how many are then unflushed. */
static int64_t fill_until_pushed_back(void)
{
    for (int i = 0; !log_pushes_back(rig.log); i++) {
        assert_true(i <= LIMIT);
        rig_fill(1);
    }
    return rig.offsets->next - rig.offsets->durable;
}

RIG_TEST(a_burst_is_left_alone_until_it_nears_the_limit_and_waits_beyond_it)
{
    create(LIMIT, AMPLE);
    rig_fill(LIMIT * 3 / 4 - 1);
    assert_int_equal(rig_job_count(&rig.flushes), 0);
    rig_fill(1);
    assert_int_equal(rig_job_count(&rig.flushes), 1);
    assert_true(fill_until_pushed_back() <= LIMIT + 1);
    rig_finish(NULL);
    assert_false(log_pushes_back(rig.log));
}

RIG_TEST(steady_writing_gets_a_sixth_and_a_pause_earns_a_new_burst)
{
    create(LIMIT, AMPLE);
    for (int i = 0; i < 12; i++) {
        fill_until_pushed_back();
        coarse_seconds += 10; /* a slow flush is no pause */
        rig_finish_one(&rig.flushes);
    }
    assert_int_equal(fill_until_pushed_back(), STEADY + 1);
    rig_finish(NULL);
    coarse_seconds += 2;
    rig_fill(LIMIT / 2);
    assert_int_equal(rig_job_count(&rig.flushes), 0);
}

RIG_TEST(a_burst_ends_after_three_seconds)
{
    create(LIMIT, AMPLE);
    rig_fill(STEADY);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(rig_job_count(&rig.flushes), 0);
        coarse_seconds++;
        rig_fill(1);
    }
    assert_int_equal(rig_job_count(&rig.flushes), 1);
}

RIG_TEST(a_quiet_log_is_not_flushed_for_a_busy_one_but_waits_and_is_woken)
{
    create(LIMIT, AMPLE);
    struct log *quiet = another_log(0);
    append_to(quiet);
    fill_until_pushed_back();
    assert_true(log_pushes_back(quiet));
    rig_finish(NULL);
    assert_true(list_is_empty(&quiet->backlog_link));
    assert_int_equal(log_offsets(quiet)->durable, 0);
    drop(quiet);
}

RIG_TEST(a_log_that_goes_offline_holds_up_no_other)
{
    create(LIMIT, AMPLE);
    struct log *other = another_log(0);
    fill_until_pushed_back();
    assert_true(log_pushes_back(other));
    disk_spy.flush_failure = EIO;
    rig_finish(NULL);
    assert_true(list_is_empty(&other->backlog_link));
    assert_false(log_pushes_back(other));
    drop(other);
}

RIG_TEST(checkpoints_come_by_bytes_and_one_that_fails_holds_nobody_up)
{
    create(AMPLE, LIMIT);
    assert_int_equal(fill_until_pushed_back(), LIMIT + 1);
    rig_finish(&rig.flushes);
    assert_true(log_pushes_back(rig.log));
    rig_finish(NULL);
    assert_false(log_pushes_back(rig.log));
    assert_int_equal(rig_count_files("checkpoint"), 1);

    fill_until_pushed_back();
    disk_spy.write_failure = ENOSPC;
    rig_finish(NULL);
    assert_true(rig_logged("the next checkpoint tries again"));
    assert_false(log_pushes_back(rig.log));
}

RIG_TEST(random_writers_stay_within_the_limits_and_never_wait_for_nothing)
{
    enum { LOGS = 24, STEPS = 4000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    create(LIMIT, 2 * LIMIT);
    struct log *logs[LOGS];
    for (int i = 0; i < LOGS; i++)
        logs[i] = another_log(i);
    for (int step = 0; step < STEPS; step++) {
        struct log *log = logs[g_rand_int_range(random, 0, g_rand_int_range(random, 1, LOGS + 1))];
        coarse_seconds += g_rand_int_range(random, 0, 200) == 0;
        if (log_pushes_back(log)) {
            assert_true(rig_job_count(NULL) > 0);
            rig_step(g_rand_int_range(random, 0, (int)rig_job_count(NULL)));
        } else {
            append_to(log);
        }
        int64_t unflushed = 0, unrecorded = 0;
        for (int i = 0; i < LOGS; i++) {
            unflushed += logs[i]->offsets.next - logs[i]->flushed_offset;
            unrecorded += logs[i]->offsets.next - logs[i]->recorded_offset;
        }
        assert_true(unflushed <= LIMIT + 1 && unrecorded <= 2 * LIMIT + 1);
    }
    for (int i = 0; i < LOGS; i++)
        drop(logs[i]);
    assert_int_equal(rig.host->backlog.unflushed.owed + rig.host->backlog.unrecorded.owed, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_burst_is_left_alone_until_it_nears_the_limit_and_waits_beyond_it),
        rig_test(steady_writing_gets_a_sixth_and_a_pause_earns_a_new_burst),
        rig_test(a_burst_ends_after_three_seconds),
        rig_test(a_quiet_log_is_not_flushed_for_a_busy_one_but_waits_and_is_woken),
        rig_test(a_log_that_goes_offline_holds_up_no_other),
        rig_test(checkpoints_come_by_bytes_and_one_that_fails_holds_nobody_up),
        rig_test(random_writers_stay_within_the_limits_and_never_wait_for_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
