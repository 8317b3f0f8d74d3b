/* A plan: a snapshot of a consumer group and of the topics, which helpers turn into targets.
 *
 * The control thread fills it in and holds a reference to every set that it names. While it is out
 * the control thread touches only the fields that say so.
 */
#pragma once

#include <stdatomic.h>

#include "common/job.h"
#include "control/groups/consumer_sets.h"
#include "dataplane/catalog.h"

enum assignor { ASSIGNOR_UNIFORM, ASSIGNOR_RANGE, ASSIGNOR_COUNT };

extern const char *const ASSIGNOR_NAMES[ASSIGNOR_COUNT];

struct plan_pattern {
    struct wire_string text;
    struct string_array matches; /* as they were */
    bool is_stale;               /* plan_match clears it, for those that it has time for */

    bool has_changed;
    struct string_array new_matches; /* if so */
    bool is_cut_short;               /* some topics kept their old verdict */
};

struct plan_subscription {
    struct string_array topics;
    const struct plan_pattern *pattern; /* or NULL */
};

struct seat {
    struct consumer_member *member; /* the control thread's; NULL once it has left */
    struct wire_string id, instance_id;
    int32_t subscription;
    struct partition_set old_target, target;
};

struct plan {
    struct job job;
    struct arena arena;
    struct planners *planners;
    struct consumer_group *consumer; /* the control thread's; NULL once it is gone */
    atomic_bool is_abandoned;        /* set with that, so that helpers waste no more time */

    struct catalog *catalog;
    uint64_t topics_version;
    int32_t epoch;
    enum assignor assignor;
    struct plan_pattern *patterns;
    struct plan_subscription *subscriptions;
    struct seat *seats;
    int32_t pattern_count, subscription_count, seat_count;

    /* plan_assign updates these. It sets the targets only if they are due, or the topics differ. */
    int64_t topics_hash;
    bool is_due;
};

/* The two steps, each the `run` of `job`. The first may take seconds, however bad the patterns. */
void plan_match(struct job *job);
void plan_assign(struct job *job);
