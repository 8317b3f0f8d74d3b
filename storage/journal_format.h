/* The journal on disk. Each of its files is made of frames: a header, and a body that is a run of
 * entries. docs/storage.md has the layouts. */
#pragma once

#include "storage/journal.h"

enum { JOURNAL_HEADER_BYTES = 44, JOURNAL_ENTRY_BYTES = 48, JOURNAL_BOUNDS_BYTES = 16 };

/* The ring's first block is its label: an empty frame with sequence 0. */
enum { JOURNAL_RING_START = JOURNAL_BLOCK_BYTES, JOURNAL_LEAST_BYTES = 8 * JOURNAL_BLOCK_BYTES };

struct journal_header {
    struct uuid id; /* the journal's own and random, so that no record can pass for a frame */
    uint64_t sequence;
    uint32_t body_bytes;
    uint32_t body_crc;
};

/* Writes the header of a frame whose body is in place behind it. */
void journal_frame_finish(uint8_t *frame, struct uuid id, uint64_t sequence, uint32_t body_bytes);

enum journal_finding { JOURNAL_SOUND, JOURNAL_UNSOUND, JOURNAL_NEWER };

enum journal_finding journal_header_load(const uint8_t *frame, struct journal_header *header);

/* What a frame takes up in the ring. */
static inline uint64_t journal_padded_bytes(uint32_t body_bytes)
{
    uint64_t bytes = (uint64_t)JOURNAL_HEADER_BYTES + body_bytes;
    return (bytes + JOURNAL_BLOCK_BYTES - 1) / JOURNAL_BLOCK_BYTES * JOURNAL_BLOCK_BYTES;
}

/* Says that a log is durable below `next_offset`, given the `length` bytes that follow the entry,
 * which belong at `position` in a segment. One without bytes is a mark. */
struct journal_entry {
    struct journal_key key;
    int64_t next_offset;
    int64_t segment_offset;
    uint32_t position;
    uint32_t length;
};

void journal_entry_store(uint8_t *into, const struct journal_entry *entry);

/* False unless a whole entry with its bytes lies between `from` and `end`. */
bool journal_entry_load(const uint8_t *from, const uint8_t *end, struct journal_entry *entry);

/* Where a frame is, or is to go. If it does not fit there, it is at the ring's start. */
struct journal_place {
    uint64_t sequence;
    uint32_t position;
};

/* What a checkpoint records before its marks. The tail's sequence is that of its frame. */
struct journal_bounds {
    struct journal_place tail;
    uint32_t ring_bytes;
    uint64_t kept_bytes;
};

void journal_bounds_store(uint8_t *into, const struct journal_bounds *bounds);

/* False when they make no sense. */
bool journal_bounds_load(const uint8_t *from, uint64_t sequence, struct journal_bounds *bounds);

/* For a GHashTable whose keys point to journal keys. They leave out the generation. */
unsigned journal_key_hash(const void *key);
int journal_key_equal(const void *a, const void *b);
