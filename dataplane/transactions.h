/* Where the partitions and the transaction coordinator meet.
 *
 * A client's transactional batch is appended only while the partition is in its producer's
 * transaction. The log knows that from the transaction's first batch to its marker; before the
 * first, the owner asks the coordinator.
 *
 * The broker's own batches go straight to partition_append. Markers, and transactional batches with
 * a base sequence of -1, which no client can send, are taken there unchecked.
 */
#pragma once

#include "dataplane/partition.h"
#include "storage/marker.h"

/* Asks whether a producer may write to a partition in its transaction. The asker keeps it, and the
 * strings, until `decided`. Workers' questions reach the control thread through `handlers.admit`.
 */
struct admission {
    struct wire_string transactional_id;
    int64_t producer_id;
    int16_t producer_epoch;
    struct wire_string topic;
    int32_t partition;
    /* Transaction version 2: add the partition, and begin a transaction if none is open. Otherwise
     * the client must have added it. */
    bool adds;

    /* It may come at once, and must come before the broker can stop. With ERR_NONE the transaction
     * is open during this very call, and the partition is in it on disk: so what the call writes
     * comes before the marker. The errors are those of AddPartitionsToTxn between Kafka's brokers,
     * for the asker to translate: chiefly PRODUCER_FENCED, INVALID_PRODUCER_ID_MAPPING,
     * TRANSACTION_ABORTABLE for a partition that was not added, CONCURRENT_TRANSACTIONS, and those
     * of a coordinator that is not serving. */
    void (*decided)(struct admission *admission, enum kafka_error error);
};

/* A marker on its way to a partition. The control thread keeps it until `written`. */
struct marker_write {
    struct marker marker;
    /* From 2 on, a marker that ends a transaction has a higher epoch than the transaction. */
    int8_t transaction_version;
    /* On the control thread, and never at once. ERR_NONE when the marker is on disk;
     * INVALID_PRODUCER_EPOCH or TRANSACTION_COORDINATOR_FENCED when it never will be. After any
     * other error it may be sent again, unless the topic is gone: a second copy does no harm. */
    void (*written)(struct marker_write *write, enum kafka_error error);

    struct operation operation;
    struct topic *topic;
    uint8_t batch[MARKER_BYTES];
};

/* On the control thread. `topic` has that partition, and is held until `written` has returned. */
void marker_write_submit(struct marker_write *write, struct dataplane *dataplane,
                         struct topic *topic, int32_t partition);
