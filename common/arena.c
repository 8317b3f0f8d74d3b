#include "common/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

enum { SMALLEST_CHUNK = 8 * KIB, LARGEST_STEP = MIB };

struct arena_chunk {
    struct arena_chunk *next;
    uint8_t bytes[];
};

void arena_grow(struct arena *arena, size_t size)
{
    size_t step = least(greatest(arena->heap_bytes, (size_t)SMALLEST_CHUNK), (size_t)LARGEST_STEP);
    size_t total = greatest(sizeof(struct arena_chunk) + size, step);
    struct arena_chunk *chunk = memory_alloc(total);
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    arena->heap_bytes += total;
    arena->next = chunk->bytes;
    arena->room = total - sizeof *chunk;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = arena_alloc(arena, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_release(struct arena *arena)
{
    for (struct arena_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *arena = (struct arena){};
}
