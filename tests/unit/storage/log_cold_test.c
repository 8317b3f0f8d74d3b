/* Reads of what is not in the page cache. The kernel's word on that is replaced here, and so is the
 * clock by which it is trusted. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "storage/log_private.h"
#include "storage/mapping_guard.h"
#include "tests/unit/storage/coarse_clock.h"
#include "tests/unit/storage/log_rig.h"

enum { BATCH_BYTES = 32 * KIB, WINDOW_BATCHES = 16, BATCH_COUNT = 3 * WINDOW_BATCHES };

static bool is_cold;
static int residency_questions;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): as in disk_spy.c. */
int mincore(void *start, size_t length, unsigned char *pages)
{
    (void)start;
    residency_questions++;
    memset(pages, !is_cold, (length - 1) / getpagesize() + 1);
    return 0;
}

static void fill(void)
{
    is_cold = false;
    rig.config.segment_bytes = BATCH_COUNT * BATCH_BYTES;
    rig_create();
    for (int i = 0; i < BATCH_COUNT; i++)
        rig_append(rig_batch(BATCH_BYTES, i), false);
    rig_finish(NULL);
}

static void evict(void)
{
    is_cold = true;
    coarse_seconds += 2;
}

/* The count of batches, or else the result. */
static int count_of_read(int result, struct log_read *read)
{
    int count = (int)(read->records.length / BATCH_BYTES);
    slice_release(&read->records);
    return result == ERR_NONE ? count : result;
}

static int read_at_once(int64_t offset, int batches)
{
    struct log_read read;
    return count_of_read(log_read(rig.log, offset, batches * BATCH_BYTES, &read), &read);
}

static int read_patiently(int64_t offset, int batches)
{
    struct log_read read;
    return count_of_read(rig_read(offset, batches * BATCH_BYTES, &read), &read);
}

RIG_TEST(the_hot_tail_asks_the_kernel_nothing_and_older_pages_only_now_and_then)
{
    fill();
    residency_questions = 0;
    assert_int_equal(read_at_once(BATCH_COUNT - 2, 2), 2);
    assert_int_equal(residency_questions, 0);
    coarse_seconds += 2;
    for (int offset = 0; offset < 4; offset++)
        assert_int_equal(read_at_once(offset, 1), 1);
    assert_int_equal(residency_questions, 1);
}

RIG_TEST(a_cold_read_waits_for_a_helper_which_then_keeps_a_window_ahead)
{
    fill();
    evict();
    disk_spy.reads = 0;
    assert_int_equal(read_at_once(0, 2), LOG_WAIT);
    assert_int_equal(read_at_once(1, 2), LOG_WAIT);
    assert_int_equal(disk_spy.reads, 0);
    assert_int_equal(rig_job_count(NULL), 1);
    rig_finish(NULL);

    assert_int_equal(read_at_once(0, 2), 2);
    assert_int_equal(rig_job_count(NULL), 1);
    assert_int_equal(read_at_once(WINDOW_BATCHES - 1, 4), 1);
    assert_int_equal(read_at_once(WINDOW_BATCHES, 4), LOG_WAIT);
    rig_finish(NULL);
    assert_int_equal(read_at_once(WINDOW_BATCHES, 4), 4);
}

RIG_TEST(damage_ends_a_read_and_stays_an_error_once_its_pages_are_resident)
{
    const uint32_t places[] = {BATCH_BASE_OFFSET + 7, BATCH_LENGTH, BATCH_BYTES - 2};
    fill();
    for (uint32_t i = 0; i < count_of(places); i++) {
        int64_t damaged = 5 + 10 * i;
        rig_overwrite(rig_file(0, SEGMENT_DATA).text, damaged * BATCH_BYTES + places[i], 0x7f, 1);
        evict();
        assert_int_equal(read_patiently(damaged - 3, 8), 3);
        is_cold = false;
        coarse_seconds += 2;
        assert_int_equal(read_patiently(damaged, 8), ERR_KAFKA_STORAGE_ERROR);
        assert_int_equal(read_patiently(damaged + 1, 8), 8);
    }
    assert_true(rig_logged("00000000000000000000.log is damaged at offset 5 (byte 163840)"));
}

static void expect_a_raised_offset_to_be_found(int64_t damaged)
{
    fill();
    rig_overwrite(rig_file(0, SEGMENT_DATA).text, damaged * BATCH_BYTES + BATCH_BASE_OFFSET + 7,
                  BATCH_COUNT - 2, 1);
    evict();
    assert_int_equal(read_patiently(damaged - 2, 2), 2);
    /* This retry is late, so that its window starts at the damage. */
    evict();
    assert_int_equal(read_patiently(damaged, 1), ERR_KAFKA_STORAGE_ERROR);
    is_cold = false;
    coarse_seconds += 2;
    assert_int_equal(read_patiently(damaged, 1), ERR_KAFKA_STORAGE_ERROR);
}

RIG_TEST(a_window_does_not_take_its_first_offset_on_trust)
{
    expect_a_raised_offset_to_be_found(6);
}

RIG_TEST(nor_when_it_starts_between_two_index_entries)
{
    rig.config.index_interval_bytes = 4 * BATCH_BYTES;
    expect_a_raised_offset_to_be_found(6);
}

RIG_TEST(a_read_error_passes)
{
    fill();
    evict();
    disk_spy.read_failure = EIO;
    assert_int_equal(read_patiently(7, 2), ERR_KAFKA_STORAGE_ERROR);
    assert_true(rig_logged(".log at offset 7 (byte 229376): Input/output error"));
    disk_spy.read_failure = 0;
    evict();
    assert_int_equal(read_patiently(7, 2), 2);
}

RIG_TEST(an_evicted_index_is_read_again_by_a_helper)
{
    fill();
    rig_append(rig_batch(BATCH_BYTES, 0), false);
    rig_finish(NULL);
    assert_int_equal(read_patiently(3, 1), 1);
    evict();
    assert_int_equal(read_at_once(3, 1), LOG_WAIT);
    assert_null(rig.log->segments[0]->file);
    assert_int_equal(read_patiently(3, 1), 1);
}

RIG_TEST(a_segment_may_go_while_a_helper_reads_it)
{
    fill();
    evict();
    assert_int_equal(read_at_once(0, 1), LOG_WAIT);
    assert_int_equal(log_delete_below(rig.log, BATCH_COUNT), LOG_WAIT);
    while (rig_job_count(NULL) > 1)
        rig_step(1);
    assert_int_equal(rig.log->segment_count, 0);
    assert_int_equal(read_patiently(0, 1), ERR_OFFSET_OUT_OF_RANGE);
}

RIG_TEST(a_page_that_cannot_be_read_through_the_mapping_is_zeros_and_then_an_error)
{
    mapping_guard_start();
    fill();
    struct log_read read;
    assert_int_equal(rig_read(9, 1, &read), ERR_NONE);
    assert_int_equal(disk_truncate(rig_file(0, SEGMENT_DATA).text, 9 * BATCH_BYTES), 0);
    assert_int_equal(batch_base_offset(read.records.data), 0);
    slice_release(&read.records);
    assert_int_equal(read_patiently(9, 1), ERR_KAFKA_STORAGE_ERROR);
    assert_true(rig_logged("through its mapping"));
    assert_int_equal(read_patiently(7, 4), 2);
}

RIG_TEST(an_index_that_cannot_be_read_through_its_mapping_is_rebuilt)
{
    mapping_guard_start();
    fill();
    rig_append(rig_batch(BATCH_BYTES, 0), false);
    rig_finish(NULL);
    assert_int_equal(read_patiently(3, 1), 1);
    assert_int_equal(disk_truncate(rig_file(0, SEGMENT_INDEX).text, 0), 0);
    assert_int_equal(read_patiently(3, 1), ERR_KAFKA_STORAGE_ERROR);
    assert_int_equal(read_patiently(3, 1), 1);
    assert_true(rig_logged("has been rebuilt"));
}

RIG_TEST(compressed_batches_are_searched_by_a_helper_and_look_ups_take_turns)
{
    is_cold = false;
    rig_create();
    for (int i = 0; i < 3; i++)
        rig_append(rig_compress(rig_batch(BATCH_BYTES, 10 * i), CODEC_ZSTD), false);
    rig_finish(NULL);
    struct log_found found;
    assert_int_equal(log_find_time(rig.log, 5, &found), LOG_WAIT);
    assert_int_equal(log_find_time(rig.log, 15, &found), LOG_WAIT);
    rig_finish(NULL);
    assert_int_equal(log_find_time(rig.log, 15, &found), LOG_WAIT);
    assert_int_equal(log_find_time(rig.log, 5, &found), ERR_NONE);
    assert_int_equal(found.offset, 1);
    rig_finish(NULL);
    assert_int_equal(log_find_time(rig.log, 15, &found), ERR_NONE);
    assert_int_equal(found.offset, 2);
}

/* The greatest time is a deleted one, so the index is no help. */
RIG_TEST(a_walk_over_several_windows_ends_though_no_page_ever_becomes_resident)
{
    is_cold = false;
    rig.config.segment_bytes = BATCH_COUNT * BATCH_BYTES;
    rig_create();
    for (int i = 0; i < BATCH_COUNT; i++)
        rig_append(rig_batch(BATCH_BYTES, i == 0 ? BATCH_COUNT : i), false);
    assert_int_equal(rig_delete_below(1), ERR_NONE);
    rig_finish(NULL);
    evict();
    struct log_found found;
    for (int tries = 0; log_find_time(rig.log, BATCH_COUNT - 1, &found) == LOG_WAIT; tries++) {
        assert_true(tries < 20);
        rig_finish(NULL);
    }
    assert_int_equal(found.offset, BATCH_COUNT - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(the_hot_tail_asks_the_kernel_nothing_and_older_pages_only_now_and_then),
        rig_test(a_cold_read_waits_for_a_helper_which_then_keeps_a_window_ahead),
        rig_test(damage_ends_a_read_and_stays_an_error_once_its_pages_are_resident),
        rig_test(a_window_does_not_take_its_first_offset_on_trust),
        rig_test(nor_when_it_starts_between_two_index_entries),
        rig_test(a_read_error_passes),
        rig_test(an_evicted_index_is_read_again_by_a_helper),
        rig_test(a_segment_may_go_while_a_helper_reads_it),
        rig_test(a_page_that_cannot_be_read_through_the_mapping_is_zeros_and_then_an_error),
        rig_test(an_index_that_cannot_be_read_through_its_mapping_is_rebuilt),
        rig_test(compressed_batches_are_searched_by_a_helper_and_look_ups_take_turns),
        rig_test(a_walk_over_several_windows_ends_though_no_page_ever_becomes_resident),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
