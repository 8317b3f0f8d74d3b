/* A log's transactions: the last stable offset, and reading below it with the aborts. */
#include "storage/log_transactions.h"

#include "common/memory.h"
#include "storage/log_private.h"

/* With so many blocks of aborts in memory, a checkpoint does not wait for its time. */
enum { MOST_UNFILED_BLOCKS = 64 };

/* A read with more blocks ahead is kept short, and so is its list. */
enum { FEW_BLOCKS = 32, SHORT_READ_BYTES = 4 * MIB };

#define first_transaction(list) list_first(list, struct log_transaction, link)

struct log_transaction *log_begin_transaction(struct log *log, struct transaction_start start)
{
    struct log_transaction *transaction = memory_new(struct log_transaction);
    transaction->start = start;
    list_append(&log->transactions.open, &transaction->link);
    log->transactions.open_count++;
    return transaction;
}

void log_end_transaction(struct log *log, struct log_transaction *transaction,
                         int64_t marker_offset, bool commit)
{
    struct log_transactions *transactions = &log->transactions;
    if (!commit)
        aborts_add(&transactions->aborts,
                   (struct aborted){transaction->start.producer_id, transaction->start.offset,
                                    marker_offset});
    /* An older one that is still open holds the last stable offset for longer. What a start replays
     * is below the high watermark. */
    bool holds = transactions->open.next == &transaction->link && log->host;
    list_remove(&transaction->link);
    transactions->open_count--;
    transaction->marker_offset = marker_offset;
    if (holds)
        list_append(&transactions->ending, &transaction->link);
    else
        free(transaction);
}

void log_forget_transactions(struct log *log)
{
    struct log_transactions *transactions = &log->transactions;
    list_splice(&transactions->open, &transactions->ending);
    while (!list_is_empty(&transactions->open))
        free(list_pop(&transactions->open, struct log_transaction, link));
    transactions->open_count = 0;
    transactions->swept_number = UINT64_MAX;
    aborts_release(&transactions->aborts);
}

/* Compaction stays below it, so its position holds. Its segment may have been dropped. */
static uint64_t bytes_before(const struct log *log, const struct transaction_start *start)
{
    uint32_t place = log_segment_after(log, start->offset);
    if (place == log->segment_count)
        return log->offsets.readable_bytes;
    const struct segment *segment = log->segments[place];
    bool has_it = segment->summary.base_offset <= start->offset;
    return segment->origin + (has_it ? least(start->position, segment->summary.bytes) : 0);
}

void log_update_stable(struct log *log)
{
    struct log_offsets *offsets = &log->offsets;
    struct list *ending = &log->transactions.ending;
    const struct log_transaction *oldest;
    while ((oldest = first_transaction(ending)) && oldest->marker_offset < offsets->high_watermark)
        free(list_pop(ending, struct log_transaction, link));
    if (!oldest)
        oldest = first_transaction(&log->transactions.open);

    if (!oldest || oldest->start.offset >= offsets->high_watermark) {
        offsets->last_stable = offsets->high_watermark;
        offsets->stable_bytes = offsets->readable_bytes;
    } else {
        offsets->last_stable = greatest(oldest->start.offset, offsets->start);
        offsets->stable_bytes = bytes_before(log, &oldest->start);
    }
}

void log_limit_unfiled_aborts(struct log *log)
{
    const struct aborts *aborts = &log->transactions.aborts;
    uint64_t end = aborts->first_number + aborts->count;
    if (aborts->count - aborts->filed_count > MOST_UNFILED_BLOCKS && !log->snapshot &&
        end > log->transactions.hurried_number) {
        log->transactions.hurried_number = end;
        log_checkpoint_begin(log);
    }
}

struct abort_search log_plan_abort_search(const struct log *log, struct offset_range range)
{
    struct abort_search search = {.folder = log->path,
                                  .aborts = aborts_copy(&log->transactions.aborts, range)};
    if (search.aborts.filed_count == 0)
        return search;
    const struct abort_block *blocks = search.aborts.blocks;
    uint32_t first = log_segment_after(log, blocks[0].reach);
    uint32_t last = log_segment_after(log, blocks[search.aborts.filed_count - 1].last_marker);
    search.segments = memory_resize(NULL, last - first + 1, sizeof *search.segments);
    for (uint32_t i = first; i <= last && i < log->segment_count; i++)
        search.segments[search.segment_count++] = log->segments[i]->summary;
    return search;
}

/* A read whose aborts a helper is finding. It keeps the records, so the two agree whatever becomes
 * of the log. The job has one reference, and the reader another. */
struct log_lookup {
    struct shared shared;
    struct job job;
    struct log *log;
    struct log_read read;
    struct offset_range range;
    struct abort_search search;
    struct abort_list found;
    bool ended, failed;
    struct error error;
};

static void destroy_lookup(struct shared *shared)
{
    struct log_lookup *lookup = container_of(shared, struct log_lookup, shared);
    slice_release(&lookup->read.records);
    abort_list_release(&lookup->found);
    free(lookup);
}

static void run_lookup(struct job *job)
{
    struct log_lookup *lookup = container_of(job, struct log_lookup, job);
    lookup->failed =
        abort_search_run(&lookup->search, lookup->range, &lookup->found, &lookup->error) < 0;
    abort_list_sort(&lookup->found);
    abort_search_release(&lookup->search);
}

static void end_lookup(struct job *job)
{
    struct log_lookup *lookup = container_of(job, struct log_lookup, job);
    struct log *log = lookup->log;
    lookup->ended = true;
    if (lookup->failed)
        log_limited(&log->host->complaints, "%s", lookup->error.text);
    shared_release(&lookup->shared);
    log_end_job(log, NULL);
}

static struct log_lookup *start_lookup(struct log *log, struct log_read read,
                                       struct offset_range range)
{
    struct log_lookup *lookup = memory_new(struct log_lookup);
    shared_init(&lookup->shared, destroy_lookup);
    shared_retain(&lookup->shared);
    lookup->job = (struct job){.run = run_lookup, .done = end_lookup};
    lookup->log = log;
    lookup->read = read;
    lookup->range = range;
    lookup->search = log_plan_abort_search(log, range);
    log_submit_read(log, &lookup->job);
    return lookup;
}

static int take_lookup(struct log_read *read, struct log_committed *committed)
{
    struct log_lookup *lookup = committed->lookup;
    *read = (struct log_read){.records.fd = -1};
    if (!lookup->ended)
        return LOG_WAIT;
    struct abort_list found = {};
    bool failed = lookup->failed;
    if (!failed) {
        *read = lookup->read;
        slice_retain(read->records);
        found = lookup->found;
        lookup->found = (struct abort_list){};
    }
    log_committed_release(committed);
    committed->aborts = found;
    return failed ? ERR_KAFKA_STORAGE_ERROR : ERR_NONE;
}

int log_read_committed(struct log *log, int64_t offset, uint32_t max_bytes, struct log_read *read,
                       struct log_committed *committed)
{
    if (committed->lookup)
        return take_lookup(read, committed);
    const struct aborts *aborts = &log->transactions.aborts;
    struct offset_range range = {.from = greatest(offset, log_first_live_abort(log))};
    uint32_t blocks_ahead = aborts->count - aborts_block_after(aborts, range.from);
    if (blocks_ahead > FEW_BLOCKS)
        max_bytes = least(max_bytes, (uint32_t)SHORT_READ_BYTES);
    committed->aborts.count = 0;
    int result = log_read_stable(log, offset, max_bytes, read, blocks_ahead ? &range.to : NULL);
    if (result != ERR_NONE || read->records.length == 0 || range.to <= range.from)
        return result;
    if (aborts_find(aborts, range, &committed->aborts, NULL, NULL)) {
        abort_list_sort(&committed->aborts);
        return ERR_NONE;
    }
    committed->lookup = start_lookup(log, *read, range);
    return take_lookup(read, committed);
}

void log_committed_release(struct log_committed *committed)
{
    abort_list_release(&committed->aborts);
    if (committed->lookup)
        shared_release(&committed->lookup->shared);
    committed->lookup = NULL;
}
