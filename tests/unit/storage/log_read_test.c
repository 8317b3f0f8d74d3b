/* Tests of reading by offset and by time. */
#include "tests/unit/storage/log_rig.h"

#include <errno.h>

#include "storage/checkpoint.h"

/* The read must give `batches` of the rig's size, starting at offset `first`. */
static void expect_read(int64_t offset, uint32_t max_bytes, int64_t first, int batches)
{
    struct log_read read;
    assert_int_equal(rig_read(offset, max_bytes, &read), ERR_NONE);
    assert_int_equal(read.records.length, batches * RIG_BATCH_BYTES);
    if (batches > 0) {
        assert_int_equal(batch_base_offset(read.records.data), first);
        assert_int_equal(read.first_batch_bytes, RIG_BATCH_BYTES);
    }
    slice_release(&read.records);
}

static void append_times(const int64_t *timestamps, size_t count, bool durable)
{
    struct batch_builder builder = {};
    for (size_t i = 0; i < count; i++)
        batch_builder_add(&builder, &(struct batch_record){.timestamp = timestamps[i]});
    rig_append(rig_keep(batch_builder_finish(&builder, NULL)), durable);
}

RIG_TEST(limits_cut_whole_batches_off_the_tail_but_never_the_first)
{
    rig_create();
    rig_fill(18);
    for (int64_t offset = 1; offset < 18; offset += 10) {
        expect_read(offset, 0, offset, 1);
        expect_read(offset, 2 * RIG_BATCH_BYTES - 1, offset, 1);
        expect_read(offset, 4 * RIG_BATCH_BYTES, offset, 4);
    }
    expect_read(1, UINT32_MAX, 1, 9);
    expect_read(11, UINT32_MAX, 11, 7);
}

RIG_TEST(a_read_is_empty_from_the_high_watermark_to_the_end_and_out_of_range_beyond)
{
    rig_create();
    expect_read(0, MIB, 0, 0);
    rig_fill(2);
    rig_append(rig_batch(RIG_BATCH_BYTES, 1), true);
    expect_read(0, MIB, 0, 2);
    expect_read(2, MIB, 0, 0);
    expect_read(3, MIB, 0, 0);
    struct log_read read;
    assert_int_equal(rig_read(4, MIB, &read), ERR_OFFSET_OUT_OF_RANGE);
    assert_int_equal(rig_read(-1, MIB, &read), ERR_OFFSET_OUT_OF_RANGE);
}

RIG_TEST(the_tail_and_a_sequential_reader_need_no_file_access_and_a_seek_needs_one)
{
    rig.config.segment_bytes = MIB;
    rig.config.index_interval_bytes = 4 * KIB;
    rig_create();
    rig_fill(5000);
    for (int64_t offset = 4950; offset < 5000; offset++)
        expect_read(offset, RIG_BATCH_BYTES * 3 / 2 + BATCH_HEADER_BYTES / 2, offset, 1);
    for (int64_t offset = 0; offset < 5000;) {
        struct log_read read;
        assert_int_equal(rig_read(offset, 100 * KIB, &read), ERR_NONE);
        assert_int_equal(batch_base_offset(read.records.data), offset);
        offset += read.records.length / RIG_BATCH_BYTES;
        slice_release(&read.records);
    }
    assert_int_equal(disk_spy.reads, 0);
    expect_read(1229, MIB, 1229, 5000 - 1229);
    assert_int_equal(disk_spy.reads, 1);
}

/* Writes a segment whose batches are ten offsets apart, starting five after its base. */
static struct segment_summary write_sparse_segment(int64_t base_offset)
{
    struct segment *segment = segment_new(segment_summary_empty(base_offset));
    int fd = disk_open(rig_file(base_offset, SEGMENT_DATA).text, DISK_EMPTIED);
    for (int i = 0; i < 8; i++) {
        uint8_t *batch = rig_batch(RIG_BATCH_BYTES, 1);
        store_be64(batch + BATCH_BASE_OFFSET, base_offset + 5 + 10 * i);
        assert_int_equal(disk_write(fd, batch, RIG_BATCH_BYTES, segment->summary.bytes), 0);
        segment_add(segment, batch, rig.config.index_interval_bytes, rig.now_ms);
    }
    disk_close(fd);
    struct segment_summary summary = segment->summary;
    segment_free(segment);
    return summary;
}

RIG_TEST(a_read_in_a_gap_moves_on_to_the_next_batch)
{
    assert_int_equal(disk_make_folder(rig.path), 0);
    struct segment_summary segments[] = {write_sparse_segment(0), write_sparse_segment(100)};
    struct checkpoint checkpoint = {.segments = segments, .segment_count = count_of(segments)};
    assert_int_equal(checkpoint_save(&checkpoint, rig.path, &rig.error), 0);
    rig_open();
    for (int64_t offset = 0; offset <= 175; offset++)
        expect_read(offset, 1, offset > 75 && offset < 105 ? 105 : (offset + 4) / 10 * 10 + 5, 1);
}

RIG_TEST(a_time_gives_the_lowest_offset_at_or_after_it_inside_batches_too)
{
    rig.leader_epoch = 3;
    rig_create();
    assert_int_equal(rig_find_time(0).offset, -1);
    assert_int_equal(rig_find_max_time().offset, -1);
    append_times((int64_t[]){10, 30, 20}, 3, false);
    append_times((int64_t[]){5, 50, 40, 50}, 4, false);
    assert_int_equal(rig_find_time(0).offset, 0);
    struct log_found found = rig_find_time(20);
    assert_int_equal(found.offset, 1);
    assert_int_equal(found.timestamp, 30);
    assert_int_equal(found.leader_epoch, 3);
    assert_int_equal(rig_find_time(31).offset, 4);
    assert_int_equal(rig_find_time(51).timestamp, -1);
    assert_int_equal(rig_find_max_time().offset, 4);
}

RIG_TEST(times_above_the_high_watermark_are_not_found)
{
    rig_create();
    append_times((int64_t[]){10, 30, 20}, 3, false);
    append_times((int64_t[]){99}, 1, true);
    assert_int_equal(rig_find_time(31).offset, -1);
    assert_int_equal(rig_find_max_time().timestamp, 30);
    rig_finish(NULL);
    assert_int_equal(rig_find_max_time().offset, 3);
}

RIG_TEST(a_failed_read_or_open_is_an_error_that_passes)
{
    rig_create();
    rig_fill(15);
    rig_finish(NULL);
    struct disk_path away = disk_path(rig.root, "away");
    struct log_read read;
    assert_int_equal(disk_rename(rig_file(0, SEGMENT_DATA).text, away.text), 0);
    assert_int_equal(rig_read(1, MIB, &read), ERR_KAFKA_STORAGE_ERROR);
    assert_true(rig_logged("00000000000000000000.log: No such file"));
    assert_int_equal(disk_rename(away.text, rig_file(0, SEGMENT_DATA).text), 0);

    disk_spy.read_failure = EIO;
    assert_int_equal(rig_read(1, MIB, &read), ERR_KAFKA_STORAGE_ERROR);
    disk_spy.read_failure = 0;
    expect_read(1, MIB, 1, 9);
}

RIG_TEST(damage_that_a_read_meets_is_reported_and_other_segments_still_serve)
{
    rig_create();
    rig_fill(25);
    rig_close();
    rig_overwrite(rig_file(0, SEGMENT_DATA).text, 4 * RIG_BATCH_BYTES + BATCH_LENGTH, 0x7f, 1);
    rig_overwrite(rig_file(10, SEGMENT_DATA).text, 3 * RIG_BATCH_BYTES - 1, 'x', 1);
    disk_remove(rig_file(10, SEGMENT_INDEX).text);
    rig_open();
    struct log_read read;
    assert_int_equal(rig_read(5, MIB, &read), ERR_KAFKA_STORAGE_ERROR);
    assert_true(rig_logged("00000000000000000000.log is damaged at offset 4 (byte 400)"));
    assert_int_equal(rig_read(10, MIB, &read), ERR_KAFKA_STORAGE_ERROR);
    assert_true(rig_logged("00000000000000000010.log is damaged at offset 12 (byte 200)"));
    assert_int_equal(log_read(rig.log, 10, MIB, &read), ERR_KAFKA_STORAGE_ERROR);
    expect_read(20, MIB, 20, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(limits_cut_whole_batches_off_the_tail_but_never_the_first),
        rig_test(a_read_is_empty_from_the_high_watermark_to_the_end_and_out_of_range_beyond),
        rig_test(the_tail_and_a_sequential_reader_need_no_file_access_and_a_seek_needs_one),
        rig_test(a_read_in_a_gap_moves_on_to_the_next_batch),
        rig_test(a_time_gives_the_lowest_offset_at_or_after_it_inside_batches_too),
        rig_test(times_above_the_high_watermark_are_not_found),
        rig_test(a_failed_read_or_open_is_an_error_that_passes),
        rig_test(damage_that_a_read_meets_is_reported_and_other_segments_still_serve),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
