/* Allocation that does not fail: memory is bounded where work enters, so running out stops the
 * process. Release with free(), on any thread.
 */
#pragma once

#include <stdlib.h>

#include "common/base.h"

static inline void *memory_alloc(size_t size)
{
    void *memory = malloc(size ? size : 1);
    require(memory);
    return memory;
}

static inline void *memory_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    require(memory);
    return memory;
}

static inline void *memory_resize(void *memory, size_t count, size_t size)
{
    memory = reallocarray(memory, count ? count : 1, size);
    require(memory);
    return memory;
}

/* Zeroed, and on cache lines of its own: for what one core writes beside what another does. */
void *memory_isolated(size_t size);

#define memory_new(type) ((type *)memory_zeroed(1, sizeof(type)))
