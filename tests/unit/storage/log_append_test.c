/* Tests of appending, preallocating and rolling. */
#include "tests/unit/storage/log_rig.h"

#include <errno.h>

enum { MINUTE_MS = 60 * 1000, HOUR_MS = 60 * MINUTE_MS };

static struct log_appended appended;

static int try_append(uint32_t bytes)
{
    return log_append(rig.log, rig_batch(bytes, rig.now_ms), false, rig.now_ms, &appended);
}

static void queue_many(int count)
{
    for (int i = 0; i < count; i++)
        assert_int_equal(rig_queue(rig.log, rig_batch(RIG_BATCH_BYTES, 1), false, &appended), 0);
}

RIG_TEST(a_new_log_is_an_empty_folder_until_its_first_append)
{
    rig_create();
    assert_int_equal(disk_spy.file_flushes + disk_spy.folder_flushes, 0);
    assert_int_equal(rig_open_descriptors(), 0);
    assert_int_equal(rig_segment_size(0), -1);
    assert_int_equal(try_append(RIG_BATCH_BYTES), LOG_WAIT);
    assert_int_equal(rig.offsets->next, 0);
    rig_finish(&rig.files);
    assert_int_equal(rig.changes, 1);
    assert_int_equal(try_append(RIG_BATCH_BYTES), ERR_NONE);
    log_write(rig.log);
}

RIG_TEST(a_folder_that_exists_is_not_taken_for_a_new_log)
{
    rig_create();
    assert_null(log_create(rig.path, &rig.config, &rig.error));
    assert_non_null(strstr(rig.error.text, "topic-0: File exists"));
}

RIG_TEST(a_closed_segment_is_exactly_the_stamped_batches)
{
    rig.leader_epoch = 7;
    rig_create();
    uint8_t *first = rig_batch_from((struct batch_producer){.id = 1}, 3);
    uint8_t *second = rig_batch(RIG_BATCH_BYTES, 5);
    assert_int_equal(rig_append(first, false).next_offset, 3);
    assert_int_equal(rig_append(second, false).max_timestamp, 5);
    assert_int_equal(batch_base_offset(second), 3);
    assert_int_equal(batch_leader_epoch(second), 7);
    rig_close();

    char *contents;
    size_t length;
    assert_true(g_file_get_contents(disk_path(rig.path, "00000000000000000000.log").text, &contents,
                                    &length, NULL));
    assert_int_equal(length, batch_size(first) + batch_size(second));
    assert_memory_equal(contents, first, batch_size(first));
    assert_memory_equal(contents + batch_size(first), second, batch_size(second));
    g_free(contents);
}

RIG_TEST(a_queue_takes_one_write_unless_it_is_longer_than_the_kernel_allows)
{
    rig.config.segment_bytes = MIB;
    rig_create();
    queue_many(IOV_MAX);
    assert_int_equal(rig.offsets->written, 0);
    log_write(rig.log);
    assert_int_equal(disk_spy.writes, 1);
    queue_many(IOV_MAX + 1);
    log_write(rig.log);
    assert_int_equal(disk_spy.writes, 3);
    rig_expect_records_to(2 * IOV_MAX + 1);
}

RIG_TEST(a_short_write_is_continued)
{
    rig_create();
    disk_spy.max_write_bytes = 33;
    queue_many(5);
    log_write(rig.log);
    rig_expect_records_to(5);
}

RIG_TEST(a_batch_may_fill_a_segment_but_not_exceed_it)
{
    rig_create();
    assert_int_equal(try_append(RIG_SEGMENT_BYTES + 1), ERR_RECORD_LIST_TOO_LARGE);
    rig_append(rig_batch(RIG_SEGMENT_BYTES, 1), false);
    assert_int_equal(rig_segment_size(0), RIG_SEGMENT_BYTES);
}

RIG_TEST(a_roll_writes_the_queue_to_the_old_segment_and_trims_it_later)
{
    rig_create();
    queue_many(9);
    rig_append(rig_batch(2 * RIG_BATCH_BYTES, 1), false);
    assert_int_equal(rig_segment_size(0), RIG_SEGMENT_BYTES);
    rig_finish(NULL);
    assert_int_equal(rig_segment_size(0), 9 * RIG_BATCH_BYTES);
    assert_int_equal(rig_segment_size(9), RIG_SEGMENT_BYTES);
    rig_expect_records_to(10);
}

RIG_TEST(a_segment_rolls_before_relative_offsets_overflow)
{
    rig_create();
    uint8_t *wide = rig_batch(RIG_BATCH_BYTES, 1);
    store_be32(wide + BATCH_LAST_OFFSET_DELTA, INT32_MAX - 1);
    batch_update_crc(wide);
    rig_append(wide, false);
    rig_fill(2);
    assert_int_equal(rig_segment_size(INT32_MAX), -1);
    assert_true(rig_segment_size(INT64_C(1) + INT32_MAX) > 0);
    rig_abandon();
    rig_open();
    rig_expect_records_to(INT64_C(2) + INT32_MAX);
}

static bool rolls(int64_t timestamp)
{
    return rig_segment_size(rig_append(rig_batch(RIG_BATCH_BYTES, timestamp), false).base_offset) >
           0;
}

RIG_TEST(the_brokers_clock_rolls_a_segment_whatever_its_timestamps_and_across_a_restart)
{
    rig.config.segment_ms = HOUR_MS;
    rig_create();
    assert_true(rolls(INT64_MAX));
    rig_close();
    rig_open();
    rig.now_ms += HOUR_MS;
    assert_false(rolls(-1));
    rig.now_ms++;
    assert_true(rolls(-1));
}

RIG_TEST(old_records_are_sealed_off_from_new_ones_but_bad_timestamps_cause_no_storm)
{
    rig.config.segment_ms = HOUR_MS;
    rig_create();
    assert_true(rolls(0));
    assert_false(rolls(2 * HOUR_MS));
    assert_false(rolls(rig.now_ms));
    rig.now_ms += MINUTE_MS;
    assert_true(rolls(rig.now_ms));
    rig.now_ms += MINUTE_MS;
    assert_false(rolls(INT64_MAX));
    assert_false(rolls(INT64_MIN));
}

RIG_TEST(jitter_brings_rolls_forward_by_different_amounts)
{
    enum { STEP_MS = HOUR_MS / 20 };
    rig.config.segment_ms = 2 * HOUR_MS;
    rig.config.segment_jitter_ms = HOUR_MS;
    rig.config.segment_bytes = MIB;
    rig_create();
    rolls(-1);
    int64_t shortest_ms = INT64_MAX, longest_ms = 0;
    for (int segment = 0; segment < 20; segment++) {
        int64_t start_ms = rig.now_ms;
        do
            rig.now_ms += STEP_MS;
        while (!rolls(-1));
        shortest_ms = least(shortest_ms, rig.now_ms - start_ms);
        longest_ms = greatest(longest_ms, rig.now_ms - start_ms);
    }
    assert_in_range(shortest_ms, HOUR_MS, longest_ms - 1);
    assert_true(longest_ms <= 2 * HOUR_MS + STEP_MS);
}

RIG_TEST(a_quiet_log_allocates_little)
{
    rig.config.segment_bytes = GIB;
    rig_create();
    for (int i = 0; i < 200; i++, rig.now_ms += 1000) {
        rig_append(rig_batch(KIB, 1), false);
        rig_finish(NULL);
        assert_in_range(rig_segment_size(0) - log_size(rig.log), 1, 48 * KIB);
    }
}

RIG_TEST(a_fast_writer_gets_growing_steps_and_stays_behind_them)
{
    enum { BATCH_BYTES = 4 * KIB, BATCHES = 2000 };
    rig.config.segment_bytes = GIB;
    rig_create();
    uint8_t *batch = rig_batch(BATCH_BYTES, 1);
    rig_append(batch, false);
    for (int i = 1; i < BATCHES; i++) {
        assert_int_equal(log_append(rig.log, batch, false, rig.now_ms, &appended), ERR_NONE);
        log_write(rig.log);
        assert_true(rig_segment_size(0) >= (int64_t)log_size(rig.log));
        if (i % 2 == 0)
            rig_finish(&rig.files);
    }
    assert_in_range(disk_spy.allocations, 2, 10);
}

static void expect_refusals(void)
{
    assert_int_equal(try_append(RIG_BATCH_BYTES), ERR_KAFKA_STORAGE_ERROR);
    assert_int_equal(try_append(RIG_BATCH_BYTES), ERR_KAFKA_STORAGE_ERROR);
}

RIG_TEST(a_failed_roll_fails_all_who_waited_and_the_next_append_tries_again)
{
    rig_create();
    rig_fill(10);
    disk_spy.max_file_bytes = 0;
    assert_int_equal(try_append(RIG_BATCH_BYTES), LOG_WAIT);
    rig.on_change = expect_refusals;
    rig_finish_one(&rig.files);
    rig.on_change = NULL;
    assert_true(rig_logged("00000000000000000010.log: No space left on device"));
    assert_int_equal(rig_segment_size(10), -1);
    assert_false(log_is_offline(rig.log));
    rig_expect_records_to(10);

    disk_spy.max_file_bytes = UINT64_MAX;
    rig_fill(1);
    rig_expect_records_to(11);
}

RIG_TEST(the_last_space_on_a_disk_is_used_and_writes_resume_when_there_is_more)
{
    rig.config.segment_bytes = GIB;
    disk_spy.max_file_bytes = 50 * KIB;
    rig_create();
    for (int i = 0; i < 50; i++)
        rig_append(rig_batch(KIB, 1), false);
    uint8_t *batch = rig_batch_from((struct batch_producer){.id = 1}, 1);
    for (int i = 0; i < 2; i++)
        assert_int_equal(rig_queue(rig.log, batch, false, &appended), ERR_KAFKA_STORAGE_ERROR);
    assert_int_equal(rig.offsets->next, 50);

    disk_spy.max_file_bytes = UINT64_MAX;
    assert_false(rig_append(batch, false).duplicate);
    rig_expect_records_to(51);
}

RIG_TEST(a_failed_write_takes_the_log_offline_for_good)
{
    rig_create();
    rig_fill(2);
    disk_spy.write_failure = EIO;
    int changes = rig.changes;
    rig_fill(1);
    disk_spy.write_failure = 0;
    assert_true(log_is_offline(rig.log));
    assert_int_equal(rig.changes, changes + 1);
    assert_int_equal(rig.offsets->written, 2);
    assert_true(rig_logged("error: cannot write to"));
    expect_refusals();
    assert_int_equal(rig_read(0, MIB, &(struct log_read){}), ERR_KAFKA_STORAGE_ERROR);
    assert_int_equal(log_find_time(rig.log, 0, &(struct log_found){}), ERR_KAFKA_STORAGE_ERROR);
    rig_abandon();
    rig_open();
    rig_expect_records_to(2);
}

RIG_TEST(a_busy_log_writes_zeros_ahead_but_not_before_a_flush_and_keeps_none)
{
    enum { BATCH_BYTES = 10000, BATCHES = 400 };
    rig.config.segment_bytes = 64 * MIB;
    rig_create();
    for (int durable = 0; durable <= 1; durable++) {
        disk_spy.written_bytes = 0;
        for (int i = 0; i < BATCHES; i++)
            rig_append(rig_batch(BATCH_BYTES, 1), durable);
        assert_int_equal(disk_spy.written_bytes > BATCHES * BATCH_BYTES, !durable);
    }
    rig_abandon();
    rig_open();
    rig_expect_records_to(2 * BATCHES);
    assert_int_equal(rig_segment_size(0), 2 * BATCHES * BATCH_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_new_log_is_an_empty_folder_until_its_first_append),
        rig_test(a_folder_that_exists_is_not_taken_for_a_new_log),
        rig_test(a_closed_segment_is_exactly_the_stamped_batches),
        rig_test(a_queue_takes_one_write_unless_it_is_longer_than_the_kernel_allows),
        rig_test(a_short_write_is_continued),
        rig_test(a_batch_may_fill_a_segment_but_not_exceed_it),
        rig_test(a_roll_writes_the_queue_to_the_old_segment_and_trims_it_later),
        rig_test(a_segment_rolls_before_relative_offsets_overflow),
        rig_test(the_brokers_clock_rolls_a_segment_whatever_its_timestamps_and_across_a_restart),
        rig_test(old_records_are_sealed_off_from_new_ones_but_bad_timestamps_cause_no_storm),
        rig_test(jitter_brings_rolls_forward_by_different_amounts),
        rig_test(a_quiet_log_allocates_little),
        rig_test(a_fast_writer_gets_growing_steps_and_stays_behind_them),
        rig_test(a_busy_log_writes_zeros_ahead_but_not_before_a_flush_and_keeps_none),
        rig_test(a_failed_roll_fails_all_who_waited_and_the_next_append_tries_again),
        rig_test(the_last_space_on_a_disk_is_used_and_writes_resume_when_there_is_more),
        rig_test(a_failed_write_takes_the_log_offline_for_good),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
