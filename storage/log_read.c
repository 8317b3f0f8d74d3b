/* Reading by offset and by time.
 *
 * A batch is found among the recent boundaries, or in the index, or failing those by walking the
 * headers that follow an index entry. A long read ends at an index entry, so that the next finds
 * its start there. Offsets may have gaps.
 */
#include "storage/log_private.h"

#include "storage/records.h"

/* With the default index interval, one read holds every header from one entry to the next. */
enum { HEADER_READ_BYTES = 4 * KIB + BATCH_HEADER_BYTES };

/* A read gives up this fraction of its limit, at most, to end at an index entry. */
enum { SLACK_DIVISOR = 16 };

/* The part of an open segment that lies below the high watermark. */
struct view {
    struct log *log;
    const struct segment *segment;
    const struct segment_index *index;
    struct segment_reader *headers;
    uint32_t end;
    int64_t walked_offset; /* what follows the last header read, to name in an error */
    int result;            /* an error once a header could not be read */
};

struct extent {
    uint32_t position;
    uint32_t bytes;
};

static int open_view(struct log *log, struct segment *segment, struct view *view)
{
    int result = log_use_file(log, segment);
    if (result != ERR_NONE)
        return result;
    *view = (struct view){
        .log = log,
        .segment = segment,
        .index = segment->archived ? &segment->file->index : &segment->index,
        .headers = &log->host->headers,
        .end = least(segment_end(segment), log->offsets.readable_bytes) - segment->origin,
    };
    segment_reader_start(view->headers, segment->file->fd, view->end, HEADER_READ_BYTES);
    return ERR_NONE;
}

__attribute__((cold, noinline)) static void
fail_view(struct view *view, const struct segment_reader *reader, uint32_t position)
{
    int64_t base_offset = view->segment->summary.base_offset;
    struct segment_index_entry near = segment_index_floor(view->index, INDEX_BY_POSITION, position);
    int64_t offset = greatest(base_offset + near.relative_offset, view->walked_offset);
    struct error error;
    segment_reader_explain(reader, segment_path(view->log->path, base_offset, SEGMENT_DATA).text,
                           position, offset, &error);
    log_limited(&view->log->host->complaints, "%s", error.text);
    view->result = ERR_KAFKA_STORAGE_ERROR;
}

/* NULL at the view's end, and on failure. */
static const uint8_t *header_at(struct view *view, uint32_t position)
{
    if (position >= view->end || view->result != ERR_NONE)
        return NULL;
    const uint8_t *header = segment_reader_header(view->headers, position);
    if (header)
        view->walked_offset = batch_next_offset(header);
    else
        fail_view(view, view->headers, position);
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

/* The first batch that ends after `offset`; of no bytes when the view has none. */
static struct extent find_batch(struct view *view, int64_t offset)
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
    for (const uint8_t *header; (header = header_at(view, position));) {
        if (batch_next_offset(header) > offset)
            return (struct extent){position, batch_size(header)};
        position += batch_size(header);
    }
    return (struct extent){0};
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
    for (const uint8_t *header; (header = header_at(view, end));) {
        if (end + batch_size(header) > limit)
            break;
        end += batch_size(header);
    }
    return end;
}

static bool holds_zstd(struct view *view, uint32_t position, uint32_t end)
{
    if (!view->segment->summary.has_zstd)
        return false;
    for (const uint8_t *header; position < end && (header = header_at(view, position));) {
        if (batch_codec(header) == CODEC_ZSTD)
            return true;
        position += batch_size(header);
    }
    return false;
}

int log_read(struct log *log, int64_t offset, uint32_t max_bytes, bool look_for_zstd,
             struct log_read *read)
{
    *read = (struct log_read){.records.fd = -1, .readable_from = log->offsets.readable_bytes};
    if (log->offline)
        return ERR_KAFKA_STORAGE_ERROR;
    if (offset < log->offsets.start || offset > log->offsets.written)
        return ERR_OFFSET_OUT_OF_RANGE;
    if (offset >= log->offsets.high_watermark)
        return ERR_NONE;

    struct segment *segment = log->active;
    if (offset < segment->summary.base_offset)
        segment = log->segments[log_segment_after(log, offset)];
    struct view view;
    int result = open_view(log, segment, &view);
    if (result != ERR_NONE)
        return result;
    struct extent first = find_batch(&view, offset);
    if (first.bytes == 0 || first.position >= view.end)
        return view.result;
    uint32_t end = find_end(&view, first, max_bytes);
    bool has_zstd = look_for_zstd && holds_zstd(&view, first.position, end);
    if (view.result != ERR_NONE)
        return view.result;
    *read = (struct log_read){
        .records = segment_file_slice(segment->file, first.position, end - first.position),
        .first_batch_bytes = first.bytes,
        .readable_from = segment->origin + first.position,
        .has_zstd = has_zstd,
    };
    return ERR_NONE;
}

static bool find_time_in_batch(struct view *view, uint32_t position, int64_t timestamp,
                               struct log_found *found)
{
    /* A reader of its own, so that the host does not keep a buffer as large as the batch. */
    struct segment_reader reader = {0};
    segment_reader_start(&reader, view->segment->file->fd, view->end, HEADER_READ_BYTES);
    const uint8_t *batch = segment_reader_batch(&reader, position);
    struct record_time record;
    bool is_found = batch && records_find_time(view->log->host->records, batch, timestamp, &record);
    if (is_found)
        *found = (struct log_found){.offset = record.offset,
                                    .timestamp = record.timestamp,
                                    .leader_epoch = batch_leader_epoch(batch)};
    if (!batch) {
        view->walked_offset = batch_base_offset(header_at(view, position));
        fail_view(view, &reader, position);
    }
    segment_reader_release(&reader);
    return is_found;
}

static int find_time_in_segment(struct log *log, struct segment *segment, int64_t timestamp,
                                struct log_found *found)
{
    struct view view;
    int result = open_view(log, segment, &view);
    if (result != ERR_NONE)
        return result;
    int64_t before = greatest(timestamp, INT64_MIN + 1) - 1;
    uint32_t position = segment_index_floor(view.index, INDEX_BY_TIME, before).position;
    for (const uint8_t *header; (header = header_at(&view, position));) {
        if (batch_max_timestamp(header) >= timestamp &&
            find_time_in_batch(&view, position, timestamp, found))
            break;
        position += batch_size(header);
    }
    return view.result;
}

/* The segment at `place`, if any of it lies below the high watermark. */
static struct segment *readable_segment(const struct log *log, uint32_t place)
{
    if (place == log->segment_count || log->segments[place]->origin >= log->offsets.readable_bytes)
        return NULL;
    return log->segments[place];
}

static int find_nothing(const struct log *log, struct log_found *found)
{
    *found = (struct log_found){.offset = -1, .timestamp = -1, .leader_epoch = -1};
    return log->offline ? ERR_KAFKA_STORAGE_ERROR : ERR_NONE;
}

int log_find_time(struct log *log, int64_t timestamp, struct log_found *found)
{
    int result = find_nothing(log, found);
    struct segment *segment;
    for (uint32_t i = 0; result == ERR_NONE && (segment = readable_segment(log, i)); i++)
        if (segment->summary.max_timestamp >= timestamp)
            return find_time_in_segment(log, segment, timestamp, found);
    return result;
}

/* Raises `max_timestamp` to the greatest that the segment has below the high watermark. */
static int raise_max_time(struct log *log, struct segment *segment, int64_t *max_timestamp)
{
    if (segment_end(segment) <= log->offsets.readable_bytes) {
        *max_timestamp = greatest(*max_timestamp, segment->summary.max_timestamp);
        return ERR_NONE;
    }
    struct view view;
    int result = open_view(log, segment, &view);
    if (result != ERR_NONE)
        return result;
    struct segment_index_entry entry = segment_index_floor(view.index, INDEX_BY_POSITION, view.end);
    *max_timestamp = greatest(*max_timestamp, entry.max_timestamp_before);
    for (const uint8_t *header; (header = header_at(&view, entry.position));) {
        *max_timestamp = greatest(*max_timestamp, batch_max_timestamp(header));
        entry.position += batch_size(header);
    }
    return view.result;
}

int log_find_max_time(struct log *log, struct log_found *found)
{
    int result = find_nothing(log, found);
    int64_t max_timestamp = -1;
    struct segment *segment;
    for (uint32_t i = 0; result == ERR_NONE && (segment = readable_segment(log, i)); i++)
        result = raise_max_time(log, segment, &max_timestamp);
    if (result != ERR_NONE || max_timestamp < 0)
        return result;
    return log_find_time(log, max_timestamp, found);
}
