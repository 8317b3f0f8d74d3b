/* The cleaner's map of keys, against an array. */
#include "storage/key_map.h"

#include "tests/unit/storage/log_rig.h"

enum { FIRST_OFFSET = 1000, RECORDS = 200 * 1000, KEYS = 50 * 1000 };

static struct key_digest digest_of(const struct key_map *map, int key)
{
    return key_map_digest(map, (struct chunk){(const uint8_t *)&key, sizeof key});
}

static void it_has_the_latest_offsets_up_to_its_end_within_its_memory(void **)
{
    static int64_t latest[KEYS];
    for (uint64_t memory_bytes = KIB; memory_bytes <= 64 * MIB; memory_bytes *= 4) {
        g_autoptr(GRand) dice = g_rand_new_with_seed(memory_bytes);
        struct key_map map;
        key_map_init(&map, FIRST_OFFSET, FIRST_OFFSET + RECORDS, memory_bytes);
        memset(latest, -1, sizeof latest);
        for (int64_t offset = FIRST_OFFSET; offset < FIRST_OFFSET + RECORDS; offset++) {
            int key = g_rand_int_range(dice, 0, KEYS);
            key_map_put(&map, digest_of(&map, key), offset, offset % 3 == 0);
            if (offset < map.end_offset)
                latest[key] = offset;
        }
        int64_t keys = 0, tombstones = 0;
        for (int key = 0; key < KEYS; key++) {
            assert_int_equal(key_map_get(&map, digest_of(&map, key)), latest[key]);
            assert_true(latest[key] < 0 || offset_set_has(&map.latest, latest[key]));
            keys += latest[key] >= 0;
            tombstones += latest[key] % 3 == 0;
        }
        assert_int_equal(offset_set_count(&map.latest, FIRST_OFFSET, map.end_offset), keys);
        assert_int_equal(offset_set_count(&map.tombstones, FIRST_OFFSET, map.end_offset),
                         tombstones);
        assert_true(map.capacity * 16 <= least(memory_bytes, (uint64_t)KEYS * 128));
        assert_true(map.end_offset == FIRST_OFFSET + RECORDS ||
                    (uint64_t)keys >= memory_bytes / 28);
        key_map_release(&map);
    }
}

static void each_map_digests_a_key_differently(void **)
{
    struct key_map one, other;
    key_map_init(&one, 0, 1, KIB);
    key_map_init(&other, 0, 1, KIB);
    assert_int_not_equal(digest_of(&one, 1).high, digest_of(&other, 1).high);
    key_map_release(&one);
    key_map_release(&other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_has_the_latest_offsets_up_to_its_end_within_its_memory),
        cmocka_unit_test(each_map_digests_a_key_differently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
