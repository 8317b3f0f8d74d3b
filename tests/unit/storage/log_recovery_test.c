/* Tests of opening a log after a clean stop, a crash, or damage. */
#include "tests/unit/storage/crash.h"

#include <errno.h>

#include "common/checksum.h"
#include "storage/checkpoint.h"

static struct disk_path checkpoint_path(void)
{
    return disk_path(rig.path, CHECKPOINT_NAME);
}

static void damage_batch(int64_t offset)
{
    rig_overwrite(rig_file(offset / 10 * 10, SEGMENT_DATA).text,
                  (offset % 10 + 1) * RIG_BATCH_BYTES - 5, 'x', 1);
}

static void make_closed_log(int batches)
{
    rig_create();
    rig_fill(batches);
    rig_close();
}

/* Leaves what a crash would, after rolls whose checkpoints never got to run. */
static void make_crashed_log(int checkpointed, int batches)
{
    rig_create();
    rig_fill(checkpointed);
    rig_checkpoint();
    rig_fill(batches - checkpointed);
    disk_spy.write_failure = EIO;
    rig_abandon();
    disk_spy.write_failure = 0;
}

static void expect_recovery_to(int64_t next_offset)
{
    rig_open();
    assert_int_equal(rig_open_descriptors(), 0);
    assert_int_equal(rig.offsets->durable, next_offset);
    rig_fill(12);
    rig_abandon();
    rig_open();
    rig_expect_records_to(next_offset + 12);
}

RIG_TEST(an_empty_folder_is_an_empty_log_and_a_missing_one_an_error)
{
    rig_expect_refusal("topic-0: No such file");
    make_closed_log(0);
    expect_recovery_to(0);
}

RIG_TEST(a_start_after_a_clean_stop_reads_two_small_pieces_and_writes_nothing)
{
    rig.config.segment_bytes = MIB;
    rig_create();
    for (int i = 0; i < 40; i++)
        rig_append(rig_batch(100 * KIB, 1), false);
    rig_close();
    disk_spy_reset();
    rig_open();
    assert_int_equal(rig.offsets->durable, 40);
    rig_close();
    assert_int_equal(disk_spy.reads, 2);
    assert_int_equal(disk_spy.writes + disk_spy.file_flushes + disk_spy.folder_flushes, 0);
}

RIG_TEST(a_start_after_a_crash_reads_only_above_the_checkpoint_and_flushes_that)
{
    crash_watch();
    make_crashed_log(25, 28);
    damage_batch(3);
    damage_batch(21);
    rig_open();
    assert_int_equal(rig.offsets->durable, 28);
    assert_int_equal(sim_disk_spared(rig_file(20, SEGMENT_DATA).text).bytes, 8 * RIG_BATCH_BYTES);
}

RIG_TEST(a_preallocated_end_is_cut_in_silence)
{
    make_crashed_log(2, 25);
    rig_open();
    assert_int_equal(rig_segment_size(20), 5 * RIG_BATCH_BYTES);
    assert_false(rig_logged("torn"));
    rig_expect_records_to(25);
}

RIG_TEST(a_torn_tail_is_cut_with_the_segments_after_it)
{
    make_crashed_log(2, 25);
    damage_batch(5);
    expect_recovery_to(5);
    assert_true(rig_logged("00000000000000000000.log at offset 5 (byte 500)"));
    assert_true(rig_logged("00000000000000000020.log, which follows a torn tail"));
    assert_int_equal(rig_segment_size(20), -1);
}

RIG_TEST(a_crash_between_the_first_roll_and_its_checkpoint_is_only_a_torn_tail)
{
    make_crashed_log(0, 15);
    damage_batch(5);
    expect_recovery_to(5);
}

RIG_TEST(sound_batches_beyond_a_lost_one_never_come_back)
{
    make_crashed_log(0, 8);
    rig_overwrite(rig_file(0, SEGMENT_DATA).text, 3 * RIG_BATCH_BYTES, 0, RIG_BATCH_BYTES);
    rig_open();
    assert_true(rig_logged("torn tail"));
    rig_fill(1);
    rig_abandon();
    rig_open();
    rig_expect_records_to(4);
}

RIG_TEST(a_batch_with_a_wrong_offset_is_torn)
{
    make_crashed_log(1, 8);
    rig_overwrite(rig_file(0, SEGMENT_DATA).text, 7 * RIG_BATCH_BYTES + 6, 1, 1);
    expect_recovery_to(7);
}

RIG_TEST(a_crash_in_mid_roll_leaves_a_segment_that_is_used)
{
    make_crashed_log(4, 7);
    rig_overwrite(rig_file(7, SEGMENT_DATA).text, 0, 0, RIG_SEGMENT_BYTES);
    rig_overwrite(disk_path(rig.path, CHECKPOINT_NAME ".new").text, 0, 'x', 10);
    expect_recovery_to(7);
    assert_false(rig_logged("torn"));
    assert_int_equal(rig_segment_size(0), 7 * RIG_BATCH_BYTES);
    assert_int_equal(rig_segment_size(7), RIG_SEGMENT_BYTES);
}

RIG_TEST(a_crash_during_recovery_that_kept_the_cut_but_not_the_removals_ends_the_same)
{
    make_crashed_log(2, 35);
    disk_truncate(rig_file(0, SEGMENT_DATA).text, 5 * RIG_BATCH_BYTES);
    disk_remove(rig_file(20, SEGMENT_DATA).text);
    expect_recovery_to(5);
}

RIG_TEST(a_failed_read_is_not_taken_for_a_torn_tail)
{
    make_crashed_log(0, 8);
    disk_spy.read_failure = EIO;
    rig_expect_refusal("at offset 0 (byte 0): Input/output error");
}

RIG_TEST(a_full_disk_does_not_stop_a_start)
{
    make_crashed_log(2, 25);
    disk_spy.write_failure = ENOSPC;
    disk_spy.max_file_bytes = 0;
    rig_open();
    rig_expect_records_to(25);
}

RIG_TEST(damage_at_the_checkpoint_is_corruption)
{
    make_crashed_log(25, 28);
    damage_batch(24);
    rig_expect_refusal("00000000000000000020.log is damaged at offset 24 (byte 400)");
}

RIG_TEST(a_short_missing_or_foreign_segment_is_an_error)
{
    make_closed_log(35);
    disk_remove(rig_file(30, SEGMENT_DATA).text);
    rig_expect_refusal("00000000000000000030.log is missing");
    disk_truncate(rig_file(20, SEGMENT_DATA).text, RIG_BATCH_BYTES);
    rig_expect_refusal("00000000000000000020.log has 100 bytes, but 1000 were flushed");
    disk_rename(rig_file(10, SEGMENT_DATA).text, rig_file(5, SEGMENT_DATA).text);
    rig_expect_refusal("00000000000000000005.log is no segment of this log");
    disk_remove(rig_file(0, SEGMENT_DATA).text);
    rig_expect_refusal("00000000000000000000.log is missing");
}

RIG_TEST(without_a_checkpoint_damage_or_a_missing_segment_is_still_an_error)
{
    make_closed_log(35);
    disk_remove(checkpoint_path().text);
    disk_remove(rig_file(30, SEGMENT_DATA).text);
    rig_expect_refusal("00000000000000000030.log is missing");
    disk_remove(rig_file(10, SEGMENT_DATA).text);
    rig_expect_refusal("00000000000000000010.log is missing");
    damage_batch(4);
    rig_expect_refusal("00000000000000000000.log is damaged at offset 4 (byte 400)");
    disk_remove(rig_file(0, SEGMENT_DATA).text);
    rig_expect_refusal("00000000000000000000.log is missing");
}

RIG_TEST(a_checkpoint_with_any_byte_changed_is_replaced_after_a_scan)
{
    make_closed_log(25);
    int64_t size = disk_size(checkpoint_path().text);
    for (int64_t position = 0; position < size; position++) {
        rig_overwrite(checkpoint_path().text, position, 0xa5, 1);
        rig_open();
        rig_expect_records_to(25);
        rig_abandon();
        struct checkpoint checkpoint;
        assert_int_equal(checkpoint_load(&checkpoint, rig.path, &rig.error), CHECKPOINT_SOUND);
        checkpoint_release(&checkpoint);
    }
    assert_true(rig_logged("checkpoint is damaged"));
    assert_false(rig_logged("rebuilt"));
}

RIG_TEST(a_checkpoint_of_a_newer_format_is_an_error)
{
    make_closed_log(3);
    uint8_t newer[12] = {'M', 'R', 'C', 'K', 0, 0, 0, 2};
    store_be32(newer + 8, checksum_crc32c(newer, 8));
    assert_true(g_file_set_contents(checkpoint_path().text, (char *)newer, sizeof newer, NULL));
    rig_expect_refusal("checkpoint has format 2");
}

RIG_TEST(missing_or_wrong_indexes_are_rebuilt_once)
{
    make_closed_log(35);
    disk_remove(rig_file(0, SEGMENT_INDEX).text);
    disk_truncate(rig_file(10, SEGMENT_INDEX).text, SEGMENT_INDEX_ENTRY_BYTES);
    rig_overwrite(rig_file(20, SEGMENT_INDEX).text, SEGMENT_INDEX_ENTRY_BYTES + 7, 1, 1);
    rig_overwrite(rig_file(30, SEGMENT_INDEX).text, 3, 1, 1);
    rig.config.index_interval_bytes = 0;
    rig_open();
    rig_expect_records_to(35);
    rig_close();
    for (int64_t base_offset = 0; base_offset < 35; base_offset += 10)
        assert_true(rig_logged(rig_file(base_offset, SEGMENT_INDEX).text));

    rig_open();
    disk_spy_reset();
    rig_expect_records_to(35);
    assert_int_equal(disk_spy.reads, 0);
}

RIG_TEST(segments_may_be_larger_than_a_new_setting)
{
    make_closed_log(18);
    rig.config.segment_bytes = 2 * RIG_BATCH_BYTES;
    expect_recovery_to(18);
}

RIG_TEST(leader_epochs_come_back_from_the_checkpoint_and_from_the_batches)
{
    rig.leader_epoch = 1;
    make_closed_log(3);
    rig.leader_epoch = 2; /* in which nothing is written */
    rig_open();
    assert_int_equal(log_epoch_at(rig.log, 3), 2);
    rig_close();
    rig.leader_epoch = 4;
    rig_open();
    rig_fill(2);
    rig_abandon();
    rig.leader_epoch = 5;
    rig_open();
    const int32_t epochs[] = {1, 1, 1, 4, 4, 5};
    for (size_t offset = 0; offset < count_of(epochs); offset++)
        assert_int_equal(log_epoch_at(rig.log, offset), epochs[offset]);
    assert_int_equal(log_epoch_at(rig.log, -1), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(an_empty_folder_is_an_empty_log_and_a_missing_one_an_error),
        rig_test(a_start_after_a_clean_stop_reads_two_small_pieces_and_writes_nothing),
        rig_test(a_start_after_a_crash_reads_only_above_the_checkpoint_and_flushes_that),
        rig_test(a_preallocated_end_is_cut_in_silence),
        rig_test(a_torn_tail_is_cut_with_the_segments_after_it),
        rig_test(a_crash_between_the_first_roll_and_its_checkpoint_is_only_a_torn_tail),
        rig_test(sound_batches_beyond_a_lost_one_never_come_back),
        rig_test(a_batch_with_a_wrong_offset_is_torn),
        rig_test(a_crash_in_mid_roll_leaves_a_segment_that_is_used),
        rig_test(a_crash_during_recovery_that_kept_the_cut_but_not_the_removals_ends_the_same),
        rig_test(a_failed_read_is_not_taken_for_a_torn_tail),
        rig_test(a_full_disk_does_not_stop_a_start),
        rig_test(damage_at_the_checkpoint_is_corruption),
        rig_test(a_short_missing_or_foreign_segment_is_an_error),
        rig_test(without_a_checkpoint_damage_or_a_missing_segment_is_still_an_error),
        rig_test(a_checkpoint_with_any_byte_changed_is_replaced_after_a_scan),
        rig_test(a_checkpoint_of_a_newer_format_is_an_error),
        rig_test(missing_or_wrong_indexes_are_rebuilt_once),
        rig_test(segments_may_be_larger_than_a_new_setting),
        rig_test(leader_epochs_come_back_from_the_checkpoint_and_from_the_batches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
