/* Plays seeded mixes of everything that a log does, with jobs in any order and crashes before any
 * change to a file, against a plain list of batches. */
#include "tests/unit/storage/log_model.h"

#include <stdio.h>

#include "tests/unit/storage/crash.h"

enum { SEEDS = 32, STEPS = MODEL_MAX_BATCHES, PRODUCERS = 3, REMEMBERED = 5 };
enum { TOMBSTONE_MS = 60 * 1000 };

static GRand *dice;
static bool deletes, compacts; /* with this seed */
static int key_count;
static int64_t highest_watermark, highest_start;
static int
    first_remembered[PRODUCERS]; /* a place in the model; it moves when a checkpoint is lost */
static int changes_to_crash;

static int below(int64_t limit)
{
    return g_rand_int_range(dice, 0, (int)limit);
}

/* The place of the producer's batch that is `age` batches old, or -1. */
static int batch_by(int64_t id, int age)
{
    int i = model.count - 1;
    while (i >= 0 && (batch_producer_id(model.batches[i].sent) != id || age-- > 0))
        i--;
    return i;
}

static void append_new(void)
{
    struct model_batch batch = {.durable = below(6) == 0};
    int count = 1 + below(MODEL_MAX_RECORDS);
    for (int i = 0; i < count; i++) {
        struct model_record *record = &batch.records[i];
        record->timestamp = rig.now_ms + model.count * 4 + below(below(8) ? 20 : 400);
        record->key = below(key_count + 1) - 1;
        record->value_bytes = below(6) ? below(below(8) ? 20 : MODEL_MAX_VALUE_BYTES) : -1;
    }
    /* The last producer seldom writes, so that compaction gets to its latest batch. */
    struct batch_producer producer = {.id = below(40) ? below(PRODUCERS) - 1 : PRODUCERS - 1};
    int last = batch_by(producer.id, 0);
    if (last >= 0)
        producer.base_sequence = batch_base_sequence(model.batches[last].sent) +
                                 batch_record_count(model.batches[last].sent);
    model_build(&batch, count, producer.id < 0 ? NULL : &producer,
                below(8) ? CODEC_NONE : below(LOG_CODECS));

    struct log_appended appended;
    int result = below(2) ? rig_queue(rig.log, batch.sent, batch.durable, &appended)
                          : log_append(rig.log, batch.sent, batch.durable, rig.now_ms, &appended);
    if (result == LOG_WAIT || result == ERR_KAFKA_STORAGE_ERROR)
        return;
    assert_int_equal(result, ERR_NONE);
    assert_false(appended.duplicate);
    assert_int_equal(appended.base_offset, model_next_offset());
    model.batches[model.count++] = batch;
}

static void append_again(void)
{
    int id = below(PRODUCERS), age = below(2) ? 0 : below(REMEMBERED + 2);
    int place = batch_by(id, age);
    if (place < first_remembered[id])
        return;
    const uint8_t *first = model.batches[place].sent;
    uint8_t *copy = rig_keep(memcpy(malloc(batch_size(first)), first, batch_size(first)));
    struct log_appended appended;
    int result = log_append(rig.log, copy, below(2), rig.now_ms, &appended);
    assert_int_equal(result, age < REMEMBERED ? ERR_NONE : ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    if (result == ERR_NONE) {
        assert_true(appended.duplicate);
        assert_int_equal(appended.base_offset, batch_base_offset(first));
    }
}

static void write_queue(void)
{
    log_write(rig.log);
}

/* The place of the first batch from `place` on that is still stored. */
static int next_stored(int place)
{
    while (place < model.count && !model.batches[place].stored)
        place++;
    return place;
}

static bool is_readable(int place)
{
    return place < model.count &&
           batch_base_offset(model.batches[place].sent) < rig.offsets->high_watermark;
}

/* Where a read begins: at the first batch with records, if there is one. */
static int first_to_read(int64_t offset)
{
    int first = 0;
    while (batch_next_offset(model.batches[first].sent) <= offset)
        first++;
    for (int i = next_stored(first); is_readable(i); i = next_stored(i + 1))
        if (batch_record_count(model.batches[i].stored) > 0)
            return i;
    return next_stored(first);
}

static void check_slice(struct log_read *read, int place, uint32_t max_bytes)
{
    uint64_t readable_bytes = 0;
    for (int i = place; is_readable(i); i = next_stored(i + 1))
        readable_bytes += batch_size(model.batches[i].stored);
    assert_int_equal(rig.offsets->readable_bytes - read->readable_from, readable_bytes);

    uint32_t length = read->records.length;
    assert_int_equal(read->first_batch_bytes, batch_size(model.batches[place].stored));
    assert_in_range(length, read->first_batch_bytes, greatest(max_bytes, read->first_batch_bytes));
    for (; read->records.length > 0; place = next_stored(place + 1)) {
        assert_true(is_readable(place));
        const uint8_t *stored = model.batches[place].stored;
        assert_true(read->records.length >= batch_size(stored));
        assert_memory_equal(read->records.data, stored, batch_size(stored));
        slice_advance(&read->records, batch_size(stored));
    }
    const struct model_batch *next = &model.batches[place];
    bool could_go_on = is_readable(place) && !next->starts_segment &&
                       rig_segment_size(batch_base_offset(next->sent)) < 0;
    if (could_go_on && length + batch_size(next->stored) <= max_bytes)
        assert_true(max_bytes - length <= max_bytes / 16);
}

static void check_read(void)
{
    write_queue();
    int64_t readable = rig.offsets->high_watermark - rig.offsets->start;
    if (rig.offsets->high_watermark == 0)
        return;
    int64_t offset = rig.offsets->high_watermark - 1 - below(below(2) ? readable + 1 : 9);
    uint32_t max_bytes = below(below(2) ? 500 : 8000);
    struct log_read read;
    int result = rig_read(offset, max_bytes, &read);
    model_follow_compaction();
    assert_int_equal(result, offset < rig.offsets->start ? ERR_OFFSET_OUT_OF_RANGE : ERR_NONE);
    if (result == ERR_NONE)
        check_slice(&read, first_to_read(offset), max_bytes);
    slice_release(&read.records);
}

static void check_time(void)
{
    write_queue();
    bool highest = below(4) == 0;
    int64_t timestamp =
        model.count ? model.batches[below(model.count)].records[0].timestamp + below(40) : 0;
    struct log_found found = highest ? rig_find_max_time() : rig_find_time(timestamp);
    model_follow_compaction();
    struct log_found expected = model_find(timestamp, highest);
    assert_int_equal(found.offset, expected.offset);
    assert_int_equal(found.timestamp, expected.timestamp);
    assert_int_equal(found.leader_epoch, expected.leader_epoch);
    if (found.offset >= 0)
        assert_int_equal(log_epoch_at(rig.log, found.offset), expected.leader_epoch);
}

static void step_a_job(void)
{
    if (rig_job_count(NULL) > 0)
        rig_step(below(rig_job_count(NULL)));
}

static void begin_checkpoint(void)
{
    log_checkpoint(rig.log, rig.now_ms);
}

static void delete_records(void)
{
    int64_t readable = rig.offsets->high_watermark - rig.offsets->start;
    if (!deletes)
        return;
    int64_t offset = rig.offsets->start + (below(8) ? below(readable / 4 + 1) : readable);
    write_queue();
    if (below(2)) {
        assert_int_equal(rig_delete_below(offset), ERR_NONE);
        assert_true(rig.offsets->start >= offset);
    } else {
        assert_int_equal(log_delete_below(rig.log, offset),
                         offset > rig.offsets->start ? LOG_WAIT : ERR_NONE);
    }
}

static void start_compaction(void)
{
    rig_start_compaction();
}

static void reconfigure(void)
{
    rig.config.segment_bytes = below(4) ? 3 * KIB + below(6 * KIB) : 80 * KIB;
    rig.config.index_interval_bytes = below(2) ? below(300) : below(5000);
    rig.config.file_delete_delay_ms = below(2);
    rig.config.retention = (struct log_retention){.enabled = deletes,
                                                  .ms = below(2) ? -1 : below(200 * 1000),
                                                  .bytes = below(2) ? -1 : below(40 * KIB)};
    rig.config.compaction.enabled = compacts && below(8);
    rig.config.compaction.min_dirty_ratio = below(6) / 10.0;
    rig.config.compaction.max_lag_ms = below(2) ? INT64_MAX : 10 * 1000;
    if (rig.log)
        log_reconfigure(rig.log, &rig.config);
}

static void let_time_pass(void)
{
    rig.now_ms += below(rig.config.segment_ms / 2);
    timers_run(&rig.timers, NEVER_NS - 1);
}

static void fill_or_free_the_disk(void)
{
    disk_spy.max_file_bytes = below(4) ? UINT64_MAX : (uint64_t)below(rig.config.segment_bytes);
}

static void move_to_another_host(void)
{
    write_queue();
    struct log *log = rig.log;
    rig_detach(log);
    rig_limit_open_files(1 + below(4));
    rig.leader_epoch += below(2);
    rig_attach(log);
}

static void crash(void)
{
    disk_spy.before_change = NULL;
    changes_to_crash = -1;
    crash_now(below(4) ? dice : NULL);
}

static void count_down_to_crash(void)
{
    if (changes_to_crash-- == 0)
        crash();
}

/* Whether the crash came during the call. */
static bool crashes_within(void (*call)(void), int changes)
{
    changes_to_crash = below(changes);
    disk_spy.before_change = count_down_to_crash;
    call();
    disk_spy.before_change = NULL;
    return changes_to_crash < 0;
}

static void reopen_with_at_least(int64_t offset)
{
    rig.leader_epoch++;
    disk_spy_reset();
    while (crashes_within(rig_open, 30))
        crash_take_effect();
    assert_in_range(rig.offsets->next, offset, model_next_offset());
    while (model_next_offset() > rig.offsets->next)
        model.count--;
    highest_watermark = rig.offsets->next;
}

static void crash_between_jobs(void)
{
    int64_t durable = rig.offsets->durable;
    crash();
    crash_take_effect();
    reopen_with_at_least(durable);
}

static void run_the_cleaner_or_any_job(void)
{
    if (rig_job_count(&rig.cleaner) > 0)
        rig_finish_one(&rig.cleaner);
    else
        step_a_job();
}

static void crash_within_a_job(void)
{
    int64_t durable = rig.offsets->durable;
    rig_start_compaction();
    if (!crashes_within(run_the_cleaner_or_any_job, 8))
        return;
    crash_take_effect();
    reopen_with_at_least(durable);
}

/* Cleaning leaves only a producer's last batch to rebuild it from, and retention not even that. */
static void lose_the_checkpoint(void)
{
    disk_remove(disk_path(rig.path, "checkpoint").text);
    disk_flush_folder(rig.path);
    reopen_with_at_least(model_next_offset());
    for (int id = 0; id < PRODUCERS && (deletes || compacts); id++) {
        int last = batch_by(id, 0);
        bool is_kept = last >= first_remembered[id] &&
                       batch_base_offset(model.batches[last].sent) >= rig.offsets->start;
        first_remembered[id] = is_kept ? last : model.count;
    }
}

static void restart(void)
{
    write_queue();
    if (below(2))
        rig_close();
    else
        rig_abandon();
    crash_watch();
    if (below(3) == 0)
        lose_the_checkpoint();
    else
        reopen_with_at_least(model_next_offset());
}

static void check_offsets(void)
{
    const struct log_offsets *offsets = rig.offsets;
    assert_int_equal(offsets->next, model_next_offset());
    assert_true(offsets->durable <= offsets->written && offsets->written <= offsets->next);
    int64_t watermark = offsets->written;
    for (int i = model.count - 1; i >= 0; i--) {
        int64_t base_offset = batch_base_offset(model.batches[i].sent);
        if (model.batches[i].durable && base_offset >= offsets->durable)
            watermark = least(watermark, base_offset);
    }
    assert_int_equal(offsets->high_watermark, watermark);
    assert_true(watermark >= highest_watermark);
    highest_watermark = watermark;
    assert_in_range(offsets->start, highest_start,
                    deletes ? least(watermark, offsets->durable) : 0);
    highest_start = offsets->start;
}

static void take_a_step(void)
{
    static const struct {
        void (*action)(void);
        int weight;
    } actions[] = {
        {append_new, 100},       {append_again, 15},         {write_queue, 30},
        {check_read, 25},        {check_time, 10},           {step_a_job, 50},
        {let_time_pass, 2},      {begin_checkpoint, 4},      {move_to_another_host, 1},
        {crash_between_jobs, 1}, {fill_or_free_the_disk, 3}, {restart, 1},
        {crash_within_a_job, 4}, {delete_records, 1},        {rig_expire, 3},
        {start_compaction, 8},   {reconfigure, 2},
    };
    int total = 0;
    for (size_t i = 0; i < count_of(actions); i++)
        total += actions[i].weight;
    size_t chosen = 0;
    for (int left = below(total); left >= actions[chosen].weight; chosen++)
        left -= actions[chosen].weight;
    actions[chosen].action();
    model_follow_compaction();
    check_offsets();
}

/* Given time, all but the last batch is clean. */
static void finish_compaction(void)
{
    rig.config.retention.enabled = false;
    rig.config.compaction.enabled = true;
    rig.config.compaction.max_lag_ms = 1;
    log_reconfigure(rig.log, &rig.config);
    for (int round = 0; round < 3; round++) {
        rig.now_ms += 2 * TOMBSTONE_MS;
        while (rig_start_compaction() || rig_job_count(NULL) > 0) {
            rig_finish(NULL);
            model_follow_compaction();
        }
    }
    model_expect_clean_below(model_next_offset() - 1);
}

static void the_log_agrees_with_the_model(void **state)
{
    unsigned seed = GPOINTER_TO_UINT(*state);
    dice = g_rand_new_with_seed(seed);
    deletes = seed & 1;
    compacts = seed % 8 >= 2;
    key_count = below(2) ? 8 : 300;
    model.count = 0;
    model.seen_segments = highest_watermark = highest_start = 0;
    memset(first_remembered, 0, sizeof first_remembered);
    rig.config.segment_ms = 50 * 1000;
    rig.config.compaction.tombstone_ms = TOMBSTONE_MS;
    rig.key_memory_bytes = below(2) ? KIB : MIB;
    reconfigure();
    rig_limit_open_files(1 + below(4));
    rig_create();
    crash_watch();
    for (int step = 0; step < STEPS; step++)
        take_a_step();
    write_queue();
    rig_finish(NULL);
    model_follow_compaction();
    if (compacts)
        finish_compaction();
    else if (!deletes)
        rig_expect_records_to(model_next_offset());
    g_rand_free(dice);
}

int main(void)
{
    static char names[SEEDS][64];
    struct CMUnitTest tests[SEEDS];
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        snprintf(names[seed], sizeof *names, "the_log_agrees_with_the_model_with_seed_%u", seed);
        tests[seed] = (struct CMUnitTest){names[seed], the_log_agrees_with_the_model, rig_set_up,
                                          rig_tear_down, GUINT_TO_POINTER(seed)};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
