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

enum coordinator_kind { COORDINATOR_OF_GROUPS, COORDINATOR_OF_TRANSACTIONS };

/* Asks any broker, until there is one. */
int scratch_find_coordinator(struct channel *channel, enum coordinator_kind kind, const char *name,
                             struct address *address, struct error *error);

/* Whether a coordinator may give this error only because it is not ready yet. */
bool scratch_coordinator_is_settling(int code);
