/* What a crowd shares with the two group protocols. */
#pragma once

#include <glib.h>

#include "common/wire/apis.h"
#include "perf/crowd.h"

struct crowd_member {
    struct channel channel;
    struct crowd *crowd;
    char *id;      /* NULL until it has one */
    int32_t epoch; /* or generation */
    GArray *held;  /* of int32_t */
    bool has_share;
    struct list resting_link;
    uint64_t heartbeat_due_ns;
};

/* Each call queues the member's next request, if it has one to send at once. */
struct crowd_protocol {
    int (*join)(struct crowd_member *member, struct error *error);
    int (*heartbeat)(struct crowd_member *member, struct error *error);
    int (*replied)(struct crowd_member *member, struct error *error);
    /* For a member with an id, on another channel, and waits for the reply. */
    int (*leave)(struct crowd_member *member, struct channel *channel, struct error *error);
};

extern const struct crowd_protocol CROWD_CLASSIC, CROWD_CONSUMER;

struct crowd {
    struct engine *engine;
    const struct scratch_topic *topic;
    const struct scratch_group *group;
    const struct workload *workload;
    const struct crowd_protocol *protocol;
    struct crowd_member *members;
    int64_t count;

    bool *is_owned; /* by partition */
    int64_t owned_partitions, members_with_share;
    struct list resting; /* by when their heartbeats are due */
    struct tally tally;
    union {
        struct join_group_response join;
        struct sync_group_response sync;
        struct heartbeat_response heartbeat;
        struct consumer_group_heartbeat_response consumer;
    } reply;
};

void crowd_name(struct crowd_member *member, struct wire_string id);

/* The member gives up all that it holds. */
void crowd_release(struct crowd_member *member);

/* The member holds these in place of what it held. */
int crowd_hold(struct crowd_member *member, struct int32_array partitions, struct error *error);
