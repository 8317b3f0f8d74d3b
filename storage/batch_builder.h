/* Building an uncompressed record batch, a record at a time.
 *
 * One thread uses a builder at a time.
 */
#pragma once

#include "storage/batch.h"

/* Zeroed, it is empty and ready. */
struct batch_builder {
    uint8_t *bytes;
    uint32_t length, capacity;
    int32_t record_count;
    int64_t base_timestamp, max_timestamp;
};

/* A NULL key or value is Kafka's null, which is not the same as an empty one. */
struct batch_record {
    int64_t timestamp;
    const void *key;
    uint32_t key_length;
    const void *value;
    uint32_t value_length;
};

/* Who wrote an idempotent or transactional batch. */
struct batch_producer {
    int64_t id;
    int16_t epoch;
    int32_t base_sequence; /* -1 in the broker's own batches */
    int16_t attributes;    /* BATCH_TRANSACTIONAL and BATCH_CONTROL */
};

/* The size that the batch would have with `record` added. */
uint64_t batch_builder_size_with(const struct batch_builder *builder,
                                 const struct batch_record *record);

/* Copies the record in. The batch must stay under 1 GiB. */
void batch_builder_add(struct batch_builder *builder, const struct batch_record *record);

/* The batch, of at least one record, as a producer would send it: base offset 0, no leader epoch.
 * `producer` may be NULL. The caller frees it, and batch_size gives its size. The builder is left
 * empty and ready. */
uint8_t *batch_builder_finish(struct batch_builder *builder, const struct batch_producer *producer);
