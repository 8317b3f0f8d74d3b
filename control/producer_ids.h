/* Producer ids. They are taken from the store in blocks, so none is given out twice, whatever
 * crashes.
 */
#pragma once

#include "control/broker.h"

struct producer_ids *producer_ids_new(struct broker *broker);
void producer_ids_free(struct producer_ids *ids);

/* The next id, or -1 when none is at hand. */
int64_t producer_ids_take(struct producer_ids *ids);

struct producer_id_waiter {
    /* Unless the store has `failed`, an id is at hand during this call. It may come at once. */
    void (*ready)(struct producer_id_waiter *waiter, bool failed);
    struct list link;
};

void producer_ids_await(struct producer_ids *ids, struct producer_id_waiter *waiter);
