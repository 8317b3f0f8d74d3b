/* Writes that a helper makes while the disk lags. */
#include <errno.h>

#include "storage/log_private.h"
#include "tests/unit/storage/coarse_clock.h"
#include "tests/unit/storage/log_rig.h"

static struct executor writes;

static void create(bool lagging)
{
    writes = rig.files;
    rig.host->options.writes = &writes;
    rig_create();
    rig_fill(1);
    rig_finish(NULL);
    log_host_set_limits(rig.host, (struct log_limits){UINT64_MAX, UINT64_MAX, lagging});
}

static int try_append(bool durable)
{
    struct log_appended appended;
    return log_append(rig.log, rig_batch(RIG_BATCH_BYTES, rig.now_ms), durable, rig.now_ms,
                      &appended);
}

static void take_a_second(void)
{
    coarse_seconds++;
}

static bool writes_inline(void)
{
    rig_fill(1);
    bool is_written = rig.offsets->written == rig.offsets->next;
    rig_finish(NULL);
    return is_written;
}

RIG_TEST(a_stall_moves_writes_to_a_helper_until_a_later_one_is_quick)
{
    create(false);
    assert_true(writes_inline());
    disk_spy.before_change = take_a_second;
    assert_true(writes_inline());
    disk_spy.before_change = NULL;
    assert_true(rig_logged("the disk is slow: a write to"));
    assert_false(writes_inline());
    coarse_seconds += 60;
    assert_false(writes_inline());
    assert_true(writes_inline());
    rig_expect_records_to(6);
}

RIG_TEST(the_helper_writes_a_copy_while_appends_wait_and_reads_do_not)
{
    create(true);
    uint8_t *batch = rig_batch(RIG_BATCH_BYTES, rig.now_ms);
    rig_append(batch, false);
    memset(batch, 0, RIG_BATCH_BYTES);
    assert_int_equal(try_append(false), LOG_WAIT);
    rig_expect_records_to(1);
    int changes = rig.changes;
    rig_finish(&writes);
    assert_true(rig.changes > changes);
    rig_expect_records_to(2);
}

RIG_TEST(a_flush_that_starts_beside_a_write_neither_covers_nor_shows_it)
{
    create(true);
    for (int i = 0; i < 2; i++) {
        rig_append(rig_batch(RIG_BATCH_BYTES, rig.now_ms), true);
        rig_finish(&writes);
    }
    rig_append(rig_batch(RIG_BATCH_BYTES, rig.now_ms), true);
    rig_finish(&rig.flushes);
    assert_int_equal(rig.offsets->durable, 3);
    rig_finish(&writes);
    assert_int_equal(rig.offsets->written, 4);
    assert_int_equal(rig.offsets->high_watermark, 3);
    rig_finish(&rig.flushes);
    assert_int_equal(rig.offsets->durable, 4);
    rig_expect_records_to(4);
}

RIG_TEST(a_roll_ends_after_the_write_to_the_old_segment)
{
    create(true);
    while (try_append(false) == ERR_NONE)
        continue;
    rig_finish(&rig.files);
    assert_int_equal(rig.log->segment_count, 1);
    assert_int_equal(rig_job_count(&writes), 1);
    rig_finish(NULL);
    rig_fill(2);
    rig_close();
    rig_open();
    assert_int_equal(rig.log->segment_count, 2);
    rig_expect_records_to(12);
}

RIG_TEST(a_write_that_fails_on_the_helper_takes_the_log_offline)
{
    create(true);
    rig_fill(1);
    disk_spy.write_failure = EIO;
    rig_finish(NULL);
    assert_true(log_is_offline(rig.log));
    assert_int_equal(rig.offsets->next, 1);
    assert_true(rig_logged("0.log: Input/output error"));
}

RIG_TEST(a_flush_may_fail_while_the_helper_writes)
{
    create(true);
    rig_append(rig_batch(RIG_BATCH_BYTES, rig.now_ms), true);
    rig_finish(&writes);
    rig_fill(1);
    disk_spy.flush_failure = EIO;
    rig_finish(&rig.flushes);
    rig_finish(NULL);
    assert_true(log_is_offline(rig.log));
    assert_int_equal(rig.offsets->written, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_stall_moves_writes_to_a_helper_until_a_later_one_is_quick),
        rig_test(the_helper_writes_a_copy_while_appends_wait_and_reads_do_not),
        rig_test(a_flush_that_starts_beside_a_write_neither_covers_nor_shows_it),
        rig_test(a_roll_ends_after_the_write_to_the_old_segment),
        rig_test(a_write_that_fails_on_the_helper_takes_the_log_offline),
        rig_test(a_flush_may_fail_while_the_helper_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
