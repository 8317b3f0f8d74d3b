/* A block has a fixed place in a file. It starts with a CRC of the rest, which names the block by
 * its first and last marker, so that no block of an earlier index passes for it. */
#include "storage/abort_files.h"

#include <errno.h>
#include <glib.h>

#include "common/checksum.h"
#include "common/logger.h"
#include "common/memory.h"
#include "storage/marker.h"
#include "storage/segment_reader.h"

enum { BLOCKS_IN_A_FILE = 256 };

enum { BLOCK_CRC = 0, BLOCK_COUNT = 4, BLOCK_FIRST_MARKER = 8, BLOCK_LAST_MARKER = 16 };
enum { ENTRY_PRODUCER_ID = 0, ENTRY_FIRST_OFFSET = 8, ENTRY_MARKER_OFFSET = 16, ENTRY_BYTES = 24 };
enum { HEAD_BYTES = 24, BLOCK_BYTES = HEAD_BYTES + ABORTS_IN_A_BLOCK * ENTRY_BYTES };

static int64_t file_of(const struct aborts *aborts, uint32_t place)
{
    return (int64_t)((aborts->first_number + place) / BLOCKS_IN_A_FILE);
}

static struct disk_path path_of(const struct aborts *aborts, uint32_t place, const char *folder)
{
    return segment_offset_path(folder, file_of(aborts, place), ABORT_FILE_SUFFIX);
}

static uint64_t position_of(const struct aborts *aborts, uint32_t place)
{
    return (aborts->first_number + place) % BLOCKS_IN_A_FILE * BLOCK_BYTES;
}

static uint32_t crc_of(const uint8_t bytes[BLOCK_BYTES])
{
    return checksum_crc32c(bytes + BLOCK_COUNT, BLOCK_BYTES - BLOCK_COUNT);
}

static int write_block(const struct aborts *aborts, uint32_t place, const struct abort_list *list,
                       const char *path)
{
    uint8_t bytes[BLOCK_BYTES] = {};
    require(list->count <= ABORTS_IN_A_BLOCK);
    store_be32(bytes + BLOCK_COUNT, list->count);
    store_be64(bytes + BLOCK_FIRST_MARKER, aborts->blocks[place].first_marker);
    store_be64(bytes + BLOCK_LAST_MARKER, aborts->blocks[place].last_marker);
    uint8_t *entry = bytes + HEAD_BYTES;
    for (uint32_t i = 0; i < list->count; i++, entry += ENTRY_BYTES) {
        store_be64(entry + ENTRY_PRODUCER_ID, list->all[i].producer_id);
        store_be64(entry + ENTRY_FIRST_OFFSET, list->all[i].first_offset);
        store_be64(entry + ENTRY_MARKER_OFFSET, list->all[i].marker_offset);
    }
    store_be32(bytes + BLOCK_CRC, crc_of(bytes));
    int fd = disk_open(path, DISK_OR_CREATE);
    if (fd < 0)
        return -1;
    int result = disk_write(fd, bytes, sizeof bytes, position_of(aborts, place));
    disk_close(fd);
    return result;
}

static bool read_block(const struct aborts *aborts, uint32_t place, struct abort_list *list,
                       const char *path)
{
    uint8_t bytes[BLOCK_BYTES];
    int fd = disk_open(path, DISK_EXISTING);
    if (fd < 0)
        return false;
    int result = disk_read(fd, bytes, sizeof bytes, position_of(aborts, place));
    disk_close(fd);
    if (result < 0 || load_be32(bytes + BLOCK_CRC) != crc_of(bytes) ||
        load_be32(bytes + BLOCK_COUNT) > ABORTS_IN_A_BLOCK ||
        (int64_t)load_be64(bytes + BLOCK_FIRST_MARKER) != aborts->blocks[place].first_marker ||
        (int64_t)load_be64(bytes + BLOCK_LAST_MARKER) != aborts->blocks[place].last_marker)
        return false;
    const uint8_t *entry = bytes + HEAD_BYTES;
    for (uint32_t left = load_be32(bytes + BLOCK_COUNT); left > 0; left--, entry += ENTRY_BYTES)
        abort_list_add(list, (struct aborted){(int64_t)load_be64(entry + ENTRY_PRODUCER_ID),
                                              (int64_t)load_be64(entry + ENTRY_FIRST_OFFSET),
                                              (int64_t)load_be64(entry + ENTRY_MARKER_OFFSET)});
    return true;
}

int abort_files_save(const struct aborts *aborts, const char *folder, struct error *error)
{
    for (uint32_t place = aborts->filed_count; place < aborts_full_count(aborts); place++) {
        struct disk_path path = path_of(aborts, place, folder);
        if (write_block(aborts, place, &aborts->blocks[place].list, path.text) < 0)
            return error_from_errno(error, "cannot write %s", path.text);
    }
    return 0;
}

struct sweep {
    const struct aborts *aborts;
    const char *folder;
};

static void sweep_file(const char *text, void *context)
{
    const struct sweep *sweep = context;
    uint32_t count = aborts_full_count(sweep->aborts);
    struct segment_name name;
    if (segment_parse_name(text, ABORT_FILE_SUFFIX, &name) &&
        (count == 0 || name.base_offset < file_of(sweep->aborts, 0) ||
         name.base_offset > file_of(sweep->aborts, count - 1)))
        disk_remove(disk_path(sweep->folder, text).text);
}

void abort_files_sweep(const struct aborts *aborts, const char *folder)
{
    disk_list(folder, sweep_file, &(struct sweep){aborts, folder});
}

struct loading {
    const struct abort_search *search;
    struct error *error;
    int failure; /* an errno, or 0 for damage */
    struct abort_list list;

    /* For making a block anew. */
    const struct abort_block *block;
    GHashTable *open; /* of struct aborted, by the producer id that each starts with */
    struct segment_reader reader;
};

static void replay_batch(struct loading *loading, const uint8_t *batch)
{
    struct aborted begun = {batch_producer_id(batch), batch_base_offset(batch), -1};
    struct aborted *open = g_hash_table_lookup(loading->open, &begun);
    struct marker marker;
    if (!open && batch_opens_transaction(batch)) {
        g_hash_table_add(loading->open, g_memdup2(&begun, sizeof begun));
    } else if (open && marker_read(batch, &marker)) {
        open->marker_offset = batch_base_offset(batch);
        if (!marker.commit && open->marker_offset >= loading->block->first_marker &&
            loading->list.count < ABORTS_IN_A_BLOCK)
            abort_list_add(&loading->list, *open);
        g_hash_table_remove(loading->open, &begun);
    }
}

/* An entry that is not after `offset`. */
static struct segment_index_entry entry_before(const struct segment_summary *segment,
                                               int64_t offset, const char *folder)
{
    struct segment_index index = {};
    struct segment_index_entry entry = {};
    if (segment_index_map(&index, segment_path(folder, segment, SEGMENT_INDEX).text,
                          segment->saved_index))
        entry = segment_index_floor(&index, INDEX_BY_OFFSET, offset - segment->base_offset);
    segment_index_release(&index);
    return entry;
}

static int replay_segment(struct loading *loading, const struct segment_summary *segment)
{
    const char *folder = loading->search->folder;
    struct disk_path path = segment_path(folder, segment, SEGMENT_DATA);
    struct segment_index_entry entry = entry_before(segment, loading->block->lowest, folder);
    int fd = disk_open(path.text, DISK_EXISTING);
    if (fd < 0) {
        loading->failure = errno;
        return error_from_errno(loading->error, "cannot open %s", path.text);
    }
    segment_reader_start(&loading->reader, fd, segment->bytes, SEGMENT_READER_SCAN_BYTES);
    uint32_t position = entry.position;
    int64_t offset = segment->base_offset + entry.relative_offset;
    int64_t end = least(segment->next_offset, loading->block->last_marker + 1);
    while (offset < end) {
        const uint8_t *batch = segment_reader_batch(&loading->reader, position);
        if (!batch || batch_base_offset(batch) < offset)
            break;
        if (batch_base_offset(batch) < end)
            replay_batch(loading, batch);
        offset = batch_next_offset(batch);
        position += batch_size(batch);
    }
    disk_close(fd);
    loading->failure = loading->reader.failure;
    return offset < end ? segment_reader_explain(&loading->reader, path.text, position, offset,
                                                 loading->error)
                        : 0;
}

/* It may lack aborts of which retention or compaction has left no record. */
static int remake_block(struct loading *loading, const struct abort_block *block)
{
    const struct abort_search *search = loading->search;
    loading->block = block;
    loading->open = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    int result = 0;
    for (uint32_t i = 0; i < search->segment_count && result == 0; i++) {
        const struct segment_summary *segment = &search->segments[i];
        if (segment->next_offset > block->lowest && segment->base_offset <= block->last_marker)
            result = replay_segment(loading, segment);
    }
    g_hash_table_unref(loading->open);
    return result;
}

static const struct abort_list *load(const struct aborts *aborts, uint32_t place, void *context)
{
    struct loading *loading = context;
    struct disk_path path = path_of(aborts, place, loading->search->folder);
    loading->list.count = 0;
    if (read_block(aborts, place, &loading->list, path.text))
        return &loading->list;
    if (loading->search->only_reads || remake_block(loading, &aborts->blocks[place]) < 0)
        return NULL;
    /* When it cannot be saved, as on a full disk, the next search makes it again. */
    if (write_block(aborts, place, &loading->list, path.text) == 0)
        log_info("a part of %s was missing or wrong, and has been rebuilt", path.text);
    return &loading->list;
}

int abort_search_run(const struct abort_search *search, struct offset_range range,
                     struct abort_list *found, struct error *error)
{
    struct loading loading = {.search = search, .error = error};
    bool is_whole = aborts_find(&search->aborts, range, found, load, &loading);
    abort_list_release(&loading.list);
    segment_reader_release(&loading.reader);
    errno = loading.failure;
    return is_whole ? 0 : -1;
}

void abort_search_release(struct abort_search *search)
{
    aborts_release(&search->aborts);
    free(search->segments);
    *search = (struct abort_search){};
}
