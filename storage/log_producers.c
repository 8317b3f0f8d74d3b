/* A log's producers. */
#include "storage/log_private.h"

enum kafka_error log_check_marker(const struct log *log, const struct marker *marker,
                                  int transaction_version)
{
    (void)transaction_version;
    const struct producer *producer = producers_find(&log->producers, marker->producer_id);
    return producer && marker->producer_epoch < producer->epoch ? ERR_INVALID_PRODUCER_EPOCH
                                                                : ERR_NONE;
}

enum kafka_error log_check_producer(struct log *log, const uint8_t *batch, int64_t now_ms,
                                    const struct producer_batch **first_copy)
{
    (void)now_ms;
    const struct producer *producer = producers_find(&log->producers, batch_producer_id(batch));
    if (!producer || batch_base_sequence(batch) < 0)
        return ERR_NONE;
    *first_copy = producer_find_duplicate(producer, batch);
    return *first_copy ? ERR_NONE : producer_check(producer, batch);
}

void log_note_producer(struct log *log, const uint8_t *batch, int64_t now_ms)
{
    producers_record(&log->producers, producers_find(&log->producers, batch_producer_id(batch)),
                     batch, now_ms);
}

void log_update_stable(struct log *log)
{
    log->offsets.last_stable = log->offsets.high_watermark;
    log->offsets.stable_bytes = log->offsets.readable_bytes;
}

bool log_expire_producers(struct log *log, int64_t now_ms)
{
    bool forgot = producers_expire(&log->producers, now_ms, log->config.producer_expiry_ms);
    log->unrecorded |= forgot;
    return forgot;
}

void log_snapshot_producers(struct log *log, struct checkpoint *checkpoint)
{
    checkpoint->producers = producers_copy(&log->producers);
}

void log_note_recorded(struct log *log, const struct checkpoint *checkpoint)
{
    log->recorded_clean_offset = checkpoint->clean_offset;
}

void log_restore_producers(struct log *log, struct checkpoint *checkpoint)
{
    log->producers = checkpoint->producers;
    checkpoint->producers = (struct producers){0};
    log_note_recorded(log, checkpoint);
}

void log_forget_producers(struct log *log)
{
    producers_release(&log->producers);
}
