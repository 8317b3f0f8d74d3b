/* Looking inside batches.
 *
 * A check goes from the outside in: the framing, the header, then each record. Faults are looked
 * for in Kafka's order, so that a batch with several gets the same code. Data that has a right CRC
 * but cannot be decoded is INVALID_RECORD, since clients would send a CORRUPT_MESSAGE again.
 */
#include "storage/records.h"

#include <stdckdint.h>

#include "common/memory.h"
#include "storage/compressor.h"
#include "storage/records_cursor.h"

enum {
    NO_TIMESTAMP = -1,
    NO_RECORD = -1,
    /* The least that the length field holds in any of Kafka's formats. */
    SHORTEST_LENGTH = 14,
};

struct records_reader {
    struct decompressor *decompressor;
    struct compressor *compressor;
};

static const struct records_verdict SOUND = {ERR_NONE, NO_RECORD, NULL};

static struct records_verdict batch_fault(enum kafka_error error, const char *reason)
{
    return (struct records_verdict){error, NO_RECORD, reason};
}

static struct records_verdict record_fault(int32_t index, const char *reason)
{
    return (struct records_verdict){ERR_INVALID_RECORD, index, reason};
}

struct records_reader *records_reader_new(void)
{
    struct records_reader *reader = memory_new(struct records_reader);
    reader->decompressor = decompressor_new();
    reader->compressor = compressor_new();
    return reader;
}

void records_reader_free(struct records_reader *reader)
{
    decompressor_free(reader->decompressor);
    compressor_free(reader->compressor);
    free(reader);
}

/* Wraps round, as it does in the clients that will read it. */
static int64_t timestamp_of(int64_t base_timestamp, const struct record_outline *record)
{
    return (int64_t)((uint64_t)base_timestamp + (uint64_t)record->timestamp_delta);
}

static struct records_verdict check_framing(const uint8_t *batch, uint32_t length)
{
    if (length < BATCH_LEADER_EPOCH)
        return batch_fault(ERR_INVALID_RECORD, "there is no record batch");
    if ((int32_t)load_be32(batch + BATCH_LENGTH) < SHORTEST_LENGTH)
        return batch_fault(ERR_CORRUPT_MESSAGE, "the batch's length is too small");
    if (length > BATCH_MAGIC && batch[BATCH_MAGIC] > BATCH_FORMAT)
        return batch_fault(ERR_CORRUPT_MESSAGE, "the batch's magic byte names no known format");
    if (batch_size(batch) > length)
        return batch_fault(ERR_INVALID_RECORD, "the batch is cut short");
    if (batch[BATCH_MAGIC] != BATCH_FORMAT)
        return batch_fault(
            ERR_INVALID_RECORD,
            "only record format 2 is accepted; use a client for Kafka 0.11 or later");
    if (batch_size(batch) < BATCH_HEADER_BYTES)
        return batch_fault(ERR_CORRUPT_MESSAGE, "the batch is shorter than its header");
    return SOUND;
}

static struct records_verdict check_envelope(const uint8_t *batch, uint32_t length,
                                             const struct records_rules *rules)
{
    if (batch_codec(batch) == CODEC_ZSTD && !rules->allows_zstd)
        return batch_fault(ERR_UNSUPPORTED_COMPRESSION_TYPE,
                           "zstd needs version 7 or later of Produce");
    if (batch_size(batch) < length)
        return batch_fault(ERR_INVALID_RECORD, "a partition takes exactly one batch a request");
    if (batch_base_offset(batch) != 0)
        return batch_fault(ERR_INVALID_RECORD, "the batch's base offset is not 0");
    if (length > rules->max_batch_bytes)
        return batch_fault(ERR_MESSAGE_TOO_LARGE, "the batch is larger than max.message.bytes");
    if (!batch_crc_matches(batch))
        return batch_fault(ERR_CORRUPT_MESSAGE, "the batch's CRC does not match its bytes");
    return SOUND;
}

static struct records_verdict check_header(const uint8_t *batch, const struct records_rules *rules)
{
    int attributes = batch_attributes(batch);
    if (batch_codec(batch) > CODEC_ZSTD)
        return batch_fault(ERR_INVALID_RECORD, "the batch names an unknown compression codec");
    if (batch_record_count(batch) <= 0)
        return batch_fault(ERR_INVALID_RECORD, "the batch's record count is not positive");
    if (batch_last_offset_delta(batch) != batch_record_count(batch) - 1)
        return batch_fault(ERR_INVALID_RECORD,
                           "the batch's last offset does not agree with its record count");
    if (attributes & BATCH_CONTROL)
        return batch_fault(ERR_INVALID_RECORD, "clients may not write control batches");
    if (batch_producer_id(batch) >= 0 && batch_base_sequence(batch) < 0)
        return batch_fault(ERR_INVALID_RECORD, "the batch has a producer id but no sequence");
    if ((attributes & BATCH_TRANSACTIONAL) && batch_producer_id(batch) < 0)
        return batch_fault(ERR_INVALID_TXN_STATE, "the batch is transactional but has no producer");
    if ((attributes & BATCH_LOG_APPEND_TIME) &&
        (rules->log_append_time || batch_max_timestamp(batch) == NO_TIMESTAMP))
        return (struct records_verdict){ERR_INVALID_TIMESTAMP, 0,
                                        "only a broker may set the timestamp type LogAppendTime"};
    return SOUND;
}

/* The timestamps that a topic takes, so that one comparison tests both ends. */
struct time_window {
    uint64_t earliest, width;
};

static struct time_window time_window_of(const struct records_rules *rules)
{
    int64_t earliest, latest;
    if (rules->log_append_time || ckd_sub(&earliest, rules->now_ms, rules->timestamp_before_max_ms))
        earliest = INT64_MIN;
    if (rules->log_append_time || ckd_add(&latest, rules->now_ms, rules->timestamp_after_max_ms))
        latest = INT64_MAX;
    return (struct time_window){earliest, (uint64_t)latest - (uint64_t)earliest};
}

/* A broken rule does not end the walk: damage further on outranks it, and a bad timestamp outranks
 * a missing key. */
static __attribute__((cold)) void note_breach(struct records_verdict *verdict, int32_t index,
                                              enum kafka_error error, const char *reason)
{
    if (!verdict->error || (error == ERR_INVALID_TIMESTAMP && verdict->error != error))
        *verdict = (struct records_verdict){error, index, reason};
}

RECORDS_INLINE struct records_verdict check_records(struct records_cursor cursor,
                                                    const uint8_t *batch,
                                                    const struct records_rules *rules,
                                                    int64_t *max_timestamp)
{
    const struct time_window window = time_window_of(rules);
    const int64_t base_timestamp = batch_base_timestamp(batch);
    const int64_t count = batch_record_count(batch);
    const bool needs_keys = rules->needs_keys;
    struct records_verdict verdict = SOUND;
    int64_t latest = NO_TIMESTAMP;

    for (int64_t index = 0; index < count; index++) {
        struct record_outline record;
        if (rarely(!cursor_record(&cursor, &record)))
            return record_fault(index, "the record is malformed or missing");
        if (rarely(record.offset_delta != index))
            return record_fault(index, "the record's offset delta is not its place in the batch");
        if (cursor.decompressor && rules->max_decompressed_bytes &&
            record.length > rules->max_decompressed_bytes)
            return record_fault(index, "the record is larger than max.decompressed.message.bytes");

        int64_t timestamp = timestamp_of(base_timestamp, &record);
        latest = greatest(latest, timestamp);
        if (rarely(needs_keys && !record.has_key))
            note_breach(&verdict, index, ERR_INVALID_RECORD,
                        "a record on a compacted topic needs a key");
        else if (rarely((uint64_t)timestamp - window.earliest > window.width) &&
                 timestamp != NO_TIMESTAMP)
            note_breach(&verdict, index, ERR_INVALID_TIMESTAMP,
                        "the record's timestamp is further from the broker's clock than "
                        "message.timestamp.before.max.ms or .after.max.ms allows");
    }
    if (cursor_has_more(&cursor))
        return batch_fault(ERR_INVALID_RECORD, "bytes follow the batch's last record");
    *max_timestamp = latest;
    return verdict;
}

/* Out of line, so that the hottest loop has the registers to itself. */
static __attribute__((noinline)) struct records_verdict
check_plain(const uint8_t *batch, const struct records_rules *rules, int64_t *max_timestamp)
{
    return check_records(cursor_open_plain(batch), batch, rules, max_timestamp);
}

static struct records_verdict check_compressed(struct records_reader *reader, const uint8_t *batch,
                                               struct records_rules *rules, int64_t *max_timestamp)
{
    struct records_verdict verdict = check_records(
        cursor_open_compressed(reader->decompressor, batch, &rules->inflate_bytes_left), batch,
        rules, max_timestamp);
    switch (decompressor_finish(reader->decompressor)) {
    case DECOMPRESSOR_DAMAGED:
        return batch_fault(ERR_INVALID_RECORD, "the records cannot be decompressed");
    case DECOMPRESSOR_OVER_LIMIT:
        return batch_fault(ERR_MESSAGE_TOO_LARGE,
                           "the records are too large once decompressed; send smaller batches");
    default:
        return verdict;
    }
}

static void stamp(uint8_t *batch, bool log_append_time, int64_t max_timestamp)
{
    /* A client's delete horizon would outrank the topic's delete.retention.ms. */
    int attributes = (batch_attributes(batch) & ~(BATCH_LOG_APPEND_TIME | BATCH_DELETE_HORIZON)) |
                     (log_append_time ? BATCH_LOG_APPEND_TIME : 0);
    if (attributes == batch_attributes(batch) && max_timestamp == batch_max_timestamp(batch))
        return;
    store_be16(batch + BATCH_ATTRIBUTES, attributes);
    store_be64(batch + BATCH_MAX_TIMESTAMP, max_timestamp);
    batch_update_crc(batch);
}

struct records_verdict records_check(struct records_reader *reader, uint8_t *batch, uint32_t length,
                                     struct records_rules *rules)
{
    struct records_verdict verdict = check_framing(batch, length);
    if (!verdict.error)
        verdict = check_envelope(batch, length, rules);
    if (!verdict.error)
        verdict = check_header(batch, rules);
    if (verdict.error)
        return verdict;

    int64_t max_timestamp = NO_TIMESTAMP;
    verdict = batch_codec(batch) == CODEC_NONE
                  ? check_plain(batch, rules, &max_timestamp)
                  : check_compressed(reader, batch, rules, &max_timestamp);
    if (!verdict.error)
        stamp(batch, rules->log_append_time,
              rules->log_append_time ? rules->now_ms : max_timestamp);
    return verdict;
}

uint8_t *records_recompress(struct records_reader *reader, const uint8_t *batch, enum codec codec,
                            int level, uint32_t max_batch_bytes)
{
    uint64_t bytes_left = RECORDS_MAX_INFLATED_BYTES;
    struct records_cursor cursor =
        batch_codec(batch) == CODEC_NONE
            ? cursor_open_plain(batch)
            : cursor_open_compressed(reader->decompressor, batch, &bytes_left);
    compressor_start(reader->compressor, codec, level, max_batch_bytes);
    while (cursor_has_more(&cursor) &&
           compressor_add(reader->compressor, (struct chunk){cursor.at, cursor.end - cursor.at}))
        cursor.at = cursor.end;
    if (cursor.decompressor)
        decompressor_finish(cursor.decompressor);
    return compressor_finish(reader->compressor, batch);
}

void records_reader_rest(struct records_reader *reader)
{
    compressor_rest(reader->compressor);
}

static bool find_time(struct records_cursor cursor, const uint8_t *batch,
                      struct records_query query, struct record_time *found)
{
    bool has_one = false;
    bool stamped = batch_attributes(batch) & BATCH_LOG_APPEND_TIME;
    struct record_outline record;
    for (int32_t left = batch_record_count(batch); left > 0 && cursor_record(&cursor, &record);
         left--) {
        int64_t own = stamped ? batch_max_timestamp(batch)
                              : timestamp_of(batch_base_timestamp(batch), &record);
        int64_t offset = batch_base_offset(batch) + record.offset_delta;
        if (own < query.timestamp || offset < query.from_offset ||
            (has_one && own <= found->timestamp))
            continue;
        *found = (struct record_time){offset, own};
        has_one = true;
        if (!query.greatest)
            break;
    }
    return has_one;
}

bool records_find_time(struct records_reader *reader, const uint8_t *batch,
                       struct records_query query, struct record_time *found)
{
    if (batch_size(batch) < BATCH_HEADER_BYTES || batch_codec(batch) > CODEC_ZSTD ||
        batch_max_timestamp(batch) < query.timestamp)
        return false;
    if (batch_codec(batch) == CODEC_NONE)
        return find_time(cursor_open_plain(batch), batch, query, found);

    uint64_t bytes_left = UINT64_MAX; /* it was within the limit when it was stored */
    bool has_one = find_time(cursor_open_compressed(reader->decompressor, batch, &bytes_left),
                             batch, query, found);
    decompressor_finish(reader->decompressor);
    return has_one;
}
