/* A crowd: the members of one group, each on a connection of its own, that all join at once. */
#pragma once

#include "perf/scratch_groups.h"
#include "perf/tally.h"

struct crowd;

/* Connects. The arguments must outlive the crowd. Close it even if this fails. */
int crowd_open(struct crowd **opened, struct engine *engine, const struct scratch_topic *topic,
               const struct scratch_group *group, const struct workload *workload,
               struct error *error);

/* Joins, and returns once each member holds an even share and each partition has an owner. A
 * partition with two owners, at any moment, is an error. */
int crowd_settle(struct crowd *crowd, struct error *error);

/* Of the requests that were answered. */
struct tally crowd_tally(const struct crowd *crowd);

/* Takes the members out of the group, and frees the crowd. Harmless on NULL. */
int crowd_close(struct crowd *crowd, struct error *error);
