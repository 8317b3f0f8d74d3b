#include "tests/unit/storage/log_model.h"

#include "storage/log_private.h"
#include "storage/records_scanner.h"

/* A pass adds the real time that it has waited to the rig's. */
enum { CLOCK_SLACK_MS = 20 * 1000 };

static const uint8_t VALUE[MODEL_MAX_VALUE_BYTES] = {1, 2, 3};

struct model model;

void model_build(struct model_batch *batch, int count, const struct batch_producer *producer,
                 enum codec codec)
{
    struct batch_builder builder = {};
    for (const struct model_record *record = batch->records; record < batch->records + count;
         record++)
        batch_builder_add(&builder,
                          &(struct batch_record){
                              record->timestamp, record->key == MODEL_NO_KEY ? NULL : &record->key,
                              sizeof record->key, record->value_bytes < 0 ? NULL : VALUE,
                              greatest(record->value_bytes, 0)});
    batch->sent = rig_keep(batch_builder_finish(&builder, producer));
    if (codec != CODEC_NONE)
        batch->sent = rig_compress(batch->sent, codec);
    batch->stored = batch->sent;
}

/* Visits the records from the log's start on. */
/* NOLINTBEGIN(bugprone-macro-parentheses): they are names. */
#define for_each_record(batch, record, offset)                                                    \
    for (struct model_batch *batch = model.batches; batch < model.batches + model.count; batch++) \
        for (int64_t offset = greatest(batch_base_offset(batch->sent), rig.offsets->start);       \
             offset < batch_next_offset(batch->sent); offset++)                                   \
            for (struct model_record *record =                                                    \
                     &batch->records[offset - batch_base_offset(batch->sent)];                    \
                 record; record = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_replaced(int32_t key, int64_t after)
{
    for_each_record(batch, record, offset) if (record->key == key && offset > after) return offset <
        rig.offsets->durable;
    return false;
}

static bool has_earlier(int32_t key, int64_t before)
{
    for_each_record(batch, record, offset) if (record->key == key && !record->gone) return offset <
        before;
    return false;
}

static void expect_may_go(const struct model_batch *batch, const struct model_record *record,
                          int64_t offset)
{
    if (offset < rig.offsets->start || record->key == MODEL_NO_KEY ||
        is_replaced(record->key, offset))
        return;
    assert_int_equal(record->value_bytes, -1);
    assert_true(batch_attributes(batch->stored) & BATCH_DELETE_HORIZON);
    assert_true(batch_base_timestamp(batch->stored) <= rig.now_ms + CLOCK_SLACK_MS);
    assert_false(has_earlier(record->key, offset));
}

static void expect_same_record(const struct scanned_record *found,
                               const struct model_record *record)
{
    assert_false(record->gone);
    assert_int_equal(found->timestamp, record->timestamp);
    assert_int_equal(found->key.data ? found->key.length : 0,
                     record->key == MODEL_NO_KEY ? 0 : sizeof record->key);
    assert_memory_equal(found->key.data, &record->key, found->key.length);
    assert_int_equal(found->value.data ? (int)found->value.length : -1, record->value_bytes);
    assert_memory_equal(found->value.data, VALUE, found->value.length);
}

/* Returns a bit for each record that it has. */
static unsigned check_stored(const struct model_batch *batch, const uint8_t *stored,
                             struct records_scanner *scanner)
{
    assert_non_null(batch->stored);
    assert_true(batch_crc_matches(stored));
    assert_int_equal(batch_leader_epoch(stored), batch_leader_epoch(batch->sent));
    assert_int_equal(batch_next_offset(stored), batch_next_offset(batch->sent));
    assert_memory_equal(stored + BATCH_PRODUCER_ID, batch->sent + BATCH_PRODUCER_ID,
                        BATCH_RECORD_COUNT - BATCH_PRODUCER_ID);
    unsigned present = 0;
    int64_t max_timestamp = -1;
    struct scanned_record found;
    records_scanner_start(scanner, stored);
    for (int result; (result = records_scanner_next(scanner, &found)) != 0;) {
        assert_int_equal(result, 1);
        int64_t place = found.offset - batch_base_offset(stored);
        expect_same_record(&found, &batch->records[place]);
        present |= 1U << place;
        max_timestamp = greatest(max_timestamp, found.timestamp);
    }
    if (present) {
        assert_int_equal(batch_codec(stored), batch_codec(batch->sent));
        assert_int_equal(batch_max_timestamp(stored), max_timestamp);
    }
    return present;
}

static void follow_segment(const struct segment_summary *summary, struct records_scanner *scanner)
{
    char *bytes;
    size_t length;
    assert_true(g_file_get_contents(segment_path(rig.path, summary, SEGMENT_DATA).text, &bytes,
                                    &length, NULL));
    assert_int_equal(length, summary->bytes);
    const uint8_t *first = rig_keep((uint8_t *)bytes), *next = first;
    for (struct model_batch *batch = model.batches; batch < model.batches + model.count; batch++) {
        int64_t base_offset = batch_base_offset(batch->sent);
        if (base_offset < summary->base_offset || base_offset >= summary->next_offset)
            continue;
        assert_true(next < first + length);
        const uint8_t *stored = batch_base_offset(next) == base_offset ? next : NULL;
        unsigned present = stored ? check_stored(batch, stored, scanner) : 0;
        for (int i = 0; i < batch_record_count(batch->sent); i++) {
            struct model_record *record = &batch->records[i];
            if (!record->gone && !(present >> i & 1))
                expect_may_go(batch, record, base_offset + i);
            record->gone = !(present >> i & 1);
        }
        batch->stored = stored;
        batch->starts_segment = stored == first;
        next += stored ? batch_size(stored) : 0;
    }
    assert_ptr_equal(next, first + length);
}

void model_follow_compaction(void)
{
    const struct log *log = rig.log;
    uint64_t digest = 0;
    for (uint32_t i = 0; i < log->segment_count; i++)
        if (log->segments[i]->summary.generation > 0)
            digest = digest * 1000003 + log->segments[i]->summary.next_offset * 1009 +
                     log->segments[i]->summary.generation;
    if (digest == model.seen_segments)
        return;
    model.seen_segments = digest;
    struct records_scanner *scanner = records_scanner_new();
    for (uint32_t i = 0; i < log->segment_count; i++)
        if (log->segments[i]->summary.generation > 0)
            follow_segment(&log->segments[i]->summary, scanner);
    records_scanner_free(scanner);
}

struct log_found model_find(int64_t timestamp, bool highest)
{
    struct log_found found = {-1, -1, -1};
    for_each_record(batch, record, offset)
    {
        int64_t time = record->timestamp;
        if (offset < rig.offsets->high_watermark && !record->gone &&
            (highest ? time > found.timestamp : found.offset < 0 && time >= timestamp))
            found = (struct log_found){offset, time, batch_leader_epoch(batch->sent)};
    }
    return found;
}

void model_expect_clean_below(int64_t end)
{
    for_each_record(batch, record, offset)
    {
        if (offset >= end || record->gone)
            continue;
        assert_int_not_equal(record->key, MODEL_NO_KEY);
        assert_int_not_equal(record->value_bytes, -1);
        assert_false(has_earlier(record->key, offset));
    }
}
