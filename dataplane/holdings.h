/* The memory that a worker's connections hold in running requests and unsent replies.
 *
 * Its size is known only once a request is decoded or answered, so it cannot wait for a budget as a
 * frame does. Instead, when the sum passes the limit, the connection that holds most is closed.
 */
#pragma once

#include "dataplane/loop.h"

struct holdings {
    struct loop *loop;
    size_t limit_bytes;
    size_t bytes;
    struct list holders;
    struct task shed_task;
};

struct holder {
    struct list link;
    size_t bytes;
    /* Must call holdings_leave. */
    void (*evict)(struct holder *holder);
};

void holdings_init(struct holdings *holdings, struct loop *loop, size_t limit_bytes);
void holdings_join(struct holdings *holdings, struct holder *holder);

/* Later charges for the holder are ignored. */
void holdings_leave(struct holdings *holdings, struct holder *holder);

/* Changes one of the holder's charges, which `charged` remembers, to `bytes`. */
static inline void holdings_charge(struct holdings *holdings, struct holder *holder,
                                   size_t *charged, size_t bytes)
{
    if (bytes == *charged || list_is_empty(&holder->link))
        return;
    holder->bytes += bytes - *charged;
    holdings->bytes += bytes - *charged;
    *charged = bytes;
    if (holdings->bytes > holdings->limit_bytes)
        loop_defer(holdings->loop, PHASE_READ, &holdings->shed_task);
}
