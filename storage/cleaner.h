/* One pass of compaction over some archived segments, on a thread that may block.
 *
 * It notes the latest offset of each key from `dirty_offset` on, as far as memory allows, and then
 * writes the segments anew up to there, oldest first, without what those records replace. It only
 * ever adds files. Each takes the place of its inputs, durably, when it gets its name.
 */
#pragma once

#include <stdatomic.h>

#include "storage/abort_files.h"
#include "storage/log.h"
#include "storage/segment.h"

#define CLEANER_DRAFT_NAME "cleaning"

/* What has become of the next `input_count` inputs. */
struct cleaned {
    uint32_t input_count;
    bool unchanged;                 /* there was one, and it stays */
    struct segment_summary summary; /* otherwise, of the new segment */
    int64_t clean_offset;
};

enum cleaner_outcome {
    CLEANER_SOUND,
    CLEANER_CANCELLED,
    CLEANER_FAILED,  /* harmlessly, as on a full disk */
    CLEANER_DAMAGED, /* an input is */
    CLEANER_UNSURE,  /* a new segment has its name, which may not be durable */
};

struct cleaner {
    /* The plan. */
    const char *folder;
    struct log_config config;
    struct log_cleaner limits;
    struct segment_summary *inputs; /* each follows the one before */
    uint32_t input_count;
    int64_t start_offset;
    int64_t dirty_offset, end_offset; /* whose keys to note; perhaps none */
    int64_t last_offset;              /* the log's, which stays for consumers to reach the end by */
    int64_t *producer_batches;        /* the base offsets of those that stay, if only as headers */
    uint32_t producer_batch_count;
    struct abort_search aborts; /* from `dirty_offset` on */
    /* Markers stay from here on, since after a crash the checkpoint would list their aborts. */
    int64_t recorded_clean_offset;
    int64_t planned_ms;  /* by the wall clock */
    uint64_t planned_ns; /* the same moment, by the monotonic one */
    void (*deliver)(struct cleaner *cleaner, const struct cleaned *cleaned);

    atomic_bool cancelled; /* any thread may set it */

    /* How it goes. */
    enum cleaner_outcome outcome;
    struct error error;
    uint64_t started_ns, ended_ns;
    uint64_t moved_bytes; /* read and written */
    uint64_t bytes_before, bytes_after;
};

void cleaner_run(struct cleaner *cleaner);

/* For the cleaner's own files. Each returns -1 when the pass is to stop, with `outcome` set. */

/* Accounts for bytes read or written, and waits for the throttle. */
int cleaner_spend(struct cleaner *cleaner, uint64_t bytes);

/* "cannot <action> <path>", and errno. */
int cleaner_fail(struct cleaner *cleaner, const char *action, const char *path);
