/* What a worker does for its partitions by the clock: flushes, checkpoints, retention and
 * compaction.
 *
 * It only asks. Each log decides whether anything is due, and helpers do the work.
 */
#pragma once

#include "common/list.h"
#include "common/timer.h"
#include "dataplane/dirty_gauge.h"

struct partition;
struct topic_config;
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
    struct dirty_gauge gauge;
};

/* A partition's places in the above. */
struct upkeep_links {
    struct list unrecorded, retention, compaction;
    uint64_t checkpoint_due_ns;

    int64_t flush_messages, flush_ms; /* the topic's */
    int64_t flush_asked_offset;       /* where the count of unflushed records begins */
    struct timer flush_timer;
};

/* On the worker's thread, as are the rest. */
void upkeep_start(struct worker *worker);

void upkeep_links_init(struct upkeep_links *links);

/* Takes a partition on, or notes that its settings have changed. */
void upkeep_add(struct partition *partition, const struct topic_config *config);
void upkeep_remove(struct partition *partition);

/* After its log has changed: plans the flush and the checkpoint that it needs. */
void upkeep_plan(struct partition *partition);

/* Whether flush.messages makes an append of so many records wait for the disk. */
bool upkeep_must_flush(const struct partition *partition, int32_t record_count);
