/* A dirty log: a topic of one partition, full of overwritten keys, to be compacted on cue. */
#pragma once

#include "perf/scratch_topic.h"
#include "perf/tally.h"

/* Zeroed, it can be removed. */
struct dirty_log {
    struct scratch_topic topic;
    struct tally tally; /* of what there is to compact */

    struct engine *engine;
    const struct workload *workload;
    struct channel channel;
    uint8_t *content; /* a key, then the value that every record has */
    int64_t key_count, survivor_count;
    int64_t *last_offsets; /* by key; -1 when it was never written */
};

/* Makes the topic under cleanup.policy=delete, fills it and rolls its segment. `workload` must
 * outlive the log. Remove the log even if this fails. */
int dirty_log_fill(struct dirty_log *log, struct engine *engine, const struct address *bootstrap,
                   const struct workload *workload, struct error *error);

/* Changes the policy to compact, and turns the engine until the log has shrunk. */
int dirty_log_compact(struct dirty_log *log, struct error *error);

/* Reads it, and expects the last record of each key, unchanged, and no other. */
int dirty_log_check(struct dirty_log *log, struct error *error);

int dirty_log_remove(struct dirty_log *log, struct engine *engine, struct error *error);
