/* A segment: one preallocated file of record batches, and what its log remembers of it.
 *
 * A log's last segment is active as a rule, and the others are sealed. Once a checkpoint has
 * trimmed a sealed segment and saved its index it is archived, and its index is in memory only
 * while it is open. A cleaned segment, which compaction wrote, is archived from the first. It may
 * have gaps and empty batches, but like any other it has a batch that ends at its next offset.
 */
#pragma once

#include "common/list.h"
#include "storage/batch.h"
#include "storage/segment_file.h"

#define SEGMENT_DATA ".log"
#define SEGMENT_INDEX ".sparse"
#define SEGMENT_DROPPED ".deleted"

#define SEGMENT_NO_HORIZON INT64_MAX

/* Positions are 32 bits, and Kafka's tools take them as signed. */
enum { SEGMENT_MAX_BYTES = INT32_MAX };

/* What a checkpoint records. */
struct segment_summary {
    int64_t base_offset;
    int64_t next_offset;
    int64_t records_end;     /* the end of the last batch that is not empty */
    int64_t max_timestamp;   /* -1 when there is none */
    int64_t first_timestamp; /* the greatest in the first batch */
    int64_t first_append_ms; /* by the broker's clock */
    int64_t last_append_ms;
    int64_t delete_horizon_ms; /* the earliest of its batches */
    uint32_t generation;       /* 0 as appended; in a cleaned one, above that of all it replaces */
    uint32_t bytes;
    struct segment_index_stamp saved_index;
};

/* A failed job that those who waited for it have to be told of. */
enum setback { SETBACK_NONE, SETBACK_UNTOLD, SETBACK_TELLING, SETBACK_TOLD };

/* The batches that a helper has last read and checked, and the part that one is reading now. */
struct segment_window {
    uint32_t from, to;
    int64_t next_offset; /* at `to` */
    uint64_t checked_ns;
    bool ends_at_damage;
    bool left_no_pages; /* in the page cache, which a file system may do without */
    bool has_looked_ahead;
    uint32_t loading_from, loading_to;
};

struct segment {
    struct segment_summary summary; /* queued batches included */
    uint32_t allocated_bytes;       /* the size of the file */
    uint32_t indexed_position;      /* of the last batch in the index */
    uint64_t origin;                /* the bytes of the log that precede it */
    struct segment_index index;     /* empty once archived */
    struct segment_file *file;      /* NULL while closed */
    struct list cache_link;
    bool leaving; /* evicted, but open until it has been flushed */
    bool opening;
    bool archived;
    bool dropped; /* out of its log, and waiting for the job that opens it */
    bool damaged;
    bool suspect; /* a read has failed, so being resident vouches for nothing */
    struct segment_window window;
    enum setback open_setback;
    struct log *log;
};

/* What the names of a segment's files say. */
struct segment_name {
    int64_t base_offset;
    int64_t next_offset; /* only with a generation */
    uint32_t generation;
};

static inline struct segment_name segment_name_of(const struct segment_summary *summary)
{
    return (struct segment_name){summary->base_offset, summary->next_offset, summary->generation};
}

struct disk_path segment_named_path(const char *folder, struct segment_name name,
                                    const char *suffix);

static inline struct disk_path
segment_path(const char *folder, const struct segment_summary *summary, const char *suffix)
{
    return segment_named_path(folder, segment_name_of(summary), suffix);
}

/* For a name that is an offset alone. */
static inline struct disk_path segment_offset_path(const char *folder, int64_t offset,
                                                   const char *suffix)
{
    return segment_named_path(folder, (struct segment_name){.base_offset = offset}, suffix);
}

/* False unless it is a name that the functions above make with that suffix. */
bool segment_parse_name(const char *text, const char *suffix, struct segment_name *name);

static inline struct segment_summary segment_summary_empty(int64_t base_offset)
{
    return (struct segment_summary){.base_offset = base_offset,
                                    .next_offset = base_offset,
                                    .records_end = base_offset,
                                    .delete_horizon_ms = SEGMENT_NO_HORIZON,
                                    .max_timestamp = -1,
                                    .first_timestamp = -1};
}

/* The time of its newest record. The broker's clock stands in where that is missing or later. */
static inline int64_t segment_newest_ms(const struct segment_summary *summary)
{
    return summary->max_timestamp < 0 ? summary->last_append_ms
                                      : least(summary->max_timestamp, summary->last_append_ms);
}

/* Likewise of its first batch. */
static inline int64_t segment_oldest_ms(const struct segment_summary *summary)
{
    return summary->first_timestamp < 0 ? summary->first_append_ms
                                        : least(summary->first_timestamp, summary->first_append_ms);
}

struct segment *segment_new(struct segment_summary summary);

/* Blocks when the file is open. */
void segment_free(struct segment *segment);

/* Whether a batch that ends before `next_offset` is near enough to the base for the index. */
static inline bool segment_reaches(const struct segment *segment, int64_t next_offset)
{
    return next_offset - 1 - segment->summary.base_offset <= INT32_MAX;
}

/* The bytes of the log up to the segment's end. */
static inline uint64_t segment_end(const struct segment *segment)
{
    return segment->origin + segment->summary.bytes;
}

static inline bool segment_indexes_next(const struct segment *segment,
                                        uint32_t index_interval_bytes)
{
    return segment->summary.bytes == 0 ||
           segment->summary.bytes - segment->indexed_position >= index_interval_bytes;
}

/* Accounts for one more batch at the end, given its header. Writes nothing. */
void segment_add(struct segment *segment, const uint8_t *batch, uint32_t index_interval_bytes,
                 int64_t now_ms);

/* The index of what `summary` describes: its file if that matches, or else made anew from the data
 * in `fd`, and then `summary->saved_index` is zeroed. Blocks. On failure errno is 0 for damage. */
int segment_load_index(const char *folder, struct segment_summary *summary, int fd,
                       uint32_t index_interval_bytes, struct segment_index *index,
                       struct error *error);
