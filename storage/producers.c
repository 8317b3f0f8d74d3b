/* Producer state, and Kafka's rules for epochs and sequences. */
#include "storage/producers.h"

#include "common/memory.h"
#include "storage/batch.h"

enum { SLOTS_PER_PRODUCER = 2 };

/* Sequences wrap from INT32_MAX to 0. */
static int32_t sequence_add(int32_t sequence, int64_t count)
{
    return (int32_t)((sequence + count) & INT32_MAX);
}

/* The slot that holds `id`, or the free one where it belongs. */
static uint32_t *slot_for(const struct producers *producers, int64_t id)
{
    /* Clients choose the ids; the seed keeps them from choosing ones that collide. */
    uint64_t hash = ((uint64_t)id ^ producers->seed) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ (hash >> 32)) * UINT64_C(0xbf58476d1ce4e5b9);
    uint32_t mask = producers->capacity * SLOTS_PER_PRODUCER - 1;
    for (uint32_t i = hash >> 32;; i++) {
        uint32_t *slot = &producers->slots[i & mask];
        if (*slot == 0 || producers->all[*slot - 1].id == id)
            return slot;
    }
}

/* Makes room for just over `count` producers, and fills the table anew. */
static void rehash(struct producers *producers)
{
    producers->capacity = 1;
    while (producers->capacity <= producers->count)
        producers->capacity *= 2;
    producers->all = memory_resize(producers->all, producers->capacity, sizeof *producers->all);
    free(producers->slots);
    producers->slots = memory_zeroed(producers->capacity, SLOTS_PER_PRODUCER * sizeof(uint32_t));
    arc4random_buf(&producers->seed, sizeof producers->seed);
    for (uint32_t i = 0; i < producers->count; i++)
        *slot_for(producers, producers->all[i].id) = i + 1;
}

struct producer *producers_find(const struct producers *producers, int64_t id)
{
    if (id < 0 || producers->count == 0)
        return NULL;
    uint32_t place = *slot_for(producers, id);
    return place ? &producers->all[place - 1] : NULL;
}

const struct producer_batch *producer_find_duplicate(const struct producer *producer,
                                                     const uint8_t *batch)
{
    if (batch_producer_epoch(batch) != producer->epoch)
        return NULL;
    int32_t sequence = sequence_add(producer->last_sequence, 1);
    if (batch_base_sequence(batch) == sequence)
        return NULL;
    for (int i = 0; i < producer->batch_count; i++) {
        const struct producer_batch *earlier = &producer->batches[i];
        sequence = sequence_add(sequence, -1 - (int64_t)earlier->last_offset_delta);
        if (sequence == batch_base_sequence(batch) &&
            earlier->last_offset_delta == batch_last_offset_delta(batch))
            return earlier;
    }
    return NULL;
}

enum kafka_error producer_check(const struct producer *producer, const uint8_t *batch)
{
    int16_t epoch = batch_producer_epoch(batch);
    if (epoch < producer->epoch)
        return ERR_INVALID_PRODUCER_EPOCH;
    int32_t expected = epoch > producer->epoch ? 0 : sequence_add(producer->last_sequence, 1);
    return batch_base_sequence(batch) == expected ? ERR_NONE : ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
}

struct producer *producers_add(struct producers *producers, int64_t id, int64_t last_append_ms)
{
    if (producers->count == producers->capacity)
        rehash(producers);
    if (producers->count == 0 || last_append_ms < producers->oldest_append_ms)
        producers->oldest_append_ms = last_append_ms;
    struct producer *producer = &producers->all[producers->count];
    *producer = (struct producer){.id = id, .last_append_ms = last_append_ms};
    *slot_for(producers, id) = ++producers->count;
    return producer;
}

void producers_record(struct producers *producers, struct producer *producer, const uint8_t *batch,
                      int64_t now_ms)
{
    if (batch_producer_id(batch) < 0)
        return;
    if (!producer)
        producer = producers_add(producers, batch_producer_id(batch), now_ms);
    /* Recovery meets a break in the sequence where the producer had expired. */
    if (batch_producer_epoch(batch) != producer->epoch ||
        batch_base_sequence(batch) != sequence_add(producer->last_sequence, 1))
        producer->batch_count = 0;

    for (int i = PRODUCER_BATCHES - 1; i > 0; i--)
        producer->batches[i] = producer->batches[i - 1];
    int32_t delta = batch_last_offset_delta(batch);
    producer->batches[0] = (struct producer_batch){.base_offset = batch_base_offset(batch),
                                                   .max_timestamp = batch_max_timestamp(batch),
                                                   .last_offset_delta = delta};
    producer->batch_count = least(producer->batch_count + 1, PRODUCER_BATCHES);
    producer->epoch = batch_producer_epoch(batch);
    producer->last_sequence = sequence_add(batch_base_sequence(batch), delta);
    producer->last_append_ms = greatest(producer->last_append_ms, now_ms);
}

bool producers_expire(struct producers *producers, int64_t now_ms, int64_t expiry_ms)
{
    if (producers->count == 0 || now_ms - producers->oldest_append_ms < expiry_ms)
        return false;
    uint32_t kept = 0;
    producers->oldest_append_ms = now_ms;
    for (uint32_t i = 0; i < producers->count; i++) {
        int64_t last_append_ms = producers->all[i].last_append_ms;
        if (now_ms - last_append_ms >= expiry_ms)
            continue;
        producers->oldest_append_ms = least(producers->oldest_append_ms, last_append_ms);
        producers->all[kept++] = producers->all[i];
    }
    if (kept == producers->count)
        return false;
    producers->count = kept;
    rehash(producers);
    return true;
}

struct producers producers_copy(const struct producers *producers)
{
    size_t size = producers->count * sizeof *producers->all;
    if (size == 0)
        return (struct producers){0};
    return (struct producers){.all = memcpy(memory_alloc(size), producers->all, size),
                              .count = producers->count};
}

void producers_release(struct producers *producers)
{
    free(producers->all);
    free(producers->slots);
    *producers = (struct producers){0};
}
