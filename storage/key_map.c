/* An open-addressed table that grows in a few steps, of which the last takes what memory is left.
 */
#include "storage/key_map.h"

#include <sodium/crypto_shorthash_siphash24.h>
#include <sys/mman.h>

enum { MIN_MEMORY_BYTES = KIB, FIRST_SLOTS = 4096, GROWTH = 4 };

/* The two sets have a sixteenth of the memory, and a table that can still grow an eighth. */
enum { BYTES_PER_OFFSET = 4, SMALL_TABLE_DIVISOR = 7 };

struct key_slot {
    uint64_t high;
    uint32_t low;
    uint32_t number; /* its offset's place in the range, from 1; 0 in a free slot */
};

static uint64_t keys_that_fit(uint64_t capacity)
{
    return capacity - capacity / 4;
}

static struct key_slot *home_of(const struct key_map *map, struct key_digest digest)
{
    return map->slots + (uint64_t)((unsigned __int128)digest.high * map->capacity >> 64);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct key_slot *slot_for(const struct key_map *map, struct key_digest digest)
{
    struct key_slot *slot = home_of(map, digest);
    while (slot->number && (slot->high != digest.high || slot->low != digest.low))
        if (++slot == map->slots + map->capacity)
            slot = map->slots;
    return slot;
}

static void release_table(const struct key_map *map)
{
    if (map->slots)
        munmap(map->slots, map->capacity * sizeof *map->slots);
}

static bool grow(struct key_map *map)
{
    uint64_t small_slots = map->spare_slots / SMALL_TABLE_DIVISOR;
    if (map->capacity > small_slots)
        return false;
    uint64_t capacity = greatest(map->capacity * GROWTH, (uint64_t)FIRST_SLOTS);
    if (capacity > small_slots)
        capacity = map->spare_slots - map->capacity;
    capacity = least(capacity, 2 * (uint64_t)(map->end_offset - map->first_offset + 2));

    /* Straight from the system, which has it back as soon as the pass ends. */
    size_t bytes = capacity * sizeof *map->slots;
    void *slots = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        return false;
    madvise(slots, bytes, MADV_HUGEPAGE);
    struct key_map old = *map;
    map->slots = slots;
    map->capacity = capacity;
    for (uint64_t i = 0; i < old.capacity; i++)
        if (old.slots[i].number)
            *slot_for(map, (struct key_digest){old.slots[i].high, old.slots[i].low}) = old.slots[i];
    release_table(&old);
    return true;
}

void key_map_init(struct key_map *map, int64_t first_offset, int64_t end_offset,
                  uint64_t memory_bytes)
{
    memory_bytes = greatest(memory_bytes, (uint64_t)MIN_MEMORY_BYTES);
    uint64_t most_offsets = least(memory_bytes / BYTES_PER_OFFSET, (uint64_t)INT32_MAX);
    uint64_t offsets = least((uint64_t)(end_offset - first_offset), most_offsets);
    uint64_t set_bytes = (offsets / OFFSET_SET_WORD_BITS + 1) * sizeof(uint64_t);
    *map = (struct key_map){.first_offset = first_offset,
                            .end_offset = first_offset + (int64_t)offsets,
                            .spare_slots = (memory_bytes - 2 * set_bytes) / sizeof *map->slots};
    offset_set_reset(&map->latest, first_offset, map->end_offset);
    offset_set_reset(&map->tombstones, first_offset, map->end_offset);
    arc4random_buf(map->secret, sizeof map->secret);
    require(grow(map));
}

void key_map_release(struct key_map *map)
{
    release_table(map);
    offset_set_release(&map->latest);
    offset_set_release(&map->tombstones);
}

struct key_digest key_map_digest(const struct key_map *map, struct chunk key)
{
    static_assert(sizeof map->secret == crypto_shorthash_siphashx24_KEYBYTES, "SipHash's key");
    uint64_t hash[crypto_shorthash_siphashx24_BYTES / sizeof(uint64_t)];
    crypto_shorthash_siphashx24((uint8_t *)hash, key.data, key.length, map->secret);
    struct key_digest digest = {hash[0], (uint32_t)hash[1]};
    __builtin_prefetch(home_of(map, digest));
    return digest;
}

static int64_t offset_in(const struct key_map *map, const struct key_slot *slot)
{
    return slot->number ? map->first_offset + slot->number - 1 : -1;
}

void key_map_put(struct key_map *map, struct key_digest digest, int64_t offset, bool tombstone)
{
    if (offset < map->first_offset || offset >= map->end_offset)
        return;
    struct key_slot *slot = slot_for(map, digest);
    if (slot->number) {
        offset_set_put(&map->latest, offset_in(map, slot), false);
        offset_set_put(&map->tombstones, offset_in(map, slot), false);
    } else if (map->count < keys_that_fit(map->capacity)) {
        map->count++;
    } else if (grow(map)) {
        slot = slot_for(map, digest);
        map->count++;
    } else {
        map->end_offset = offset;
        return;
    }
    *slot = (struct key_slot){digest.high, digest.low, offset - map->first_offset + 1};
    offset_set_put(&map->latest, offset, true);
    offset_set_put(&map->tombstones, offset, tombstone);
}

int64_t key_map_get(const struct key_map *map, struct key_digest digest)
{
    return offset_in(map, slot_for(map, digest));
}
