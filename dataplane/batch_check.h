/* The checks of a produce request's batches, kept from holding up a worker.
 *
 * A few kilobytes can inflate to hundreds of megabytes. So a worker decompresses only so much in a
 * turn, and a batch that needs more is checked again by a helper. Meanwhile no later request of its
 * connection starts, which keeps the order of writes.
 */
#pragma once

#include "dataplane/request.h"
#include "storage/records.h"

struct batch_check {
    struct request *request;
    void (*resume)(struct batch_check *check);
    struct slow_check *slow; /* NULL unless a call waits to be repeated */
};

/* records_check, on the request's worker. False when there is no verdict yet: repeat the call from
 * `resume`. With too many batches waiting for helpers, the verdict is REQUEST_TIMED_OUT. */
bool batch_check(struct batch_check *check, uint8_t *batch, uint32_t length,
                 struct records_rules *rules, struct records_verdict *verdict);
