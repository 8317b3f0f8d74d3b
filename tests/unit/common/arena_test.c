/* Tests of the arena. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "common/arena.h"

#include <cmocka.h>

static void a_small_job_stays_in_the_callers_memory(void **)
{
    uint64_t first[8];
    struct arena arena;
    arena_init(&arena, first, sizeof first);
    assert_ptr_equal(arena_alloc(&arena, 3), &first[0]);
    assert_ptr_equal(arena_array(&arena, uint64_t, 2), &first[1]);
    assert_int_equal(arena.heap_bytes, 0);
    arena_alloc(&arena, sizeof first);
    assert_true(arena.heap_bytes > 0);
    arena_release(&arena);
    assert_int_equal(arena.heap_bytes, 0);
}

static void allocations_are_aligned_and_never_overlap(void **)
{
    struct arena arena = {};
    uint8_t *blocks[200];
    size_t total = 0;
    for (size_t i = 0; i < count_of(blocks); i++) {
        blocks[i] = arena_alloc(&arena, i * i);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % ARENA_ALIGNMENT, 0);
        memset(blocks[i], (int)i, i * i);
        total += i * i;
    }
    for (size_t i = 1; i < count_of(blocks); i++) {
        assert_int_equal(blocks[i][0], i);
        assert_int_equal(blocks[i][i * i - 1], i);
    }
    assert_in_range(arena.heap_bytes, total, 2 * total);
    arena_release(&arena);
}

static void copies_and_texts_are_whole(void **)
{
    struct arena arena = {};
    assert_non_null(arena_copy(&arena, NULL, 0));
    assert_memory_equal(arena_copy(&arena, "abc", 3), "abc", 3);
    assert_string_equal(arena_printf(&arena, "%s-%d", "topic", 12), "topic-12");
    assert_int_equal(strlen(arena_printf(&arena, "%*d", 2 * MIB, 1)), 2 * MIB);
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_job_stays_in_the_callers_memory),
        cmocka_unit_test(allocations_are_aligned_and_never_overlap),
        cmocka_unit_test(copies_and_texts_are_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
