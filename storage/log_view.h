/* The part of an open segment that lies below the high watermark, for one read or look-up.
 *
 * It uses the host's buffer, so the owner has one view at a time.
 */
#pragma once

#include "storage/log_private.h"

/* With the default index interval, one read holds every header from one entry to the next. */
enum { VIEW_READ_BYTES = 4 * KIB + BATCH_HEADER_BYTES };

struct view {
    struct log *log;
    struct segment *segment;
    const struct segment_index *index;
    struct segment_reader *headers;
    uint32_t end;
    int64_t walked_offset;             /* what follows the last header read, to name in an error */
    int result;                        /* LOG_WAIT or an error once something could not be read */
    uint32_t reached_from, reached_to; /* known to be readable without the disk */
    uint64_t now_ns;
};

struct extent {
    uint32_t position;
    uint32_t bytes;
};

/* ERR_NONE, LOG_WAIT, or the error that opening met. */
int view_open(struct log *log, struct segment *segment, struct view *view);

/* NULL at the view's end, and on failure. */
const uint8_t *view_header(struct view *view, uint32_t position);

/* The first batch that ends after `offset`; of no bytes when the view has none. */
struct extent view_find_batch(struct view *view, int64_t offset);

/* The result of all that was read. Nothing that came from the index is to be believed before. */
int view_close(struct view *view);

enum view_need { VIEW_HEADERS, VIEW_RECORDS };

/* How far from the batch at `from` the owner may read now, without waiting for the disk: to `to`,
 * or else to the end of a batch. If not at all it sets the result, and has a helper read them. */
uint32_t view_reach(struct view *view, uint32_t from, uint32_t to, enum view_need need);

/* False when the batch at `position` has no such record, and when it sets the result. For one
 * query, batches must be searched in order, and no further than the first that has the record. */
bool view_search(struct view *view, uint32_t position, struct records_query query,
                 struct log_found *found);

/* The segment at `place`, if any of it lies below the high watermark. */
static inline struct segment *log_readable_segment(const struct log *log, uint32_t place)
{
    if (place >= log->segment_count || log->segments[place]->origin >= log->offsets.readable_bytes)
        return NULL;
    return log->segments[place];
}
