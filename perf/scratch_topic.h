/* The topic of one run: made under a name of its own, mapped to its leaders, and removed. */
#pragma once

#include "perf/engine.h"
#include "perf/workload.h"

enum { SCRATCH_TOPIC_NAME_BYTES = 64 };

struct scratch_partition {
    int32_t leader_epoch;
    /* What has been acknowledged. The topic has no other writer, so these must agree. */
    int64_t records, end_offset;
};

struct scratch_leader {
    struct address address;
    int32_t *partitions;
    int32_t partition_count;
};

struct scratch_topic {
    char name[SCRATCH_TOPIC_NAME_BYTES];
    struct uuid id; /* zero on a broker that has none */
    struct scratch_partition *partitions;
    int32_t partition_count;
    struct scratch_leader *leaders;
    int32_t leader_count;

    struct address controller;
    bool may_exist;
};

/* Creates the topic, and waits until each partition has a leader. An interruption takes effect
 * only once the broker has answered the creation. Remove the topic even if this fails. */
int scratch_topic_create(struct scratch_topic *topic, struct engine *engine,
                         const struct address *bootstrap, const struct workload *workload,
                         struct error *error);

/* Deletes it, and releases `topic`. Harmless on a zeroed one. */
int scratch_topic_remove(struct scratch_topic *topic, struct engine *engine, struct error *error);

/* Opens a channel to a leader for Produce or Fetch, in a version that can name this topic. */
int scratch_topic_connect(const struct scratch_topic *topic, const struct scratch_leader *leader,
                          const struct wire_api *api, struct engine *engine,
                          struct channel *channel, struct error *error);

/* Whether a new topic may get this error only because it is new. */
bool scratch_topic_is_settling(int code);
