/* What a worker does for its partitions by the clock: checkpoints, retention and compaction.
 *
 * It only asks. Each log decides whether anything is due, and helpers do the work.
 */
#pragma once

#include "common/list.h"
#include "common/timer.h"

struct partition;
struct worker;

/* Visits to some partitions in turn, a few in each turn of the loop. */
struct round {
    struct timer timer;
    struct list waiting, visited;
};

struct upkeep {
    struct list unrecorded; /* partitions whose logs need a checkpoint, the longest first */
    struct timer checkpoint_timer;
    struct round retention;
    struct round compaction;
    int compactions;  /* under way */
    bool found_dirty; /* in this round */
};

/* A partition's places in the above. */
struct upkeep_links {
    struct list unrecorded, retention, compaction;
    uint64_t checkpoint_due_ns;
};

/* On the worker's thread, as are the rest. */
void upkeep_start(struct worker *worker);

void upkeep_links_init(struct upkeep_links *links);

/* Takes a partition on, or notes that its settings have changed. */
void upkeep_add(struct partition *partition, bool compacted);
void upkeep_remove(struct partition *partition);

/* After its log has changed: plans a checkpoint if that needs one. */
void upkeep_plan_checkpoint(struct partition *partition);
