/* The latest offset of each key in a range of a log, within a limit on memory.
 *
 * A key is known by 96 bits of its SipHash under a secret that is new for each map, so nobody can
 * choose keys that collide. One thread uses it at a time.
 */
#pragma once

#include "storage/compression.h"
#include "storage/offset_set.h"

enum { KEY_MAP_SECRET_BYTES = 16 };

struct key_digest {
    uint64_t high;
    uint32_t low;
};

struct key_map {
    int64_t first_offset;
    int64_t end_offset;           /* it comes down when the map is full */
    struct offset_set latest;     /* the records that no later one in the range replaces */
    struct offset_set tombstones; /* among those */

    struct key_slot *slots;
    uint64_t count, capacity;
    uint64_t spare_slots; /* that the limit allows beside the two sets */
    uint8_t secret[KEY_MAP_SECRET_BYTES];
};

/* The range may be cut short, though never to nothing. Memory is taken as keys come. */
void key_map_init(struct key_map *map, int64_t first_offset, int64_t end_offset,
                  uint64_t memory_bytes);
void key_map_release(struct key_map *map);

/* Also starts to fetch the key's slot, so it pays to digest several before using any. */
struct key_digest key_map_digest(const struct key_map *map, struct chunk key);

/* Offsets must rise. One beyond the range is ignored; one that does not fit ends the range. */
void key_map_put(struct key_map *map, struct key_digest digest, int64_t offset, bool tombstone);

/* -1 for a key that is not there. */
int64_t key_map_get(const struct key_map *map, struct key_digest digest);
