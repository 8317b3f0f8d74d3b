/* A segment's sparse index, by offset, position and time.
 *
 * It has the same bytes in memory and in its file, and only ever grows at the end. The checkpoint
 * holds the stamp that vouches for the file, which is therefore never flushed.
 */
#pragma once

#include "common/base.h"

enum { SEGMENT_INDEX_ENTRY_BYTES = 20 };

/* One batch. */
struct segment_index_entry {
    uint32_t relative_offset; /* its base offset less the segment's */
    uint32_t position;
    uint32_t bytes;
    int64_t max_timestamp_before; /* of the segment's earlier batches; -1 when there are none */
};

/* Zeroed, it is empty and ready. */
struct segment_index {
    uint8_t *entries;
    uint32_t count;
    uint32_t capacity; /* 0 when the entries are a mapped file */
};

/* What the start of an index file must be. Zeroed, it describes no entries. */
struct segment_index_stamp {
    uint32_t count;
    uint32_t crc;
};

void segment_index_add(struct segment_index *index, struct segment_index_entry entry);
struct segment_index_entry segment_index_at(const struct segment_index *index, uint32_t number);

enum segment_index_key { INDEX_BY_OFFSET, INDEX_BY_POSITION, INDEX_BY_TIME };

/* The last entry whose key is at most `value`, or else the first. The index is not empty. */
struct segment_index_entry segment_index_floor(const struct segment_index *index,
                                               enum segment_index_key key, int64_t value);

/* A copy, on the heap, of the entries from `first` on. */
struct segment_index segment_index_copy(const struct segment_index *index, uint32_t first);

/* The stamp of what `stamp` describes followed by `more`. */
struct segment_index_stamp segment_index_stamp(struct segment_index_stamp stamp,
                                               const struct segment_index *more);

/* Writes `more` after the file's first `first` entries. Blocks; fails with -1 and errno. */
int segment_index_save(const char *path, uint32_t first, const struct segment_index *more);

/* Maps what the stamp describes. Blocks; false when the file is missing or does not match. */
bool segment_index_map(struct segment_index *index, const char *path,
                       struct segment_index_stamp stamp);

/* Leaves the index empty and ready. */
void segment_index_release(struct segment_index *index);
