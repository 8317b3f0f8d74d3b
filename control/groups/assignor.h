/* The assignors, which share the partitions of a consumer group's topics among its members.
 *
 * They see numbers alone and keep no state, so any thread may run one.
 */
#pragma once

#include "common/arena.h"

enum { ASSIGNOR_NOBODY = -1 };

/* Indexes of topics, each at most once. */
struct assignor_subscription {
    const int32_t *topics;
    int32_t count;
};

struct assignor_task {
    /* Partitions are numbered through all topics: those of topic t are from starts[t] up to
     * starts[t + 1]. */
    const int32_t *starts;
    int32_t topic_count;

    const struct assignor_subscription *subscriptions;
    int32_t subscription_count;
    const int32_t *subscription_of; /* for each member */
    int32_t member_count;

    /* For each partition a member, or nobody. It holds the previous assignment, which may have
     * given a member what it no longer subscribes to, and is left holding the new one. */
    int32_t *owners;
};

/* Each topic is cut into one range for each subscriber, in the members' order. So among equal
 * subscribers, topics of equal size are cut alike. */
void assignor_range(const struct assignor_task *task, struct arena *scratch);

/* No member is left with a partition that a subscriber with two fewer could have, and partitions
 * stay where they are unless that needs them to move. Among equal subscribers, the fewest move. */
void assignor_uniform(const struct assignor_task *task, struct arena *scratch);

/* So many zeros. */
int32_t *assignor_counters(struct arena *scratch, int32_t count);
