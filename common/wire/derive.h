/* Turns the declarations that are included after it into straight-line code.
 *
 * Every type T of the notation has the same five functions, which take the field's options:
 * wire_default_T, wire_is_default_T, wire_read_T, wire_write_T and wire_measure_T. Those of the
 * basic types are in defaults.h, reader.h and writer.h. Here those of a struct are built from its
 * fields', and those of an array or pointer from its item's.
 */
#pragma once

#include "common/wire/defaults.h"
#include "common/wire/reader.h"
#include "common/wire/record.h"
#include "common/wire/writer.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */

#define WIRE_READER(type)                                                     \
    bool wire_read_##type(struct wire_reader *reader, wire_##type##_t *value, \
                          [[maybe_unused]] struct wire_field field)
#define WIRE_WRITER(type)                                                           \
    void wire_write_##type(struct wire_writer writer, const wire_##type##_t *value, \
                           [[maybe_unused]] struct wire_field field)
#define WIRE_MEASURER(type)                                                             \
    size_t wire_measure_##type(struct wire_writer writer, const wire_##type##_t *value, \
                               [[maybe_unused]] struct wire_field field)

#define WIRE_DERIVE_ARRAY(type)                                                                \
    WIRE_DEFAULT(type##_array, (struct type##_array){.count = field.null_by_default ? -1 : 0}, \
                 wire_length_is_default(value->count < 0, value->count, field))                \
    WIRE_INLINE WIRE_READER(type##_array)                                                      \
    {                                                                                          \
        int32_t count;                                                                         \
        if (!wire_read_length(reader, sizeof count, &count, field) ||                          \
            (count > 0 && !wire_admit_elements(reader, count)))                                \
            return false;                                                                      \
        wire_##type##_t *items =                                                               \
            count > 0 ? arena_array(reader->arena, wire_##type##_t, count) : NULL;             \
        *value = (struct type##_array){items, count};                                          \
        for (int32_t i = 0; i < count; i++)                                                    \
            if (!wire_read_##type(reader, &items[i], WIRE_PLAIN))                              \
                return wire_fail_in_item(reader, i);                                           \
        return true;                                                                           \
    }                                                                                          \
    WIRE_INLINE WIRE_WRITER(type##_array)                                                      \
    {                                                                                          \
        int32_t count = value->count < 0 ? wire_null_length(writer, field) : value->count;     \
        wire_write_length(writer, sizeof count, count);                                        \
        for (int32_t i = 0; i < count; i++)                                                    \
            wire_write_##type(writer, &value->items[i], WIRE_PLAIN);                           \
    }                                                                                          \
    WIRE_INLINE WIRE_MEASURER(type##_array)                                                    \
    {                                                                                          \
        size_t size = wire_measure_length(writer, sizeof value->count, value->count);          \
        for (int32_t i = 0; i < value->count; i++)                                             \
            size += wire_measure_##type(writer, &value->items[i], WIRE_PLAIN);                 \
        return size;                                                                           \
    }

/* On the wire a byte comes first, which is negative for null. */
#define WIRE_DERIVE_POINTER(type)                                                  \
    WIRE_DEFAULT(type##_pointer, NULL, !*value)                                    \
    WIRE_INLINE WIRE_READER(type##_pointer)                                        \
    {                                                                              \
        int8_t marker;                                                             \
        if (!wire_read_int8(reader, &marker, WIRE_PLAIN))                          \
            return false;                                                          \
        *value = marker < 0 ? NULL : arena_array(reader->arena, struct type, 1);   \
        return !*value || wire_read_##type(reader, *value, WIRE_PLAIN);            \
    }                                                                              \
    WIRE_INLINE WIRE_WRITER(type##_pointer)                                        \
    {                                                                              \
        wire_write_int8(writer, &(int8_t){*value ? 1 : -1}, WIRE_PLAIN);           \
        if (*value)                                                                \
            wire_write_##type(writer, *value, WIRE_PLAIN);                         \
    }                                                                              \
    WIRE_INLINE WIRE_MEASURER(type##_pointer)                                      \
    {                                                                              \
        return 1 + (*value ? wire_measure_##type(writer, *value, WIRE_PLAIN) : 0); \
    }

/* What a struct's functions do for each of its fields. */

#define WIRE_OPTIONS(...) ((struct wire_field){__VA_ARGS__})

#define WIRE_FIELD_DEFAULT(type, name, ...) .name = wire_default_##type(WIRE_OPTIONS(__VA_ARGS__)),

#define WIRE_FIELD_IS_DEFAULT(type, name, ...) \
    &&wire_is_default_##type(&value->name, WIRE_OPTIONS(__VA_ARGS__))

#define WIRE_FIELD_READ(type, name, ...)                            \
    {                                                               \
        const struct wire_field options = {__VA_ARGS__};            \
        if (options.tagged || !wire_field_exists(options, version)) \
            value->name = wire_default_##type(options);             \
        else if (!wire_read_##type(reader, &value->name, options))  \
            return wire_fail_in_field(reader, #name);               \
    }

/* Like Kafka, it reads a known tag's value by its type and disregards the stated size. */
#define WIRE_FIELD_READ_TAGGED(type, name, ...)                           \
    {                                                                     \
        const struct wire_field options = {__VA_ARGS__};                  \
        if (options.tagged && options.tag == tag)                         \
            return (wire_field_exists(options, reader->version)           \
                        ? wire_read_##type(reader, &value->name, options) \
                        : wire_fail(reader, "is not in this version")) || \
                   wire_fail_in_field(reader, #name);                     \
    }

#define WIRE_TAG_IS_SENT(type, name)                                 \
    (options.tagged && wire_field_exists(options, writer.version) && \
     !wire_is_default_##type(&value->name, options))

#define WIRE_FIELD_WRITE(type, name, ...)                                  \
    {                                                                      \
        const struct wire_field options = {__VA_ARGS__};                   \
        if (!options.tagged && wire_field_exists(options, writer.version)) \
            wire_write_##type(writer, &value->name, options);              \
        tags += WIRE_TAG_IS_SENT(type, name);                              \
    }

#define WIRE_FIELD_WRITE_TAGGED(type, name, ...)                                           \
    {                                                                                      \
        const struct wire_field options = {__VA_ARGS__};                                   \
        if (WIRE_TAG_IS_SENT(type, name)) {                                                \
            wire_write_varint(writer, options.tag);                                        \
            wire_write_varint(writer, wire_measure_##type(writer, &value->name, options)); \
            wire_write_##type(writer, &value->name, options);                              \
        }                                                                                  \
    }

#define WIRE_FIELD_MEASURE(type, name, ...)                                            \
    {                                                                                  \
        const struct wire_field options = {__VA_ARGS__};                               \
        size_t own = wire_measure_##type(writer, &value->name, options);               \
        if (!options.tagged && wire_field_exists(options, writer.version))             \
            size += own;                                                               \
        if (WIRE_TAG_IS_SENT(type, name)) {                                            \
            size += wire_measure_varint(options.tag) + wire_measure_varint(own) + own; \
            tags++;                                                                    \
        }                                                                              \
    }

#define WIRE_DERIVE_STRUCT(type, FIELDS)                                                      \
    struct type type##_defaults(void)                                                         \
    {                                                                                         \
        return (struct type){FIELDS(WIRE_FIELD_DEFAULT)};                                     \
    }                                                                                         \
    WIRE_DEFAULT(type, type##_defaults(), true FIELDS(WIRE_FIELD_IS_DEFAULT))                 \
    static bool wire_read_tag_of_##type(struct wire_reader *reader, void *into, uint32_t tag, \
                                        uint32_t size)                                        \
    {                                                                                         \
        struct type *value = into;                                                            \
        FIELDS(WIRE_FIELD_READ_TAGGED)                                                        \
        return wire_skip_tag(reader, value, tag, size);                                       \
    }                                                                                         \
    static inline WIRE_READER(type)                                                           \
    {                                                                                         \
        const int version = reader->version;                                                  \
        FIELDS(WIRE_FIELD_READ)                                                               \
        return wire_read_tags(reader, value, wire_read_tag_of_##type);                        \
    }                                                                                         \
    static inline WIRE_WRITER(type)                                                           \
    {                                                                                         \
        uint32_t tags = 0;                                                                    \
        FIELDS(WIRE_FIELD_WRITE)                                                              \
        wire_write_tag_count(writer, tags);                                                   \
        if (tags > 0) {                                                                       \
            FIELDS(WIRE_FIELD_WRITE_TAGGED)                                                   \
        }                                                                                     \
    }                                                                                         \
    static inline WIRE_MEASURER(type)                                                         \
    {                                                                                         \
        size_t size = 0;                                                                      \
        uint32_t tags = 0;                                                                    \
        FIELDS(WIRE_FIELD_MEASURE)                                                            \
        return size + (writer.flexible ? wire_measure_varint(tags) : 0);                      \
    }

#define WIRE_DERIVE_BODY(type)                                                     \
    static bool wire_decode_##type(struct wire_reader *reader, void *message)      \
    {                                                                              \
        return wire_read_##type(reader, message, WIRE_PLAIN);                      \
    }                                                                              \
    static void wire_encode_##type(struct wire_writer writer, const void *message) \
    {                                                                              \
        wire_write_##type(writer, message, WIRE_PLAIN);                            \
    }

#define WIRE_BODY(type) {sizeof(struct type), wire_decode_##type, wire_encode_##type}

#undef WIRE_STRUCT
#define WIRE_STRUCT(type, FIELDS)     \
    WIRE_DECLARE_STRUCT(type, FIELDS) \
    WIRE_DERIVE_STRUCT(type, FIELDS)  \
    WIRE_DERIVE_ARRAY(type)           \
    WIRE_DERIVE_POINTER(type)

#undef WIRE_API
#define WIRE_API(api, title, number, ...)                                      \
    WIRE_DERIVE_BODY(api##_request)                                            \
    WIRE_DERIVE_BODY(api##_response)                                           \
    const struct wire_api wire_##api = {.name = title,                         \
                                        .key = number,                         \
                                        .request = WIRE_BODY(api##_request),   \
                                        .response = WIRE_BODY(api##_response), \
                                        __VA_ARGS__};

#undef WIRE_RECORD
#define WIRE_RECORD(record, ...)                                                    \
    WIRE_DERIVE_BODY(record##_key)                                                  \
    WIRE_DERIVE_BODY(record##_value)                                                \
    const struct wire_record record_##record = {.name = #record,                    \
                                                .key = WIRE_BODY(record##_key),     \
                                                .value = WIRE_BODY(record##_value), \
                                                __VA_ARGS__};

/* NOLINTEND(bugprone-macro-parentheses) */

WIRE_DERIVE_ARRAY(int8)
WIRE_DERIVE_ARRAY(int16)
WIRE_DERIVE_ARRAY(int32)
WIRE_DERIVE_ARRAY(int64)
WIRE_DERIVE_ARRAY(uuid)
WIRE_DERIVE_ARRAY(string)
