/* The producing side of a load: connections that send prebuilt requests and check every reply.
 *
 * The requests for a leader form a cycle over its partitions, from which its connections draw.
 */
#pragma once

#include "perf/scratch_topic.h"
#include "perf/tally.h"

struct writers;

/* Connects, builds the requests, and writes `batch` once to each partition, waiting until it takes
 * writes. That batch is in no count here. The arguments must outlive the writers. */
struct writers *writers_open(struct engine *engine, struct scratch_topic *topic,
                             const struct workload *workload, const struct slice *batch,
                             struct error *error);

/* Harmless on NULL. */
void writers_close(struct writers *writers);

/* Lets them send until `batches` have gone in all. They go on as the engine turns. */
int writers_allow(struct writers *writers, uint64_t batches, struct error *error);

/* Whether any request awaits its reply. */
bool writers_are_busy(const struct writers *writers);

/* Sends no more, waits for the replies, and checks that the offsets in them add up. */
int writers_finish(struct writers *writers, struct error *error);

struct tally writers_tally(const struct writers *writers);
