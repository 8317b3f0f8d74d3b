/* The memory that a worker's connections hold outside the budget for large frames: small frames,
 * running requests, unsent replies, and what their transport keeps for them.
 *
 * Its size is known only once a request is read, decoded or answered, so it cannot wait for a
 * budget. Instead, when the sum passes the limit, connections are closed: those that have waited
 * longest for their clients if such hold much of it, and otherwise those that hold most.
 */
#pragma once

#include "dataplane/loop.h"

struct holder {
    struct list link;
    size_t bytes;
    uint64_t waiting_since_ns; /* for its client, as of the last review; or NEVER_NS */
};

struct holder_operations {
    /* Frees what it can spare, brings its charges up to date, and sets `waiting_since_ns`. */
    void (*review)(struct holder *holder);
    /* Must call holdings_leave. */
    void (*evict)(struct holder *holder);
};

struct holdings {
    struct loop *loop;
    const struct holder_operations *operations;
    size_t limit_bytes;
    size_t bytes;
    size_t shed_at_bytes; /* the limit, or more while one holder is let past it */
    struct list holders;
    struct task shed_task;
};

void holdings_init(struct holdings *holdings, struct loop *loop, size_t limit_bytes,
                   const struct holder_operations *operations);
void holdings_join(struct holdings *holdings, struct holder *holder);

/* Later charges for the holder are ignored. */
void holdings_leave(struct holdings *holdings, struct holder *holder);

/* Whether holders should take on no more than they must. */
static inline bool holdings_are_tight(const struct holdings *holdings)
{
    return holdings->bytes > holdings->limit_bytes / 2;
}

/* Sheds if that is due, before other tasks can add to the sum. */
void holdings_weigh(struct holdings *holdings);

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
        holdings_weigh(holdings);
}
