/* A segment's sparse index. */
#include "storage/segment_index.h"

#include <isa-l/crc.h>

#include "common/bytes.h"
#include "common/memory.h"
#include "storage/disk.h"

enum { ENTRY_OFFSET = 0, ENTRY_POSITION = 4, ENTRY_BYTES = 8, ENTRY_TIMESTAMP = 12 };
enum { FIRST_CAPACITY = 8 };

static size_t size_of(uint32_t count)
{
    return (size_t)count * SEGMENT_INDEX_ENTRY_BYTES;
}

void segment_index_add(struct segment_index *index, struct segment_index_entry entry)
{
    if (index->count == index->capacity) {
        index->capacity = greatest(2 * index->capacity, (uint32_t)FIRST_CAPACITY);
        index->entries = memory_resize(index->entries, index->capacity, SEGMENT_INDEX_ENTRY_BYTES);
    }
    uint8_t *bytes = index->entries + size_of(index->count++);
    store_be32(bytes + ENTRY_OFFSET, entry.relative_offset);
    store_be32(bytes + ENTRY_POSITION, entry.position);
    store_be32(bytes + ENTRY_BYTES, entry.bytes);
    store_be64(bytes + ENTRY_TIMESTAMP, entry.max_timestamp_before);
}

struct segment_index_entry segment_index_at(const struct segment_index *index, uint32_t number)
{
    require(number < index->count);
    const uint8_t *bytes = index->entries + size_of(number);
    return (struct segment_index_entry){
        .relative_offset = load_be32(bytes + ENTRY_OFFSET),
        .position = load_be32(bytes + ENTRY_POSITION),
        .bytes = load_be32(bytes + ENTRY_BYTES),
        .max_timestamp_before = (int64_t)load_be64(bytes + ENTRY_TIMESTAMP),
    };
}

static int64_t key_of(struct segment_index_entry entry, enum segment_index_key key)
{
    if (key == INDEX_BY_TIME)
        return entry.max_timestamp_before;
    return key == INDEX_BY_OFFSET ? entry.relative_offset : entry.position;
}

struct segment_index_entry segment_index_floor(const struct segment_index *index,
                                               enum segment_index_key key, int64_t value)
{
    uint32_t low = 0;
    for (uint32_t high = index->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        if (key_of(segment_index_at(index, middle), key) <= value)
            low = middle;
        else
            high = middle;
    }
    return segment_index_at(index, low);
}

struct segment_index segment_index_copy(const struct segment_index *index, uint32_t first)
{
    require(first <= index->count);
    uint32_t count = index->count - first;
    if (count == 0)
        return (struct segment_index){};
    uint8_t *entries = memory_alloc(size_of(count));
    memcpy(entries, index->entries + size_of(first), size_of(count));
    return (struct segment_index){.entries = entries, .count = count, .capacity = count};
}

struct segment_index_stamp segment_index_stamp(struct segment_index_stamp stamp,
                                               const struct segment_index *more)
{
    if (more->count > 0)
        stamp.crc = ~crc32_iscsi(more->entries, (int)size_of(more->count), ~stamp.crc);
    stamp.count += more->count;
    return stamp;
}

int segment_index_save(const char *path, uint32_t first, const struct segment_index *more)
{
    if (more->count == 0)
        return 0;
    int fd = disk_open(path, first == 0 ? DISK_EMPTIED : DISK_OR_CREATE);
    if (fd < 0)
        return -1;
    int result = disk_write(fd, more->entries, size_of(more->count), size_of(first));
    disk_close(fd);
    return result;
}

bool segment_index_map(struct segment_index *index, const char *path,
                       struct segment_index_stamp stamp)
{
    if (stamp.count == 0 || disk_size(path) < (int64_t)size_of(stamp.count))
        return false;
    int fd = disk_open(path, DISK_EXISTING);
    if (fd < 0)
        return false;
    const uint8_t *mapping = disk_map(fd, size_of(stamp.count));
    disk_close(fd);
    if (!mapping)
        return false;
    *index = (struct segment_index){.entries = (uint8_t *)mapping, .count = stamp.count};
    if (segment_index_stamp((struct segment_index_stamp){}, index).crc == stamp.crc)
        return true;
    segment_index_release(index);
    return false;
}

void segment_index_release(struct segment_index *index)
{
    if (index->capacity > 0)
        free(index->entries);
    else if (index->entries)
        disk_unmap(index->entries, size_of(index->count));
    *index = (struct segment_index){};
}
