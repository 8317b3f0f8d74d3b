/* Appending: a batch is checked, stamped, accounted for and queued, and a turn's queue is written
 * with one call. The queue only ever holds batches of the active segment. */
#include "storage/log_private.h"

#include <errno.h>

#include "common/memory.h"

enum { FIRST_QUEUE_CAPACITY = 4 };

/* A stride is about an eighth of a second's writes. */
enum { SHORTEST_STRIDE = 32 * KIB, LONGEST_STRIDE = 256 * KIB, STRIDES_IN_A_STEP = 8 };

static int answer_duplicate(struct log *log, const struct producer_batch *first, bool durable,
                            struct log_appended *appended)
{
    *appended = (struct log_appended){
        .base_offset = first->base_offset,
        .next_offset = first->base_offset + first->last_offset_delta + 1,
        .max_timestamp = first->max_timestamp,
        .duplicate = true,
    };
    if (durable)
        log_flush_to(log, appended->next_offset);
    return ERR_NONE;
}

static void enqueue(struct log *log, void *bytes, size_t length)
{
    if (log->queued == log->queue_capacity) {
        log->queue_capacity = greatest(2 * log->queue_capacity, (uint32_t)FIRST_QUEUE_CAPACITY);
        log->queue = memory_resize(log->queue, log->queue_capacity, sizeof *log->queue);
    }
    log->queue[log->queued++] = (struct iovec){.iov_base = bytes, .iov_len = length};
}

int log_append(struct log *log, uint8_t *batch, bool durable, int64_t now_ms,
               struct log_appended *appended)
{
    if (log->offline)
        return ERR_KAFKA_STORAGE_ERROR;
    if (log->writing)
        return LOG_WAIT;
    if (batch_size(batch) > log->config.segment_bytes)
        return ERR_RECORD_LIST_TOO_LARGE;
    if (batch_producer_id(batch) >= 0) {
        const struct producer_batch *first_copy = NULL;
        int refusal = log_check_producer(log, batch, now_ms, &first_copy);
        if (refusal != ERR_NONE)
            return refusal;
        if (first_copy)
            return answer_duplicate(log, first_copy, durable, appended);
    }
    int result = log_make_room(log, batch, now_ms);
    if (result != ERR_NONE)
        return result;

    struct log_mark start = {.offset = log->offsets.next, .bytes = segment_end(log->active)};
    store_be64(batch + BATCH_BASE_OFFSET, start.offset);
    store_be32(batch + BATCH_LEADER_EPOCH, log->leader_epoch);
    enqueue(log, batch, batch_size(batch));
    segment_add(log->active, batch, log->config.index_interval_bytes, now_ms);
    log_note_boundary(log);
    log_debt_add(&log->host->backlog.unflushed, &log->unflushed, batch_size(batch));
    log_debt_add(&log->host->backlog.unrecorded, &log->unrecorded_debt, batch_size(batch));
    log_note_producer(log, batch, now_ms);
    log->offsets.next = batch_next_offset(batch);
    if (durable) {
        log->flush_wanted = log->offsets.next;
        if (start.offset < log->hold.offset)
            log->hold = start;
    }
    *appended = (struct log_appended){.base_offset = start.offset,
                                      .next_offset = log->offsets.next,
                                      .max_timestamp = batch_max_timestamp(batch)};
    return ERR_NONE;
}

__attribute__((cold, noinline)) static void fail_write(struct log *log, int failure)
{
    struct error error;
    errno = failure;
    error_from_errno(&error, "cannot write to %s",
                     segment_path(log->path, &log->active->summary, SEGMENT_DATA).text);
    log_go_offline(log, &error);
}

/* The kernel sizes the page cache's folios by the write that makes them, and small folios cost
 * several times more for each byte. So when a busy log's write enters a new stride of the file, it
 * goes on to the stride's end with the zeros that are there anyway. Not before a flush in place,
 * though, which would write them all out; and only a little before the journal's later one. */
static void pad_to_stride(struct log *log, uint32_t position)
{
    static uint8_t zeros[LONGEST_STRIDE];
    uint32_t stride = LONGEST_STRIDE;
    while (stride >= SHORTEST_STRIDE && stride * STRIDES_IN_A_STEP > log->space.step_bytes)
        stride /= 2;
    if (log->flush_wanted > log->offsets.written)
        stride = log_suits_journal(log, log_next_bytes(log))
                     ? least(stride, (uint32_t)SHORTEST_STRIDE)
                     : 0;
    if (stride < SHORTEST_STRIDE)
        return;
    uint32_t end = log->active->summary.bytes;
    uint32_t stride_start = (end - 1) & ~(stride - 1);
    uint32_t padded_end = least(stride_start + stride, log->active->allocated_bytes);
    if (stride_start >= position && padded_end > end)
        enqueue(log, zeros, padded_end - end);
}

void log_conclude_write(struct log *log, int failure)
{
    if (failure) {
        fail_write(log, failure);
        return;
    }
    log->queued = 0;
    log->offsets.written = log->offsets.next;
    log->written_bytes = segment_end(log->active);
    log_update_high_watermark(log);
}

void log_write_queue(struct log *log)
{
    if (log->queued == 0 || log->writing)
        return;
    const struct segment *active = log->active;
    uint32_t position = log->written_bytes - active->origin;
    uint64_t now_ns = clock_coarse_ns();
    bool may_stall = log_write_may_stall(log, position, now_ns);
    log_note_fresh(log, now_ns);
    if (may_stall) {
        log_write_on_helper(log, position);
        return;
    }
    pad_to_stride(log, position);
    bool failed = disk_write_many(active->file->fd, log->queue, log->queued, position) < 0;
    log_conclude_write(log, failed ? errno : 0);
    log_note_write_time(log, now_ns, clock_coarse_ns(), active->summary.bytes - position);
}

void log_write(struct log *log)
{
    if (log->queued == 0 || log->writing)
        return;
    log_write_queue(log);
    log_backlog_work_off(log->host);
    log_flush_to(log, log->flush_wanted);
    log->changed(log->context);
}

void log_flush(struct log *log)
{
    log_flush_to(log, log->offsets.next);
}
