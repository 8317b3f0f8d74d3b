/* An arena: many small allocations that end together, such as those of one request.
 *
 * One thread uses it at a time. Zeroed, it is empty and ready.
 */
#pragma once

#include "common/base.h"

enum { ARENA_ALIGNMENT = 8 };

struct arena {
    uint8_t *next;
    size_t room;
    size_t heap_bytes;
    struct arena_chunk *chunks;
};

/* Starts with the caller's own aligned memory, so that a small job never touches the heap. */
static inline void arena_init(struct arena *arena, void *first, size_t size)
{
    *arena = (struct arena){.next = first, .room = size};
}

void arena_grow(struct arena *arena, size_t size);

/* Never NULL. The memory is not cleared. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1);
    if (size >= arena->room)
        arena_grow(arena, size);
    void *memory = arena->next;
    arena->next += size;
    arena->room -= size;
    return memory;
}

#define arena_array(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (size_t)(count)))

void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Frees everything, and leaves the arena empty and ready. */
void arena_release(struct arena *arena);
