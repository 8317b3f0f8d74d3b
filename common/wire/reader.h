/* Reads the protocol's basic types from a frame, never past its end.
 *
 * It accepts and refuses what Kafka's own decoder does, but for WIRE_MAX_ELEMENTS. A call that
 * returns false has set `problem`, and its callers add the field's path on the way up.
 */
#pragma once

#include "common/arena.h"
#include "common/bytes.h"
#include "common/error.h"
#include "common/wire/field.h"
#include "common/wire/message.h"

enum { WIRE_PATH_DEPTH = 16 };

/* A field's name, or when that is NULL a place in an array. */
struct wire_step {
    const char *name;
    int32_t index;
};

struct wire_reader {
    const uint8_t *cursor, *end;
    int version;
    bool flexible;
    int32_t elements_left;
    struct arena *arena;

    const char *problem;
    int depth;
    struct wire_step path[WIRE_PATH_DEPTH]; /* innermost first */
};

/* Starts in a version that is not flexible. Leaves `path` alone, which only a failure needs. */
static inline void wire_reader_init(struct wire_reader *reader, const uint8_t *bytes, size_t size,
                                    struct arena *arena)
{
    reader->cursor = bytes;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): null bytes have no size. */
    reader->end = bytes + size;
    reader->version = 0;
    reader->flexible = false;
    reader->elements_left = WIRE_MAX_ELEMENTS;
    reader->arena = arena;
    reader->depth = 0;
}

__attribute__((cold)) void wire_reader_add_step(struct wire_reader *reader, struct wire_step step);

/* Sets the error to "topics[2].name may not be null" or the like, and returns -1. */
__attribute__((cold)) int wire_reader_explain(const struct wire_reader *reader,
                                              struct error *error);

WIRE_INLINE bool wire_fail(struct wire_reader *reader, const char *problem)
{
    reader->problem = problem;
    return false;
}

WIRE_INLINE bool wire_fail_in_field(struct wire_reader *reader, const char *name)
{
    wire_reader_add_step(reader, (struct wire_step){.name = name});
    return false;
}

WIRE_INLINE bool wire_fail_in_item(struct wire_reader *reader, int32_t index)
{
    wire_reader_add_step(reader, (struct wire_step){.index = index});
    return false;
}

WIRE_INLINE size_t wire_remaining(const struct wire_reader *reader)
{
    return reader->end - reader->cursor;
}

WIRE_INLINE bool wire_take(struct wire_reader *reader, size_t size, const uint8_t **bytes)
{
    if (__builtin_expect(size > wire_remaining(reader), 0))
        return wire_fail(reader, "runs past the end of the frame");
    *bytes = reader->cursor;
    reader->cursor += size;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define WIRE_FIXED_READER(type, size, expression)                                         \
    WIRE_INLINE bool wire_read_##type(struct wire_reader *reader, wire_##type##_t *value, \
                                      struct wire_field field)                            \
    {                                                                                     \
        (void)field;                                                                      \
        const uint8_t *bytes;                                                             \
        if (!wire_take(reader, size, &bytes))                                             \
            return false;                                                                 \
        wire_##type##_t loaded = expression;                                              \
        *value = loaded;                                                                  \
        return true;                                                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WIRE_INLINE double wire_load_float64(const uint8_t *bytes)
{
    uint64_t bits = load_be64(bytes);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

WIRE_INLINE struct uuid wire_load_uuid(const uint8_t *bytes)
{
    struct uuid id;
    memcpy(id.bytes, bytes, sizeof id.bytes);
    return id;
}

WIRE_FIXED_READER(boolean, 1, *bytes != 0)
WIRE_FIXED_READER(int8, 1, (int8_t)*bytes)
WIRE_FIXED_READER(int16, 2, (int16_t)load_be16(bytes))
WIRE_FIXED_READER(uint16, 2, load_be16(bytes))
WIRE_FIXED_READER(int32, 4, (int32_t)load_be32(bytes))
WIRE_FIXED_READER(int64, 8, (int64_t)load_be64(bytes))
WIRE_FIXED_READER(float64, 8, wire_load_float64(bytes))
WIRE_FIXED_READER(uuid, sizeof(struct uuid), wire_load_uuid(bytes))

bool wire_read_long_varint(struct wire_reader *reader, uint32_t *value);

WIRE_INLINE bool wire_read_varint(struct wire_reader *reader, uint32_t *value)
{
    if (reader->cursor == reader->end || *reader->cursor >= 0x80)
        return wire_read_long_varint(reader, value);
    *value = *reader->cursor++;
    return true;
}

/* A length or count, which takes `width` bytes unless the version is flexible. -1 is null. */
WIRE_INLINE bool wire_read_length(struct wire_reader *reader, size_t width, int32_t *length,
                                  struct wire_field field)
{
    if (reader->flexible) {
        uint32_t one_more;
        if (!wire_read_varint(reader, &one_more))
            return false;
        *length = (int32_t)(one_more - 1);
    } else {
        const uint8_t *bytes;
        if (!wire_take(reader, width, &bytes))
            return false;
        *length = width == sizeof(int16_t) ? (int16_t)load_be16(bytes) : (int32_t)load_be32(bytes);
    }
    if (*length >= 0)
        return true;
    *length = -1;
    return wire_field_accepts_null(field, reader->version) || wire_fail(reader, "may not be null");
}

/* A length, and that many bytes. */
WIRE_INLINE bool wire_read_run(struct wire_reader *reader, size_t width, struct wire_string *value,
                               struct wire_field field)
{
    int32_t length;
    const uint8_t *bytes = NULL;
    if (!wire_read_length(reader, width, &length, field) ||
        (length >= 0 && !wire_take(reader, length, &bytes)))
        return false;
    *value = (struct wire_string){(const char *)bytes, bytes ? length : 0};
    return true;
}

WIRE_INLINE bool wire_read_string(struct wire_reader *reader, struct wire_string *value,
                                  struct wire_field field)
{
    return wire_read_run(reader, sizeof(int16_t), value, field) &&
           (value->length <= WIRE_MAX_STRING_BYTES ||
            wire_fail(reader, "is longer than 32767 bytes"));
}

WIRE_INLINE bool wire_read_bytes(struct wire_reader *reader, struct wire_string *value,
                                 struct wire_field field)
{
    return wire_read_run(reader, sizeof(int32_t), value, field);
}

WIRE_INLINE bool wire_read_records(struct wire_reader *reader, struct slice *value,
                                   struct wire_field field)
{
    struct wire_string bytes;
    if (!wire_read_bytes(reader, &bytes, field))
        return false;
    *value = (struct slice){.data = (const uint8_t *)bytes.data, .length = bytes.length, .fd = -1};
    return true;
}

/* Checks a count before anything is allocated for it. Every element takes at least a byte. */
WIRE_INLINE bool wire_admit_elements(struct wire_reader *reader, int32_t count)
{
    if ((size_t)count > wire_remaining(reader))
        return wire_fail(reader, "counts more elements than the frame has bytes left");
    if (count > reader->elements_left)
        return wire_fail(reader, "takes the message past the limit of 1000000 elements");
    reader->elements_left -= count;
    return true;
}

/* Reads the value of one tagged field into its struct, or skips its `size` bytes. */
typedef bool wire_tag_reader(struct wire_reader *reader, void *value, uint32_t tag, uint32_t size);

/* For a tag that is not declared. */
wire_tag_reader wire_skip_tag;

bool wire_read_some_tags(struct wire_reader *reader, void *value, wire_tag_reader *read_tag);

/* The tagged fields that end each struct in a flexible version. As a rule there are none. */
WIRE_INLINE bool wire_read_tags(struct wire_reader *reader, void *value, wire_tag_reader *read_tag)
{
    if (!reader->flexible)
        return true;
    if (reader->cursor == reader->end || *reader->cursor != 0)
        return wire_read_some_tags(reader, value, read_tag);
    reader->cursor++;
    return true;
}
