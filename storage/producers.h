/* What a log remembers of each idempotent producer: its epoch and its last five batches.
 *
 * One thread uses it at a time. A pointer to a producer is good until the next change.
 */
#pragma once

#include "common/base.h"
#include "common/kafka_error.h"

enum { PRODUCER_BATCHES = 5 };

struct __attribute__((packed, aligned(4))) producer_batch {
    int64_t base_offset;
    int64_t max_timestamp;
    int32_t last_offset_delta;
};

/* The batches' sequences follow one another, so the last gives them all. */
struct producer {
    int64_t id;
    int64_t last_append_ms; /* by the broker's clock */
    int32_t last_sequence;
    int16_t epoch;
    uint8_t batch_count;
    struct producer_batch batches[PRODUCER_BATCHES]; /* newest first */
};

/* A dense array, which is quick to copy, and a hash table of places in it. Zeroed, it is empty and
 * ready. */
struct producers {
    struct producer *all;
    uint32_t *slots; /* a place plus one, or 0; twice `capacity` of them */
    uint32_t count, capacity;
    uint64_t seed;
    int64_t oldest_append_ms; /* no producer's is older */
};

/* NULL for an unknown producer, and for a negative id. */
struct producer *producers_find(const struct producers *producers, int64_t id);

/* The batch of which this one is a retry, or NULL. */
const struct producer_batch *producer_find_duplicate(const struct producer *producer,
                                                     const uint8_t *batch);

/* Whether the batch, which is no retry, may come next. */
enum kafka_error producer_check(const struct producer *producer, const uint8_t *batch);

/* Adds a producer that is not there, zeroed but for its id and time. */
struct producer *producers_add(struct producers *producers, int64_t id, int64_t last_append_ms);

/* Notes a batch that has its offset. `producer` is what producers_find gave for it. */
void producers_record(struct producers *producers, struct producer *producer, const uint8_t *batch,
                      int64_t now_ms);

/* Forgets those that have appended nothing for `expiry_ms`. Returns whether there were any. */
bool producers_expire(struct producers *producers, int64_t now_ms, int64_t expiry_ms);

/* A copy with `all` and `count` alone: for listing and releasing. */
struct producers producers_copy(const struct producers *producers);

void producers_release(struct producers *producers);
