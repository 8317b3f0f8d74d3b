/* The transaction coordinator: every transactional id of this node, in the shards of
 * __transaction_state. This is what the rest of control/ sees of it.
 */
#pragma once

#include "control/coordinator.h"

/* Asks whether a producer may write to a partition in its transaction. The asker keeps it, and the
 * strings, until `decided`. */
struct admission {
    struct wire_string transactional_id;
    int64_t producer_id;
    int16_t producer_epoch;
    struct wire_string topic;
    int32_t partition;
    /* Transaction version 2: add the partition, and begin a transaction if none is open. Otherwise
     * the client must have added it. */
    bool adds;

    /* It may come at once. With ERR_NONE the transaction is open during this very call, and the
     * partition is in it on disk: so what the call writes comes before the marker. The errors are
     * those of AddPartitionsToTxn between Kafka's brokers, for the asker to translate: chiefly
     * PRODUCER_FENCED, INVALID_PRODUCER_ID_MAPPING, TRANSACTION_ABORTABLE for a partition that was
     * not added, CONCURRENT_TRANSACTIONS, and those of a coordinator that is not serving. */
    void (*decided)(struct admission *admission, enum kafka_error error);
};

void transactions_admit(struct broker *broker, struct admission *admission);
