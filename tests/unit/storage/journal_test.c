/* Tests of the journal, case by case. tests/unit/control/power_loss_test.c crashes it everywhere.
 */
#include "tests/unit/storage/crash.h"

#include <errno.h>
#include <sys/stat.h>

#include "storage/journal_format.h"

enum {
    BLOCK = JOURNAL_BLOCK_BYTES,
    IN_PLACE_BYTES = 5 * RIG_BATCH_BYTES,
    LAP = JOURNAL_LEAST_BYTES / BLOCK, /* more frames than the least ring holds */
};

static struct journal *journal;
static struct journal_options options;
static struct journal_key key; /* of the rig's log */

#define journal_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static int set_up(void **state)
{
    options = (struct journal_options){.first_bytes = JOURNAL_LEAST_BYTES,
                                       .most_bytes = JOURNAL_LEAST_BYTES,
                                       .in_place_bytes = IN_PLACE_BYTES};
    key = (struct journal_key){.topic_id = {{1}}};
    rig_set_up(state);
    rig.config.segment_bytes = MIB;
    return 0;
}

static void kill_broker(void)
{
    if (rig.log)
        rig_abandon();
    rig_finish(NULL);
    g_clear_pointer(&journal, journal_abandon);
}

static int tear_down(void **state)
{
    disk_spy_reset();
    kill_broker();
    return rig_tear_down(state);
}

static struct disk_path file_of_journal(const char *name)
{
    return disk_path(disk_path(rig.root, JOURNAL_NAME).text, name);
}

static struct log *recover(const char *path, struct journal_key last_run)
{
    int64_t acknowledged = 0;
    assert_int_equal(journal_replay(journal, last_run, path, &acknowledged, &rig.error), 0);
    return log_recover(path, &rig.config, acknowledged, &rig.error);
}

static bool try_start(void)
{
    journal = journal_open(rig.root, &options, &rig.error);
    if (!journal)
        return false;
    struct log *log = disk_size(rig.path) < 0 ? log_create(rig.path, &rig.config, &rig.error)
                                              : recover(rig.path, key);
    if (!log) {
        kill_broker();
        return false;
    }
    key.generation++;
    log_join_journal(log, journal, key);
    assert_int_equal(journal_start(journal, &rig.error), 0);
    options.expected = true;
    rig_attach(log);
    return true;
}

static void start(void)
{
    if (!try_start())
        fail_msg("%s", rig.error.text);
}

static void stop(void)
{
    rig_close();
    assert_int_equal(journal_close(g_steal_pointer(&journal), &rig.error), 0);
}

static void expect_refusal(const char *text)
{
    assert_false(try_start());
    if (!strstr(rig.error.text, text))
        fail_msg("\"%s\" is not in: %s", text, rig.error.text);
}

static void queue_durable(struct log *log, uint32_t bytes)
{
    assert_int_equal(rig_queue(log, rig_batch(bytes, 1), true, &(struct log_appended){}), ERR_NONE);
    log_write(log);
}

/* A log's first batch is flushed in place, since its file is new. */
static void acknowledge(struct log *log, int count)
{
    for (int i = 0; i < count; i++) {
        queue_durable(log, RIG_BATCH_BYTES);
        rig_finish(NULL);
        assert_int_equal(log_offsets(log)->durable, log_offsets(log)->next);
    }
}

static void ignore(void *context)
{
    (void)context;
}

static struct journal_key key_of_other(int32_t partition)
{
    return (struct journal_key){key.topic_id, partition, 1};
}

static struct disk_path path_of_other(int32_t partition)
{
    g_autofree char *name = g_strdup_printf("topic-%d", partition);
    return disk_path(rig.root, name);
}

/* Another log with one batch. */
static struct log *add_other(int32_t partition, struct log_host *host, struct journal *its_journal)
{
    struct log *log = log_create(path_of_other(partition).text, &rig.config, &rig.error);
    log_join_journal(log, its_journal, key_of_other(partition));
    log_attach(log, host, 0, ignore, NULL);
    acknowledge(log, 1);
    return log;
}

static void end_other(struct log *log, void (*end)(struct log *log))
{
    log_detach(log, ignore);
    rig_finish(NULL);
    end(log);
}

/* As a power cut may: all of the segment but its first batches, and its size too. */
static void lose_all_but(const char *folder, int batches)
{
    struct disk_path path = segment_offset_path(folder, 0, SEGMENT_DATA);
    assert_int_equal(disk_truncate(path.text, (uint64_t)batches * RIG_BATCH_BYTES), 0);
}

/* Frames of one block each, from the start of a new ring. */
static void damage_frame(int number)
{
    rig_overwrite(file_of_journal(JOURNAL_RING_NAME).text,
                  number * BLOCK + JOURNAL_HEADER_BYTES + 1, 'x', 1);
}

static void lose_witness(void)
{
    assert_int_equal(disk_remove(file_of_journal(JOURNAL_WITNESS_NAME).text), 0);
}

static int fail_ring(const char *path, bool is_folder)
{
    return !is_folder && strcmp(path, file_of_journal(JOURNAL_RING_NAME).text) == 0 ? EIO : 0;
}

static int fail_first_segment(const char *path, bool is_folder)
{
    return !is_folder && strcmp(path, rig_file(0, SEGMENT_DATA).text) == 0 ? EIO : 0;
}

static int fill_disk(const char *path, bool is_folder)
{
    return !is_folder && g_str_has_suffix(path, JOURNAL_CHECKPOINT_NAME ".new") ? ENOSPC : 0;
}

RIG_TEST(many_logs_of_two_hosts_share_one_flush)
{
    enum { LOGS = 20 };
    options.first_bytes = MIB;
    start();
    struct log_host *hosts[2];
    for (size_t i = 0; i < count_of(hosts); i++)
        hosts[i] = log_host_new(&(struct log_host_options){.flushes = &rig.flushes,
                                                           .files = &rig.files,
                                                           .background = &rig.background,
                                                           .max_open_files = LOGS});
    struct log *logs[LOGS];
    for (int i = 0; i < LOGS; i++)
        logs[i] = add_other(i + 1, hosts[i % 2], journal);

    /* Each host's first log starts a commit at once, and the others ride its next. */
    disk_spy_reset();
    for (int i = 0; i < LOGS; i++)
        queue_durable(logs[i], RIG_BATCH_BYTES);
    for (int round = 1; round <= 2; round++) {
        assert_int_equal(rig_job_count(NULL), 2);
        assert_int_equal(log_offsets(logs[LOGS - 1])->high_watermark, 1);
        rig_step(0);
        rig_step(1);
        rig_step(0);
        rig_step(0);
        assert_int_equal(disk_spy.file_flushes, round);
    }
    for (int i = 0; i < LOGS; i++) {
        assert_int_equal(log_offsets(logs[i])->durable, 2);
        end_other(logs[i], log_discard);
    }
    for (size_t i = 0; i < count_of(hosts); i++)
        log_host_free(hosts[i]);
}

RIG_TEST(a_lone_record_takes_one_flush_of_one_block)
{
    start();
    acknowledge(rig.log, 1);
    disk_spy_reset();
    acknowledge(rig.log, 1);
    assert_int_equal(disk_spy.file_flushes + disk_spy.folder_flushes, 1);
    assert_int_equal(disk_spy.written_bytes, RIG_BATCH_BYTES + BLOCK + JOURNAL_HEADER_BYTES);
}

RIG_TEST(a_large_batch_is_written_once_and_marked_before_it_counts)
{
    enum { LARGE = 5 * KIB };
    crash_watch();
    start();
    acknowledge(rig.log, 1);
    disk_spy_reset();
    queue_durable(rig.log, LARGE);
    rig_finish_one(&rig.flushes);
    assert_int_equal(sim_disk_spared(rig_file(0, SEGMENT_DATA).text).bytes,
                     RIG_BATCH_BYTES + LARGE);
    assert_int_equal(rig.offsets->high_watermark, 1);
    rig_finish_one(&rig.flushes);
    assert_int_equal(rig.offsets->high_watermark, 2);
    assert_int_equal(disk_spy.written_bytes, LARGE + BLOCK + JOURNAL_HEADER_BYTES);
}

RIG_TEST(replay_restores_the_unflushed_batches_before_an_acknowledged_one)
{
    start();
    acknowledge(rig.log, 1);
    rig_fill(3);
    acknowledge(rig.log, 1);
    rig_fill(2);
    kill_broker();
    lose_all_but(rig.path, 1);
    start();
    rig_expect_records_to(5);
}

RIG_TEST(what_a_start_has_replayed_survives_the_next_power_cut)
{
    crash_watch();
    start();
    for (guint32 seed = 0; seed < 10; seed++) {
        g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
        rig_fill((int)seed % 3);
        acknowledge(rig.log, (int)seed);
        int64_t acknowledged = rig.offsets->durable;
        for (int cut = 0; cut < 2; cut++) {
            crash_now(dice);
            crash_take_effect();
            kill_broker();
            start();
        }
        assert_true(rig.offsets->next >= acknowledged);
        rig_expect_records_to(rig.offsets->next);
    }
}

RIG_TEST(damage_to_what_was_flushed_in_place_is_no_torn_tail)
{
    start();
    queue_durable(rig.log, IN_PLACE_BYTES);
    rig_finish(NULL);
    rig_fill(1);
    kill_broker();
    rig_overwrite(rig_file(0, SEGMENT_DATA).text, IN_PLACE_BYTES + 70, 'x', 1);
    start();
    rig_expect_records_to(1);

    kill_broker();
    rig_overwrite(rig_file(0, SEGMENT_DATA).text, 70, 'x', 1);
    expect_refusal(rig_file(0, SEGMENT_DATA).text);
    assert_int_equal(rig_segment_size(0), IN_PLACE_BYTES);
}

RIG_TEST(a_mark_outlives_the_ring_and_a_clean_stop)
{
    start();
    rig_fill(2);
    stop();
    sim_disk_remove_tree(rig.path);
    assert_int_equal(disk_make_folder(rig.path), 0);
    expect_refusal("is missing");
}

RIG_TEST(a_torn_last_frame_is_the_end)
{
    start();
    acknowledge(rig.log, 3);
    kill_broker();
    lose_all_but(rig.path, 1);
    lose_witness();
    damage_frame(3);
    start();
    rig_expect_records_to(2);
}

RIG_TEST(a_later_frame_shows_that_a_damaged_one_was_flushed)
{
    start();
    acknowledge(rig.log, 3);
    kill_broker();
    lose_witness();
    damage_frame(2);
    expect_refusal("ring is damaged at byte 8192");
}

RIG_TEST(the_witness_shows_that_a_damaged_last_frame_was_flushed)
{
    start();
    acknowledge(rig.log, 3);
    kill_broker();
    lose_all_but(rig.path, 1);
    damage_frame(3);
    expect_refusal("ring is damaged at byte 12288");

    options.salvage = true;
    start();
    assert_non_null(journal_damage(journal));
    rig_expect_records_to(2);
}

RIG_TEST(a_missing_short_or_damaged_file_of_the_journal_stops_the_start)
{
    start();
    acknowledge(rig.log, 2);
    kill_broker();
    struct disk_path ring = file_of_journal(JOURNAL_RING_NAME);
    struct disk_path checkpoint = file_of_journal(JOURNAL_CHECKPOINT_NAME);
    assert_int_equal(disk_truncate(ring.text, JOURNAL_LEAST_BYTES - BLOCK), 0);
    expect_refusal("ring is damaged");
    assert_int_equal(disk_remove(ring.text), 0);
    expect_refusal("ring is missing");
    rig_overwrite(checkpoint.text, JOURNAL_HEADER_BYTES + 1, 'x', 1);
    expect_refusal("checkpoint is damaged");
    sim_disk_remove_tree(disk_path(rig.root, JOURNAL_NAME).text);
    expect_refusal("checkpoint is missing");
}

static void lose_four_journaled_batches(void)
{
    options.first_bytes = MIB;
    start();
    acknowledge(rig.log, 5);
    kill_broker();
    lose_all_but(rig.path, 1);
}

RIG_TEST(salvage_needs_no_checkpoint)
{
    lose_four_journaled_batches();
    assert_int_equal(disk_remove(file_of_journal(JOURNAL_CHECKPOINT_NAME).text), 0);
    options.salvage = true;
    start();
    assert_non_null(strstr(journal_damage(journal), "checkpoint is missing"));
    rig_expect_records_to(5);
}

/* The first frame has only a mark. */
RIG_TEST(salvage_goes_on_behind_a_damaged_frame)
{
    lose_four_journaled_batches();
    damage_frame(1);
    options.salvage = true;
    start();
    rig_expect_records_to(5);
}

RIG_TEST(and_behind_a_sector_that_cannot_be_read)
{
    lose_four_journaled_batches();
    struct stat ring;
    assert_int_equal(stat(file_of_journal(JOURNAL_RING_NAME).text, &ring), 0);
    disk_spy.bad_file = ring.st_ino;
    disk_spy.bad_position = BLOCK;
    expect_refusal("ring: Input/output error; restore");
    options.salvage = true;
    start();
    rig_expect_records_to(5);
}

RIG_TEST(a_file_that_was_full_at_its_checkpoint_shows_when_it_needs_the_journal)
{
    crash_watch();
    start();
    disk_spy.max_file_bytes = RIG_BATCH_BYTES;
    acknowledge(rig.log, 1);
    log_checkpoint(rig.log, rig.now_ms);
    rig_finish(NULL);
    assert_int_equal(rig_segment_size(0), RIG_BATCH_BYTES);
    disk_spy.max_file_bytes = UINT64_MAX;
    acknowledge(rig.log, 2);
    /* No power cut can take the file back to the checkpoint's size. */
    assert_int_equal(sim_disk_spared(rig_file(0, SEGMENT_DATA).text).bytes, 2 * RIG_BATCH_BYTES);
    assert_true(journal_may_be_needed(rig.path));
}

RIG_TEST(entries_of_another_topic_or_an_earlier_generation_are_passed_over)
{
    start();
    acknowledge(rig.log, 3);
    kill_broker();
    lose_all_but(rig.path, 1);
    journal = journal_open(rig.root, &options, &rig.error);
    const struct journal_key strangers[] = {{{{2}}, key.partition, key.generation},
                                            {key.topic_id, key.partition + 1, key.generation},
                                            {key.topic_id, key.partition, key.generation + 1}};
    for (size_t i = 0; i < count_of(strangers); i++) {
        struct log *log = recover(rig.path, strangers[i]);
        assert_int_equal(log_offsets(log)->next, 1);
        log_abandon(log);
    }
}

RIG_TEST(replay_does_not_bring_back_a_dropped_segment)
{
    options.first_bytes = MIB;
    rig.config.segment_bytes = RIG_SEGMENT_BYTES;
    start();
    acknowledge(rig.log, 13);
    assert_int_equal(rig_delete_below(10), ERR_NONE);
    rig_finish(NULL);
    kill_broker();
    start();
    assert_int_equal(rig_segment_size(0), -1);
    assert_int_equal(rig.offsets->start, 10);
    rig_expect_records_to(13);
}

RIG_TEST(replay_does_not_undo_compaction)
{
    enum { COUNT = 30 };
    options.first_bytes = MIB;
    rig.config.segment_bytes = RIG_SEGMENT_BYTES;
    rig.config.compaction.enabled = true;
    start();
    for (int i = 0; i < COUNT; i++) {
        struct batch_builder builder = {};
        batch_builder_add(&builder, &(struct batch_record){rig.now_ms, "key", 3, "value", 5});
        rig_append(rig_keep(batch_builder_finish(&builder, NULL)), true);
        rig_finish(NULL);
    }
    uint64_t uncompacted_bytes = log_size(rig.log);
    rig_compact();
    uint64_t bytes = log_size(rig.log);
    assert_true(bytes < uncompacted_bytes / 2);
    kill_broker();
    start();
    assert_int_equal(log_size(rig.log), bytes);
    assert_int_equal(rig.offsets->next, COUNT);
}

RIG_TEST(a_full_ring_is_reclaimed_by_its_writer_past_idle_and_deleted_logs)
{
    crash_watch();
    start();
    acknowledge(rig.log, 1);
    struct log *idle = add_other(1, rig.host, journal), *deleted = add_other(2, rig.host, journal);
    acknowledge(idle, 1);
    acknowledge(deleted, 1);
    end_other(deleted, log_discard);
    sim_disk_remove_tree(path_of_other(2).text);

    /* The journal's own job, once it is planned, stays first in the queue and never runs. */
    for (int i = 0; i < 3 * LAP; i++) {
        queue_durable(rig.log, RIG_BATCH_BYTES);
        unsigned commit = rig_job_count(NULL) - 1;
        rig_step(commit);
        rig_step(commit);
        assert_int_equal(rig.offsets->durable, rig.offsets->next);
    }
    assert_int_equal(rig_job_count(NULL), 1);
    struct disk_path segment = segment_offset_path(path_of_other(1).text, 0, SEGMENT_DATA);
    assert_int_equal(sim_disk_spared(segment.text).bytes, 2 * RIG_BATCH_BYTES);
    end_other(idle, log_abandon);
}

RIG_TEST(the_entries_of_a_log_that_cannot_be_flushed_are_kept_while_others_go_on)
{
    start();
    struct log *other = add_other(1, rig.host, journal);
    acknowledge(rig.log, 2);
    disk_spy.judge_flush = fail_first_segment;
    acknowledge(other, LAP);
    assert_true(rig_logged("keeps what it acknowledged"));

    /* A flush would now succeed, with the pages lost. */
    disk_spy_reset();
    assert_int_equal(rig_read(0, UINT32_MAX, &(struct log_read){}), ERR_KAFKA_STORAGE_ERROR);
    rig_finish(NULL);
    assert_true(log_is_offline(rig.log));
    acknowledge(other, 3 * LAP);
    end_other(other, log_abandon);
    kill_broker();
    lose_all_but(rig.path, 1);
    start();
    rig_expect_records_to(2);
    assert_int_equal(disk_size(file_of_journal(JOURNAL_KEPT_NAME).text), -1);
}

RIG_TEST(a_failed_journal_is_never_tried_again_and_another_goes_on)
{
    start();
    acknowledge(rig.log, 2);
    struct disk_path folder = disk_path(rig.root, "other");
    assert_int_equal(disk_make_folder(folder.text), 0);
    struct journal *second =
        journal_open(folder.text, &(struct journal_options){.number = 1}, &rig.error);
    assert_int_equal(journal_start(second, &rig.error), 0);
    struct log *neighbour = add_other(1, rig.host, journal), *far = add_other(2, rig.host, second);

    disk_spy.judge_flush = fail_ring;
    queue_durable(rig.log, RIG_BATCH_BYTES);
    rig_finish(NULL);
    assert_true(log_is_offline(rig.log) && rig_logged("the journal is offline"));
    assert_int_equal(rig.offsets->durable, 2);

    disk_spy_reset();
    queue_durable(neighbour, RIG_BATCH_BYTES);
    rig_finish(NULL);
    assert_true(log_is_offline(neighbour));
    assert_int_equal(disk_spy.file_flushes, 0);
    acknowledge(far, 1);

    end_other(neighbour, log_abandon);
    end_other(far, log_abandon);
    journal_abandon(second);
    rig_abandon();
    assert_int_equal(journal_close(g_steal_pointer(&journal), &rig.error), -1);
    lose_all_but(rig.path, 1);
    start();
    assert_true(rig.offsets->next >= 2);
}

RIG_TEST(the_ring_grows_under_load_and_a_clean_stop_leaves_it_small_and_empty)
{
    options.most_bytes = 6 * JOURNAL_LEAST_BYTES;
    options.growth_ms = UINT32_MAX;
    start();
    struct disk_path ring = file_of_journal(JOURNAL_RING_NAME);
    acknowledge(rig.log, 10 * LAP);
    assert_int_equal(disk_size(ring.text), options.most_bytes);
    stop();
    assert_int_equal(disk_size(ring.text), JOURNAL_LEAST_BYTES);

    journal = journal_open(rig.root, &options, &rig.error);
    disk_spy_reset();
    log_abandon(recover(rig.path, key));
    assert_int_equal(disk_spy.writes + disk_spy.file_flushes + disk_spy.folder_flushes, 0);
}

static uint64_t bytes_at_last_flush;

static int expect_little_to_flush(const char *, bool)
{
    assert_true(disk_spy.written_bytes - bytes_at_last_flush <= 300 * KIB);
    bytes_at_last_flush = disk_spy.written_bytes;
    return 0;
}

RIG_TEST(growth_leaves_little_for_an_acknowledgement_to_wait_behind)
{
    options.first_bytes = 256 * KIB;
    options.most_bytes = MIB;
    options.growth_ms = UINT32_MAX;
    start();
    disk_spy_reset();
    disk_spy.judge_flush = expect_little_to_flush;
    acknowledge(rig.log, 40);
    assert_int_equal(disk_size(file_of_journal(JOURNAL_RING_NAME).text), MIB);
}

RIG_TEST(on_a_full_disk_logs_are_flushed_in_place_and_the_start_works)
{
    options.most_bytes = MIB;
    options.growth_ms = UINT32_MAX;
    crash_watch();
    start();
    acknowledge(rig.log, 1);
    disk_spy.max_file_bytes = 0;
    disk_spy.judge_flush = fill_disk;
    acknowledge(rig.log, 2 * LAP);
    assert_true(rig_logged("flushed one by one"));
    assert_int_equal(sim_disk_spared(rig_file(0, SEGMENT_DATA).text).bytes,
                     (2 * LAP + 1) * RIG_BATCH_BYTES);
    kill_broker();
    start();

    disk_spy_reset();
    acknowledge(rig.log, 2);
    kill_broker();
    lose_all_but(rig.path, 2 * LAP + 2);
    start();
    rig_expect_records_to(2 * LAP + 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        journal_test(many_logs_of_two_hosts_share_one_flush),
        journal_test(a_lone_record_takes_one_flush_of_one_block),
        journal_test(a_large_batch_is_written_once_and_marked_before_it_counts),
        journal_test(replay_restores_the_unflushed_batches_before_an_acknowledged_one),
        journal_test(what_a_start_has_replayed_survives_the_next_power_cut),
        journal_test(damage_to_what_was_flushed_in_place_is_no_torn_tail),
        journal_test(a_mark_outlives_the_ring_and_a_clean_stop),
        journal_test(a_torn_last_frame_is_the_end),
        journal_test(a_later_frame_shows_that_a_damaged_one_was_flushed),
        journal_test(the_witness_shows_that_a_damaged_last_frame_was_flushed),
        journal_test(a_missing_short_or_damaged_file_of_the_journal_stops_the_start),
        journal_test(salvage_needs_no_checkpoint),
        journal_test(salvage_goes_on_behind_a_damaged_frame),
        journal_test(and_behind_a_sector_that_cannot_be_read),
        journal_test(a_file_that_was_full_at_its_checkpoint_shows_when_it_needs_the_journal),
        journal_test(entries_of_another_topic_or_an_earlier_generation_are_passed_over),
        journal_test(replay_does_not_bring_back_a_dropped_segment),
        journal_test(replay_does_not_undo_compaction),
        journal_test(a_full_ring_is_reclaimed_by_its_writer_past_idle_and_deleted_logs),
        journal_test(the_entries_of_a_log_that_cannot_be_flushed_are_kept_while_others_go_on),
        journal_test(a_failed_journal_is_never_tried_again_and_another_goes_on),
        journal_test(the_ring_grows_under_load_and_a_clean_stop_leaves_it_small_and_empty),
        journal_test(growth_leaves_little_for_an_acknowledgement_to_wait_behind),
        journal_test(on_a_full_disk_logs_are_flushed_in_place_and_the_start_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
