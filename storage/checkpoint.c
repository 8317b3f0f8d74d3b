/* The checkpoint's format, which docs/storage.md lays out, and its atomic replacement. */
#include "storage/checkpoint.h"

#include <errno.h>
#include <glib.h>

#include "common/checksum.h"
#include "common/memory.h"
#include "storage/abort_files.h"

enum { MAGIC = 0x4d52434b /* "MRCK" */, VERSION = 1 };
enum { CRC_BYTES = 4, MAX_FILE_BYTES = INT32_MAX, BUFFER_BYTES = 256 * KIB };

/* One walk over the fields serves to write and to read them. */
struct field_cursor {
    enum { WRITING, READING } mode;
    uint8_t *bytes; /* the whole file to read, or a buffer to write through */
    size_t position, end;
    bool malformed;

    int fd;
    uint64_t written_bytes;
    uint32_t crc; /* of those */
    int failure;  /* an errno */
};

static uint32_t crc_so_far(const struct field_cursor *cursor)
{
    return ~crc32_iscsi(cursor->bytes, (int)cursor->position, ~cursor->crc);
}

static void write_buffer(struct field_cursor *cursor)
{
    if (cursor->written_bytes + cursor->position > MAX_FILE_BYTES)
        cursor->failure = EFBIG;
    if (!cursor->failure &&
        disk_write(cursor->fd, cursor->bytes, cursor->position, cursor->written_bytes) < 0)
        cursor->failure = errno;
    cursor->crc = crc_so_far(cursor);
    cursor->written_bytes += cursor->position;
    cursor->position = 0;
}

static uint64_t transfer(struct field_cursor *cursor, uint64_t value, size_t size)
{
    uint8_t big_endian[sizeof value] = {};
    uint8_t *low_bytes = big_endian + sizeof value - size;
    if (cursor->mode == WRITING) {
        if (cursor->position + size > cursor->end)
            write_buffer(cursor);
        store_be64(big_endian, value);
        memcpy(cursor->bytes + cursor->position, low_bytes, size);
    } else {
        cursor->malformed |= cursor->position + size > cursor->end;
        if (cursor->malformed)
            return 0;
        memcpy(low_bytes, cursor->bytes + cursor->position, size);
        value = load_be64(big_endian);
    }
    cursor->position += size;
    return value;
}

#define FIELD(cursor, field) ((field) = (typeof(field))transfer(cursor, field, sizeof(field)))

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
    FIELD(cursor, producer->coordinator_epoch);
    FIELD(cursor, producer->broker_wrote_last);
    FIELD(cursor, producer->batch_count);
    cursor->malformed |= producer->batch_count > PRODUCER_BATCHES;
    for (int i = 0; i < producer->batch_count && !cursor->malformed; i++) {
        FIELD(cursor, producer->batches[i].base_offset);
        FIELD(cursor, producer->batches[i].last_offset_delta);
        FIELD(cursor, producer->batches[i].max_timestamp);
    }
}

static void transfer_transaction(struct field_cursor *cursor, struct transaction_start *start)
{
    FIELD(cursor, start->producer_id);
    FIELD(cursor, start->offset);
    FIELD(cursor, start->position);
}

static void transfer_block(struct field_cursor *cursor, struct abort_block *block)
{
    FIELD(cursor, block->first_marker);
    FIELD(cursor, block->last_marker);
    FIELD(cursor, block->lowest);
}

static void transfer_aborted(struct field_cursor *cursor, struct aborted *aborted)
{
    FIELD(cursor, aborted->producer_id);
    FIELD(cursor, aborted->first_offset);
    FIELD(cursor, aborted->marker_offset);
}

/* The outlines of the full blocks, and the entries of the one that is not. */
static void encode_aborts(struct field_cursor *cursor, const struct aborts *aborts)
{
    uint32_t full_count = aborts_full_count(aborts);
    require(full_count <= aborts->count);
    transfer(cursor, aborts->first_number, sizeof(uint64_t));
    transfer(cursor, full_count, sizeof(uint32_t));
    for (uint32_t i = 0; i < full_count; i++)
        transfer_block(cursor, &aborts->blocks[i]);
    struct abort_list rest =
        full_count < aborts->count ? aborts->blocks[full_count].list : (struct abort_list){};
    transfer(cursor, rest.count, sizeof(uint32_t));
    for (uint32_t i = 0; i < rest.count; i++)
        transfer_aborted(cursor, &rest.all[i]);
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
    for (uint32_t i = 0; i < checkpoint->producers.count; i++) {
        struct producer producer = *producers_at(&checkpoint->producers, i); /* that is shared */
        transfer_producer(cursor, &producer);
    }
    transfer(cursor, checkpoint->transaction_count, sizeof(uint32_t));
    for (uint32_t i = 0; i < checkpoint->transaction_count; i++)
        transfer_transaction(cursor, &checkpoint->transactions[i]);
    encode_aborts(cursor, &checkpoint->aborts);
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

static bool decode_producers(struct field_cursor *cursor, struct producers *producers)
{
    for (uint32_t left = decode_count(cursor); left > 0; left--) {
        struct producer producer = {};
        transfer_producer(cursor, &producer);
        if (producer.id < 0 || producer.last_append_ms < 0 ||
            producers_find(producers, producer.id))
            return false;
        *producers_use(producers, producer.id, false) = producer;
    }
    return true;
}

static bool decode_transactions(struct field_cursor *cursor, struct checkpoint *checkpoint)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    checkpoint->transaction_count = decode_count(cursor);
    checkpoint->transactions =
        memory_zeroed(checkpoint->transaction_count, sizeof *checkpoint->transactions);
    for (uint32_t i = 0; i < checkpoint->transaction_count; i++) {
        struct transaction_start *start = &checkpoint->transactions[i];
        transfer_transaction(cursor, start);
        if (!producers_find(&checkpoint->producers, start->producer_id) ||
            !g_hash_table_add(seen, &start->producer_id) ||
            start->offset < (i > 0 ? start[-1].offset : 0))
            return false;
    }
    return true;
}

static bool decode_aborts(struct field_cursor *cursor, struct aborts *aborts)
{
    FIELD(cursor, aborts->first_number);
    int64_t last_marker = -1;
    for (uint32_t left = decode_count(cursor); left > 0; left--) {
        struct abort_block block = {};
        transfer_block(cursor, &block);
        if (block.first_marker <= last_marker || block.last_marker < block.first_marker ||
            block.last_marker == INT64_MAX || block.lowest < 0 || block.lowest > block.first_marker)
            return false;
        last_marker = block.last_marker;
        aborts_add_filed(aborts, block);
    }
    for (uint32_t left = decode_count(cursor); left > 0; left--) {
        struct aborted aborted = {};
        transfer_aborted(cursor, &aborted);
        if (aborted.marker_offset <= last_marker || aborted.first_offset < 0 ||
            aborted.first_offset > aborted.marker_offset)
            return false;
        last_marker = aborted.marker_offset;
        aborts_add(aborts, aborted);
    }
    return aborts->first_number <= INT64_MAX;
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
        struct epoch_start start = {};
        transfer_epoch(cursor, &start);
        epochs_begin(&checkpoint->epochs, start.epoch, start.offset);
    }
    return decode_producers(cursor, &checkpoint->producers) &&
           decode_transactions(cursor, checkpoint) && decode_aborts(cursor, &checkpoint->aborts) &&
           !cursor->malformed && cursor->position == cursor->end && checkpoint->start_offset >= 0;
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
    *checkpoint = (struct checkpoint){};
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
    int fd = disk_open(path, DISK_EMPTIED);
    if (fd < 0)
        return -1;
    struct field_cursor cursor = {
        .mode = WRITING, .bytes = memory_alloc(BUFFER_BYTES), .end = BUFFER_BYTES, .fd = fd};
    encode(&cursor, checkpoint);
    transfer(&cursor, crc_so_far(&cursor), CRC_BYTES);
    write_buffer(&cursor);
    free(cursor.bytes);
    errno = cursor.failure;
    int result = errno ? -1 : disk_flush(fd);
    disk_close(fd);
    return result;
}

int checkpoint_save(const struct checkpoint *checkpoint, const char *folder, struct error *error)
{
    struct disk_path draft = disk_path(folder, CHECKPOINT_NAME ".new");
    struct disk_path path = disk_path(folder, CHECKPOINT_NAME);
    if (abort_files_save(&checkpoint->aborts, folder, error) < 0)
        return -1;
    if (write_durably(checkpoint, draft.text) < 0 || disk_rename(draft.text, path.text) < 0 ||
        disk_flush_folder(folder) < 0)
        return error_from_errno(error, "cannot write %s", path.text);
    if (checkpoint->sweeps)
        abort_files_sweep(&checkpoint->aborts, folder);
    return 0;
}

int checkpoint_save_first(const char *folder, struct error *error)
{
    struct disk_path draft = disk_path(folder, CHECKPOINT_NAME ".first");
    struct disk_path path = disk_path(folder, CHECKPOINT_NAME);
    /* A draft that a crash left behind may be the checkpoint under a second name. */
    disk_remove(draft.text);
    if (write_durably(&(struct checkpoint){}, draft.text) < 0 ||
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
    free(checkpoint->transactions);
    aborts_release(&checkpoint->aborts);
    *checkpoint = (struct checkpoint){};
}
