/* The files that hold the full blocks of an index of aborts.
 *
 * They are derived data, and never flushed: each block is checked when it is read, and made anew
 * from the segments if it is missing or wrong. The calls block.
 */
#pragma once

#include "storage/aborts.h"
#include "storage/segment.h"

#define ABORT_FILE_SUFFIX ".aborts"

/* Writes the full blocks that are not in files yet. */
int abort_files_save(const struct aborts *aborts, const char *folder, struct error *error);

/* Removes the files that hold no block of `aborts`. */
void abort_files_sweep(const struct aborts *aborts, const char *folder);

/* A part of a log's index, with all that another thread needs to search it. */
struct abort_search {
    const char *folder;
    struct aborts aborts;
    struct segment_summary *segments; /* those that the blocks in files tell of */
    uint32_t segment_count;
    bool only_reads; /* so a block that is missing or wrong is a failure, without a text */
};

/* Adds the aborts that overlap `range` to `found`. On failure errno is 0 for a damaged segment. */
int abort_search_run(const struct abort_search *search, struct offset_range range,
                     struct abort_list *found, struct error *error);

void abort_search_release(struct abort_search *search);
