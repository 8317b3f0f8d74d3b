/* Looking for a time inside one batch. A helper does it unless the batch is small and plain, one
 * batch of a log at a time, and the log keeps the outcome for the repeated call.
 */
#include "storage/log_view.h"

#include "common/memory.h"

enum { OWNER_SEARCHES_BYTES = 64 * KIB };

struct searching {
    struct job job;
    struct log *log;
    struct segment_file *file;
    struct segment_summary summary;
    struct log_search search;
    int64_t base_offset;
    uint32_t bytes;
    struct error error;
};

static void search_batch(struct searching *searching, struct records_reader *records)
{
    struct log_search *search = &searching->search;
    /* A reader of its own, so that the host does not keep a buffer as large as the batch. */
    struct segment_reader reader = {};
    segment_reader_start(&reader, searching->file->fd, search->position + searching->bytes,
                         searching->bytes);
    const uint8_t *batch = segment_reader_batch(&reader, search->position);
    struct record_time record;
    search->failed = !batch;
    if (!batch)
        segment_reader_explain(
            &reader, segment_path(searching->log->path, &searching->summary, SEGMENT_DATA).text,
            search->position, searching->base_offset, &searching->error);
    else if (records_find_time(records, batch, search->query, &record))
        search->found = (struct log_found){.offset = record.offset,
                                           .timestamp = record.timestamp,
                                           .leader_epoch = batch_leader_epoch(batch)};
    segment_reader_release(&reader);
}

static void run_search(struct job *job)
{
    struct records_reader *records = records_reader_new();
    search_batch(container_of(job, struct searching, job), records);
    records_reader_free(records);
}

static void report_failure(const struct searching *searching)
{
    struct segment *segment = log_segment_named(searching->log, searching->search.segment);
    log_limited(&searching->log->host->complaints, "%s", searching->error.text);
    if (segment)
        segment->suspect = true;
}

static void end_search(struct job *job)
{
    struct searching *searching = container_of(job, struct searching, job);
    struct log *log = searching->log;
    log->searching = false;
    log->search = searching->search;
    log->search_setback = SETBACK_NONE;
    if (log->search.failed)
        report_failure(searching);
    shared_release(&searching->file->shared);
    free(searching);
    log_end_job(log, log->search.failed ? &log->search_setback : NULL);
}

static void start_search(const struct searching *plan)
{
    struct searching *searching = memory_new(struct searching);
    *searching = *plan;
    searching->job = (struct job){.run = run_search, .done = end_search};
    shared_retain(&searching->file->shared);
    searching->log->searching = true;
    log_submit_read(searching->log, &searching->job);
}

/* Batches are searched in order, so the outcome for one says that those before it had nothing. */
static bool covers(const struct log_search *last, const struct log_search *search)
{
    return last->is_set && last->position >= search->position &&
           last->segment.base_offset == search->segment.base_offset &&
           last->segment.generation == search->segment.generation &&
           last->query.from_offset == search->query.from_offset &&
           last->query.timestamp == search->query.timestamp &&
           last->query.greatest == search->query.greatest;
}

static void search_on_helper(struct view *view, struct searching *plan)
{
    struct log *log = view->log;
    if (covers(&log->search, &plan->search)) {
        if (log->search.position > plan->search.position)
            return;
        if (!log->search.failed) {
            plan->search.found = log->search.found;
            return;
        }
        if (log_meets_setback(&log->search_setback)) {
            view->result = ERR_KAFKA_STORAGE_ERROR;
            return;
        }
    }
    if (!log->searching)
        start_search(plan);
    view->result = LOG_WAIT;
}

static void search_here(struct view *view, struct searching *plan)
{
    view_reach(view, plan->search.position, plan->search.position + plan->bytes, VIEW_RECORDS);
    if (view->result != ERR_NONE)
        return;
    search_batch(plan, view->log->host->records);
    if (plan->search.failed) {
        report_failure(plan);
        view->result = ERR_KAFKA_STORAGE_ERROR;
    }
}

bool view_search(struct view *view, uint32_t position, struct records_query query,
                 struct log_found *found)
{
    const uint8_t *header = view_header(view, position);
    if (!header)
        return false;
    query.from_offset = view->log->offsets.start;
    struct searching plan = {.log = view->log,
                             .file = view->segment->file,
                             .summary = view->segment->summary,
                             .search = {.is_set = true,
                                        .segment = segment_name_of(&view->segment->summary),
                                        .position = position,
                                        .query = query,
                                        .found.offset = -1},
                             .base_offset = batch_base_offset(header),
                             .bytes = batch_size(header)};
    if (batch_codec(header) == CODEC_NONE && plan.bytes <= OWNER_SEARCHES_BYTES)
        search_here(view, &plan);
    else
        search_on_helper(view, &plan);
    if (plan.search.found.offset < 0)
        return false;
    *found = plan.search.found;
    return true;
}
