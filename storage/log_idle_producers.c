/* Forgetting producers: when they have expired, and sooner when the host's memory for them is full.
 *
 * Three quarters of that memory are for the tables. The rest is for pages that change while a
 * checkpoint has them. The last eighth of the tables' part is kept for logs that have less than an
 * equal part of it, so that a flood of producers in some logs keeps none out of the others.
 */
#include "storage/log_private.h"

#include "common/memory.h"
#include "storage/log_transactions.h"

enum { SNAPSHOT_DIVISOR = 4, RESERVE_DIVISOR = 8 };

/* These bound the time of one call. */
enum { MOST_EXPIRED_AT_ONCE = 32 * 1024, MOST_EVICTED_AT_ONCE = 256 };

/* A new refusal takes the place of any other with its hash. */
enum { REFUSAL_BITS = 15, REFUSAL_MS = 60 * 1000 };

struct log_refusal {
    const struct log *log; /* which may be gone */
    int64_t producer_id;
    int64_t until_ms;
    int32_t sequence;
    int16_t epoch;
};

void log_watch_idlest(struct log *log)
{
    const struct producer *idlest = producers_idlest(&log->producers);
    if (idlest && log->host)
        timer_start(&log->host->idle_logs, &log->idlest, idlest->last_append_ms);
}

/* The timer is not moved when its producer writes again, so it may be early. */
static bool evict_idlest(struct log *log)
{
    const struct producer *idlest = producers_idlest(&log->producers);
    bool is_due = idlest && idlest->last_append_ms <= (int64_t)log->idlest.deadline_ns;
    timer_stop(&log->host->idle_logs, &log->idlest);
    if (is_due)
        producers_forget_idlest(&log->producers);
    log_watch_idlest(log);
    return is_due;
}

void log_attach_producers(struct log *log)
{
    log->host->log_count++;
    producers_charge_to(&log->producers, &log->host->producer_memory);
    log_watch_idlest(log);
}

void log_detach_producers(struct log *log)
{
    log->host->log_count--;
    producers_charge_to(&log->producers, NULL);
    timer_stop(&log->host->idle_logs, &log->idlest);
}

bool log_producers_are_full(const struct log *log)
{
    size_t limit = log->host ? log->host->options.producer_bytes : 0;
    if (limit == 0)
        return false;
    limit -= limit / SNAPSHOT_DIVISOR;
    size_t reserve = limit / RESERVE_DIVISOR;
    if (log->producers.own.bytes > reserve / log->host->log_count)
        limit -= reserve;
    return log->host->producer_memory.bytes >= limit;
}

bool log_must_await_snapshot(const struct log *log)
{
    if (log->producers.frozen_page_count == 0)
        return false;
    size_t limit = log->host->options.producer_bytes;
    return limit > 0 && log->host->producer_memory.snapshot_bytes >= limit / SNAPSHOT_DIVISOR;
}

/* Memory comes back a page at a time, so it is enough to have forgotten many for the one that
 * comes.
 */
static bool make_room(struct log *log, int64_t now_ms)
{
    struct log_host *host = log->host;
    int64_t protected_ms =
        least(host->options.producer_protection_ms, log->config.producer_expiry_ms);
    for (int count = 0; count < MOST_EVICTED_AT_ONCE && log_producers_are_full(log);) {
        uint64_t idlest_ms = timers_next_ns(&host->idle_logs);
        if (idlest_ms == NEVER_NS || now_ms - (int64_t)idlest_ms < protected_ms)
            return false;
        struct log *idlest = container_of(timers_first(&host->idle_logs), struct log, idlest);
        if (log_must_await_snapshot(idlest))
            return false;
        count += evict_idlest(idlest);
    }
    return true;
}

static struct log_refusal *refusal_place(const struct log *log, const uint8_t *batch)
{
    uint64_t key = (uint64_t)batch_producer_id(batch) + (uintptr_t)log * UINT32_MAX;
    return &log->host->refusals[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - REFUSAL_BITS)];
}

/* The lowest of the batch's producer and epoch, or NULL. */
static struct log_refusal *find_refusal(const struct log *log, const uint8_t *batch, int64_t now_ms)
{
    struct log_refusal *refusal = log->host->refusals ? refusal_place(log, batch) : NULL;
    return refusal && refusal->log == log && refusal->producer_id == batch_producer_id(batch) &&
                   refusal->epoch == batch_producer_epoch(batch) && now_ms < refusal->until_ms
               ? refusal
               : NULL;
}

void log_note_refusal(struct log *log, const uint8_t *batch, int64_t now_ms)
{
    if (producers_find(&log->producers, batch_producer_id(batch)))
        return;
    const struct log_refusal *earlier = find_refusal(log, batch, now_ms);
    if (earlier && earlier->sequence < batch_base_sequence(batch))
        return;
    if (!log->host->refusals)
        log->host->refusals = memory_zeroed(1 << REFUSAL_BITS, sizeof(struct log_refusal));
    *refusal_place(log, batch) = (struct log_refusal){.log = log,
                                                      .producer_id = batch_producer_id(batch),
                                                      .until_ms = now_ms + REFUSAL_MS,
                                                      .sequence = batch_base_sequence(batch),
                                                      .epoch = batch_producer_epoch(batch)};
}

enum kafka_error log_admit_producer(struct log *log, const uint8_t *batch, int64_t now_ms)
{
    bool has_room = make_room(log, now_ms);
    if (batch_base_sequence(batch) < 0)
        return ERR_NONE;
    if (!has_room) {
        log_limited(&log->host->complaints,
                    "%s refuses a new producer: those that wrote within producer.id.protection.ms "
                    "fill their share of memory; reuse producers, or raise memory.limit.bytes",
                    log_name(log));
        log_note_refusal(log, batch, now_ms);
        return ERR_NOT_ENOUGH_REPLICAS;
    }
    struct log_refusal *refusal = find_refusal(log, batch, now_ms);
    if (refusal && refusal->sequence < batch_base_sequence(batch))
        return ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
    /* It must not outlast the producer's state. The batch may yet have to wait, in its place. */
    if (refusal)
        refusal->until_ms = 0;
    return ERR_NONE;
}

bool log_expire_producers(struct log *log, int64_t now_ms)
{
    int count = 0;
    for (const struct producer *idlest;
         count < MOST_EXPIRED_AT_ONCE && !log_must_await_snapshot(log) &&
         (idlest = producers_idlest(&log->producers)) &&
         now_ms - idlest->last_append_ms >= log->config.producer_expiry_ms;
         count++)
        producers_forget_idlest(&log->producers);
    log->unrecorded |= count > 0;
    return count > 0;
}
