/* One attempt to get a marker onto the disk of one partition: through its owner, or through the
 * group coordinator for a partition of __consumer_offsets.
 */
#pragma once

#include "control/groups/markers.h"
#include "dataplane/transactions.h"

struct transactions;

struct delivery {
    /* Perhaps at once, and it may free the delivery. ERR_NONE when the marker is on disk, and
     * UNKNOWN_TOPIC_OR_PARTITION when the catalog has no such partition. Otherwise as for a
     * struct marker_write. */
    void (*done)(struct delivery *delivery, enum kafka_error error);
    void *sender, *subject; /* the caller's */

    struct transactions *transactions;
    union {
        struct marker_write write;
        struct group_marker group_marker;
    };
};

void delivery_start(struct delivery *delivery, struct transactions *transactions,
                    const struct marker *marker, int8_t transaction_version,
                    struct wire_string topic, int32_t partition);
