/* The groups of one run: named after its topic, mapped to their coordinators, and removed. */
#pragma once

#include "perf/scratch_topic.h"

struct scratch_group {
    char name[96];
    struct address coordinator;
};

/* Zeroed, it is empty. */
struct scratch_groups {
    struct scratch_group *items;
    int64_t count;
};

/* Waits until each group has a coordinator that is ready. Remove them even if this fails. */
int scratch_groups_find(struct scratch_groups *groups, struct engine *engine,
                        const struct scratch_topic *topic, int64_t count, struct error *error);

/* Deletes them, which needs them to have no members, and releases `groups`. */
int scratch_groups_remove(struct scratch_groups *groups, struct engine *engine,
                          struct error *error);
