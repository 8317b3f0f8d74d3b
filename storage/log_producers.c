/* A log's producers: what they may append, and their part of a checkpoint. */
#include "storage/log_private.h"

#include "common/memory.h"
#include "storage/log_transactions.h"

enum log_standing log_standing_of(const struct log *log, const uint8_t *batch)
{
    const struct producer *producer = producers_find(&log->producers, batch_producer_id(batch));
    if (producer && batch_producer_epoch(batch) < producer->epoch)
        return LOG_FENCED;
    return producer && producer->transaction && batch_producer_epoch(batch) == producer->epoch
               ? LOG_IN_TRANSACTION
               : LOG_NO_TRANSACTION;
}

bool log_lacks_sequence(const struct log *log, const uint8_t *batch)
{
    const struct producer *producer = producers_find(&log->producers, batch_producer_id(batch));
    return !producer || producer->batch_count == 0;
}

enum kafka_error log_check_marker(const struct log *log, const struct marker *marker,
                                  int transaction_version)
{
    const struct producer *producer = producers_find(&log->producers, marker->producer_id);
    return producer ? producer_check_marker(producer, marker, transaction_version) : ERR_NONE;
}

int log_check_producer(struct log *log, const uint8_t *batch, int64_t now_ms,
                       const struct producer_batch **first_copy)
{
    if (batch_is_control(batch))
        log_limit_unfiled_aborts(log);
    if (log_must_await_snapshot(log))
        return LOG_WAIT;
    const struct producer *producer = producers_find(&log->producers, batch_producer_id(batch));
    if (!producer)
        return log_admit_producer(log, batch, now_ms);
    if (batch_base_sequence(batch) < 0)
        return ERR_NONE;
    *first_copy = producer_find_duplicate(producer, batch);
    return *first_copy ? ERR_NONE : producer_check(producer, batch);
}

static void note_transactional(struct log *log, struct producer *producer, const uint8_t *batch)
{
    struct marker marker;
    if (marker_read(batch, &marker)) {
        producer->coordinator_epoch = marker.coordinator_epoch;
        if (producer->transaction)
            log_end_transaction(log, producer->transaction, batch_base_offset(batch),
                                marker.commit);
        producer->transaction = NULL;
    } else if (!producer->transaction && batch_opens_transaction(batch)) {
        producer->transaction = log_begin_transaction(
            log,
            (struct transaction_start){.producer_id = producer->id,
                                       .offset = batch_base_offset(batch),
                                       .position = log->active->summary.bytes - batch_size(batch)});
    }
}

void log_note_producer(struct log *log, const uint8_t *batch, int64_t now_ms)
{
    int64_t id = batch_producer_id(batch);
    /* A marker that ends nothing only fences, which the coordinator does too. */
    if (id < 0 || (batch_is_control(batch) && log_producers_are_full(log) &&
                   !producers_find(&log->producers, id)))
        return;
    struct producer *producer = producers_use(&log->producers, id, false);
    producer_record(producer, batch);
    producer->last_append_ms = greatest(producer->last_append_ms, now_ms);
    if (batch_is_transactional(batch))
        note_transactional(log, producer, batch);
    if (producer->transaction)
        producers_use(&log->producers, id, true);
    else if (!timer_is_running(&log->idlest))
        log_watch_idlest(log);
}

void log_relocate_transactions(struct log *log, const uint8_t *batch)
{
    list_for_each(link, &log->transactions.open) {
        struct transaction_start *start = &container_of(link, struct log_transaction, link)->start;
        if (start->offset >= batch_next_offset(batch))
            return;
        if (start->offset >= batch_base_offset(batch)) {
            start->offset = batch_base_offset(batch);
            start->position = log->active->summary.bytes - batch_size(batch);
        }
    }
}

uint32_t log_producer_count(const struct log *log)
{
    return log->producers.count;
}

static struct log_producer describe(const struct producer *producer)
{
    return (struct log_producer){
        .id = producer->id,
        .epoch = producer->epoch,
        .last_sequence = producer->last_sequence,
        .last_timestamp = producer->broker_wrote_last ? producer->last_append_ms
                                                      : producer->batches[0].max_timestamp,
        .coordinator_epoch = producer->coordinator_epoch,
        .transaction_offset = producer->transaction ? producer->transaction->start.offset : -1};
}

void log_list_producers(const struct log *log, uint32_t most,
                        void (*visit)(const struct log_producer *producer, void *context),
                        void *context)
{
    const struct list *open = &log->transactions.open;
    for (struct list *link = open->next; link != open && most > 0; link = link->next, most--) {
        int64_t id = container_of(link, struct log_transaction, link)->start.producer_id;
        struct log_producer described = describe(producers_find(&log->producers, id));
        visit(&described, context);
    }
    for (uint32_t i = 0; i < log->producers.count && most > 0; i++) {
        struct log_producer described = describe(producers_at(&log->producers, i));
        if (described.transaction_offset < 0) {
            visit(&described, context);
            most--;
        }
    }
}

void log_snapshot_producers(struct log *log, struct checkpoint *checkpoint)
{
    struct log_transactions *transactions = &log->transactions;
    checkpoint->producers = producers_snapshot(&log->producers);
    checkpoint->transactions =
        memory_resize(NULL, transactions->open_count, sizeof *checkpoint->transactions);
    list_for_each(link, &transactions->open)
        checkpoint->transactions[checkpoint->transaction_count++] =
            container_of(link, struct log_transaction, link)->start;

    aborts_trim(&transactions->aborts, log_first_live_abort(log));
    checkpoint->aborts = aborts_copy(&transactions->aborts, ALL_OFFSETS);
    checkpoint->sweeps = transactions->swept_number != transactions->aborts.first_number;
}

void log_note_recorded(struct log *log, const struct checkpoint *checkpoint)
{
    log->recorded_clean_offset = checkpoint->clean_offset;
    log->transactions.swept_number = checkpoint->aborts.first_number;
    aborts_note_filed(&log->transactions.aborts, &checkpoint->aborts);
}

void log_restore_producers(struct log *log, struct checkpoint *checkpoint)
{
    log->recorded_clean_offset = checkpoint->clean_offset;
    log->producers = checkpoint->producers;
    log->transactions.aborts = checkpoint->aborts;
    log->transactions.swept_number = log->has_checkpoint ? 0 : UINT64_MAX;
    checkpoint->producers = (struct producers){};
    checkpoint->aborts = (struct aborts){};
    for (uint32_t i = 0; i < checkpoint->transaction_count; i++) {
        struct transaction_start start = checkpoint->transactions[i];
        producers_use(&log->producers, start.producer_id, true)->transaction =
            log_begin_transaction(log, start);
    }
    producers_sort(&log->producers);
}

void log_forget_producers(struct log *log)
{
    producers_release(&log->producers);
    log_forget_transactions(log);
}
