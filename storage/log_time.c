/* Looking up times, among the records from the start to the high watermark.
 *
 * A segment's summary and index know nothing of either bound, so they serve as they are only for
 * the segments in between.
 */
#include "storage/log_view.h"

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

/* The greatest timestamp from the log's start on in the batch at `position`, or -1. */
static int64_t visible_time_of_batch(struct view *view, uint32_t position, const uint8_t *header)
{
    if (batch_record_count(header) == 0)
        return -1;
    if (batch_base_offset(header) >= view->log->offsets.start)
        return batch_max_timestamp(header);
    struct log_found found = {.timestamp = -1};
    view_search(view, position, (struct records_query){.greatest = true}, &found);
    return found.timestamp;
}

/* Takes `time` on to the end of the view, or as far as it can be read. */
static void walk_times(struct view *view, struct log_head_time *time)
{
    for (const uint8_t *header; (header = view_header(view, time->end));) {
        uint32_t bytes = batch_size(header);
        int64_t timestamp = visible_time_of_batch(view, time->end, header);
        if (view->result != ERR_NONE)
            return;
        time->max_timestamp = greatest(time->max_timestamp, timestamp);
        time->end += bytes;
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
    int result = ERR_NONE;
    if (!known || time.end < segment->summary.bytes) {
        struct view view;
        result = view_open(log, segment, &view);
        if (result != ERR_NONE)
            return result;
        if (!known)
            time = time_by_index(&view);
        if (view_close(&view) != ERR_NONE)
            return view.result;
        walk_times(&view, &time);
        result = view.result;
    }
    if (is_head)
        log->head_time = time;
    *max_timestamp = time.max_timestamp;
    return result;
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
        uint32_t bytes = batch_size(header);
        if (batch_max_timestamp(header) >= timestamp &&
            view_search(&view, position, (struct records_query){.timestamp = timestamp}, found))
            break;
        position += bytes;
    }
    return view_close(&view);
}

int log_find_time(struct log *log, int64_t timestamp, struct log_found *found)
{
    *found = (struct log_found){.offset = -1, .timestamp = -1, .leader_epoch = -1};
    int result = log->offline ? ERR_KAFKA_STORAGE_ERROR : ERR_NONE;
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

int log_max_time(struct log *log, int64_t *timestamp)
{
    int result = log->offline ? ERR_KAFKA_STORAGE_ERROR : ERR_NONE;
    *timestamp = -1;
    struct segment *segment;
    for (uint32_t i = log_segment_after(log, log->offsets.start);
         result == ERR_NONE && (segment = log_readable_segment(log, i)); i++) {
        int64_t own;
        result = visible_max_time(log, segment, &own);
        *timestamp = greatest(*timestamp, own);
    }
    return result;
}
