/* Reading a journal at the start: the checkpoint, the kept entries, and the ring from its tail
 * until a frame is not sound.
 *
 * That frame may have been torn, but only if it was never flushed. A later frame anywhere in the
 * ring shows that it was, and so does the witness.
 */
#include "storage/journal_private.h"

#include <errno.h>
#include <inttypes.h>

#include "common/checksum.h"
#include "common/memory.h"

enum { SCAN_BYTES = MIB };

struct loading {
    struct journal *journal;
    struct error *error;
    struct journal_reader reader;
    struct disk_path path; /* of the reader's file */
    bool damaged;          /* which is what `error` says, rather than a failed call */
};

static bool read_bytes(struct journal_reader *reader, void *into, size_t length, uint64_t position)
{
    if (reader->failure || position + length > reader->end)
        return false;
    if (disk_read(reader->fd, into, length, position) < 0)
        reader->failure = errno;
    return !reader->failure;
}

static bool read_header(struct journal_reader *reader, uint64_t position)
{
    uint8_t bytes[JOURNAL_HEADER_BYTES];
    if (!read_bytes(reader, bytes, sizeof bytes, position))
        return false;
    enum journal_finding finding = journal_header_load(bytes, &reader->header);
    reader->newer = finding == JOURNAL_NEWER;
    reader->position = position;
    return finding == JOURNAL_SOUND &&
           (uuid_is_zero(reader->id) || uuid_equal(reader->id, reader->header.id)) &&
           position + sizeof bytes + reader->header.body_bytes <= reader->end;
}

static bool read_body(struct journal_reader *reader)
{
    uint32_t length = reader->header.body_bytes;
    if (!reader->body || length > reader->body_capacity) {
        reader->body = memory_resize(reader->body, length, 1);
        reader->body_capacity = length;
    }
    return read_bytes(reader, reader->body, length, reader->position + JOURNAL_HEADER_BYTES) &&
           checksum_crc32c(reader->body, length) == reader->header.body_crc;
}

static bool read_numbered(struct journal_reader *reader, uint64_t position, uint64_t sequence)
{
    return read_header(reader, position) && reader->header.sequence == sequence &&
           read_body(reader);
}

bool journal_read_next(struct journal_reader *reader, struct journal_place *place)
{
    if (!read_numbered(reader, place->position, place->sequence) &&
        !read_numbered(reader, JOURNAL_RING_START, place->sequence))
        return false;
    place->position = reader->position + journal_padded_bytes(reader->header.body_bytes);
    place->sequence++;
    return true;
}

static int report_damage(struct loading *loading, uint64_t position)
{
    errno = loading->reader.failure;
    loading->damaged = errno == 0 || errno == EIO;
    if (errno)
        return error_from_errno(loading->error, "cannot read %s", loading->path.text);
    return error_set(loading->error, "%s is damaged at byte %" PRIu64 ", which had been flushed",
                     loading->path.text, position);
}

static void close_file(struct loading *loading)
{
    if (loading->reader.fd >= 0)
        disk_close(loading->reader.fd);
    loading->reader.fd = -1;
}

/* Turns the reader to a file, of which `least_bytes` were flushed. */
static int open_file(struct loading *loading, const char *name, uint64_t least_bytes)
{
    close_file(loading);
    loading->path = journal_path(loading->journal, name);
    const char *path = loading->path.text;
    int64_t size = disk_size(path);
    if (size < 0 && errno == ENOENT) {
        loading->damaged = true;
        return error_set(loading->error, "%s is missing, and acknowledged records may be with it",
                         path);
    }
    if (size < 0 || (loading->reader.fd = disk_open(path, DISK_EXISTING)) < 0)
        return error_from_errno(loading->error, "cannot open %s", path);
    loading->reader.end = size;
    return (uint64_t)size < least_bytes ? report_damage(loading, size) : 0;
}

/* Opens a file whose entries have bytes, and leaves out what lies beyond `length`. */
static int open_mapped(struct loading *loading, const char *name, uint64_t length,
                       struct journal_mapping *mapping)
{
    if (open_file(loading, name, length) < 0)
        return -1;
    loading->reader.end = length;
    *mapping = (struct journal_mapping){disk_map(loading->reader.fd, length), length};
    return mapping->bytes ? 0
                          : error_from_errno(loading->error, "cannot map %s", loading->path.text);
}

static void free_backlog(void *backlog)
{
    g_array_unref(((struct journal_backlog *)backlog)->pieces);
    free(backlog);
}

/* A generation begins only once all of the one before has been replayed and flushed. */
static void note_entry(struct journal *journal, const struct journal_entry *entry,
                       const uint8_t *bytes)
{
    struct journal_backlog *backlog = g_hash_table_lookup(journal->backlogs, &entry->key);
    if (backlog && entry->key.generation < backlog->key.generation)
        return;
    if (!backlog || entry->key.generation > backlog->key.generation) {
        backlog = memory_new(struct journal_backlog);
        backlog->key = entry->key;
        backlog->pieces = g_array_new(false, false, sizeof(struct journal_piece));
        g_hash_table_replace(journal->backlogs, &backlog->key, backlog);
    }
    backlog->acknowledged = greatest(backlog->acknowledged, entry->next_offset);
    struct journal_piece piece = {bytes, entry->segment_offset, entry->position, entry->length};
    if (entry->length > 0)
        g_array_append_val(backlog->pieces, piece);
}

/* Notes the entries of the frame just read, from `skip` in its body. Without `mapping`, all must be
 * marks. */
static int note_entries(struct loading *loading, uint32_t skip, const uint8_t *mapping)
{
    const struct journal_reader *reader = &loading->reader;
    const uint8_t *end = reader->body + reader->header.body_bytes;
    struct journal_entry entry;
    for (const uint8_t *at = reader->body + skip; at < end;
         at += JOURNAL_ENTRY_BYTES + entry.length) {
        uint64_t position = reader->position + JOURNAL_HEADER_BYTES + (at - reader->body);
        if (!journal_entry_load(at, end, &entry) || (entry.length > 0 && !mapping))
            return report_damage(loading, position);
        note_entry(loading->journal, &entry,
                   mapping ? mapping + position + JOURNAL_ENTRY_BYTES : NULL);
    }
    return 0;
}

static int load_checkpoint(struct loading *loading)
{
    struct journal_reader *reader = &loading->reader;
    if (open_file(loading, JOURNAL_CHECKPOINT_NAME, 0) < 0)
        return -1;
    bool sound = read_header(reader, 0) && read_body(reader);
    if (reader->newer)
        return error_set(loading->error, "%s has a newer format; run the Millrace that wrote it",
                         loading->path.text);
    if (!sound || reader->header.body_bytes < JOURNAL_BOUNDS_BYTES ||
        uuid_is_zero(reader->header.id) ||
        !journal_bounds_load(reader->body, reader->header.sequence, &loading->journal->bounds))
        return report_damage(loading, 0);
    reader->id = reader->header.id;
    return note_entries(loading, JOURNAL_BOUNDS_BYTES, NULL);
}

static int load_kept(struct loading *loading)
{
    struct journal *journal = loading->journal;
    struct journal_reader *reader = &loading->reader;
    uint64_t length = journal->bounds.kept_bytes;
    if (length > 0 && open_mapped(loading, JOURNAL_KEPT_NAME, length, &journal->kept_mapping) < 0)
        return -1;
    for (uint64_t position = 0; position < length;
         position += journal_padded_bytes(reader->header.body_bytes)) {
        if (!read_numbered(reader, position, 0))
            return report_damage(loading, position);
        if (note_entries(loading, 0, journal->kept_mapping.bytes) < 0)
            return -1;
    }
    return 0;
}

/* The last frame known to have been flushed. A witness that is missing or torn says nothing. */
static uint64_t ask_witness(const struct journal *journal, struct uuid id)
{
    struct journal_reader reader = {
        .id = id,
        .fd = disk_open(journal_path(journal, JOURNAL_WITNESS_NAME).text, DISK_EXISTING),
        .end = JOURNAL_HEADER_BYTES};
    if (reader.fd < 0)
        return 0;
    bool sound = read_header(&reader, 0);
    disk_close(reader.fd);
    return sound ? reader.header.sequence : 0;
}

static bool has_frame_after(struct journal_reader *reader, uint64_t sequence)
{
    g_autofree uint8_t *blocks = journal_new_blocks(SCAN_BYTES);
    for (uint64_t position = 0; position < reader->end; position += SCAN_BYTES) {
        size_t length = least(reader->end - position, (uint64_t)SCAN_BYTES);
        if (!read_bytes(reader, blocks, length, position))
            return false;
        struct journal_header header;
        for (size_t at = 0; at < length; at += JOURNAL_BLOCK_BYTES)
            if (journal_header_load(blocks + at, &header) == JOURNAL_SOUND &&
                uuid_equal(header.id, reader->id) && header.sequence > sequence)
                return true;
    }
    return false;
}

static int load_ring(struct loading *loading)
{
    struct journal *journal = loading->journal;
    struct journal_reader *reader = &loading->reader;
    struct journal_mapping *mapping = &journal->ring_mapping;
    if (open_mapped(loading, JOURNAL_RING_NAME, journal->bounds.ring_bytes, mapping) < 0)
        return -1;
    struct journal_place *head = &journal->head;
    for (*head = journal->bounds.tail; journal_read_next(reader, head);)
        if (note_entries(loading, 0, mapping->bytes) < 0)
            return -1;
    if (!read_numbered(reader, 0, 0))
        return report_damage(loading, 0);
    if (ask_witness(journal, reader->id) < head->sequence &&
        !has_frame_after(reader, head->sequence) && !reader->failure)
        return 0;
    bool wrapped =
        read_header(reader, JOURNAL_RING_START) && reader->header.sequence == head->sequence;
    return report_damage(loading, wrapped ? JOURNAL_RING_START : head->position);
}

/* Notes every sound frame of a file. Those from before the tail do no harm, since a generation's
 * bytes never change. Without a checkpoint the id is that of the file's first frame. */
static int salvage_file(struct loading *loading, const char *name, struct journal_mapping *mapping)
{
    struct journal_reader *reader = &loading->reader;
    int64_t size = disk_size(journal_path(loading->journal, name).text);
    if (size == 0 || (size < 0 && errno == ENOENT))
        return 0;
    if (open_mapped(loading, name, size, mapping) < 0)
        return -1;
    for (int64_t position = 0; position < size; position += JOURNAL_BLOCK_BYTES) {
        reader->failure = 0;
        if (read_header(reader, position)) {
            reader->id = reader->header.id;
            if (read_body(reader))
                note_entries(loading, 0, mapping->bytes);
        }
        if (reader->failure && reader->failure != EIO)
            return report_damage(loading, position);
        if (uuid_is_zero(reader->id))
            break;
    }
    return 0;
}

static void begin_backlogs(struct journal *journal)
{
    journal_release_backlogs(journal);
    journal->backlogs =
        g_hash_table_new_full(journal_key_hash, journal_key_equal, NULL, free_backlog);
}

/* Starts again, and takes whatever is sound on either side of the damage. */
static int salvage(struct loading *loading)
{
    struct journal *journal = loading->journal;
    journal->damage = g_strdup(loading->error->text);
    begin_backlogs(journal);
    loading->reader.failure = 0;
    loading->damaged = false;
    if ((load_checkpoint(loading) < 0 && !loading->damaged) ||
        salvage_file(loading, JOURNAL_RING_NAME, &journal->ring_mapping) < 0)
        return -1;
    return salvage_file(loading, JOURNAL_KEPT_NAME, &journal->kept_mapping);
}

static int load_files(struct loading *loading)
{
    if (load_checkpoint(loading) == 0 && load_kept(loading) == 0 && load_ring(loading) == 0) {
        loading->journal->id = loading->reader.id;
        return 0;
    }
    if (!loading->damaged)
        return -1;
    if (loading->journal->options.salvage)
        return salvage(loading);
    struct error found = *loading->error;
    return error_set(loading->error,
                     "%s; restore the data folder from a backup, or run \"millrace repair\"",
                     found.text);
}

int journal_load(struct journal *journal, struct error *error)
{
    begin_backlogs(journal);
    if (!journal->options.expected &&
        disk_size(journal_path(journal, JOURNAL_CHECKPOINT_NAME).text) < 0 && errno == ENOENT)
        return 0;
    struct loading loading = {.journal = journal, .error = error, .reader.fd = -1};
    int result = load_files(&loading);
    close_file(&loading);
    free(loading.reader.body);
    return result;
}

static void unmap(struct journal_mapping *mapping)
{
    if (mapping->bytes)
        disk_unmap(g_steal_pointer(&mapping->bytes), mapping->length);
}

void journal_release_backlogs(struct journal *journal)
{
    if (journal->backlogs)
        g_hash_table_unref(g_steal_pointer(&journal->backlogs));
    unmap(&journal->ring_mapping);
    unmap(&journal->kept_mapping);
}
