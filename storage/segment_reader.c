/* Reads the batches of a segment file through a buffer. */
#include "storage/segment_reader.h"

#include <errno.h>
#include <inttypes.h>

#include "common/memory.h"
#include "storage/batch.h"
#include "storage/disk.h"

/* Leaves room to add any offset delta. */
#define MAX_BASE_OFFSET (INT64_MAX - UINT32_MAX)

void segment_reader_start(struct segment_reader *reader, int fd, uint32_t end, uint32_t read_bytes)
{
    *reader = (struct segment_reader){.fd = fd,
                                      .end = end,
                                      .read_bytes = read_bytes,
                                      .buffer = reader->buffer,
                                      .capacity = reader->capacity};
}

static const uint8_t *fetch(struct segment_reader *reader, uint32_t position, uint64_t length)
{
    if (position + length > reader->end)
        return NULL;
    if (position >= reader->buffered_from && position + length <= reader->buffered_to)
        return reader->buffer + (position - reader->buffered_from);

    uint32_t count = least(greatest((uint32_t)length, reader->read_bytes), reader->end - position);
    if (count > reader->capacity) {
        free(reader->buffer);
        reader->buffer = memory_alloc(count);
        reader->capacity = count;
    }
    reader->buffered_from = reader->buffered_to = position;
    if ((reader->read ? reader->read(reader, reader->buffer, count, position)
                      : disk_read(reader->fd, reader->buffer, count, position)) < 0) {
        reader->failure = errno;
        return NULL;
    }
    reader->buffered_to += count;
    return reader->buffer;
}

const uint8_t *segment_reader_header(struct segment_reader *reader, uint32_t position)
{
    const uint8_t *header = fetch(reader, position, BATCH_HEADER_BYTES);
    if (!header || header[BATCH_MAGIC] != BATCH_FORMAT)
        return NULL;
    uint64_t size = batch_size(header);
    int64_t offset = batch_base_offset(header);
    bool plausible = size >= BATCH_HEADER_BYTES && position + size <= reader->end && offset >= 0 &&
                     offset <= MAX_BASE_OFFSET && batch_last_offset_delta(header) >= 0;
    return plausible ? header : NULL;
}

const uint8_t *segment_reader_batch(struct segment_reader *reader, uint32_t position)
{
    const uint8_t *header = segment_reader_header(reader, position);
    const uint8_t *batch = header ? fetch(reader, position, batch_size(header)) : NULL;
    return batch && batch_crc_matches(batch) ? batch : NULL;
}

bool segment_reader_is_blank(struct segment_reader *reader, uint32_t position)
{
    while (position < reader->end) {
        /* Preallocated space counts as a hole, so most of it is never read. */
        int64_t data = disk_skip_holes(reader->fd, position);
        if (data < 0 && errno != ENXIO) {
            reader->failure = errno;
            return false;
        }
        if (data < 0 || data >= reader->end)
            return true;
        uint32_t count = least(reader->read_bytes, reader->end - (uint32_t)data);
        const uint8_t *bytes = fetch(reader, data, count);
        if (!bytes || bytes[0] != 0 || memcmp(bytes, bytes + 1, count - 1) != 0)
            return false;
        position = data + count;
    }
    return true;
}

int segment_reader_explain(const struct segment_reader *reader, const char *path, uint32_t position,
                           int64_t offset, struct error *error)
{
    errno = reader->failure;
    if (errno)
        return error_from_errno(error, "cannot read %s at offset %" PRId64 " (byte %" PRIu32 ")",
                                path, offset, position);
    return error_set(
        error, "%s is damaged at offset %" PRId64 " (byte %" PRIu32 "); " SEGMENT_DAMAGE_ADVICE,
        path, offset, position);
}

void segment_reader_release(struct segment_reader *reader)
{
    free(reader->buffer);
    *reader = (struct segment_reader){};
}
