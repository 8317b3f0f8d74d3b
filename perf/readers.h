/* The consuming side of a load: connections that each keep one fetch of one partition in flight.
 *
 * Only whole batches count, and each must start where the last one ended.
 */
#pragma once

#include "common/wire/fetch.h"
#include "perf/scratch_topic.h"
#include "perf/tally.h"

struct readers_plan {
    int64_t connections; /* to each leader */
    int32_t fetch_bytes;
    /* When NULL, each connection reads its leader's partitions one after another, round and round.
     * Otherwise it waits at the end of one partition, and this is told of what arrives. */
    void (*arrived)(void *context, int64_t record_count);
    void *context;
};

struct readers;

/* Connects. The topic must outlive the readers, and each partition must hold a batch. */
struct readers *readers_open(struct engine *engine, const struct scratch_topic *topic,
                             const struct readers_plan *plan, struct error *error);

/* Harmless on NULL. */
void readers_close(struct readers *readers);

/* Sends the first fetches. They go on as the engine turns. */
int readers_start(struct readers *readers, struct error *error);

/* Sends no more, and waits for the replies. */
int readers_finish(struct readers *readers, struct error *error);

/* Gives the records of a reply to a fetch of the one partition `index`. */
int readers_check_reply(const struct channel *channel, const struct fetch_response *reply,
                        int32_t index, struct slice *records, struct error *error);

struct tally readers_tally(const struct readers *readers);
