/* The checkpoint file: a log's state as of an offset below which everything is on disk.
 *
 * That offset and its position are the end of the last segment listed. The calls block.
 */
#pragma once

#include "storage/aborts.h"
#include "storage/epochs.h"
#include "storage/producers.h"
#include "storage/segment.h"

#define CHECKPOINT_NAME "checkpoint"

/* The first batch of an open transaction. */
struct transaction_start {
    int64_t producer_id;
    int64_t offset;
    uint32_t position; /* in its segment */
};

/* Zeroed, it describes a new log. */
struct checkpoint {
    int64_t start_offset;
    int64_t clean_offset;             /* compaction has seen the keys of all below it */
    struct segment_summary *segments; /* none is empty */
    uint32_t segment_count;
    struct epochs epochs;
    struct producers producers;
    struct transaction_start *transactions; /* oldest first */
    uint32_t transaction_count;
    struct aborts aborts;
    bool sweeps; /* saving it also removes the files of aborts that it does not need */
};

enum checkpoint_state {
    CHECKPOINT_SOUND,
    CHECKPOINT_MISSING,
    CHECKPOINT_DAMAGED,
    CHECKPOINT_UNREADABLE, /* a failed read or a newer format, which `error` describes */
};

/* Leaves `checkpoint` zeroed unless the file is sound. */
enum checkpoint_state checkpoint_load(struct checkpoint *checkpoint, const char *folder,
                                      struct error *error);

/* Replaces the file, atomically and durably, having written the new blocks of aborts. */
int checkpoint_save(const struct checkpoint *checkpoint, const char *folder, struct error *error);

/* Saves that of a new log unless there is one. It may run beside checkpoint_save. */
int checkpoint_save_first(const char *folder, struct error *error);

void checkpoint_release(struct checkpoint *checkpoint);
