/* Keeping the owner off pages that are not resident. A helper reads them first, a window of whole
 * batches at a time, and checks each; the next window is read while a consumer is in the last.
 *
 * Segments are opened without the kernel's read-ahead, so that what a fetch brings in from the disk
 * comes through here. A damaged page is resident afterwards like any other, so a segment that has
 * shown damage is suspect, and from then on only what a helper has just checked is served from it.
 */
#include "storage/log_view.h"

#include "common/memory.h"
#include "storage/mapping_guard.h"

/* A window is twice what was asked for, within these. */
enum { LEAST_WINDOW_BYTES = 512 * KIB, MOST_WINDOW_BYTES = 8 * MIB };

struct loading {
    struct job job;
    struct log *log;
    struct segment_file *file;
    struct segment_summary summary; /* `bytes` is what has been written */
    uint32_t from, wanted_to;
    /* The batch to check next, and its base offset, or a lower one unless `offset_is_exact`. */
    uint32_t position;
    int64_t offset;
    bool offset_is_exact;
    bool failed;
    bool left_no_pages;
    bool passed_damage; /* on the way to `from` */
    struct error error;
};

/* The CRC leaves out the base offset. Only cleaned segments have gaps. */
static bool has_its_offsets(const struct loading *loading, const uint8_t *header)
{
    bool may_skip = !loading->offset_is_exact || loading->summary.generation > 0;
    int64_t offset = batch_base_offset(header);
    return (offset == loading->offset || (may_skip && offset > loading->offset)) &&
           batch_next_offset(header) <= loading->summary.next_offset;
}

static bool check_batch(struct loading *loading, struct segment_reader *reader)
{
    const uint8_t *header = segment_reader_header(reader, loading->position);
    if (!header || !has_its_offsets(loading, header))
        return false;
    loading->offset = batch_base_offset(header);
    const uint8_t *batch = segment_reader_batch(reader, loading->position);
    if (!batch)
        return false;
    loading->position += batch_size(batch);
    loading->offset = batch_next_offset(batch);
    loading->offset_is_exact = true;
    return true;
}

static bool check_window(struct loading *loading, struct segment_reader *reader, uint32_t to,
                         uint32_t read_bytes)
{
    segment_reader_start(reader, loading->file->fd, loading->summary.bytes, read_bytes);
    while (loading->position < to) {
        /* What it read beyond the window would be resident and unchecked. */
        reader->read_bytes = least(read_bytes, to - loading->position);
        if (!check_batch(loading, reader))
            return false;
    }
    return true;
}

/* Only the index and the batches since its entry can vouch for the first batch's offset. */
static void check_approach(struct loading *loading, struct segment_reader *reader)
{
    int64_t indexed_offset = loading->offset;
    if (loading->from - loading->position <= LEAST_WINDOW_BYTES) {
        loading->passed_damage =
            !check_window(loading, reader, loading->from, SEGMENT_READER_SCAN_BYTES) ||
            loading->position != loading->from;
        if (!loading->passed_damage)
            return;
    }
    loading->position = loading->from;
    loading->offset = indexed_offset;
    loading->offset_is_exact = false;
}

static void run_loading(struct job *job)
{
    struct loading *loading = container_of(job, struct loading, job);
    struct segment_reader reader = {};
    disk_start_reading(loading->file->fd, loading->from, loading->wanted_to - loading->from);
    check_approach(loading, &reader);
    /* A long read that fails may have begun with sound batches. */
    uint32_t to = loading->wanted_to;
    loading->failed = !check_window(loading, &reader, to, SEGMENT_READER_SCAN_BYTES) &&
                      (!reader.failure || !check_window(loading, &reader, to, 0));
    if (loading->failed)
        segment_reader_explain(
            &reader, segment_path(loading->log->path, &loading->summary, SEGMENT_DATA).text,
            loading->position, loading->offset, &loading->error);
    else
        loading->left_no_pages = !disk_is_resident(loading->file->mapping + loading->from, 1);
    segment_reader_release(&reader);
}

struct segment *log_segment_named(const struct log *log, struct segment_name name)
{
    uint32_t place = log_segment_after(log, name.base_offset);
    struct segment *segment = place < log->segment_count ? log->segments[place] : NULL;
    return segment && segment->summary.base_offset == name.base_offset &&
                   segment->summary.generation == name.generation
               ? segment
               : NULL;
}

static void end_loading(struct job *job)
{
    struct loading *loading = container_of(job, struct loading, job);
    struct log *log = loading->log;
    struct segment *segment = log_segment_named(log, segment_name_of(&loading->summary));
    if (segment) {
        segment->suspect |= loading->failed || loading->passed_damage;
        segment->window = (struct segment_window){.from = loading->from,
                                                  .to = loading->position,
                                                  .next_offset = loading->offset,
                                                  .checked_ns = clock_coarse_ns(),
                                                  .ends_at_damage = loading->failed,
                                                  .left_no_pages = loading->left_no_pages};
    }
    if (loading->failed)
        log_limited(&log->host->complaints, "%s", loading->error.text);
    shared_release(&loading->file->shared);
    free(loading);
    log_end_job(log, NULL);
}

static uint32_t written_end(const struct view *view)
{
    return least(segment_end(view->segment), view->log->written_bytes) - view->segment->origin;
}

static uint32_t window_end(const struct view *view, uint32_t position, uint32_t asked_bytes)
{
    uint32_t bytes = greatest(2 * least(asked_bytes, (uint32_t)MOST_WINDOW_BYTES / 2),
                              (uint32_t)LEAST_WINDOW_BYTES);
    return least(position + bytes, written_end(view));
}

void log_submit_read(struct log *log, struct job *job)
{
    const struct log_host_options *options = &log->host->options;
    log->jobs++;
    job_submit(options->reads ? options->reads : options->files, job);
}

static void start_loading(struct view *view, uint32_t from, uint32_t to)
{
    struct segment *segment = view->segment;
    struct loading *loading = memory_new(struct loading);
    loading->job = (struct job){.run = run_loading, .done = end_loading};
    loading->log = view->log;
    loading->file = segment->file;
    loading->summary = segment->summary;
    loading->summary.bytes = written_end(view);
    loading->from = from;
    loading->wanted_to = to;
    struct segment_index_entry entry = segment_index_floor(view->index, INDEX_BY_POSITION, from);
    loading->position = entry.position;
    loading->offset = segment->summary.base_offset + entry.relative_offset;
    loading->offset_is_exact = true;
    shared_retain(&segment->file->shared);
    segment->window.loading_from = from;
    segment->window.loading_to = to;
    log_submit_read(view->log, &loading->job);
}

/* Pages that are on their way in are not checked yet. */
static bool is_ready(struct view *view, uint32_t from, uint32_t to)
{
    const struct segment_window *window = &view->segment->window;
    return (from >= window->loading_to || to <= window->loading_from) &&
           segment_file_is_resident(view->segment->file, from, to, written_end(view), view->now_ns);
}

static void read_ahead(struct view *view, uint32_t asked_bytes)
{
    struct segment_window *window = &view->segment->window;
    if (window->has_looked_ahead || window->loading_to > 0 || view->segment->suspect)
        return;
    window->has_looked_ahead = true;
    uint32_t end = window_end(view, window->to, asked_bytes);
    if (end > window->to && !is_ready(view, window->to, end))
        start_loading(view, window->to, end);
}

static uint32_t reach_stale(struct view *view, uint32_t from, uint32_t to, enum view_need need)
{
    struct segment *segment = view->segment;
    const struct segment_window *window = &segment->window;
    bool is_recent = view->now_ns < window->checked_ns + SEGMENT_TRUST_NS;
    bool is_inside = from >= window->from && from < window->to;
    if (is_inside && need == VIEW_RECORDS)
        read_ahead(view, to - from);
    if (is_recent && is_inside && to <= window->to)
        return to;
    if ((!segment->suspect || need == VIEW_HEADERS) && is_ready(view, from, to))
        return to;
    /* A walk starts again after each wait, so it would need the same windows in turn for ever. */
    if (is_recent && window->left_no_pages && need == VIEW_HEADERS)
        return to;
    if (is_recent && is_inside)
        return window->to;

    bool is_damaged = is_recent && window->ends_at_damage && from == window->to;
    if (!is_damaged && window->loading_to == 0)
        start_loading(view, from, window_end(view, from, to - from));
    view->result = is_damaged ? ERR_KAFKA_STORAGE_ERROR : LOG_WAIT;
    return from;
}

uint32_t view_reach(struct view *view, uint32_t from, uint32_t to, enum view_need need)
{
    if (view_close(view) != ERR_NONE)
        return from;
    if (!log_is_fresh(view->log, view->segment->origin + from, view->now_ns))
        to = reach_stale(view, from, to, need);
    view->reached_from = from;
    view->reached_to = to;
    return to;
}

static void mend_data(struct log *log, struct segment *segment)
{
    log_limited(&log->host->complaints, "cannot read %s through its mapping; check the disk",
                segment_path(log->path, &segment->summary, SEGMENT_DATA).text);
    mapping_mend(segment->file->mapping, segment->file->fd);
    segment->suspect = true;
    segment->window.checked_ns = 0;
    log->fresh[0].ns = log->fresh[1].ns = 0;
}

int log_use_pages(struct log *log, struct segment *segment, uint64_t now_ns)
{
    int result = log_use_file(log, segment);
    if (result != ERR_NONE)
        return result;
    if (mapping_has_fault(segment->file->mapping))
        mend_data(log, segment);
    if (!segment->archived || segment_file_index_is_usable(segment->file, now_ns))
        return ERR_NONE;
    /* Opening the file reads its index and checks it. */
    log_host_dismiss(log->host, segment);
    return log_use_file(log, segment);
}
