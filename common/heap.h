/* A worker's heap: a jemalloc arena of its own, on huge pages. */
#pragma once

#include "common/base.h"

enum heap_pages {
    HEAP_PAGES_ORDINARY,    /* transparent huge pages are off, or the heap is a sanitizer's */
    HEAP_PAGES_TRANSPARENT, /* transparent huge pages */
    HEAP_PAGES_RESERVED,    /* hugetlb pages while they last, and then transparent ones */
};

/* From now on the calling thread's malloc draws on an arena that no other thread allocates from.
 * Any thread may still free. What lies unused for ten seconds goes back to the system, unless it is
 * on reserved pages. Call it once, on a thread that lasts as long as the process. */
enum heap_pages heap_use_own_arena(void);

/* For the start-up log, such as "transparent huge pages". */
const char *heap_pages_name(enum heap_pages pages);
