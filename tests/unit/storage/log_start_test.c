/* Moving the start, by retention and by request; and the checkpoints and settings around that. */
#include "tests/unit/storage/log_rig.h"

#include <errno.h>

#include "common/checksum.h"

enum { HOUR_MS = 60 * 60 * 1000 };

static void create_with_retention(int64_t ms, int64_t bytes)
{
    rig.config.retention = (struct log_retention){.enabled = true, .ms = ms, .bytes = bytes};
    rig_create();
}

static int64_t start_after_check(void)
{
    rig_expire();
    rig_finish(NULL);
    return rig.offsets->start;
}

static int64_t file_size(int64_t base_offset, const char *suffix)
{
    return disk_size(rig_file(base_offset, suffix).text);
}

static void reopen_without_checkpoint(void)
{
    rig_abandon();
    disk_remove(disk_path(rig.path, "checkpoint").text);
    rig_open();
}

RIG_TEST(a_segment_goes_when_its_newest_record_is_older_than_retention)
{
    create_with_retention(HOUR_MS, -1);
    rig_fill(19);
    rig.now_ms += 10;
    rig_fill(6);
    rig.now_ms += HOUR_MS - 10;
    assert_int_equal(start_after_check(), 0);
    rig.now_ms++;
    assert_int_equal(start_after_check(), 10);
    assert_int_equal(rig_count_files(SEGMENT_DATA), 2);
    assert_int_equal(file_size(0, SEGMENT_INDEX), -1);
    rig_expect_records_to(25);
    assert_int_equal(rig_read(9, 1, &(struct log_read){}), ERR_OFFSET_OUT_OF_RANGE);
}

RIG_TEST(size_counts_written_bytes_and_never_drops_below_the_limit)
{
    rig.config.preallocate = true;
    create_with_retention(-1, 15 * RIG_BATCH_BYTES);
    rig_fill(24);
    assert_int_equal(rig_segment_size(20), RIG_SEGMENT_BYTES);
    assert_int_equal(start_after_check(), 0);
    rig_fill(1);
    assert_int_equal(start_after_check(), 10);
    assert_int_equal(log_size(rig.log), 15 * RIG_BATCH_BYTES);
}

RIG_TEST(nothing_expires_without_the_delete_policy)
{
    rig.config.retention = (struct log_retention){.enabled = false};
    rig_create();
    rig_fill(25);
    rig.now_ms += HOUR_MS;
    assert_int_equal(start_after_check(), 0);
}

RIG_TEST(retention_stops_at_the_high_watermark)
{
    create_with_retention(-1, 0);
    rig_fill(15);
    rig_finish(NULL);
    rig_append(rig_batch(RIG_BATCH_BYTES, rig.now_ms), true);
    assert_int_equal(start_after_check(), 10);
    assert_int_equal(start_after_check(), 16);
}

RIG_TEST(missing_and_future_timestamps_expire_by_the_brokers_clock_across_restarts)
{
    create_with_retention(HOUR_MS, -1);
    rig.now_ms -= 5 * HOUR_MS;
    rig_append(rig_batch(RIG_SEGMENT_BYTES, -1), false);
    rig_append(rig_batch(RIG_SEGMENT_BYTES, INT64_MAX), false);
    rig_close();
    rig_open();
    rig.now_ms += HOUR_MS;
    assert_int_equal(start_after_check(), 0);
    rig.now_ms++;
    assert_int_equal(start_after_check(), 2);
}

RIG_TEST(a_log_that_has_expired_whole_keeps_its_next_offset_without_a_checkpoint)
{
    create_with_retention(-1, 0);
    rig_fill(25);
    assert_int_equal(start_after_check(), 25);
    assert_int_equal(rig_count_files(SEGMENT_DATA), 0);
    assert_int_equal(log_size(rig.log), 0);
    reopen_without_checkpoint();
    assert_int_equal(rig.offsets->start, 25);
    assert_int_equal(rig_append(rig_batch(RIG_BATCH_BYTES, 0), false).base_offset, 25);
    rig_expect_records_to(26);
}

RIG_TEST(the_start_shows_and_files_go_only_once_it_is_durable)
{
    rig_create();
    rig_fill(25);
    rig_finish(NULL);
    assert_int_equal(log_delete_below(rig.log, 26), ERR_OFFSET_OUT_OF_RANGE);
    rig_checkpoint();
    disk_spy.folder_flush_failure = EMFILE;
    assert_int_equal(rig_delete_below(15), ERR_KAFKA_STORAGE_ERROR);
    assert_int_equal(rig.offsets->start, 0);
    rig_expect_records_to(25);

    disk_spy.folder_flush_failure = 0;
    assert_int_equal(rig_delete_below(17), ERR_NONE);
    reopen_without_checkpoint();
    assert_int_equal(rig.offsets->start, 17);
    assert_int_equal(rig_count_files(".start"), 1);
    rig_expect_records_to(25);
}

RIG_TEST(retention_makes_room_on_a_disk_too_full_for_a_checkpoint)
{
    create_with_retention(-1, RIG_BATCH_BYTES);
    struct batch_producer producer = {.id = 7};
    rig_append(rig_batch_from(producer, 1), false);
    rig_fill(12);
    rig_finish(NULL);
    producer.base_sequence++;
    rig_append(rig_batch_from(producer, 1), false);
    rig_fill(10);
    disk_spy.write_failure = ENOSPC;
    assert_int_equal(start_after_check(), 20);
    assert_int_equal(rig_count_files(SEGMENT_DATA), 1);

    disk_spy.write_failure = 0;
    rig_abandon();
    rig_open();
    rig_expect_records_to(24);
    producer.base_sequence++;
    rig_append(rig_batch_from(producer, 1), false);
}

RIG_TEST(a_slice_outlives_its_segment)
{
    create_with_retention(-1, 0);
    uint8_t *batch = rig_batch(RIG_BATCH_BYTES, 1);
    rig_append(batch, false);
    struct log_read read;
    assert_int_equal(rig_read(0, 1, &read), ERR_NONE);
    assert_int_equal(start_after_check(), 1);
    assert_int_equal(rig_segment_size(0), -1);
    assert_memory_equal(read.records.data, batch, RIG_BATCH_BYTES);
    slice_release(&read.records);
}

RIG_TEST(a_segment_is_dropped_while_it_is_being_opened)
{
    rig_create();
    rig_fill(15);
    rig_checkpoint();
    assert_int_equal(log_read(rig.log, 0, 1, &(struct log_read){}), LOG_WAIT);
    assert_int_equal(log_delete_below(rig.log, 10), LOG_WAIT);
    rig_finish(&rig.background);
    assert_int_equal(rig.offsets->start, 10);
    rig_finish(NULL);
    assert_int_equal(rig_segment_size(0), -1);
    assert_false(rig_logged("cannot"));
}

RIG_TEST(dropped_files_wait_for_their_delay_or_for_a_stop)
{
    rig.config.file_delete_delay_ms = HOUR_MS;
    rig_create();
    rig_fill(25);
    assert_int_equal(rig_delete_below(10), ERR_NONE);
    rig_finish(NULL);
    assert_int_equal(timers_run(&rig.timers, clock_now_ns() + HOUR_MS / 2 * MILLISECOND_NS), 0);
    assert_int_equal(file_size(0, SEGMENT_DROPPED), RIG_SEGMENT_BYTES);
    timers_run(&rig.timers, clock_now_ns() + HOUR_MS * MILLISECOND_NS);
    assert_int_equal(rig_delete_below(20), ERR_NONE);
    rig_finish(NULL);
    assert_int_equal(rig_count_files(SEGMENT_DROPPED), 1);
    rig_close();
    assert_int_equal(rig_count_files(SEGMENT_DROPPED), 0);
}

RIG_TEST(times_are_found_from_a_start_inside_a_batch)
{
    rig_create();
    struct batch_builder builder = {};
    static const int64_t times[] = {90, 50, 30, 70, 70};
    for (size_t i = 0; i < count_of(times); i++)
        batch_builder_add(&builder, &(struct batch_record){.timestamp = times[i]});
    rig_append(rig_compress(rig_keep(batch_builder_finish(&builder, NULL)), CODEC_LZ4), false);
    rig_append(rig_batch(RIG_SEGMENT_BYTES, 60), false);
    assert_int_equal(rig_delete_below(2), ERR_NONE);
    assert_int_equal(rig_find_time(0).offset, 2);
    assert_int_equal(rig_find_time(40).offset, 3);
    assert_int_equal(rig_find_time(80).offset, -1);
    assert_int_equal(rig_find_max_time().offset, 3);
}

static void expect_epoch_end(int32_t asked, int32_t epoch, int64_t offset)
{
    assert_int_equal(log_epoch_end(rig.log, asked).epoch, epoch);
    assert_int_equal(log_epoch_end(rig.log, asked).offset, offset);
}

RIG_TEST(an_epoch_ends_where_the_next_begins_or_at_the_start)
{
    rig.leader_epoch = 2;
    rig_create();
    rig_fill(3);
    rig_close();
    rig.leader_epoch = 5;
    rig_open();
    rig_fill(4);
    expect_epoch_end(-1, -1, -1);
    expect_epoch_end(1, 1, 0);
    expect_epoch_end(2, 2, 3);
    expect_epoch_end(4, 2, 3);
    expect_epoch_end(5, 5, 7);
    expect_epoch_end(6, -1, -1);
    assert_int_equal(rig_delete_below(4), ERR_NONE);
    expect_epoch_end(2, 2, 4);
}

RIG_TEST(a_larger_segment_size_does_not_outgrow_the_mapping)
{
    rig_create();
    rig_fill(5);
    rig.config.segment_bytes = 100 * KIB;
    log_reconfigure(rig.log, &rig.config);
    rig_fill(200);
    assert_int_equal(rig_count_files(SEGMENT_DATA), 2);
    rig_expect_records_to(205);
}

RIG_TEST(a_segment_size_that_grows_during_a_roll_takes_a_larger_first_batch)
{
    rig_create();
    assert_int_equal(log_append(rig.log, rig_batch(RIG_BATCH_BYTES, 0), false, rig.now_ms,
                                &(struct log_appended){}),
                     LOG_WAIT);
    rig.config.segment_bytes = 100 * KIB;
    log_reconfigure(rig.log, &rig.config);
    rig_append(rig_batch(50 * KIB, 0), false);
    rig_expect_records_to(1);
}

RIG_TEST(a_full_index_rolls_the_segment)
{
    rig.config.max_index_bytes = 2 * SEGMENT_INDEX_ENTRY_BYTES;
    rig_create();
    rig_fill(7);
    assert_true(rig_segment_size(6) > 0);
}

RIG_TEST(a_checkpoint_that_is_asked_for_during_another_follows_it)
{
    rig_create();
    rig_fill(2);
    log_checkpoint(rig.log, rig.now_ms);
    rig_fill(2);
    rig_checkpoint();
    assert_int_equal(rig.offsets->durable, 4);
    assert_false(log_needs_checkpoint(rig.log));
}

RIG_TEST(a_producer_expires_on_a_quiet_log_and_stays_forgotten)
{
    rig_create();
    rig_append(rig_batch_from((struct batch_producer){.id = 7}, 1), false);
    rig_checkpoint();
    rig.now_ms += rig.config.producer_expiry_ms;
    start_after_check();
    rig_abandon();
    rig_open();
    rig_append(rig_batch_from((struct batch_producer){.id = 7, .base_sequence = 50}, 1), false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_segment_goes_when_its_newest_record_is_older_than_retention),
        rig_test(size_counts_written_bytes_and_never_drops_below_the_limit),
        rig_test(nothing_expires_without_the_delete_policy),
        rig_test(retention_stops_at_the_high_watermark),
        rig_test(missing_and_future_timestamps_expire_by_the_brokers_clock_across_restarts),
        rig_test(a_log_that_has_expired_whole_keeps_its_next_offset_without_a_checkpoint),
        rig_test(the_start_shows_and_files_go_only_once_it_is_durable),
        rig_test(retention_makes_room_on_a_disk_too_full_for_a_checkpoint),
        rig_test(a_slice_outlives_its_segment),
        rig_test(a_segment_is_dropped_while_it_is_being_opened),
        rig_test(dropped_files_wait_for_their_delay_or_for_a_stop),
        rig_test(times_are_found_from_a_start_inside_a_batch),
        rig_test(an_epoch_ends_where_the_next_begins_or_at_the_start),
        rig_test(a_larger_segment_size_does_not_outgrow_the_mapping),
        rig_test(a_segment_size_that_grows_during_a_roll_takes_a_larger_first_batch),
        rig_test(a_full_index_rolls_the_segment),
        rig_test(a_checkpoint_that_is_asked_for_during_another_follows_it),
        rig_test(a_producer_expires_on_a_quiet_log_and_stays_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
