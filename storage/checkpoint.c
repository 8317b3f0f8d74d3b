/* The checkpoint's format, which docs/storage.md lays out, and its atomic replacement. */
#include "storage/checkpoint.h"

#include <errno.h>

#include "common/checksum.h"
#include "common/memory.h"

enum { MAGIC = 0x4d52434b /* "MRCK" */, VERSION = 1 };
enum { CRC_BYTES = 4, MAX_FILE_BYTES = INT32_MAX };

/* One walk over the fields serves to measure, to write and to read them. */
struct field_cursor {
    enum { MEASURING, WRITING, READING } mode;
    uint8_t *bytes;
    size_t position, end;
    bool malformed;
};

static uint64_t transfer(struct field_cursor *cursor, uint64_t value, size_t size)
{
    uint8_t big_endian[sizeof value] = {0};
    uint8_t *low_bytes = big_endian + sizeof value - size;
    if (cursor->mode == WRITING) {
        store_be64(big_endian, value);
        memcpy(cursor->bytes + cursor->position, low_bytes, size);
    } else if (cursor->mode == READING) {
        cursor->malformed |= cursor->position + size > cursor->end;
        if (cursor->malformed)
            return 0;
        memcpy(low_bytes, cursor->bytes + cursor->position, size);
        value = load_be64(big_endian);
    }
    cursor->position += size;
    return value;
}

#define FIELD(cursor, field) ((field) = (__typeof__(field))transfer(cursor, field, sizeof(field)))

static void transfer_segment(struct field_cursor *cursor, struct segment_summary *segment)
{
    FIELD(cursor, segment->base_offset);
    FIELD(cursor, segment->next_offset);
    FIELD(cursor, segment->bytes);
    FIELD(cursor, segment->max_timestamp);
    FIELD(cursor, segment->first_timestamp);
    FIELD(cursor, segment->first_append_ms);
    FIELD(cursor, segment->saved_index.count);
    FIELD(cursor, segment->saved_index.crc);
    FIELD(cursor, segment->generation);
    FIELD(cursor, segment->records_end);
    FIELD(cursor, segment->last_append_ms);
    FIELD(cursor, segment->delete_horizon_ms);
}

static void transfer_epoch(struct field_cursor *cursor, struct epoch_start *start)
{
    FIELD(cursor, start->epoch);
    FIELD(cursor, start->offset);
}

static void transfer_producer(struct field_cursor *cursor, struct producer *producer)
{
    FIELD(cursor, producer->id);
    FIELD(cursor, producer->epoch);
    FIELD(cursor, producer->last_sequence);
    FIELD(cursor, producer->last_append_ms);
    FIELD(cursor, producer->batch_count);
    cursor->malformed |= producer->batch_count > PRODUCER_BATCHES;
    for (int i = 0; i < producer->batch_count && !cursor->malformed; i++) {
        FIELD(cursor, producer->batches[i].base_offset);
        FIELD(cursor, producer->batches[i].last_offset_delta);
        FIELD(cursor, producer->batches[i].max_timestamp);
    }
}

static void encode(struct field_cursor *cursor, const struct checkpoint *checkpoint)
{
    transfer(cursor, MAGIC, sizeof(uint32_t));
    transfer(cursor, VERSION, sizeof(uint32_t));
    transfer(cursor, checkpoint->start_offset, sizeof(int64_t));
    transfer(cursor, checkpoint->clean_offset, sizeof(int64_t));
    transfer(cursor, checkpoint->segment_count, sizeof(uint32_t));
    for (uint32_t i = 0; i < checkpoint->segment_count; i++)
        transfer_segment(cursor, &checkpoint->segments[i]);
    transfer(cursor, checkpoint->epochs.count, sizeof(uint32_t));
    for (uint32_t i = 0; i < checkpoint->epochs.count; i++)
        transfer_epoch(cursor, &checkpoint->epochs.starts[i]);
    transfer(cursor, checkpoint->producers.count, sizeof(uint32_t));
    for (uint32_t i = 0; i < checkpoint->producers.count; i++)
        transfer_producer(cursor, &checkpoint->producers.all[i]);
}

/* Every element takes some bytes, which bounds what a count can make us allocate. */
static uint32_t decode_count(struct field_cursor *cursor)
{
    uint32_t count = transfer(cursor, 0, sizeof count);
    cursor->malformed |= count > (cursor->end - cursor->position) / sizeof(int64_t);
    return cursor->malformed ? 0 : count;
}

static bool segment_is_possible(const struct segment_summary *segment, int64_t lowest_offset)
{
    return segment->base_offset >= lowest_offset && segment->next_offset > segment->base_offset &&
           segment->next_offset - 1 - segment->base_offset <= INT32_MAX &&
           segment->bytes <= SEGMENT_MAX_BYTES && segment->bytes >= BATCH_HEADER_BYTES &&
           segment->saved_index.count <= segment->bytes / BATCH_HEADER_BYTES;
}

/* What follows the version. */
static bool decode(struct field_cursor *cursor, struct checkpoint *checkpoint)
{
    FIELD(cursor, checkpoint->start_offset);
    FIELD(cursor, checkpoint->clean_offset);
    checkpoint->segment_count = decode_count(cursor);
    checkpoint->segments = memory_zeroed(checkpoint->segment_count, sizeof *checkpoint->segments);
    for (uint32_t i = 0; i < checkpoint->segment_count; i++) {
        struct segment_summary *segment = &checkpoint->segments[i];
        transfer_segment(cursor, segment);
        if (!segment_is_possible(segment, i > 0 ? segment[-1].next_offset : 0))
            return false;
    }
    for (uint32_t left = decode_count(cursor); left > 0; left--) {
        struct epoch_start start = {0};
        transfer_epoch(cursor, &start);
        epochs_begin(&checkpoint->epochs, start.epoch, start.offset);
    }
    for (uint32_t left = decode_count(cursor); left > 0; left--) {
        struct producer producer = {0};
        transfer_producer(cursor, &producer);
        if (producer.id < 0 || producers_find(&checkpoint->producers, producer.id))
            return false;
        *producers_add(&checkpoint->producers, producer.id, producer.last_append_ms) = producer;
    }
    return !cursor->malformed && cursor->position == cursor->end && checkpoint->start_offset >= 0;
}

static enum checkpoint_state parse(struct checkpoint *checkpoint, uint8_t *bytes, size_t size,
                                   const char *path, struct error *error)
{
    struct field_cursor cursor = {.mode = READING, .bytes = bytes, .end = size - CRC_BYTES};
    if (load_be32(bytes + cursor.end) != checksum_crc32c(bytes, cursor.end) ||
        transfer(&cursor, 0, sizeof(uint32_t)) != MAGIC)
        return CHECKPOINT_DAMAGED;
    uint32_t version = transfer(&cursor, 0, sizeof version);
    if (version > VERSION) {
        error_set(error, "%s has format %u, and this Millrace knows up to %d; run a newer one",
                  path, version, VERSION);
        return CHECKPOINT_UNREADABLE;
    }
    if (decode(&cursor, checkpoint))
        return CHECKPOINT_SOUND;
    checkpoint_release(checkpoint);
    return CHECKPOINT_DAMAGED;
}

enum checkpoint_state checkpoint_load(struct checkpoint *checkpoint, const char *folder,
                                      struct error *error)
{
    *checkpoint = (struct checkpoint){0};
    struct disk_path path = disk_path(folder, CHECKPOINT_NAME);
    int64_t size = disk_size(path.text);
    if (size < 0 && errno == ENOENT)
        return CHECKPOINT_MISSING;
    if (size >= 0 && (size < CRC_BYTES || size > MAX_FILE_BYTES))
        return CHECKPOINT_DAMAGED;
    int fd = size < 0 ? -1 : disk_open(path.text, DISK_EXISTING);
    if (fd < 0) {
        error_from_errno(error, "cannot open %s", path.text);
        return CHECKPOINT_UNREADABLE;
    }
    enum checkpoint_state state = CHECKPOINT_UNREADABLE;
    uint8_t *bytes = memory_alloc(size);
    if (disk_read(fd, bytes, size, 0) < 0)
        error_from_errno(error, "cannot read %s", path.text);
    else
        state = parse(checkpoint, bytes, size, path.text, error);
    free(bytes);
    disk_close(fd);
    return state;
}

static int write_durably(const struct checkpoint *checkpoint, const char *path)
{
    struct field_cursor cursor = {.mode = MEASURING};
    encode(&cursor, checkpoint);
    size_t size = cursor.position + CRC_BYTES;
    if (size > MAX_FILE_BYTES) {
        errno = EFBIG;
        return -1;
    }
    int fd = disk_open(path, DISK_EMPTIED);
    if (fd < 0)
        return -1;
    cursor = (struct field_cursor){.mode = WRITING, .bytes = memory_alloc(size)};
    encode(&cursor, checkpoint);
    transfer(&cursor, checksum_crc32c(cursor.bytes, cursor.position), CRC_BYTES);
    int result = disk_write(fd, cursor.bytes, size, 0) < 0 ? -1 : disk_flush(fd);
    free(cursor.bytes);
    disk_close(fd);
    return result;
}

int checkpoint_save(const struct checkpoint *checkpoint, const char *folder, struct error *error)
{
    struct disk_path draft = disk_path(folder, CHECKPOINT_NAME ".new");
    struct disk_path path = disk_path(folder, CHECKPOINT_NAME);
    if (write_durably(checkpoint, draft.text) < 0 || disk_rename(draft.text, path.text) < 0 ||
        disk_flush_folder(folder) < 0)
        return error_from_errno(error, "cannot write %s", path.text);
    return 0;
}

int checkpoint_save_first(const char *folder, struct error *error)
{
    struct disk_path draft = disk_path(folder, CHECKPOINT_NAME ".first");
    struct disk_path path = disk_path(folder, CHECKPOINT_NAME);
    /* A draft that a crash left behind may be the checkpoint under a second name. */
    disk_remove(draft.text);
    if (write_durably(&(struct checkpoint){0}, draft.text) < 0 ||
        (disk_link(draft.text, path.text) < 0 && errno != EEXIST) || disk_remove(draft.text) < 0 ||
        disk_flush_folder(folder) < 0)
        return error_from_errno(error, "cannot write %s", path.text);
    return 0;
}

void checkpoint_release(struct checkpoint *checkpoint)
{
    free(checkpoint->segments);
    epochs_release(&checkpoint->epochs);
    producers_release(&checkpoint->producers);
    *checkpoint = (struct checkpoint){0};
}
