/* The extent hooks that put a worker's jemalloc arena on huge pages.
 *
 * jemalloc keeps freed memory for reuse, and its background thread gives up what has lain unused
 * for ten seconds. It does that in 4 KiB pages, which would split huge ones. So the hooks give the
 * kernel only whole huge pages, each when the last piece of it is given up. Reserved pages stay
 * with their worker: the system has no other use for them, and taking one back could fail.
 */
#include "common/heap.h"

const char *heap_pages_name(enum heap_pages pages)
{
    static const char *const names[] = {
        [HEAP_PAGES_ORDINARY] = "ordinary pages",
        [HEAP_PAGES_TRANSPARENT] = "transparent huge pages",
        [HEAP_PAGES_RESERVED] = "reserved huge pages",
    };
    return names[pages];
}

#ifdef MILLRACE_SANITIZED

enum heap_pages heap_use_own_arena(void)
{
    return HEAP_PAGES_ORDINARY;
}

#else

#include <glib.h>
#include <jemalloc/jemalloc.h>
#include <linux/mman.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "common/memory.h"

enum {
    HUGE_PAGE = 2 * MIB,
    /* jemalloc grows in ever larger steps, which from this one on are whole huge pages. */
    FIRST_STEP = 8 * MIB,
    LARGEST_STEP = 32 * MIB,
    MAX_RESERVED_REGIONS = 1024,
};

/* One background thread, which sleeps while nothing is waiting to be given up. By default, too, a
 * free range is never cut for a request of under 1/64 of it, which would take new pages instead. */
__attribute__((used)) const char *malloc_conf =
    "background_thread:true,max_background_threads:1,lg_extent_max_active_fit:64";

struct heap {
    extent_hooks_t hooks;
    /* Only the owner adds one. An extent never spans two regions. */
    atomic_int reserved_count;
    struct {
        const char *start, *end;
    } reserved[MAX_RESERVED_REGIONS];
};

static char *round_down(const char *address)
{
    return (char *)((uintptr_t)address & ~(uintptr_t)(HUGE_PAGE - 1));
}

static char *round_up(const char *address)
{
    return round_down(address + HUGE_PAGE - 1);
}

static char *map_reserved(struct heap *heap, size_t size)
{
    int count = atomic_load(&heap->reserved_count);
    if (count == MAX_RESERVED_REGIONS)
        return NULL;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_HUGE_2MB, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    /* A cgroup's limit shows only when a page is touched: as an error here, or later as SIGBUS. */
    if (madvise(start, size, MADV_POPULATE_WRITE) < 0) {
        munmap(start, size);
        return NULL;
    }
    heap->reserved[count].start = start;
    heap->reserved[count].end = start + size;
    atomic_store(&heap->reserved_count, count + 1);
    return start;
}

static char *map_transparent(size_t size)
{
    char *mapped =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    char *start = round_up(mapped);
    if (start > mapped)
        munmap(mapped, start - mapped);
    munmap(start + size, mapped + HUGE_PAGE - start);
    madvise(start, size, MADV_HUGEPAGE);
    return start;
}

static bool is_reserved(struct heap *heap, const char *address)
{
    for (int i = atomic_load(&heap->reserved_count) - 1; i >= 0; i--)
        if (address >= heap->reserved[i].start && address < heap->reserved[i].end)
            return true;
    return false;
}

/* In the hooks, false means success. A range that is not committed is all zeros and unused. */

static void *allocate(extent_hooks_t *hooks, void *wanted_address, size_t size, size_t alignment,
                      bool *zeroed, bool *committed, unsigned arena)
{
    (void)arena;
    if (wanted_address || alignment > HUGE_PAGE)
        return NULL;
    size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    char *start = map_reserved(container_of(hooks, struct heap, hooks), size);
    *zeroed = true;
    *committed |= start != NULL;
    return start ? start : map_transparent(size);
}

static bool commit(extent_hooks_t *hooks, void *address, size_t size, size_t offset, size_t length,
                   unsigned arena)
{
    (void)hooks, (void)address, (void)size, (void)offset, (void)length, (void)arena;
    return false;
}

static bool decommit(extent_hooks_t *hooks, void *address, size_t size, size_t offset,
                     size_t length, unsigned arena)
{
    (void)size, (void)arena;
    if (is_reserved(container_of(hooks, struct heap, hooks), address))
        return true;
    char *start = (char *)address + offset, *end = start + length;
    char *whole_start = least(round_up(start), end);
    char *whole_end = greatest(round_down(end), whole_start);
    memset(start, 0, whole_start - start);
    memset(whole_end, 0, end - whole_end);
    return whole_start < whole_end && madvise(whole_start, whole_end - whole_start, MADV_DONTNEED);
}

static bool split(extent_hooks_t *hooks, void *address, size_t size, size_t first_size,
                  size_t second_size, bool committed, unsigned arena)
{
    (void)hooks, (void)address, (void)size, (void)first_size, (void)second_size, (void)committed,
        (void)arena;
    return false;
}

/* When two unused ranges join, the huge page at the seam may have become wholly unused. */
static bool merge(extent_hooks_t *hooks, void *first, size_t first_size, void *second,
                  size_t second_size, bool committed, unsigned arena)
{
    (void)hooks, (void)first_size, (void)arena;
    char *seam = second, *page = round_down(seam);
    if (!committed && page != seam && page >= (char *)first &&
        page + HUGE_PAGE <= seam + second_size)
        madvise(page, HUGE_PAGE, MADV_DONTNEED);
    return false;
}

static void set_option(unsigned arena, const char *option, void *value, size_t size)
{
    char name[64];
    snprintf(name, sizeof name, "arena.%u.%s", arena, option);
    require(mallctl(name, NULL, NULL, value, size) == 0);
}

static bool has_transparent_pages(void)
{
    g_autofree char *mode = NULL;
    return g_file_get_contents("/sys/kernel/mm/transparent_hugepage/enabled", &mode, NULL, NULL) &&
           !strstr(mode, "[never]") && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) != 1;
}

enum heap_pages heap_use_own_arena(void)
{
    struct heap *heap = memory_new(struct heap);
    heap->hooks = (extent_hooks_t){
        .alloc = allocate, .commit = commit, .decommit = decommit, .split = split, .merge = merge};

    /* Hooks that are set afterwards leave out the arena's own records, which saves a huge page. */
    unsigned arena;
    require(mallctl("arenas.create", &arena, &(size_t){sizeof arena}, NULL, 0) == 0);
    set_option(arena, "extent_hooks", &(extent_hooks_t *){&heap->hooks}, sizeof(void *));
    set_option(arena, "retain_grow_limit", &(size_t){LARGEST_STEP}, sizeof(size_t));
    /* Or free() itself would give up any free range that reaches 8 MiB. */
    set_option(arena, "oversize_threshold", &(size_t){SIZE_MAX}, sizeof(size_t));

    /* The largest size class below the first step skips the smaller steps. */
    int flags = MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE;
    void *first = mallocx(FIRST_STEP - MIB, flags);
    require(first);
    dallocx(first, flags);
    set_option(arena, "purge", NULL, 0);

    require(mallctl("thread.arena", NULL, NULL, &arena, sizeof arena) == 0);
    /* The thread's cache holds memory of its old arena. This fails only when there is no cache. */
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);

    if (atomic_load(&heap->reserved_count))
        return HEAP_PAGES_RESERVED;
    return has_transparent_pages() ? HEAP_PAGES_TRANSPARENT : HEAP_PAGES_ORDINARY;
}

#endif
