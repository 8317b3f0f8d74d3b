/* A client's transactional batch at the owner: it goes on only while the partition is in its
 * producer's transaction.
 *
 * The first batch of a transaction leaves the partition's queue while the coordinator is asked, and
 * that producer's later batches wait behind it. The answer and the markers come by the same
 * mailbox, and the batches return to the head of the queue. So a marker that the coordinator sends
 * after it has answered is always appended after the batch that it admitted.
 */
#pragma once

#include "dataplane/transactions.h"

struct verification {
    /* The requester fills in these, but for the producer and `decided`. */
    struct admission admission;
    struct operation *operation;
    const uint8_t *batch;

    enum { VERIFICATION_DUE, VERIFICATION_ANSWERED } stage;
    enum kafka_error answer;
    struct worker *owner;
    struct message message;
    struct list waiting; /* its operation, and those behind it */
};

/* For an ordered operation's `run`. ERR_NONE when the batch may be appended, for as long as the
 * operation keeps its place in the queue; an error of the log's or of the coordinator's; or
 * OPERATION_KEPT, after which it is run again. */
int verification_check(struct verification *verification);
