/* A call that adds partitions to a producer's transaction, or only looks for them there. */
#pragma once

#include "control/transactions/call.h"

struct enlistment {
    int64_t producer_id;
    int16_t producer_epoch;
    struct transaction_topic_array topics; /* to add */
    bool adds;
    enum transaction_version version;
    /* Perhaps at once, and it may free the enlistment. With ERR_NONE, `members` are on disk, and
     * are those of the producer's open transaction, or none. Otherwise it is NULL. */
    void (*decided)(struct enlistment *enlistment, enum kafka_error error,
                    const struct members *members);

    struct call call;
};

void enlistment_start(struct enlistment *enlistment, struct broker *broker,
                      struct wire_string transactional_id);

/* What those two arguments of `decided` mean for one partition that is looked for. */
enum kafka_error enlistment_verify(enum kafka_error error, const struct members *members,
                                   struct wire_string topic, int32_t index);
