/* Plays seeded transactions beside checkpoints, deletions, compaction, damage and crashes, and
 * reads the log as a read_committed consumer does. */
#include "tests/unit/storage/log_rig.h"

#include <stdio.h>

#include "storage/abort_files.h"
#include "storage/log_transactions.h"
#include "storage/records_scanner.h"
#include "tests/unit/storage/crash.h"

enum { SEEDS = 16, STEPS = 700, PRODUCERS = 4, MOST_RECORDS = 3, MOST_OFFSETS = 8000 };
enum { NO_PRODUCER = -1, BROKER_LIKE_PRODUCER = 0, HORIZON_MS = 60 * 1000, FETCHES = 6 };

#define UNDECIDED INT64_MAX

/* What one offset holds. */
struct entry {
    int64_t producer_id;
    int64_t first_offset;  /* of its transaction */
    int64_t marker_offset; /* that decides it; its own without a transaction */
    int32_t key;
    bool is_marker;
    bool committed;
};

struct writer {
    int16_t epoch;
    int32_t sequence;
    int64_t first_offset; /* -1 between transactions */
};

static GRand *dice;
static struct entry entries[MOST_OFFSETS];
static struct writer writers[PRODUCERS];
static int64_t end;
static bool deletes, compacts;
static int key_count, changes_to_crash;
static int64_t highest_stable;

static int below(int64_t limit)
{
    return g_rand_int_range(dice, 0, (int)limit);
}

static void add_entry(struct entry entry)
{
    int64_t offset = end++;
    entries[offset] = entry;
    entries[offset].marker_offset = offset;
    if (entry.producer_id == NO_PRODUCER)
        return;
    struct writer *writer = &writers[entry.producer_id];
    if (entry.is_marker) {
        for (int64_t i = writer->first_offset; i >= 0 && i < offset; i++)
            if (entries[i].producer_id == entry.producer_id) {
                entries[i].marker_offset = offset;
                entries[i].committed = entry.committed;
            }
        entries[offset].first_offset = writer->first_offset;
        *writer = (struct writer){.epoch = (int16_t)(writer->epoch + 1), .first_offset = -1};
        return;
    }
    if (writer->first_offset < 0)
        writer->first_offset = offset;
    writer->sequence++;
    entries[offset].first_offset = writer->first_offset;
    entries[offset].marker_offset = UNDECIDED;
}

/* Forgets what follows, and so undoes the markers there. */
static void cut_entries(int64_t offset)
{
    for (int i = 0; i < PRODUCERS; i++)
        writers[i] = (struct writer){.first_offset = -1};
    for (end = 0; end < offset;)
        add_entry(entries[end]);
}

static bool append(uint8_t *batch, bool durable)
{
    struct log_appended appended;
    if (end + MOST_RECORDS > MOST_OFFSETS)
        return false;
    assert_int_equal(rig_queue(rig.log, batch, durable, &appended), ERR_NONE);
    assert_int_equal(appended.base_offset, end);
    return true;
}

static void write_records_as(int id)
{
    struct batch_builder builder = {};
    int32_t keys[MOST_RECORDS];
    int count = 1 + below(MOST_RECORDS);
    for (int i = 0; i < count; i++) {
        keys[i] = below(key_count);
        batch_builder_add(&builder,
                          &(struct batch_record){rig.now_ms, &keys[i], sizeof *keys, "value", 5});
    }
    const struct writer *writer = &writers[greatest(id, 0)];
    struct batch_producer producer = {
        id, writer->epoch, id == BROKER_LIKE_PRODUCER ? -1 : writer->sequence, BATCH_TRANSACTIONAL};
    uint8_t *batch = rig_keep(batch_builder_finish(&builder, id == NO_PRODUCER ? NULL : &producer));
    if (id != NO_PRODUCER && !deletes)
        assert_int_equal(log_standing_of(rig.log, batch),
                         writer->first_offset < 0 ? LOG_NO_TRANSACTION : LOG_IN_TRANSACTION);
    if (!append(batch, below(4) == 0))
        return;
    for (int i = 0; i < count; i++)
        add_entry((struct entry){.producer_id = id, .key = keys[i], .committed = true});
}

static void end_transaction_of(int id, bool commit)
{
    struct marker marker = {id, (int16_t)(writers[id].epoch + 1), 0, commit};
    uint8_t *batch = rig_keep(malloc(MARKER_BYTES));
    marker_build(&marker, rig.now_ms, batch);
    assert_int_equal(log_check_marker(rig.log, &marker, 2), ERR_NONE);
    if (append(batch, true))
        add_entry((struct entry){.producer_id = id, .is_marker = true, .committed = commit});
}

static void write_records(void)
{
    write_records_as(below(PRODUCERS + 1) - 1);
}

/* The last producer's transactions are long. */
static void end_a_transaction(void)
{
    end_transaction_of(below(below(8) ? PRODUCERS - 1 : PRODUCERS), below(2));
}

static void abort_many(void)
{
    for (int left = below(ABORTS_IN_A_BLOCK); left > 0 && end < MOST_OFFSETS / 2; left--) {
        int id = below(PRODUCERS - 1);
        write_records_as(id);
        end_transaction_of(id, false);
    }
}

static void write_queue(void)
{
    log_write(rig.log);
}

static bool is_visible(int64_t offset)
{
    const struct entry *entry = &entries[offset];
    return !entry->is_marker && entry->committed && entry->marker_offset != UNDECIDED;
}

static bool is_replaced(int64_t offset)
{
    for (int64_t later = offset + 1; later < end; later++)
        if (is_visible(later) && entries[later].key == entries[offset].key)
            return true;
    return false;
}

static void expect_nothing_between(int64_t from, int64_t to)
{
    for (int64_t offset = from; offset < to; offset++)
        assert_true(!is_visible(offset) || (compacts && is_replaced(offset)));
}

static void expect_all_aborts(const struct abort_list *aborts, int64_t from, int64_t to)
{
    uint32_t count = 0;
    for (int64_t offset = 0; offset < to; offset++) {
        const struct entry *entry = &entries[offset];
        if (entry->is_marker || entry->committed || entry->first_offset != offset ||
            entry->marker_offset < from)
            continue;
        assert_true(count < aborts->count);
        assert_int_equal(aborts->all[count].first_offset, offset);
        assert_int_equal(aborts->all[count++].producer_id, entry->producer_id);
    }
    assert_int_equal(aborts->count, count);
}

/* Checks the records from `position` on, and returns the offset after the last. */
static int64_t deliver(const uint8_t *batch, int64_t position)
{
    struct records_scanner *scanner = records_scanner_new();
    records_scanner_start(scanner, batch);
    for (struct scanned_record record; records_scanner_next(scanner, &record) > 0;) {
        if (record.offset < position)
            continue;
        expect_nothing_between(position, record.offset);
        assert_true(is_visible(record.offset));
        assert_memory_equal(record.key.data, &entries[record.offset].key, sizeof(int32_t));
        position = record.offset + 1;
    }
    records_scanner_free(scanner);
    return position;
}

/* Kafka's consumer: a producer's batches are skipped from an abort's first offset to its marker. */
static int64_t consume(struct slice records, const struct abort_list *aborts, int64_t position)
{
    bool aborting[PRODUCERS] = {};
    for (uint32_t taken = 0; records.length > 0;
         slice_advance(&records, batch_size(records.data))) {
        const uint8_t *batch = records.data;
        for (; taken < aborts->count && aborts->all[taken].first_offset < batch_next_offset(batch);
             taken++)
            aborting[aborts->all[taken].producer_id] = true;
        struct marker marker;
        if (marker_read(batch, &marker))
            aborting[marker.producer_id] &= marker.commit;
        else if (!batch_is_transactional(batch) || !aborting[batch_producer_id(batch)])
            position = deliver(batch, position);
        expect_nothing_between(position, batch_next_offset(batch));
        position = batch_next_offset(batch);
    }
    return position;
}

/* Returns where the next fetch starts. */
static int64_t fetch(int64_t offset)
{
    struct log_read read;
    struct log_committed committed = {};
    uint32_t max_bytes = below(below(2) ? 500 : 50 * KIB);
    int result;
    while ((result = log_read_committed(rig.log, offset, max_bytes, &read, &committed)) == LOG_WAIT)
        rig_finish_one(rig_job_count(&rig.files) > 0 ? &rig.files : NULL);
    if (result == ERR_OFFSET_OUT_OF_RANGE && offset < rig.offsets->start)
        return rig.offsets->start;
    assert_int_equal(result, ERR_NONE);
    int64_t next = consume(read.records, &committed.aborts, offset);
    assert_in_range(next, offset + 1, rig.offsets->last_stable);
    if (!deletes && !compacts)
        expect_all_aborts(&committed.aborts, offset, next);
    slice_release(&read.records);
    log_committed_release(&committed);
    return next;
}

static void check_reads(void)
{
    write_queue();
    int64_t offset = rig.offsets->start + below(rig.offsets->last_stable - rig.offsets->start + 1);
    for (int i = 0; i < FETCHES && offset < rig.offsets->last_stable; i++)
        offset = fetch(offset);
}

/* Once a transaction's first records are deleted, a start may no longer know where it began. */
static void check_last_stable(void)
{
    const struct log_offsets *offsets = rig.offsets;
    int64_t lowest = offsets->high_watermark, highest = lowest;
    for (int64_t offset = lowest - 1; offset >= 0; offset--) {
        if (entries[offset].marker_offset < offsets->high_watermark)
            continue;
        lowest = greatest(offset, offsets->start);
        highest = offset >= offsets->start ? offset : highest;
    }
    assert_in_range(offsets->last_stable, greatest(lowest, highest_stable), highest);
    highest_stable = offsets->last_stable;
}

static void step_a_job(void)
{
    if (rig_job_count(NULL) > 0)
        rig_step(below(rig_job_count(NULL)));
}

static void finish_jobs(void)
{
    write_queue();
    rig_finish(NULL);
}

static void begin_checkpoint(void)
{
    log_checkpoint(rig.log, rig.now_ms);
}

static void delete_records(void)
{
    int64_t readable = rig.offsets->high_watermark - rig.offsets->start;
    if (deletes)
        log_delete_below(rig.log, rig.offsets->start + below(readable / 2 + 1));
}

static void start_compaction(void)
{
    rig.now_ms += below(HORIZON_MS);
    rig_start_compaction();
}

/* Not beside a pass, which may have replaced the segments that a block would be made from. */
static void damage_the_index(void)
{
    finish_jobs();
    struct disk_path path = rig_file(0, ABORT_FILE_SUFFIX);
    int64_t size = disk_size(path.text);
    if (size > 0 && below(2))
        rig_overwrite(path.text, below(size), 0xa5, 1);
    else
        disk_remove(path.text);
    crash_watch();
}

static void reopen_with_at_least(int64_t offset)
{
    rig.leader_epoch++;
    disk_spy_reset();
    rig_open();
    assert_in_range(rig.offsets->next, offset, end);
    cut_entries(rig.offsets->next);
    highest_stable = least(highest_stable, offset);
}

static void count_down_to_crash(void)
{
    if (changes_to_crash-- > 0)
        return;
    disk_spy.before_change = NULL;
    crash_now(below(4) ? dice : NULL);
}

/* Within a job if one changes enough, and else after it. */
static void crash(void)
{
    write_queue();
    int64_t durable = rig.offsets->durable;
    start_compaction();
    changes_to_crash = below(8);
    disk_spy.before_change = count_down_to_crash;
    if (rig_job_count(NULL) > 0)
        rig_finish_one(rig_job_count(&rig.cleaner) > 0 ? &rig.cleaner : NULL);
    while (disk_spy.before_change)
        count_down_to_crash();
    crash_take_effect();
    reopen_with_at_least(durable);
}

static void restart(void)
{
    write_queue();
    rig_close();
    if (below(2))
        disk_remove(disk_path(rig.path, "checkpoint").text);
    crash_watch();
    reopen_with_at_least(end);
}

static void take_a_step(void)
{
    static const struct {
        void (*action)(void);
        int weight;
    } actions[] = {
        {write_records, 90},    {end_a_transaction, 45}, {abort_many, 5},  {write_queue, 20},
        {check_reads, 25},      {step_a_job, 50},        {finish_jobs, 8}, {begin_checkpoint, 6},
        {start_compaction, 10}, {delete_records, 1},     {crash, 4},       {restart, 1},
        {damage_the_index, 2},
    };
    int total = 0;
    for (size_t i = 0; i < count_of(actions); i++)
        total += actions[i].weight;
    size_t chosen = 0;
    for (int left = below(total); left >= actions[chosen].weight; chosen++)
        left -= actions[chosen].weight;
    actions[chosen].action();
    check_last_stable();
}

/* Every record that is left is its key's last, and every marker but the last has such a record. */
static void expect_all_clean(void)
{
    int records[PRODUCERS] = {};
    for (int64_t offset = rig.offsets->start; offset < end;) {
        struct log_read read;
        assert_int_equal(rig_read(offset, 1, &read), ERR_NONE);
        const uint8_t *batch = read.records.data;
        struct marker marker;
        offset = batch_next_offset(batch);
        if (marker_read(batch, &marker)) {
            assert_true(records[marker.producer_id] > 0 || offset == end);
            records[marker.producer_id] = 0;
        } else if (batch_record_count(batch) > 0) {
            int latest = 0;
            for (int64_t i = greatest(batch_base_offset(batch), rig.offsets->start); i < offset;
                 i++)
                latest += is_visible(i) && !is_replaced(i);
            assert_int_equal(batch_record_count(batch), latest);
            if (batch_is_transactional(batch))
                records[batch_producer_id(batch)]++;
        }
        slice_release(&read.records);
    }
}

static void finish(void)
{
    for (int id = 0; id < PRODUCERS; id++)
        end_transaction_of(id, below(2));
    finish_jobs();
    assert_int_equal(rig.offsets->last_stable, end);
    rig.config.compaction.max_lag_ms = 1;
    log_reconfigure(rig.log, &rig.config);
    for (int round = 0; round < 3; round++) {
        rig.now_ms += 2 * HORIZON_MS;
        rig_compact();
        for (int64_t offset = rig.offsets->start; offset < end;)
            offset = fetch(offset);
    }
    rig_checkpoint();
    if (compacts) {
        expect_all_clean();
        assert_int_equal(rig_count_files(ABORT_FILE_SUFFIX), 0);
    }
}

static void a_consumer_gets_just_what_was_committed(void **state)
{
    unsigned seed = GPOINTER_TO_UINT(*state);
    dice = g_rand_new_with_seed(seed);
    deletes = seed & 1;
    compacts = seed % 8 >= 2;
    key_count = below(2) ? 8 : 300;
    highest_stable = 0;
    cut_entries(0);
    rig.config.segment_bytes = below(2) ? 8 * KIB : 64 * KIB;
    rig.config.compaction.enabled = compacts;
    rig.config.compaction.tombstone_ms = HORIZON_MS;
    rig.key_memory_bytes = below(4) ? MIB : KIB;
    rig_limit_open_files(1 + below(4));
    rig_create();
    crash_watch();
    for (int step = 0; step < STEPS; step++)
        take_a_step();
    finish();
    g_rand_free(dice);
}

int main(void)
{
    static char names[SEEDS][80];
    struct CMUnitTest tests[SEEDS];
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        snprintf(names[seed], sizeof *names, "a_consumer_gets_just_what_was_committed_with_seed_%u",
                 seed);
        tests[seed] = (struct CMUnitTest){names[seed], a_consumer_gets_just_what_was_committed,
                                          rig_set_up, rig_tear_down, GUINT_TO_POINTER(seed)};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
