/* When long work should say how far it has come: after a second, and then once a second. */
#pragma once

#include <stdatomic.h>

#include "common/clock.h"

struct progress {
    _Atomic uint64_t due_ns;
};

static inline void progress_start(struct progress *progress)
{
    progress->due_ns = clock_now_ns() + SECOND_NS;
}

/* Any thread may ask, and one is told yes. */
static inline bool progress_is_due(struct progress *progress)
{
    uint64_t now_ns = clock_now_ns(), due_ns = progress->due_ns;
    return now_ns >= due_ns &&
           atomic_compare_exchange_strong(&progress->due_ns, &due_ns, now_ns + SECOND_NS);
}
