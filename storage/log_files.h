/* What a start finds in a partition's folder, and which of it still belongs to the log.
 *
 * Names alone decide. The greatest NNN.start is the start, and a cleaned segment replaces every
 * segment of a lower generation in its range. The calls block.
 */
#pragma once

#include <glib.h>

#include "storage/checkpoint.h"

struct found_file {
    struct segment_name name;
    uint32_t bytes;
    bool torn; /* what is to be cut off is not all zeros */
};

struct log_files {
    const char *folder;
    int64_t start_offset;
    GArray *segments;     /* of struct found_file: in order, from the one that has the start */
    GArray *indexes;      /* of struct segment_name */
    GPtrArray *leftovers; /* the paths of what is no longer needed */
};

/* Changes nothing on disk. Release `files` after a failure too. */
int log_files_list(struct log_files *files, const char *folder, const struct checkpoint *checkpoint,
                   struct error *error);

/* Removes the leftovers, and the indexes that have no segment. */
int log_files_tidy(struct log_files *files, struct error *error);

void log_files_release(struct log_files *files);
