#include "storage/producer.h"

enum { FIRST_VERSION_THAT_BUMPS_EPOCHS = 2 };

/* Sequences wrap from INT32_MAX to 0. */
static int32_t sequence_add(int32_t sequence, int64_t count)
{
    return (int32_t)((sequence + count) & INT32_MAX);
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
    if (batch_base_sequence(batch) != expected)
        return ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
    return producer->transaction && !batch_is_transactional(batch) ? ERR_INVALID_TXN_STATE
                                                                   : ERR_NONE;
}

enum kafka_error producer_check_marker(const struct producer *producer, const struct marker *marker,
                                       int transaction_version)
{
    /* It is then a late copy of the marker of the transaction before. */
    bool lacks_bump = transaction_version >= FIRST_VERSION_THAT_BUMPS_EPOCHS &&
                      producer->transaction && marker->producer_epoch == producer->epoch &&
                      producer->epoch < INT16_MAX;
    if (marker->producer_epoch < producer->epoch || lacks_bump)
        return ERR_INVALID_PRODUCER_EPOCH;
    return marker->coordinator_epoch < producer->coordinator_epoch
               ? ERR_TRANSACTION_COORDINATOR_FENCED
               : ERR_NONE;
}

static void begin_epoch(struct producer *producer, int16_t epoch)
{
    producer->epoch = epoch;
    producer->batch_count = 0;
    producer->last_sequence = -1;
}

void producer_record(struct producer *producer, const uint8_t *batch)
{
    int16_t epoch = batch_producer_epoch(batch);
    producer->broker_wrote_last = batch_base_sequence(batch) < 0;
    if (producer->broker_wrote_last) {
        if (epoch > producer->epoch)
            begin_epoch(producer, epoch);
        return;
    }
    /* Recovery meets a break in the sequence where the producer had been forgotten. */
    if (epoch != producer->epoch ||
        batch_base_sequence(batch) != sequence_add(producer->last_sequence, 1))
        begin_epoch(producer, epoch);

    for (int i = PRODUCER_BATCHES - 1; i > 0; i--)
        producer->batches[i] = producer->batches[i - 1];
    int32_t delta = batch_last_offset_delta(batch);
    producer->batches[0] = (struct producer_batch){.base_offset = batch_base_offset(batch),
                                                   .max_timestamp = batch_max_timestamp(batch),
                                                   .last_offset_delta = delta};
    producer->batch_count = least(producer->batch_count + 1, PRODUCER_BATCHES);
    producer->last_sequence = sequence_add(batch_base_sequence(batch), delta);
}
