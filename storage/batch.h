/* A record batch in Kafka's format 2: the same bytes on the wire and on disk. */
#pragma once

#include "common/base.h"
#include "common/bytes.h"

/* Where each field of the header starts. */
enum {
    BATCH_BASE_OFFSET = 0,
    BATCH_LENGTH = 8, /* of what follows this field */
    BATCH_LEADER_EPOCH = 12,
    BATCH_MAGIC = 16,
    BATCH_CRC = 17, /* CRC32C of what follows this field */
    BATCH_ATTRIBUTES = 21,
    BATCH_LAST_OFFSET_DELTA = 23,
    BATCH_BASE_TIMESTAMP = 27,
    BATCH_MAX_TIMESTAMP = 35,
    BATCH_PRODUCER_ID = 43,
    BATCH_PRODUCER_EPOCH = 51,
    BATCH_BASE_SEQUENCE = 53,
    BATCH_RECORD_COUNT = 57,
    BATCH_HEADER_BYTES = 61,
};

enum { BATCH_FORMAT = 2 };

enum batch_attribute {
    BATCH_CODEC_MASK = 0x07,
    BATCH_LOG_APPEND_TIME = 0x08,
    BATCH_TRANSACTIONAL = 0x10,
    BATCH_CONTROL = 0x20,
    BATCH_DELETE_HORIZON = 0x40,
};

enum codec { CODEC_NONE, CODEC_GZIP, CODEC_SNAPPY, CODEC_LZ4, CODEC_ZSTD };

#define BATCH_FIELD(name, bits, position)                          \
    static inline int##bits##_t batch_##name(const uint8_t *batch) \
    {                                                              \
        return (int##bits##_t)load_be##bits(batch + (position));   \
    }

BATCH_FIELD(base_offset, 64, BATCH_BASE_OFFSET)
BATCH_FIELD(leader_epoch, 32, BATCH_LEADER_EPOCH)
BATCH_FIELD(attributes, 16, BATCH_ATTRIBUTES)
BATCH_FIELD(last_offset_delta, 32, BATCH_LAST_OFFSET_DELTA)
BATCH_FIELD(base_timestamp, 64, BATCH_BASE_TIMESTAMP)
BATCH_FIELD(max_timestamp, 64, BATCH_MAX_TIMESTAMP)
BATCH_FIELD(producer_id, 64, BATCH_PRODUCER_ID)
BATCH_FIELD(producer_epoch, 16, BATCH_PRODUCER_EPOCH)
BATCH_FIELD(base_sequence, 32, BATCH_BASE_SEQUENCE)
BATCH_FIELD(record_count, 32, BATCH_RECORD_COUNT)

/* The size of the whole batch, as its header claims. */
static inline uint64_t batch_size(const uint8_t *batch)
{
    return BATCH_LEADER_EPOCH + (uint64_t)load_be32(batch + BATCH_LENGTH);
}

/* The offset that follows the batch. */
static inline int64_t batch_next_offset(const uint8_t *batch)
{
    return batch_base_offset(batch) + batch_last_offset_delta(batch) + 1;
}

static inline enum codec batch_codec(const uint8_t *batch)
{
    return batch_attributes(batch) & BATCH_CODEC_MASK;
}

static inline bool batch_is_transactional(const uint8_t *batch)
{
    return batch_attributes(batch) & BATCH_TRANSACTIONAL;
}

static inline bool batch_is_control(const uint8_t *batch)
{
    return batch_attributes(batch) & BATCH_CONTROL;
}

/* Whether it belongs to a transaction that a marker has to end. What compaction has emptied may
 * have outlived its marker. */
static inline bool batch_opens_transaction(const uint8_t *batch)
{
    return batch_is_transactional(batch) && !batch_is_control(batch) &&
           batch_producer_id(batch) >= 0 && batch_record_count(batch) > 0;
}

/* These two read the whole batch, whose size the caller has checked. */
bool batch_crc_matches(const uint8_t *batch);
void batch_update_crc(uint8_t *batch);
