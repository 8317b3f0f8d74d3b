/* Looking up times, among the records from the start to the high watermark.
 *
 * A segment's summary and index know nothing of either bound, so they serve as they are only for
 * the segments in between.
 */
#include "storage/log_view.h"

#include "storage/records.h"

/* False when the batch at `position` has no such record, and on failure. */
static bool search_batch(struct view *view, uint32_t position, struct records_query query,
                         struct log_found *found)
{
    /* A reader of its own, so that the host does not keep a buffer as large as the batch. */
    struct segment_reader reader = {0};
    segment_reader_start(&reader, view->segment->file->fd, view->end, VIEW_READ_BYTES);
    const uint8_t *batch = segment_reader_batch(&reader, position);
    struct record_time record;
    query.from_offset = view->log->offsets.start;
    bool is_found = batch && records_find_time(view->log->host->records, batch, query, &record);
    if (is_found)
        *found = (struct log_found){.offset = record.offset,
                                    .timestamp = record.timestamp,
                                    .leader_epoch = batch_leader_epoch(batch)};
    if (!batch) {
        view->walked_offset = batch_base_offset(view_header(view, position));
        view_fail(view, &reader, position);
    }
    segment_reader_release(&reader);
    return is_found;
}

static bool straddles_start(const struct log *log, const struct segment *segment)
{
    return segment->summary.base_offset < log->offsets.start;
}

/* Of the first batch that ends after the log's start. */
static uint32_t start_position(struct view *view)
{
    if (!straddles_start(view->log, view->segment))
        return 0;
    struct extent first = view_find_batch(view, view->log->offsets.start);
    return first.bytes > 0 ? first.position : view->end;
}

/* The last index entry before which every timestamp is below `timestamp`. */
static uint32_t position_of_time(const struct view *view, int64_t timestamp)
{
    int64_t before = greatest(timestamp, INT64_MIN + 1) - 1;
    return segment_index_floor(view->index, INDEX_BY_TIME, before).position;
}

/* Takes `time` on to the end of the view. */
static void walk_times(struct view *view, struct log_head_time *time)
{
    for (const uint8_t *header; (header = view_header(view, time->end));) {
        uint32_t position = time->end;
        time->end += batch_size(header);
        struct log_found found;
        if (batch_record_count(header) == 0)
            continue;
        if (batch_base_offset(header) >= time->start)
            time->max_timestamp = greatest(time->max_timestamp, batch_max_timestamp(header));
        else if (search_batch(view, position, (struct records_query){.greatest = true}, &found))
            time->max_timestamp = greatest(time->max_timestamp, found.timestamp);
    }
}

/* As far as the index can tell, which is not at all when the greatest time is a deleted one. */
static struct log_head_time time_by_index(struct view *view)
{
    struct log_head_time time = {view->segment, view->log->offsets.start, start_position(view), -1};
    struct segment_index_entry last =
        segment_index_floor(view->index, INDEX_BY_POSITION, view->end);
    if (!straddles_start(view->log, view->segment) ||
        position_of_time(view, last.max_timestamp_before) > time.end) {
        time.end = last.position;
        time.max_timestamp = last.max_timestamp_before;
    }
    return time;
}

/* The greatest timestamp that a consumer can see in the segment, or -1. */
static int visible_max_time(struct log *log, struct segment *segment, int64_t *max_timestamp)
{
    bool is_head = straddles_start(log, segment);
    *max_timestamp = segment->summary.max_timestamp;
    if (!is_head && segment_end(segment) <= log->offsets.readable_bytes)
        return ERR_NONE;

    /* The walk through the head may be long, so it is made once. */
    struct log_head_time time = log->head_time;
    bool known = time.segment == segment && time.start == log->offsets.start;
    if (!known || time.end < segment->summary.bytes) {
        struct view view;
        int result = view_open(log, segment, &view);
        if (result != ERR_NONE)
            return result;
        if (!known)
            time = time_by_index(&view);
        walk_times(&view, &time);
        if (view.result != ERR_NONE)
            return view.result;
    }
    if (is_head)
        log->head_time = time;
    *max_timestamp = time.max_timestamp;
    return ERR_NONE;
}

static int find_time_in_segment(struct log *log, struct segment *segment, int64_t timestamp,
                                struct log_found *found)
{
    struct view view;
    int result = view_open(log, segment, &view);
    if (result != ERR_NONE)
        return result;
    uint32_t position = greatest(position_of_time(&view, timestamp), start_position(&view));
    for (const uint8_t *header; (header = view_header(&view, position));) {
        if (batch_max_timestamp(header) >= timestamp &&
            search_batch(&view, position, (struct records_query){.timestamp = timestamp}, found))
            break;
        position += batch_size(header);
    }
    return view.result;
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
    for (uint32_t i = log_segment_after(log, log->offsets.start);
         result == ERR_NONE && (segment = log_readable_segment(log, i)); i++) {
        int64_t max_timestamp = segment->summary.max_timestamp;
        if (max_timestamp >= timestamp && straddles_start(log, segment))
            result = visible_max_time(log, segment, &max_timestamp);
        if (result == ERR_NONE && max_timestamp >= timestamp)
            return find_time_in_segment(log, segment, timestamp, found);
    }
    return result;
}

int log_find_max_time(struct log *log, struct log_found *found)
{
    int result = find_nothing(log, found);
    int64_t max_timestamp = -1;
    struct segment *segment;
    for (uint32_t i = log_segment_after(log, log->offsets.start);
         result == ERR_NONE && (segment = log_readable_segment(log, i)); i++) {
        int64_t own;
        result = visible_max_time(log, segment, &own);
        max_timestamp = greatest(max_timestamp, own);
    }
    if (result != ERR_NONE || max_timestamp < 0)
        return result;
    return log_find_time(log, max_timestamp, found);
}
