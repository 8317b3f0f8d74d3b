#include "storage/records_scanner.h"

#include "common/memory.h"
#include "storage/records_cursor.h"

enum { VARINT_MAX_BYTES = 5, ATTRIBUTES_BYTES = 1, KEPT_BYTES = MIB };

struct records_scanner {
    const uint8_t *batch;
    int32_t records_left; /* negative: damaged */
    struct records_cursor cursor;
    struct decompressor *decompressor;
    uint64_t inflate_bytes_left;

    uint8_t *gathered; /* a record that came in pieces */
    size_t capacity;
};

struct records_scanner *records_scanner_new(void)
{
    struct records_scanner *scanner = memory_new(struct records_scanner);
    scanner->decompressor = decompressor_new();
    return scanner;
}

void records_scanner_free(struct records_scanner *scanner)
{
    decompressor_free(scanner->decompressor);
    free(scanner->gathered);
    free(scanner);
}

static void leave_batch(struct records_scanner *scanner)
{
    if (scanner->cursor.decompressor)
        decompressor_finish(scanner->decompressor);
    scanner->cursor = (struct records_cursor){};
    if (scanner->capacity > KEPT_BYTES) {
        free(scanner->gathered);
        scanner->gathered = NULL;
        scanner->capacity = 0;
    }
}

void records_scanner_start(struct records_scanner *scanner, const uint8_t *batch)
{
    leave_batch(scanner);
    scanner->batch = batch;
    scanner->records_left = -1;
    if (batch_size(batch) < BATCH_HEADER_BYTES || batch_codec(batch) > CODEC_ZSTD)
        return;
    scanner->records_left = batch_record_count(batch);
    /* It was within the limit when it came, but a delete horizon makes its records longer. */
    scanner->inflate_bytes_left = UINT64_MAX;
    scanner->cursor =
        batch_codec(batch) == CODEC_NONE
            ? cursor_open_plain(batch)
            : cursor_open_compressed(scanner->decompressor, batch, &scanner->inflate_bytes_left);
}

/* Moves `count` more bytes to the gathered record. Memory grows with what really comes. */
static bool gather(struct records_scanner *scanner, struct chunk *bytes, uint64_t count)
{
    struct records_cursor *cursor = &scanner->cursor;
    const size_t total = bytes->length + count;
    while (bytes->length < total) {
        if (!cursor_has_more(cursor))
            return false;
        size_t piece = least(total - bytes->length, (size_t)(cursor->end - cursor->at));
        if (bytes->length + piece > scanner->capacity) {
            scanner->capacity = least(total, 2 * (bytes->length + piece));
            scanner->gathered = memory_resize(scanner->gathered, scanner->capacity, 1);
        }
        memcpy(scanner->gathered + bytes->length, cursor->at, piece);
        cursor->at += piece;
        *bytes = (struct chunk){scanner->gathered, bytes->length + piece};
    }
    return true;
}

RECORDS_INLINE struct records_cursor cursor_over(struct chunk bytes)
{
    return (struct records_cursor){.at = bytes.data, .end = bytes.data + bytes.length};
}

static bool gather_record(struct records_scanner *scanner, struct chunk *bytes)
{
    *bytes = (struct chunk){};
    while (bytes->length < VARINT_MAX_BYTES && gather(scanner, bytes, 1)) {
        struct records_cursor start = cursor_over(*bytes);
        uint64_t length;
        if (cursor_count(&start, &length))
            return gather(scanner, bytes, length);
    }
    return false;
}

RECORDS_INLINE bool take_record(struct records_scanner *scanner, struct chunk *bytes)
{
    struct records_cursor here = {.at = scanner->cursor.at, .end = scanner->cursor.end};
    uint64_t length;
    if (rarely(!cursor_count(&here, &length) || !cursor_skip(&here, length)))
        return gather_record(scanner, bytes);
    *bytes = (struct chunk){scanner->cursor.at, here.at - scanner->cursor.at};
    scanner->cursor.at = here.at;
    return true;
}

RECORDS_INLINE bool read_field(struct records_cursor *cursor, struct chunk *field)
{
    int64_t length;
    if (!cursor_signed(cursor, VARINT_MAX_BITS, &length))
        return false;
    *field = length < 0 ? (struct chunk){} : (struct chunk){cursor->at, length};
    return length >= -1 && cursor_skip(cursor, field->length);
}

RECORDS_INLINE bool read_record(const uint8_t *batch, struct scanned_record *record)
{
    struct records_cursor cursor = cursor_over(record->bytes);
    uint64_t length, offset_delta;
    int64_t timestamp_delta;
    if (!cursor_count(&cursor, &length) || !cursor_skip(&cursor, ATTRIBUTES_BYTES) ||
        !cursor_signed(&cursor, VARLONG_MAX_BITS, &timestamp_delta))
        return false;
    record->timestamp = (int64_t)((uint64_t)batch_base_timestamp(batch) + timestamp_delta);
    record->rest = (struct chunk){cursor.at, cursor.end - cursor.at};
    if (!cursor_count(&cursor, &offset_delta))
        return false;
    record->offset = (int64_t)(batch_base_offset(batch) + offset_delta);
    return read_field(&cursor, &record->key) && read_field(&cursor, &record->value);
}

int records_scanner_next(struct records_scanner *scanner, struct scanned_record *record)
{
    if (scanner->records_left > 0) {
        scanner->records_left--;
        if (take_record(scanner, &record->bytes) && read_record(scanner->batch, record))
            return 1;
        scanner->records_left = -1;
    }
    /* A codec that has seen the end of its stream keeps its context for the next batch. */
    if (scanner->records_left == 0 && cursor_has_more(&scanner->cursor))
        scanner->records_left = -1;
    leave_batch(scanner);
    return scanner->records_left < 0 ? -1 : 0;
}
