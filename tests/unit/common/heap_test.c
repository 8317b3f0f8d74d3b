/* Tests of a worker's heap, as the kernel reports it in /proc/self/smaps. */
#include "common/heap.h"
#include "common/memory.h"
#include "tests/unit/sandbox.h"

#ifdef MILLRACE_SANITIZED

size_t __sanitizer_get_allocated_size(const void *memory); /* NOLINT */

static void the_sanitizer_keeps_watching_the_heap(void **)
{
    assert_int_equal(heap_use_own_arena(), HEAP_PAGES_ORDINARY);
    void *memory = memory_alloc(MIB);
    assert_int_equal(__sanitizer_get_allocated_size(memory), MIB);
    free(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_sanitizer_keeps_watching_the_heap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

#include <jemalloc/jemalloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 * MIB, BUFFERS = 256, FEW_MIB = 8 * MIB, POLLS = 1000, POLL_US = 10000 };

static enum heap_pages pages;
static unsigned arena;
static uint8_t *buffers[BUFFERS];
static size_t sizes[BUFFERS];

/* Bytes of the mappings that were advised to be huge, or are of reserved pages. */
struct usage {
    size_t resident, transparent, reserved;
    bool has_address;
};

static struct usage read_usage(const void *address)
{
    struct usage total = {}, mapping = {};
    FILE *file = fopen("/proc/self/smaps", "re");
    require(file);
    for (char line[512], *rest; fgets(line, sizeof line, file);) {
        uintptr_t start = strtoull(line, &rest, 16);
        size_t bytes = strtoull(line + strcspn(line, " "), NULL, 10) * KIB;
        if (*rest == '-')
            mapping.has_address =
                (uintptr_t)address >= start && (uintptr_t)address < strtoull(rest + 1, NULL, 16);
        else if (g_str_has_prefix(line, "Rss:"))
            mapping.resident = bytes;
        else if (g_str_has_prefix(line, "AnonHugePages:"))
            mapping.transparent = bytes;
        else if (g_str_has_prefix(line, "Private_Hugetlb:"))
            mapping.reserved = bytes;
        else if (g_str_has_prefix(line, "VmFlags:") && (strstr(line, " hg") || strstr(line, " ht")))
            total = (struct usage){
                total.resident + mapping.resident, total.transparent + mapping.transparent,
                total.reserved + mapping.reserved, total.has_address || mapping.has_address};
    }
    fclose(file);
    return total;
}

static void set_decay_ms(ssize_t decay_ms)
{
    char name[64];
    snprintf(name, sizeof name, "arena.%u.dirty_decay_ms", arena);
    assert_int_equal(mallctl(name, NULL, NULL, &decay_ms, sizeof decay_ms), 0);
}

static void fill(int index, size_t size)
{
    sizes[index] = size;
    buffers[index] = memset(memory_alloc(size), index, size);
}

/* From 4 KiB to 2 MiB: about 100 MiB in all. */
static void fill_all(void)
{
    for (int i = 0; i < BUFFERS; i++)
        fill(i, (size_t)4 * KIB << i % 10);
}

static void free_all(void)
{
    for (int i = 0; i < BUFFERS; i++)
        g_clear_pointer(&buffers[i], free);
}

static long count_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

static int set_up(void **)
{
    pages = heap_use_own_arena();
    return mallctl("thread.arena", &arena, &(size_t){sizeof arena}, NULL, 0);
}

static void a_new_heap_holds_a_few_huge_pages_of_the_kind_it_reports(void **)
{
    fill(1, 100);
    struct usage usage = read_usage(buffers[1]);
    assert_true(usage.has_address);
    assert_int_equal(usage.reserved > 0, pages == HEAP_PAGES_RESERVED);
    assert_int_equal(usage.transparent > 0, pages == HEAP_PAGES_TRANSPARENT);
    assert_in_range(usage.resident + usage.reserved, 1, FEW_MIB);
    free_all();
}

static void *allocate_elsewhere(void *unused)
{
    (void)unused;
    return memory_alloc(MIB);
}

static void other_threads_do_not_allocate_from_it(void **)
{
    void *memory = g_thread_join(g_thread_new("other", allocate_elsewhere, NULL));
    assert_false(read_usage(memory).has_address);
    free(memory);
}

static void freed_memory_is_used_again_without_a_fault(void **)
{
    set_decay_ms(3600000);
    fill_all();
    struct usage full = read_usage(NULL);
    free_all();
    /* The first rounds may touch new pages of jemalloc's own records. */
    long faults = 0;
    for (int round = 0; round < 4; round++) {
        faults = count_faults();
        for (int i = 0; i < BUFFERS; i++)
            fill(i, (size_t)4 * KIB << i % 8);
        free_all();
    }
    assert_int_equal(count_faults(), faults);
    assert_in_range(read_usage(NULL).resident, full.resident, full.resident + HUGE_PAGE - 1);
    assert_int_equal(read_usage(NULL).reserved, full.reserved);
}

static void a_spike_goes_back_while_its_thread_is_idle(void **)
{
    set_decay_ms(200);
    fill_all();
    struct usage usage = read_usage(NULL);
    assert_true(usage.resident + usage.reserved > 64 * MIB);
    free_all();
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    for (int i = 0; i < POLLS && read_usage(NULL).resident > FEW_MIB; i++)
        usleep(POLL_US);
    assert_in_range(read_usage(NULL).resident, 0, FEW_MIB);
}

static void memory_given_up_piecemeal_leaves_in_whole_huge_pages(void **)
{
    set_decay_ms(0);
    for (int i = 0; i < BUFFERS; i++)
        fill(i, 200 * KIB);
    struct usage full = read_usage(NULL);
    for (int i = 0; i < BUFFERS; i += 2)
        g_clear_pointer(&buffers[i], free);
    assert_in_range(read_usage(NULL).transparent + FEW_MIB, full.transparent, SIZE_MAX);
    free_all();
    assert_in_range(read_usage(NULL).resident, 0, FEW_MIB);
}

static void giving_up_memory_harms_no_neighbour_and_calloc_still_clears(void **)
{
    static const uint8_t zeros[HUGE_PAGE + MIB];
    set_decay_ms(0);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int step = 0; step < 500; step++) {
        int index = g_rand_int_range(random, 1, 32);
        if (buffers[index])
            assert_null(memchr(buffers[index], 0, sizes[index]));
        free(buffers[index]);
        sizes[index] = g_rand_int_range(random, 1, sizeof zeros >> step % 6);
        buffers[index] = memory_zeroed(1, sizes[index]);
        assert_true(memcmp(buffers[index], zeros, sizes[index]) == 0);
        memset(buffers[index], index, sizes[index]);
    }
    free_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_heap_holds_a_few_huge_pages_of_the_kind_it_reports),
        cmocka_unit_test(other_threads_do_not_allocate_from_it),
        cmocka_unit_test(freed_memory_is_used_again_without_a_fault),
        cmocka_unit_test(a_spike_goes_back_while_its_thread_is_idle),
        cmocka_unit_test(memory_given_up_piecemeal_leaves_in_whole_huge_pages),
        cmocka_unit_test(giving_up_memory_harms_no_neighbour_and_calloc_still_clears),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}

#endif
