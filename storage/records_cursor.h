/* Reading the records of a batch one after another, whether they lie in place or come in chunks
 * from a decompressor.
 *
 * All of it is inlined. Where the decompressor is a constant NULL, the compiler drops the refills
 * and keeps the cursor in registers.
 */
#pragma once

#include "storage/compression.h"

#define RECORDS_INLINE static inline __attribute__((always_inline))
#define rarely(condition) __builtin_expect(!!(condition), 0)

enum { VARINT_MAX_BITS = 35, VARLONG_MAX_BITS = 70 };

struct records_cursor {
    const uint8_t *at, *end; /* the unread part of the chunk */
    uint64_t origin;         /* added to `at`, it gives a position that runs on across chunks */
    struct decompressor *decompressor;
};

/* What a broker needs to know of a record. */
struct record_outline {
    uint64_t length; /* of what follows that field */
    int64_t timestamp_delta;
    int64_t offset_delta;
    bool has_key;
};

RECORDS_INLINE struct records_cursor cursor_open_plain(const uint8_t *batch)
{
    return (struct records_cursor){.at = batch + BATCH_HEADER_BYTES,
                                   .end = batch + batch_size(batch)};
}

/* The caller ends with decompressor_finish. */
RECORDS_INLINE struct records_cursor cursor_open_compressed(struct decompressor *decompressor,
                                                            const uint8_t *batch,
                                                            uint64_t *bytes_left)
{
    struct chunk payload = {batch + BATCH_HEADER_BYTES, batch_size(batch) - BATCH_HEADER_BYTES};
    decompressor_start(decompressor, batch_codec(batch), payload, bytes_left);
    return (struct records_cursor){.at = batch, .end = batch, .decompressor = decompressor};
}

RECORDS_INLINE uint64_t cursor_position(const struct records_cursor *cursor)
{
    return cursor->origin + (uintptr_t)cursor->at;
}

/* Leaves this chunk for the next. False when there is none. */
RECORDS_INLINE bool cursor_refill(struct records_cursor *cursor)
{
    if (!cursor->decompressor)
        return false;
    struct chunk chunk = decompressor_next(cursor->decompressor);
    cursor->origin += (uintptr_t)cursor->end - (uintptr_t)chunk.data;
    cursor->at = chunk.data;
    cursor->end = chunk.data + chunk.length;
    return chunk.length > 0;
}

RECORDS_INLINE bool cursor_has_more(struct records_cursor *cursor)
{
    return !rarely(cursor->at == cursor->end) || cursor_refill(cursor);
}

RECORDS_INLINE bool cursor_skip(struct records_cursor *cursor, uint64_t count)
{
    while (rarely(count > (uint64_t)(cursor->end - cursor->at))) {
        count -= cursor->end - cursor->at;
        if (!cursor_refill(cursor))
            return false;
    }
    cursor->at += count;
    return true;
}

/* A varint as it is stored, with its sign in the lowest bit. Nearly all take one byte or two. */
RECORDS_INLINE bool cursor_zigzag(struct records_cursor *cursor, int max_bits, uint64_t *value)
{
    if (!cursor_has_more(cursor))
        return false;
    *value = *cursor->at++;
    if (*value < 0x80)
        return true;

    if (!cursor_has_more(cursor))
        return false;
    uint64_t byte = *cursor->at++;
    *value += (byte << 7) - 0x80;
    for (int shift = 14; rarely(byte >= 0x80); shift += 7) {
        if (shift == max_bits || !cursor_has_more(cursor))
            return false;
        byte = *cursor->at++;
        *value += (byte - 1) << shift; /* the 1 takes away the last byte's top bit */
    }
    return true;
}

RECORDS_INLINE bool cursor_signed(struct records_cursor *cursor, int max_bits, int64_t *value)
{
    uint64_t zigzag;
    if (!cursor_zigzag(cursor, max_bits, &zigzag))
        return false;
    *value = (int64_t)((zigzag >> 1) ^ -(zigzag & 1));
    return true;
}

/* A 32-bit varint that may not be negative. */
RECORDS_INLINE bool cursor_count(struct records_cursor *cursor, uint64_t *count)
{
    const uint64_t allowed_bits = (uint64_t)INT32_MAX << 1;
    if (!cursor_zigzag(cursor, VARINT_MAX_BITS, count) || rarely(*count & ~allowed_bits))
        return false;
    *count >>= 1;
    return true;
}

/* Passes over a length and that many bytes, or over the -1 that stands for null. */
RECORDS_INLINE bool cursor_skip_field(struct records_cursor *cursor, bool *present)
{
    uint64_t zigzag;
    if (!cursor_zigzag(cursor, VARINT_MAX_BITS, &zigzag))
        return false;
    *present = !(zigzag & 1);
    return *present ? cursor_skip(cursor, zigzag >> 1) : zigzag == 1;
}

/* False when the record is malformed or cut short, or the decompressor stopped. */
RECORDS_INLINE bool cursor_record(struct records_cursor *cursor, struct record_outline *record)
{
    enum { ATTRIBUTES_BYTES = 1 };
    uint64_t length, offset_delta, header_count;
    bool present;

    if (!cursor_count(cursor, &length))
        return false;
    uint64_t record_end = cursor_position(cursor) + length;
    if (rarely(!cursor_skip(cursor, ATTRIBUTES_BYTES) ||
               !cursor_signed(cursor, VARLONG_MAX_BITS, &record->timestamp_delta) ||
               !cursor_count(cursor, &offset_delta) ||
               !cursor_skip_field(cursor, &record->has_key) ||
               !cursor_skip_field(cursor, &present) || !cursor_count(cursor, &header_count)))
        return false;
    record->length = length;
    record->offset_delta = (int64_t)offset_delta;

    for (; rarely(header_count > 0); header_count--) {
        if (!cursor_skip_field(cursor, &present) || !present ||
            !cursor_skip_field(cursor, &present))
            return false;
    }
    return cursor_position(cursor) == record_end;
}
