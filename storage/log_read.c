/* Reading by offset.
 *
 * A batch is found among the recent boundaries, or in the index, or failing those by walking the
 * headers that follow an index entry. A long read ends at an index entry, so that the next finds
 * its start there. Offsets may have gaps.
 *
 * A read starts after any empty batches, since some clients fail on a reply without records.
 */
#include "storage/log_view.h"

/* A read gives up this fraction of its limit, at most, to end at an index entry. */
enum { SLACK_DIVISOR = 16 };

int view_open(struct log *log, struct segment *segment, struct view *view)
{
    uint64_t now_ns = clock_coarse_ns();
    int result = log_use_pages(log, segment, now_ns);
    if (result != ERR_NONE)
        return result;
    *view = (struct view){
        .log = log,
        .segment = segment,
        .index = segment->archived ? &segment->file->index : &segment->index,
        .headers = &log->host->headers,
        .end = least(segment_end(segment), log->offsets.readable_bytes) - segment->origin,
        .now_ns = now_ns,
    };
    segment_reader_start(view->headers, segment->file->fd, view->end, VIEW_READ_BYTES);
    return ERR_NONE;
}

int view_close(struct view *view)
{
    if (view->result == ERR_NONE && segment_file_index_has_fault(view->segment->file)) {
        log_limited(&view->log->host->complaints, "cannot read %s; check the disk",
                    segment_path(view->log->path, &view->segment->summary, SEGMENT_INDEX).text);
        view->result = ERR_KAFKA_STORAGE_ERROR;
    }
    return view->result;
}

static int64_t indexed_offset_near(const struct view *view, uint32_t position)
{
    return view->segment->summary.base_offset +
           segment_index_floor(view->index, INDEX_BY_POSITION, position).relative_offset;
}

[[gnu::cold, gnu::noinline]] static void fail_header(struct view *view, uint32_t position)
{
    struct error error;
    segment_reader_explain(
        view->headers, segment_path(view->log->path, &view->segment->summary, SEGMENT_DATA).text,
        position, greatest(indexed_offset_near(view, position), view->walked_offset), &error);
    log_limited(&view->log->host->complaints, "%s", error.text);
    view->segment->suspect = true;
    view->result = ERR_KAFKA_STORAGE_ERROR;
}

const uint8_t *view_header(struct view *view, uint32_t position)
{
    if (position >= view->end || view->result != ERR_NONE)
        return NULL;
    if (position < view->reached_from || position + BATCH_HEADER_BYTES > view->reached_to)
        view_reach(view, position, least(position + VIEW_READ_BYTES, view->end), VIEW_HEADERS);
    if (view->result != ERR_NONE)
        return NULL;
    view->headers->read_bytes = least(view->reached_to - position, (uint32_t)VIEW_READ_BYTES);
    const uint8_t *header = segment_reader_header(view->headers, position);
    if (header)
        view->walked_offset = batch_next_offset(header);
    else
        fail_header(view, position);
    return header;
}

/* 0 is the active segment's end. */
static struct log_boundary boundary_at(const struct log *log, uint32_t age)
{
    return log->recent[(log->boundary_count - 1 - age) % LOG_RECENT_BOUNDARIES];
}

static uint32_t boundaries_known(const struct view *view)
{
    if (view->segment != view->log->active)
        return 0;
    return least(view->log->boundary_count, (uint64_t)LOG_RECENT_BOUNDARIES);
}

struct extent view_find_batch(struct view *view, int64_t offset)
{
    int64_t relative_offset = offset - view->segment->summary.base_offset;
    for (uint32_t age = 1, known = boundaries_known(view); age < known; age++) {
        struct log_boundary start = boundary_at(view->log, age);
        if (start.relative_offset <= relative_offset)
            return (struct extent){start.position,
                                   boundary_at(view->log, age - 1).position - start.position};
    }
    struct segment_index_entry entry =
        segment_index_floor(view->index, INDEX_BY_OFFSET, relative_offset);
    if (entry.relative_offset >= relative_offset)
        return (struct extent){entry.position, entry.bytes};
    uint32_t position = entry.position;
    for (const uint8_t *header; (header = view_header(view, position));) {
        if (batch_next_offset(header) > offset)
            return (struct extent){position, batch_size(header)};
        position += batch_size(header);
    }
    return (struct extent){};
}

/* Where a read that starts with `first` ends. */
static uint32_t find_end(struct view *view, struct extent first, uint32_t max_bytes)
{
    if (max_bytes >= view->end - first.position)
        return view->end;
    if (max_bytes < first.bytes + BATCH_HEADER_BYTES)
        return first.position + first.bytes;
    uint32_t limit = first.position + max_bytes;
    for (uint32_t age = 0, known = boundaries_known(view); age < known; age++)
        if (boundary_at(view->log, age).position <= limit)
            return boundary_at(view->log, age).position;

    struct segment_index_entry entry = segment_index_floor(view->index, INDEX_BY_POSITION, limit);
    if (entry.position + entry.bytes > limit || limit - entry.position <= max_bytes / SLACK_DIVISOR)
        return entry.position;
    uint32_t end = greatest(entry.position + entry.bytes, first.position + first.bytes);
    for (const uint8_t *header; (header = view_header(view, end));) {
        if (end + batch_size(header) > limit)
            break;
        end += batch_size(header);
    }
    return end;
}

/* The first with records from `offset` on, or failing that the one that has the offset. */
static struct segment *segment_to_read(const struct log *log, int64_t offset)
{
    if (log->active && offset >= log->active->summary.base_offset)
        return log->active;
    uint32_t first = log_segment_after(log, offset);
    struct segment *segment;
    for (uint32_t place = first; (segment = log_readable_segment(log, place)); place++)
        if (segment->summary.records_end > greatest(offset, segment->summary.base_offset))
            return segment;
    return log->segments[first];
}

/* The first batch with records after `empty`, or that itself if there is none. */
static struct extent skip_empty_batches(struct view *view, struct extent empty)
{
    const uint8_t *header;
    for (uint32_t position = empty.position; (header = view_header(view, position));
         position += BATCH_HEADER_BYTES)
        if (batch_size(header) > BATCH_HEADER_BYTES)
            return (struct extent){position, batch_size(header)};
    return empty;
}

/* The base offset of the batch at `position`. */
static int64_t offset_at(struct view *view, uint32_t position)
{
    int64_t base_offset = view->segment->summary.base_offset;
    for (uint32_t age = 0, known = boundaries_known(view); age < known; age++)
        if (boundary_at(view->log, age).position == position)
            return base_offset + boundary_at(view->log, age).relative_offset;
    struct segment_index_entry entry =
        segment_index_floor(view->index, INDEX_BY_POSITION, position);
    if (entry.position == position)
        return base_offset + entry.relative_offset;
    const uint8_t *header = view_header(view, position);
    return header ? batch_base_offset(header) : -1;
}

/* Ends the view where the disk would be needed for a read from `first`, and says whether it did. */
static bool end_at_cold_pages(struct view *view, struct extent first, uint32_t max_bytes)
{
    /* With the header that shows where to stop. */
    uint64_t wanted_bytes = (uint64_t)greatest(max_bytes, first.bytes) + BATCH_HEADER_BYTES;
    uint32_t wanted = least(first.position + wanted_bytes, (uint64_t)view->end);
    uint32_t reached = view_reach(view, first.position, wanted, VIEW_RECORDS);
    if (reached < wanted)
        view->end = reached;
    return reached < wanted;
}

/* Reads up to `limit`. `end_offset` may be NULL. */
static int read_within(struct log *log, int64_t offset, uint32_t max_bytes, struct log_mark limit,
                       struct log_read *read, int64_t *end_offset)
{
    *read = (struct log_read){.records.fd = -1, .readable_from = limit.bytes};
    if (log->offline)
        return ERR_KAFKA_STORAGE_ERROR;
    if (offset < log->offsets.start || offset > log->offsets.written)
        return ERR_OFFSET_OUT_OF_RANGE;
    if (offset >= limit.offset)
        return ERR_NONE;

    struct segment *segment = segment_to_read(log, offset);
    if (segment->origin >= limit.bytes)
        segment = log->segments[log_segment_after(log, offset)];
    struct view view;
    int result = view_open(log, segment, &view);
    if (result != ERR_NONE)
        return result;
    view.end = least((uint64_t)view.end, limit.bytes - segment->origin);
    struct extent first = view_find_batch(&view, offset);
    if (first.bytes == BATCH_HEADER_BYTES)
        first = skip_empty_batches(&view, first);
    if (first.bytes == 0 || first.position >= view.end)
        return view_close(&view);
    int64_t offset_at_end = end_at_cold_pages(&view, first, max_bytes)
                                ? segment->window.next_offset
                                : least(limit.offset, segment->summary.next_offset);
    if (view.result != ERR_NONE)
        return view.result;
    uint32_t end = find_end(&view, first, max_bytes);
    if (end_offset)
        *end_offset = end < view.end ? offset_at(&view, end) : offset_at_end;
    if (view_close(&view) != ERR_NONE)
        return view.result;
    *read = (struct log_read){
        .records = segment_file_slice(segment->file, first.position, end - first.position),
        .first_batch_bytes = first.bytes,
        .readable_from = segment->origin + first.position,
    };
    return ERR_NONE;
}

int log_read(struct log *log, int64_t offset, uint32_t max_bytes, struct log_read *read)
{
    struct log_mark limit = {log->offsets.high_watermark, log->offsets.readable_bytes};
    return read_within(log, offset, max_bytes, limit, read, NULL);
}

int log_read_stable(struct log *log, int64_t offset, uint32_t max_bytes, struct log_read *read,
                    int64_t *end_offset)
{
    struct log_mark limit = {log->offsets.last_stable, log->offsets.stable_bytes};
    return read_within(log, offset, max_bytes, limit, read, end_offset);
}
