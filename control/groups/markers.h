/* The end of a transaction in a partition of __consumer_offsets.
 *
 * Such a marker must go through the group coordinator, which holds the transaction's offsets back
 * until then. Control thread only.
 */
#pragma once

#include "control/coordinator.h"

struct groups;

struct group_marker {
    int32_t partition;
    int64_t producer_id;
    int16_t producer_epoch;
    int32_t coordinator_epoch;
    bool commits;
    int8_t transaction_version; /* from 2 on, the end of an open transaction must bump the epoch */

    /* Called once, perhaps at once, and may free the marker. NONE: it is on disk.
     * COORDINATOR_LOAD_IN_PROGRESS, COORDINATOR_NOT_AVAILABLE, NOT_COORDINATOR: it may or may not
     * be; send it again later. UNKNOWN_TOPIC_OR_PARTITION, INVALID_PRODUCER_EPOCH,
     * TRANSACTION_COORDINATOR_FENCED: it is refused for good, and nothing has changed. */
    void (*done)(struct group_marker *marker, enum kafka_error error);

    /* Private. */
    struct groups *groups;
    struct shard_errand check;
    struct shard_waiter flush;
};

/* Commits or drops the producer's pending offsets there. Repeating a marker is harmless. */
void groups_write_marker(struct groups *groups, struct group_marker *marker);

/* The partition that holds a group's offsets, whether or not the topic exists yet. */
int32_t groups_partition_of(const struct groups *groups, struct wire_string group_id);
