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

/* ERR_NONE, LOG_WAIT, or the error that opening met. */
int view_open(struct log *log, struct segment *segment, struct view *view);

/* NULL at the view's end, and on failure. */
const uint8_t *view_header(struct view *view, uint32_t position);

/* The first batch that ends after `offset`; of no bytes when the view has none. */
struct extent view_find_batch(struct view *view, int64_t offset);

/* Reports that `reader` did not give the batch at `position`. */
void view_fail(struct view *view, const struct segment_reader *reader, uint32_t position);

/* The segment at `place`, if any of it lies below the high watermark. */
static inline struct segment *log_readable_segment(const struct log *log, uint32_t place)
{
    if (place >= log->segment_count || log->segments[place]->origin >= log->offsets.readable_bytes)
        return NULL;
    return log->segments[place];
}
