/* What a log remembers of one producer, and Kafka's rules for its epochs and sequences. */
#pragma once

#include "common/kafka_error.h"
#include "storage/marker.h"

enum { PRODUCER_BATCHES = 5 };

struct __attribute__((packed, aligned(4))) producer_batch {
    int64_t base_offset;
    int64_t max_timestamp;
    int32_t last_offset_delta;
};

/* The batches are a client's, of the present epoch. Their sequences follow one another, so the last
 * gives them all. */
struct producer {
    int64_t id;
    int64_t last_append_ms;              /* by the broker's clock */
    struct log_transaction *transaction; /* the open one, or NULL */
    int32_t last_sequence;               /* -1 without batches */
    int32_t coordinator_epoch;           /* of its last marker, or -1 */
    int16_t epoch;
    uint8_t batch_count;
    uint8_t broker_wrote_last;                       /* a marker, or a batch without a sequence */
    struct producer_batch batches[PRODUCER_BATCHES]; /* newest first */
};

/* One that has written nothing. */
static inline struct producer producer_new(int64_t id)
{
    return (struct producer){
        .id = id, .last_sequence = -1, .coordinator_epoch = -1, .epoch = INT16_MIN};
}

/* The batch of which a client's is a retry, or NULL. */
const struct producer_batch *producer_find_duplicate(const struct producer *producer,
                                                     const uint8_t *batch);

/* Whether a client's batch, which is no retry, may come next. */
enum kafka_error producer_check(const struct producer *producer, const uint8_t *batch);

enum kafka_error producer_check_marker(const struct producer *producer, const struct marker *marker,
                                       int transaction_version);

/* Notes the epoch and the sequences of a batch that has its offset. */
void producer_record(struct producer *producer, const uint8_t *batch);
