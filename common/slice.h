/* A slice: a counted reference to bytes that never change, in memory or in a mapped file.
 *
 * It is how bytes cross cores and reach a transport without a copy. Any thread may retain or
 * release one.
 */
#pragma once

#include <stdatomic.h>

#include "common/base.h"

/* Embedded in whatever keeps the bytes alive. `destroy` runs on the thread that lets go last. */
struct shared {
    atomic_uint references;
    void (*destroy)(struct shared *shared);
};

struct slice {
    struct shared *owner; /* NULL only in an empty slice */
    const uint8_t *data;  /* readable for files too: it points into their mapping */
    uint32_t length;
    int fd;            /* the file that holds the bytes, or -1 */
    uint64_t position; /* of the first byte in that file */
};

/* Starts with one reference, the caller's. */
static inline void shared_init(struct shared *shared, void (*destroy)(struct shared *shared))
{
    atomic_init(&shared->references, 1);
    shared->destroy = destroy;
}

static inline void shared_retain(struct shared *shared)
{
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
}

static inline void shared_release(struct shared *shared)
{
    if (atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) == 1)
        shared->destroy(shared);
}

static inline struct slice slice_retain(struct slice slice)
{
    if (slice.owner)
        shared_retain(slice.owner);
    return slice;
}

/* Leaves the slice empty, so releasing it again is harmless. */
static inline void slice_release(struct slice *slice)
{
    if (slice->owner)
        shared_release(slice->owner);
    *slice = (struct slice){.fd = -1};
}

/* Drops bytes from the front. */
static inline void slice_advance(struct slice *slice, uint32_t count)
{
    slice->data += count;
    slice->position += count;
    slice->length -= count;
}
