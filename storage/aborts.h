/* The index of a log's aborted transactions, in the order of their markers.
 *
 * They lie in blocks. A checkpoint writes each full block to a file, once, and from then on only
 * its outline is in memory; see abort_files.h. One thread uses an index at a time.
 */
#pragma once

#include "common/base.h"

enum { ABORTS_IN_A_BLOCK = 256 };

struct aborted {
    int64_t producer_id;
    int64_t first_offset;
    int64_t marker_offset;
};

/* Zeroed, it is empty and ready. */
struct abort_list {
    struct aborted *all;
    uint32_t count, capacity;
};

void abort_list_add(struct abort_list *list, struct aborted aborted);
void abort_list_sort(struct abort_list *list); /* by first offset */
void abort_list_release(struct abort_list *list);

struct abort_block {
    int64_t first_marker, last_marker;
    int64_t lowest;         /* of its first offsets */
    int64_t reach;          /* the lowest of this and every later block, where a look-up may stop */
    struct abort_list list; /* empty once it is in a file */
};

/* Zeroed, it is empty and ready. Every block but the last is full. */
struct aborts {
    struct abort_block *blocks;
    uint32_t count, capacity;
    uint32_t filed_count;  /* the first so many are in files */
    uint64_t first_number; /* blocks are numbered, which says where in the files they belong */
};

void aborts_add(struct aborts *aborts, struct aborted aborted);

/* Adds the outline of a block that is in a file, before any that is not. */
void aborts_add_filed(struct aborts *aborts, struct abort_block block);

/* How many blocks are full. */
uint32_t aborts_full_count(const struct aborts *aborts);

/* Frees the entries of the blocks that are full in `saved`, an earlier copy. */
void aborts_note_filed(struct aborts *aborts, const struct aborts *saved);

/* Drops the blocks whose markers are all below `offset`. */
void aborts_trim(struct aborts *aborts, int64_t offset);

/* The offsets from `from` to before `to`. An abort overlaps them from its first batch to its
 * marker.
 */
struct offset_range {
    int64_t from, to;
};

#define ALL_OFFSETS ((struct offset_range){0, INT64_MAX})

/* The place of the first block with a marker from `offset` on; `count` when there is none. */
uint32_t aborts_block_after(const struct aborts *aborts, int64_t offset);

/* Gives the entries of a block that is in a file, or NULL. They last until its next call. */
typedef const struct abort_list *abort_loader(const struct aborts *aborts, uint32_t place,
                                              void *context);

/* Adds those that overlap `range` to `found`. False when it needs a block that is in a file, and
 * `load` is NULL or fails. */
bool aborts_find(const struct aborts *aborts, struct offset_range range, struct abort_list *found,
                 abort_loader *load, void *context);

/* An index that shares nothing with it, and has all that overlap `range`. */
struct aborts aborts_copy(const struct aborts *aborts, struct offset_range range);

void aborts_release(struct aborts *aborts);
