/* Tests of group commit, checkpoints, detaching and the cache of open files. */
#include "tests/unit/storage/crash.h"

#include "storage/log_private.h"

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>

#include "storage/checkpoint.h"

static void append_durable(void)
{
    rig_append(rig_batch(RIG_BATCH_BYTES, 1), true);
}

static void expect_offsets(int64_t high_watermark, int64_t durable)
{
    assert_int_equal(rig.offsets->high_watermark, high_watermark);
    assert_int_equal(rig.offsets->readable_bytes - LOG_FIRST_ORIGIN,
                     high_watermark * RIG_BATCH_BYTES);
    assert_int_equal(rig.offsets->durable, durable);
}

static void expect_spared(int64_t base_offset, int batches)
{
    struct spared spared = sim_disk_spared(rig_file(base_offset, SEGMENT_DATA).text);
    assert_true(spared.entry);
    assert_int_equal(spared.bytes, batches * RIG_BATCH_BYTES);
}

RIG_TEST(the_high_watermark_stops_at_the_first_batch_that_waits_for_a_flush)
{
    crash_watch();
    rig_create();
    rig_fill(2);
    assert_int_equal(rig_job_count(NULL), 0);
    expect_offsets(2, 0);
    append_durable();
    rig_fill(1);
    expect_offsets(2, 0);
    rig_finish(&rig.flushes);
    expect_offsets(4, 3);
    expect_spared(0, 4);
}

RIG_TEST(appends_during_a_flush_ride_the_next_which_starts_at_once)
{
    rig_create();
    append_durable();
    rig_fill(1);
    append_durable();
    append_durable();
    assert_int_equal(rig_job_count(&rig.flushes), 1);
    rig_finish_one(&rig.flushes);
    expect_offsets(2, 1);
    rig_finish_one(&rig.flushes);
    expect_offsets(4, 4);
    assert_int_equal(rig_job_count(NULL), 0);
    assert_int_equal(disk_spy.file_flushes, 2);
    assert_int_equal(disk_spy.folder_flushes, 1);
}

RIG_TEST(a_flush_covers_earlier_segments_and_new_entries)
{
    crash_watch();
    rig_create();
    append_durable();
    rig_fill(24);
    append_durable();
    rig_finish(&rig.flushes);
    expect_offsets(26, 26);
    expect_spared(0, 10);
    expect_spared(10, 10);
    expect_spared(20, 6);
}

RIG_TEST(a_flush_succeeds_when_the_process_has_no_descriptor_left)
{
    rig_create();
    append_durable();
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max});
    rig_finish(NULL);
    setrlimit(RLIMIT_NOFILE, &limit);
    expect_offsets(1, 1);
}

RIG_TEST(a_failed_flush_is_never_retried)
{
    rig_create();
    append_durable();
    append_durable();
    log_checkpoint(rig.log, rig.now_ms);
    disk_spy.flush_failure = EIO;
    rig_finish_one(&rig.flushes);
    disk_spy.flush_failure = 0;
    assert_true(log_is_offline(rig.log));
    assert_true(rig_logged("Input/output error; the partition is offline"));
    rig_checkpoint();
    expect_offsets(0, 0);

    struct log *log = rig.log;
    rig_detach(log);
    assert_int_equal(log_close(log, &rig.error), -1);
    assert_int_equal(disk_spy.file_flushes, 1);
    assert_int_equal(disk_size(disk_path(rig.path, CHECKPOINT_NAME).text), -1);
}

RIG_TEST(a_checkpoint_flushes_first_and_does_nothing_without_news)
{
    rig_create();
    log_checkpoint(rig.log, rig.now_ms);
    assert_int_equal(rig_job_count(NULL), 0);
    rig_fill(3);
    log_checkpoint(rig.log, rig.now_ms);
    assert_int_equal(rig_job_count(&rig.background), 0);
    rig_finish(NULL);
    expect_offsets(3, 3);
    log_checkpoint(rig.log, rig.now_ms);
    assert_int_equal(rig_job_count(NULL), 0);
}

RIG_TEST(a_checkpoint_that_meets_a_fault_takes_the_log_offline)
{
    rig_create();
    append_durable();
    rig_finish(NULL);
    disk_spy.folder_flush_failure = EIO;
    assert_int_equal(rig_delete_below(1), ERR_KAFKA_STORAGE_ERROR);
    assert_true(log_is_offline(rig.log) && rig_logged("checkpoint: Input/output error"));
    assert_int_equal(rig_count_files(".start"), 0);
}

RIG_TEST(so_does_the_one_before_the_first_roll)
{
    rig_create();
    rig_fill(10);
    disk_spy.flush_failure = EIO;
    assert_int_equal(
        rig_queue(rig.log, rig_batch(RIG_BATCH_BYTES, 0), false, &(struct log_appended){}),
        ERR_KAFKA_STORAGE_ERROR);
    assert_true(log_is_offline(rig.log));
}

RIG_TEST(a_checkpoint_without_room_is_tried_again)
{
    rig_create();
    rig_fill(3);
    disk_spy.write_failure = ENOSPC;
    rig_checkpoint();
    assert_true(rig_logged("the next checkpoint tries again"));
    assert_false(log_is_offline(rig.log));
    disk_spy.write_failure = 0;
    rig_checkpoint();
    assert_true(disk_size(disk_path(rig.path, CHECKPOINT_NAME).text) > 0);
}

RIG_TEST(detaching_waits_for_jobs_in_silence_and_the_log_can_be_attached_again)
{
    rig_create();
    append_durable();
    rig_fill(1);
    int changes = rig.changes;
    struct log *log = rig.log;
    rig_detach(log);
    assert_int_equal(rig.changes, changes);
    expect_offsets(2, 1);

    rig_limit_open_files(1);
    rig_attach(log);
    append_durable();
    rig_finish(NULL);
    expect_offsets(3, 3);
}

static void free_log(void *context)
{
    (void)context;
    log_abandon(rig.log);
    rig.log = NULL;
}

static void detach_and_free(void)
{
    log_detach(rig.log, free_log);
}

RIG_TEST(changed_may_detach_and_free_the_log)
{
    rig_create();
    append_durable();
    rig.on_change = detach_and_free;
    rig_finish(NULL);
    assert_null(rig.log);
}

static void *release_slice(void *slice)
{
    slice_release(slice);
    return NULL;
}

RIG_TEST(a_slice_outlives_its_log_and_is_closed_in_the_background)
{
    rig_create();
    uint8_t *batch = rig_batch(RIG_BATCH_BYTES, 1);
    rig_append(batch, false);
    struct log_read read;
    assert_int_equal(rig_read(0, MIB, &read), ERR_NONE);
    rig_close();
    sim_disk_remove_tree(rig.path);
    assert_memory_equal(read.records.data, batch, RIG_BATCH_BYTES);

    pthread_t thread;
    pthread_create(&thread, NULL, release_slice, &read.records);
    pthread_join(thread, NULL);
    assert_int_equal(rig_open_descriptors(), 1);
    rig_finish(&rig.background);
    assert_int_equal(rig_open_descriptors(), 0);
}

RIG_TEST(the_least_recently_used_file_is_closed)
{
    rig_limit_open_files(2);
    rig_create();
    rig_fill(30);
    rig_close();
    rig_open();
    assert_int_equal(rig_open_descriptors(), 0);
    struct log_read read;
    const int64_t offsets[] = {0, 10, 0, 20};
    for (size_t i = 0; i < count_of(offsets); i++) {
        assert_int_equal(rig_read(offsets[i], MIB, &read), ERR_NONE);
        slice_release(&read.records);
    }
    rig_finish(NULL);
    assert_int_equal(rig_open_descriptors(), 2);
    assert_int_equal(log_read(rig.log, 0, MIB, &read), ERR_NONE);
    slice_release(&read.records);
    assert_int_equal(log_read(rig.log, 10, MIB, &read), LOG_WAIT);
}

enum { MANY_LOGS = 40, FEW_FILES = 4, ROUNDS = 3 };

/* Returns whether any has yet to take its share. */
static bool append_to_each(struct log **logs)
{
    bool waiting = false;
    for (int i = 0; i < MANY_LOGS; i++) {
        if (log_offsets(logs[i])->next == ROUNDS)
            continue;
        waiting = true;
        int result = log_append(logs[i], rig_batch(RIG_BATCH_BYTES, 1), false, rig.now_ms,
                                &(struct log_appended){});
        assert_true(result == ERR_NONE || result == LOG_WAIT);
        log_write(logs[i]);
    }
    return waiting;
}

RIG_TEST(a_burst_over_many_logs_keeps_few_files_open_and_closes_none_unflushed)
{
    rig_limit_open_files(FEW_FILES);
    struct log *logs[MANY_LOGS];
    for (int i = 0; i < MANY_LOGS; i++) {
        char name[] = {(char)('A' + i), '\0'};
        logs[i] = log_create(disk_path(rig.root, name).text, &rig.config, &rig.error);
        rig_attach(logs[i]);
    }
    while (append_to_each(logs)) {
        if (rig_job_count(NULL) > 0)
            rig_finish_one(NULL);
        rig_finish(&rig.background);
        int unflushed = 0;
        for (int i = 0; i < MANY_LOGS; i++)
            unflushed += log_offsets(logs[i])->durable < log_offsets(logs[i])->written;
        assert_in_range(rig_open_descriptors(), unflushed, FEW_FILES + 1 + FEW_FILES / 4);
    }
    for (int i = 0; i < MANY_LOGS; i++) {
        rig_detach(logs[i]);
        log_abandon(logs[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(the_high_watermark_stops_at_the_first_batch_that_waits_for_a_flush),
        rig_test(appends_during_a_flush_ride_the_next_which_starts_at_once),
        rig_test(a_flush_covers_earlier_segments_and_new_entries),
        rig_test(a_flush_succeeds_when_the_process_has_no_descriptor_left),
        rig_test(a_failed_flush_is_never_retried),
        rig_test(a_checkpoint_flushes_first_and_does_nothing_without_news),
        rig_test(a_checkpoint_that_meets_a_fault_takes_the_log_offline),
        rig_test(so_does_the_one_before_the_first_roll),
        rig_test(a_checkpoint_without_room_is_tried_again),
        rig_test(detaching_waits_for_jobs_in_silence_and_the_log_can_be_attached_again),
        rig_test(changed_may_detach_and_free_the_log),
        rig_test(a_slice_outlives_its_log_and_is_closed_in_the_background),
        rig_test(the_least_recently_used_file_is_closed),
        rig_test(a_burst_over_many_logs_keeps_few_files_open_and_closes_none_unflushed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
