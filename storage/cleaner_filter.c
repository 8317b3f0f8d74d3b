/* Kafka's rules for records.
 *
 * A record goes when it has no key, or a later one has its key. The first pass over a tombstone
 * puts a delete horizon in its batch's base timestamp, and the first after that time removes it.
 * Here the flag for that horizon goes with the last tombstone, so headers tell when there is work.
 * A marker goes as a tombstone does, once it is all that is left of its transaction.
 */
#include "storage/cleaner_filter.h"

#include "storage/compressor.h"
#include "storage/records_scanner.h"
#include "storage/varint.h"

/* So many keys are digested before the first is looked up, which hides the misses in the cache. */
enum { GROUP_RECORDS = 32 };

/* Over a century. A horizon further off would not be exact in clients that use floating point. */
#define LONGEST_TOMBSTONE_MS (INT64_C(1) << 42)

struct keyed_record {
    struct key_digest digest;
    int64_t offset;
    bool has_key;
    bool tombstone;
};

struct verdict {
    const struct offset_set *survivors;
    int32_t count;
    bool has_horizon;
};

void cleaner_filter_init(struct cleaner_filter *filter, const struct cleaner *cleaner)
{
    *filter = (struct cleaner_filter){
        .cleaner = cleaner, .scanner = records_scanner_new(), .compressor = compressor_new()};
    key_map_init(&filter->keys, cleaner->dirty_offset, cleaner->end_offset,
                 cleaner->limits.key_memory_bytes);
}

void cleaner_filter_release(struct cleaner_filter *filter)
{
    key_map_release(&filter->keys);
    offset_set_release(&filter->survivors);
    records_scanner_free(filter->scanner);
    compressor_free(filter->compressor);
}

static bool has_horizon(const uint8_t *batch)
{
    return batch_attributes(batch) & BATCH_DELETE_HORIZON;
}

static int next_record(struct cleaner_filter *filter, const uint8_t *batch,
                       struct scanned_record *record)
{
    int result = records_scanner_next(filter->scanner, record);
    return result > 0 && record->offset >= batch_next_offset(batch) ? -1 : result;
}

/* How many records it read: 0 after the last, and -1 for damage. */
static int next_group(struct cleaner_filter *filter, const uint8_t *batch,
                      struct keyed_record group[GROUP_RECORDS])
{
    for (int count = 0; count < GROUP_RECORDS; count++) {
        struct scanned_record record;
        int result = next_record(filter, batch, &record);
        if (result <= 0)
            return result < 0 ? -1 : count;
        group[count] = (struct keyed_record){
            .offset = record.offset, .has_key = record.key.data, .tombstone = !record.value.data};
        if (record.key.data)
            group[count].digest = key_map_digest(&filter->keys, record.key);
    }
    return GROUP_RECORDS;
}

bool cleaner_filter_note(struct cleaner_filter *filter, const uint8_t *batch)
{
    struct keyed_record group[GROUP_RECORDS];
    int count;
    records_scanner_start(filter->scanner, batch);
    while ((count = next_group(filter, batch, group)) > 0)
        for (const struct keyed_record *record = group; record < group + count; record++)
            if (record->has_key)
                key_map_put(&filter->keys, record->digest, record->offset, record->tombstone);
    return count == 0;
}

/* Whether the map's sets say all that there is to say about the batch. */
static bool is_mapped(const struct cleaner_filter *filter, const uint8_t *header)
{
    return batch_base_offset(header) >= filter->keys.first_offset &&
           batch_next_offset(header) <=
               least(filter->keys.end_offset, filter->cleaner->last_offset) &&
           !has_horizon(header) && !batch_is_control(header);
}

static int32_t count_in(const struct offset_set *set, const uint8_t *header)
{
    return (int32_t)offset_set_count(set, batch_base_offset(header), batch_next_offset(header));
}

bool cleaner_filter_is_dead(const struct cleaner_filter *filter, const uint8_t *header)
{
    return batch_record_count(header) == 0 ||
           batch_next_offset(header) <= filter->cleaner->start_offset ||
           (is_mapped(filter, header) && count_in(&filter->keys.latest, header) == 0);
}

static void judge_record(struct cleaner_filter *filter, const struct keyed_record *record,
                         bool past_horizon, struct verdict *verdict)
{
    if (record->offset < filter->cleaner->start_offset)
        return;
    if (record->offset < filter->keys.end_offset &&
        record->offset != filter->cleaner->last_offset) {
        if (!record->has_key || (record->tombstone && past_horizon) ||
            key_map_get(&filter->keys, record->digest) > record->offset)
            return;
        verdict->has_horizon |= record->tombstone;
    }
    offset_set_put(&filter->survivors, record->offset, true);
    verdict->count++;
}

static bool judge(struct cleaner_filter *filter, const uint8_t *batch, struct verdict *verdict)
{
    const struct key_map *keys = &filter->keys;
    if (is_mapped(filter, batch)) {
        *verdict = (struct verdict){&keys->latest, count_in(&keys->latest, batch),
                                    count_in(&keys->tombstones, batch) > 0};
        return true;
    }
    *verdict = (struct verdict){.survivors = &filter->survivors};
    offset_set_reset(&filter->survivors, batch_base_offset(batch), batch_next_offset(batch));
    bool past_horizon = has_horizon(batch) && filter->now_ms >= batch_base_timestamp(batch);
    struct keyed_record group[GROUP_RECORDS];
    int count;
    records_scanner_start(filter->scanner, batch);
    while ((count = next_group(filter, batch, group)) > 0)
        for (const struct keyed_record *record = group; record < group + count; record++)
            judge_record(filter, record, past_horizon, verdict);
    /* The time of tombstones runs only from when all that they replace has gone. */
    if (batch_next_offset(batch) > keys->end_offset)
        verdict->has_horizon = has_horizon(batch);
    return count == 0;
}

/* Adds a record whose timestamp is to count from another base. */
static void add_rebased(struct compressor *compressor, const struct scanned_record *record,
                        int64_t base_timestamp)
{
    enum { ATTRIBUTES_BYTES = 1 };
    int64_t delta = (int64_t)((uint64_t)record->timestamp - (uint64_t)base_timestamp);
    uint8_t head[VARINT_LONGEST_BYTES + ATTRIBUTES_BYTES + VARINT_LONGEST_BYTES];
    uint8_t *end =
        put_varint(head, (int64_t)(ATTRIBUTES_BYTES + varint_size(delta) + record->rest.length));
    *end++ = 0;
    end = put_varint(end, delta);
    compressor_add(compressor, (struct chunk){head, end - head});
    compressor_add(compressor, record->rest);
}

static const uint8_t *rewrite(struct cleaner_filter *filter, const uint8_t *batch,
                              const struct verdict *verdict)
{
    const struct log_compaction *config = &filter->cleaner->config.compaction;
    bool sets_horizon = verdict->has_horizon && !has_horizon(batch);
    int64_t base_timestamp =
        sets_horizon ? filter->now_ms + least(config->tombstone_ms, LONGEST_TOMBSTONE_MS)
                     : batch_base_timestamp(batch);
    enum codec codec = batch_codec(batch);
    compressor_start(filter->compressor, codec, config->codec_levels[codec], SEGMENT_MAX_BYTES);
    records_scanner_start(filter->scanner, batch);
    int64_t max_timestamp = -1;
    for (int32_t left = verdict->count; left > 0;) {
        struct scanned_record record;
        if (next_record(filter, batch, &record) <= 0)
            return NULL;
        if (!offset_set_has(verdict->survivors, record.offset))
            continue;
        left--;
        max_timestamp = greatest(max_timestamp, record.timestamp);
        if (sets_horizon)
            add_rebased(filter->compressor, &record, base_timestamp);
        else
            compressor_add(filter->compressor, record.bytes);
    }

    uint8_t header[BATCH_HEADER_BYTES];
    memcpy(header, batch, sizeof header);
    int attributes = batch_attributes(batch) & ~BATCH_DELETE_HORIZON;
    store_be16(header + BATCH_ATTRIBUTES,
               attributes | (verdict->has_horizon ? BATCH_DELETE_HORIZON : 0));
    store_be64(header + BATCH_BASE_TIMESTAMP, base_timestamp);
    if (!(attributes & BATCH_LOG_APPEND_TIME))
        store_be64(header + BATCH_MAX_TIMESTAMP, max_timestamp);
    store_be32(header + BATCH_RECORD_COUNT, verdict->count);
    return compressor_finish(filter->compressor, header);
}

bool cleaner_filter_apply(struct cleaner_filter *filter, const uint8_t *batch,
                          const uint8_t **result)
{
    *result = batch;
    if (batch_base_offset(batch) >= filter->keys.end_offset)
        return true;
    struct verdict verdict;
    if (batch_codec(batch) > CODEC_ZSTD || !judge(filter, batch, &verdict))
        return false;
    if (verdict.count == 0)
        *result = NULL;
    else if (verdict.count != batch_record_count(batch) ||
             verdict.has_horizon != has_horizon(batch))
        *result = rewrite(filter, batch, &verdict);
    return verdict.count == 0 || *result;
}

bool cleaner_filter_apply_to_marker(struct cleaner_filter *filter, const uint8_t *batch,
                                    bool is_alone, const uint8_t **result)
{
    const struct cleaner *cleaner = filter->cleaner;
    int64_t offset = batch_base_offset(batch);
    *result = batch;
    if (offset >= filter->keys.end_offset)
        return true;
    struct verdict verdict = {.survivors = &filter->survivors,
                              .count = 1,
                              .has_horizon = (is_alone || has_horizon(batch)) &&
                                             offset != cleaner->last_offset};
    if (verdict.has_horizon != has_horizon(batch)) {
        offset_set_reset(&filter->survivors, offset, batch_next_offset(batch));
        offset_set_put(&filter->survivors, offset, true);
        *result = batch_codec(batch) == CODEC_NONE ? rewrite(filter, batch, &verdict) : NULL;
        return *result;
    }
    if (verdict.has_horizon && filter->now_ms >= batch_base_timestamp(batch) &&
        offset < cleaner->recorded_clean_offset)
        *result = NULL;
    return true;
}

void cleaner_filter_make_empty(const uint8_t *header, uint8_t empty[BATCH_HEADER_BYTES])
{
    memcpy(empty, header, BATCH_HEADER_BYTES);
    store_be32(empty + BATCH_LENGTH, BATCH_HEADER_BYTES - BATCH_LEADER_EPOCH);
    store_be16(empty + BATCH_ATTRIBUTES,
               batch_attributes(header) & ~(BATCH_CODEC_MASK | BATCH_DELETE_HORIZON));
    store_be64(empty + BATCH_BASE_TIMESTAMP, -1);
    store_be32(empty + BATCH_RECORD_COUNT, 0);
    batch_update_crc(empty);
}
