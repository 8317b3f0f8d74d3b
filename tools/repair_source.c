/* Reading a segment with the journals' entries laid over it, and past bad sectors. */
#include "tools/repair_plan.h"

#include <errno.h>

enum { SECTOR_BYTES = 4 * KIB, TAIL_BYTES = 64 * KIB, UNREADABLE = 0xff };

struct piece {
    const uint8_t *bytes;
    uint32_t position, length;
};

static void note_piece(void *context, int64_t segment_offset, uint32_t position,
                       const uint8_t *bytes, uint32_t length)
{
    struct repair_source *source = context;
    if (segment_offset != source->file.name.base_offset ||
        (uint64_t)position + length > SEGMENT_MAX_BYTES)
        return;
    g_array_append_vals(source->pieces, &(struct piece){bytes, position, length}, 1);
    source->reader.end = greatest(source->reader.end, position + length);
}

static int read_sectors(struct repair_source *source, uint8_t *into, uint64_t from, uint64_t to)
{
    for (uint64_t position = from, end; position < to; position = end) {
        end = least(position - position % SECTOR_BYTES + SECTOR_BYTES, to);
        if (disk_read(source->reader.fd, into + (position - from), end - position, position) == 0)
            continue;
        if (errno != EIO)
            return -1;
        memset(into + (position - from), UNREADABLE, end - position);
        source->has_bad_sectors = true;
    }
    return 0;
}

int repair_source_read(struct repair_source *source, void *into, size_t length, uint64_t position)
{
    uint64_t end = position + length;
    uint64_t stored_end = greatest(position, least(end, (uint64_t)source->file.bytes));
    memset((uint8_t *)into + (stored_end - position), 0, end - stored_end);
    if (disk_read(source->reader.fd, into, stored_end - position, position) < 0 &&
        read_sectors(source, into, position, stored_end) < 0)
        return -1;
    for (guint i = 0; i < source->pieces->len; i++) {
        const struct piece *piece = &g_array_index(source->pieces, struct piece, i);
        uint64_t from = greatest(position, (uint64_t)piece->position);
        uint64_t to = least(end, (uint64_t)piece->position + piece->length);
        if (from < to)
            memcpy((uint8_t *)into + (from - position), piece->bytes + (from - piece->position),
                   to - from);
    }
    return 0;
}

static int read_for(struct segment_reader *reader, void *into, size_t length, uint64_t position)
{
    return repair_source_read(container_of(reader, struct repair_source, reader), into, length,
                              position);
}

int repair_source_open(struct repair_source *source, const struct repair_partition *partition,
                       struct found_file file, struct error *error)
{
    *source = (struct repair_source){
        .file = file, .path = segment_named_path(partition->path, file.name, SEGMENT_DATA)};
    int fd = disk_open(source->path.text, DISK_EXISTING);
    if (fd < 0)
        return error_from_errno(error, "cannot open %s", source->path.text);
    disk_forget_unwritten(fd);
    segment_reader_start(&source->reader, fd, file.bytes, SEGMENT_READER_SCAN_BYTES);
    source->reader.read = read_for;
    source->pieces = g_array_new(false, false, sizeof(struct piece));
    for (int i = 0; file.name.generation == 0 && partition->journals[i]; i++)
        journal_visit(partition->journals[i], partition->key, note_piece, source, &(int64_t){});
    return 0;
}

int64_t repair_source_data_end(struct repair_source *source)
{
    uint8_t bytes[TAIL_BYTES];
    uint32_t end = source->reader.end;
    for (uint32_t from = end; end == from && end > 0;) {
        from -= least(from, (uint32_t)TAIL_BYTES);
        if (repair_source_read(source, bytes, end - from, from) < 0)
            return -1;
        while (end > from && bytes[end - 1 - from] == 0)
            end--;
    }
    return end;
}

void repair_source_close(struct repair_source *source)
{
    disk_close(source->reader.fd);
    segment_reader_release(&source->reader);
    g_array_unref(source->pieces);
}
