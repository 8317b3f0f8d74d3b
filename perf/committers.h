/* Connections that commit rising offsets, as consumers that choose their own partitions do, and
 * check every reply. They share the groups out in turn. */
#pragma once

#include "perf/scratch_groups.h"
#include "perf/tally.h"

struct committers;

/* Connects. The arguments must outlive the committers. */
struct committers *committers_open(struct engine *engine, const struct scratch_topic *topic,
                                   const struct scratch_groups *groups,
                                   const struct workload *workload, struct error *error);

/* Harmless on NULL. */
void committers_close(struct committers *committers);

/* Lets them send until `commits` have gone in all. They go on as the engine turns. */
int committers_allow(struct committers *committers, uint64_t commits, struct error *error);

/* Whether any commit awaits its reply. */
bool committers_are_busy(const struct committers *committers);

/* Sends no more, and waits for the replies. */
int committers_finish(struct committers *committers, struct error *error);

/* A record is one partition's offset. */
struct tally committers_tally(const struct committers *committers);
