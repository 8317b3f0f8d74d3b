/* One worker's share of the memory for large requests. Those that do not fit wait their turn. */
#pragma once

#include "dataplane/loop.h"

struct budget {
    struct loop *loop;
    size_t limit_bytes;
    size_t used_bytes;
    struct list claims;
    uint64_t stall_ns; /* when the latest round of stalls was found */
};

/* A place in the queue. `task` runs in the read phase when it is worth asking again. */
struct budget_claim {
    struct list link;
    struct task *task;
    uint64_t queued_ns;
};

void budget_init(struct budget *budget, struct loop *loop, size_t limit_bytes);

static inline bool budget_is_contended(const struct budget *budget)
{
    return !list_is_empty(&budget->claims);
}

/* Takes the bytes if they are to spare. */
bool budget_try(struct budget *budget, size_t bytes);

/* Takes the bytes, or else joins the queue. More than the whole limit is granted when nothing else
 * is in use, so every claim is met in the end. */
bool budget_claim(struct budget *budget, struct budget_claim *claim, size_t bytes);

/* Leaves the queue, if it is in it. */
void budget_withdraw(struct budget *budget, struct budget_claim *claim);

void budget_return(struct budget *budget, size_t bytes);

/* A holder has lost its bytes for making no progress in `patience_ns`. The queue may be full of its
 * like, each of which would cost as long. So the newest claim goes first, and if stalls go on,
 * those that have waited through one are given to `give_up`, which withdraws them. */
void budget_note_stall(struct budget *budget, uint64_t patience_ns,
                       void (*give_up)(struct budget_claim *claim));
