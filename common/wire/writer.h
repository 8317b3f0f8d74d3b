/* Writes the protocol's basic types to an output, and measures what it would write.
 *
 * Nothing here fails. Measuring serves tagged fields, whose size goes before their value.
 */
#pragma once

#include "common/bytes.h"
#include "common/output.h"
#include "common/wire/field.h"
#include "common/wire/message.h"

/* Passed by value, so that it stays in registers while bytes are stored. */
struct wire_writer {
    struct output *output;
    int version;
    bool flexible;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define WIRE_FIXED_WRITER(type, size, statement)                                                  \
    WIRE_INLINE void wire_write_##type(struct wire_writer writer, const wire_##type##_t *value,   \
                                       struct wire_field field)                                   \
    {                                                                                             \
        (void)field;                                                                              \
        uint8_t *bytes = output_extend(writer.output, size);                                      \
        statement;                                                                                \
    }                                                                                             \
    WIRE_INLINE size_t wire_measure_##type(struct wire_writer writer,                             \
                                           const wire_##type##_t *value, struct wire_field field) \
    {                                                                                             \
        (void)writer, (void)value, (void)field;                                                   \
        return size;                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WIRE_INLINE void wire_store_float64(uint8_t *bytes, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    store_be64(bytes, bits);
}

WIRE_FIXED_WRITER(boolean, 1, *bytes = *value)
WIRE_FIXED_WRITER(int8, 1, *bytes = *value)
WIRE_FIXED_WRITER(int16, 2, store_be16(bytes, *value))
WIRE_FIXED_WRITER(uint16, 2, store_be16(bytes, *value))
WIRE_FIXED_WRITER(int32, 4, store_be32(bytes, *value))
WIRE_FIXED_WRITER(int64, 8, store_be64(bytes, *value))
WIRE_FIXED_WRITER(float64, 8, wire_store_float64(bytes, *value))
WIRE_FIXED_WRITER(uuid, sizeof(struct uuid), memcpy(bytes, value, sizeof *value))

WIRE_INLINE size_t wire_measure_varint(uint32_t value)
{
    size_t size = 1;
    for (; value >= 0x80; value >>= 7)
        size++;
    return size;
}

static inline void wire_write_varint(struct wire_writer writer, uint32_t value)
{
    uint8_t *bytes = output_extend(writer.output, wire_measure_varint(value));
    for (; value >= 0x80; value >>= 7)
        *bytes++ = value | 0x80;
    *bytes = value;
}

/* A length or count, which takes `width` bytes unless the version is flexible. -1 is null. */
WIRE_INLINE void wire_write_length(struct wire_writer writer, size_t width, int32_t length)
{
    if (writer.flexible)
        wire_write_varint(writer, (uint32_t)length + 1);
    else if (width == sizeof(int16_t))
        store_be16(output_extend(writer.output, width), length);
    else
        store_be32(output_extend(writer.output, width), length);
}

WIRE_INLINE size_t wire_measure_length(struct wire_writer writer, size_t width, int32_t length)
{
    return writer.flexible ? wire_measure_varint((uint32_t)length + 1) : width;
}

/* The length that stands for null: where the field may not be null, it goes as empty. */
WIRE_INLINE int32_t wire_null_length(struct wire_writer writer, struct wire_field field)
{
    return wire_field_sends_null(field, writer.version) ? -1 : 0;
}

/* A length, and that many bytes. */
WIRE_INLINE void wire_write_run(struct wire_writer writer, size_t width, struct wire_string run,
                                struct wire_field field)
{
    wire_write_length(writer, width, run.data ? run.length : wire_null_length(writer, field));
    if (run.data && run.length > 0)
        memcpy(output_extend(writer.output, run.length), run.data, run.length);
}

WIRE_INLINE size_t wire_measure_run(struct wire_writer writer, size_t width, struct wire_string run)
{
    int32_t length = run.data ? run.length : 0;
    return wire_measure_length(writer, width, length) + length;
}

/* A message that quotes a client's longest string is too long itself, and must still be sent. */
static inline struct wire_string wire_fit_string(struct wire_string string)
{
    if (string.data && string.length > WIRE_MAX_STRING_BYTES) {
        string.length = WIRE_MAX_STRING_BYTES;
        while (string.length > 0 && (string.data[string.length] & 0xc0) == 0x80)
            string.length--; /* a UTF-8 character goes on here */
    }
    return string;
}

WIRE_INLINE void wire_write_string(struct wire_writer writer, const struct wire_string *value,
                                   struct wire_field field)
{
    wire_write_run(writer, sizeof(int16_t), wire_fit_string(*value), field);
}

WIRE_INLINE size_t wire_measure_string(struct wire_writer writer, const struct wire_string *value,
                                       struct wire_field field)
{
    (void)field;
    return wire_measure_run(writer, sizeof(int16_t), wire_fit_string(*value));
}

WIRE_INLINE void wire_write_bytes(struct wire_writer writer, const struct wire_string *value,
                                  struct wire_field field)
{
    wire_write_run(writer, sizeof(int32_t), *value, field);
}

WIRE_INLINE size_t wire_measure_bytes(struct wire_writer writer, const struct wire_string *value,
                                      struct wire_field field)
{
    (void)field;
    return wire_measure_run(writer, sizeof(int32_t), *value);
}

WIRE_INLINE struct wire_string wire_records_as_bytes(const struct slice *records)
{
    return (struct wire_string){(const char *)records->data, (int32_t)records->length};
}

WIRE_INLINE void wire_write_records(struct wire_writer writer, const struct slice *value,
                                    struct wire_field field)
{
    if (value->owner) {
        wire_write_length(writer, sizeof(int32_t), (int32_t)value->length);
        output_add_slice(writer.output, value);
    } else {
        wire_write_run(writer, sizeof(int32_t), wire_records_as_bytes(value), field);
    }
}

WIRE_INLINE size_t wire_measure_records(struct wire_writer writer, const struct slice *value,
                                        struct wire_field field)
{
    (void)field;
    return wire_measure_run(writer, sizeof(int32_t), wire_records_as_bytes(value));
}

/* How many tagged fields end a struct. Only flexible versions say. */
WIRE_INLINE void wire_write_tag_count(struct wire_writer writer, uint32_t count)
{
    if (writer.flexible)
        wire_write_varint(writer, count);
}
