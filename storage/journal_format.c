/* The journal on disk. */
#include "storage/journal_format.h"

#include "common/bytes.h"
#include "common/checksum.h"

enum { FORMAT_VERSION = 1 };

static const uint8_t magic[] = {'M', 'R', 'J', 'L'};

/* Where each field starts. */
enum {
    HEADER_VERSION = 4,
    HEADER_ID = 8,
    HEADER_SEQUENCE = 24,
    HEADER_BODY_BYTES = 32,
    HEADER_BODY_CRC = 36,
    HEADER_CRC = 40,
};
enum {
    ENTRY_PARTITION = 16,
    ENTRY_GENERATION = 20,
    ENTRY_NEXT_OFFSET = 24,
    ENTRY_SEGMENT_OFFSET = 32,
    ENTRY_POSITION = 40,
    ENTRY_LENGTH = 44,
};
enum { BOUNDS_RING_BYTES = 4, BOUNDS_KEPT_BYTES = 8 };

void journal_frame_finish(uint8_t *frame, struct uuid id, uint64_t sequence, uint32_t body_bytes)
{
    memcpy(frame, magic, sizeof magic);
    store_be32(frame + HEADER_VERSION, FORMAT_VERSION);
    memcpy(frame + HEADER_ID, id.bytes, sizeof id.bytes);
    store_be64(frame + HEADER_SEQUENCE, sequence);
    store_be32(frame + HEADER_BODY_BYTES, body_bytes);
    store_be32(frame + HEADER_BODY_CRC, checksum_crc32c(frame + JOURNAL_HEADER_BYTES, body_bytes));
    store_be32(frame + HEADER_CRC, checksum_crc32c(frame, HEADER_CRC));
}

enum journal_finding journal_header_load(const uint8_t *frame, struct journal_header *header)
{
    if (memcmp(frame, magic, sizeof magic) != 0 ||
        load_be32(frame + HEADER_CRC) != checksum_crc32c(frame, HEADER_CRC))
        return JOURNAL_UNSOUND;
    if (load_be32(frame + HEADER_VERSION) != FORMAT_VERSION)
        return JOURNAL_NEWER;
    memcpy(header->id.bytes, frame + HEADER_ID, sizeof header->id.bytes);
    header->sequence = load_be64(frame + HEADER_SEQUENCE);
    header->body_bytes = load_be32(frame + HEADER_BODY_BYTES);
    header->body_crc = load_be32(frame + HEADER_BODY_CRC);
    return header->body_bytes <= GIB ? JOURNAL_SOUND : JOURNAL_UNSOUND;
}

void journal_entry_store(uint8_t *into, const struct journal_entry *entry)
{
    memcpy(into, entry->key.topic_id.bytes, sizeof entry->key.topic_id.bytes);
    store_be32(into + ENTRY_PARTITION, entry->key.partition);
    store_be32(into + ENTRY_GENERATION, entry->key.generation);
    store_be64(into + ENTRY_NEXT_OFFSET, entry->next_offset);
    store_be64(into + ENTRY_SEGMENT_OFFSET, entry->segment_offset);
    store_be32(into + ENTRY_POSITION, entry->position);
    store_be32(into + ENTRY_LENGTH, entry->length);
}

bool journal_entry_load(const uint8_t *from, const uint8_t *end, struct journal_entry *entry)
{
    if (end - from < JOURNAL_ENTRY_BYTES)
        return false;
    memcpy(entry->key.topic_id.bytes, from, sizeof entry->key.topic_id.bytes);
    entry->key.partition = (int32_t)load_be32(from + ENTRY_PARTITION);
    entry->key.generation = (int32_t)load_be32(from + ENTRY_GENERATION);
    entry->next_offset = (int64_t)load_be64(from + ENTRY_NEXT_OFFSET);
    entry->segment_offset = (int64_t)load_be64(from + ENTRY_SEGMENT_OFFSET);
    entry->position = load_be32(from + ENTRY_POSITION);
    entry->length = load_be32(from + ENTRY_LENGTH);
    return entry->length <= end - from - JOURNAL_ENTRY_BYTES && entry->segment_offset >= 0 &&
           (uint64_t)entry->position + entry->length <= INT32_MAX;
}

void journal_bounds_store(uint8_t *into, const struct journal_bounds *bounds)
{
    store_be32(into, bounds->tail.position);
    store_be32(into + BOUNDS_RING_BYTES, bounds->ring_bytes);
    store_be64(into + BOUNDS_KEPT_BYTES, bounds->kept_bytes);
}

bool journal_bounds_load(const uint8_t *from, uint64_t sequence, struct journal_bounds *bounds)
{
    *bounds = (struct journal_bounds){.tail = {sequence, load_be32(from)},
                                      .ring_bytes = load_be32(from + BOUNDS_RING_BYTES),
                                      .kept_bytes = load_be64(from + BOUNDS_KEPT_BYTES)};
    uint32_t position = bounds->tail.position, size = bounds->ring_bytes;
    return sequence > 0 && sequence < INT64_MAX && size >= JOURNAL_LEAST_BYTES && size <= GIB &&
           position >= JOURNAL_RING_START && position <= size &&
           (position | size) % JOURNAL_BLOCK_BYTES == 0 && bounds->kept_bytes < INT64_MAX;
}

unsigned journal_key_hash(const void *key)
{
    return checksum_crc32c(key, offsetof(struct journal_key, generation));
}

int journal_key_equal(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct journal_key, generation)) == 0;
}
