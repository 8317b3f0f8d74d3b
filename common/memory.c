#include "common/memory.h"

#include <string.h>

void *memory_isolated(size_t size)
{
    size = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, size);
    require(memory);
    return memset(memory, 0, size);
}
