/* Building an uncompressed record batch. The header's room is left first, and filled in last. */
#include "storage/batch_builder.h"

#include "common/memory.h"
#include "storage/varint.h"

static const struct batch_producer NO_PRODUCER = {.id = -1, .epoch = -1, .base_sequence = -1};

static uint64_t field_size(const void *bytes, uint32_t length)
{
    return bytes ? varint_size(length) + length : varint_size(-1);
}

static uint8_t *put_field(uint8_t *cursor, const void *bytes, uint32_t length)
{
    return bytes ? mempcpy(put_varint(cursor, length), bytes, length) : put_varint(cursor, -1);
}

static int64_t timestamp_delta(const struct batch_builder *builder,
                               const struct batch_record *record)
{
    if (builder->record_count == 0)
        return 0;
    return (int64_t)((uint64_t)record->timestamp - (uint64_t)builder->base_timestamp);
}

static int64_t body_size(const struct batch_builder *builder, const struct batch_record *record)
{
    enum { ATTRIBUTES_BYTES = 1, HEADER_COUNT_BYTES = 1 };
    return ATTRIBUTES_BYTES + varint_size(timestamp_delta(builder, record)) +
           varint_size(builder->record_count) + field_size(record->key, record->key_length) +
           field_size(record->value, record->value_length) + HEADER_COUNT_BYTES;
}

uint64_t batch_builder_size_with(const struct batch_builder *builder,
                                 const struct batch_record *record)
{
    int64_t body = body_size(builder, record);
    return (builder->record_count ? builder->length : BATCH_HEADER_BYTES) + varint_size(body) +
           body;
}

void batch_builder_add(struct batch_builder *builder, const struct batch_record *record)
{
    uint64_t size = batch_builder_size_with(builder, record);
    require(size < GIB);
    if (size > builder->capacity) {
        builder->capacity = greatest(size, 2 * (uint64_t)builder->capacity);
        builder->bytes = memory_resize(builder->bytes, builder->capacity, 1);
    }
    if (builder->record_count == 0) {
        builder->length = BATCH_HEADER_BYTES;
        builder->base_timestamp = builder->max_timestamp = record->timestamp;
    }

    uint8_t *cursor = put_varint(builder->bytes + builder->length, body_size(builder, record));
    *cursor++ = 0; /* attributes */
    cursor = put_varint(cursor, timestamp_delta(builder, record));
    cursor = put_varint(cursor, builder->record_count);
    cursor = put_field(cursor, record->key, record->key_length);
    cursor = put_field(cursor, record->value, record->value_length);
    put_varint(cursor, 0); /* headers */

    builder->length = size;
    builder->record_count++;
    builder->max_timestamp = greatest(builder->max_timestamp, record->timestamp);
}

uint8_t *batch_builder_finish(struct batch_builder *builder, const struct batch_producer *producer)
{
    require(builder->record_count > 0);
    if (!producer)
        producer = &NO_PRODUCER;

    uint8_t *batch = memory_resize(builder->bytes, builder->length, 1);
    store_be64(batch + BATCH_BASE_OFFSET, 0);
    store_be32(batch + BATCH_LENGTH, builder->length - BATCH_LEADER_EPOCH);
    store_be32(batch + BATCH_LEADER_EPOCH, -1);
    batch[BATCH_MAGIC] = BATCH_FORMAT;
    store_be16(batch + BATCH_ATTRIBUTES, producer->attributes);
    store_be32(batch + BATCH_LAST_OFFSET_DELTA, builder->record_count - 1);
    store_be64(batch + BATCH_BASE_TIMESTAMP, builder->base_timestamp);
    store_be64(batch + BATCH_MAX_TIMESTAMP, builder->max_timestamp);
    store_be64(batch + BATCH_PRODUCER_ID, producer->id);
    store_be16(batch + BATCH_PRODUCER_EPOCH, producer->epoch);
    store_be32(batch + BATCH_BASE_SEQUENCE, producer->base_sequence);
    store_be32(batch + BATCH_RECORD_COUNT, builder->record_count);
    batch_update_crc(batch);

    *builder = (struct batch_builder){};
    return batch;
}
