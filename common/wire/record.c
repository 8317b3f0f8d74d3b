#include "common/wire/record.h"

#include "common/wire/reader.h"
#include "common/wire/writer.h"

void wire_encode_key(struct output *output, const struct wire_record *record, const void *key)
{
    struct wire_writer writer = {.output = output};
    wire_write_int16(writer, &record->key_type, WIRE_PLAIN);
    record->key.encode(writer, key);
}

void wire_encode_value(struct output *output, const struct wire_record *record, const void *value)
{
    struct wire_writer writer = {output, record->version,
                                 record->version >= record->first_flexible_version};
    wire_write_int16(writer, &record->version, WIRE_PLAIN);
    record->value.encode(writer, value);
}

int wire_key_type(struct wire_string key)
{
    return key.length >= (int32_t)sizeof(int16_t) ? load_be16((const uint8_t *)key.data) : -1;
}

static void *decode(struct wire_string bytes, const struct wire_record *record, bool is_value,
                    struct arena *arena, struct error *error)
{
    const struct wire_type *type = is_value ? &record->value : &record->key;
    struct wire_reader reader;
    wire_reader_init(&reader, (const uint8_t *)bytes.data, bytes.length, arena);
    /* The broker wrote it, and must be able to read whatever it wrote. */
    reader.elements_left = INT32_MAX;
    void *decoded = arena_alloc(arena, type->size);
    int16_t prefix;
    if (wire_read_int16(&reader, &prefix, WIRE_PLAIN)) {
        if (is_value && (prefix < 0 || prefix > record->version)) {
            error_set(error, "version %d of the %s value is unknown", prefix, record->name);
            return NULL;
        }
        reader.version = is_value ? prefix : 0;
        reader.flexible = is_value && prefix >= record->first_flexible_version;
        if (type->decode(&reader, decoded))
            return decoded;
    }
    wire_reader_explain(&reader, error);
    error_wrap(error, "malformed %s %s", record->name, is_value ? "value" : "key");
    return NULL;
}

void *wire_decode_key(struct wire_string bytes, const struct wire_record *record,
                      struct arena *arena, struct error *error)
{
    return decode(bytes, record, false, arena, error);
}

void *wire_decode_value(struct wire_string bytes, const struct wire_record *record,
                        struct arena *arena, struct error *error)
{
    return decode(bytes, record, true, arena, error);
}
