/* Expands the declarations into tables, and prints values by them. */
#include "tests/unit/common/wire/reflection.h"

#include <glib.h>

enum { MOST_MESSAGES = 256 };

static struct reflected_message messages[MOST_MESSAGES + 1];

static void add_message(struct reflected_message message)
{
    static int count;
    require(count < MOST_MESSAGES);
    messages[count++] = message;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define SHAPE(type, ...)                                                                        \
    [[maybe_unused]] static const struct shape shape_##type = {.size = sizeof(wire_##type##_t), \
                                                               __VA_ARGS__};

#define SHAPE_AND_ARRAY(type, ...) \
    SHAPE(type, __VA_ARGS__)       \
    SHAPE(type##_array, .kind = SHAPE_ARRAY, .item = &shape_##type)

#define SHAPE_FIELD(type, name, ...) {#name, &shape_##type, offsetof(owner, name), {__VA_ARGS__}},

#undef WIRE_STRUCT
#define WIRE_STRUCT(type, FIELDS)                                                                  \
    WIRE_DECLARE_STRUCT(type, FIELDS)                                                              \
    static void reset_##type(void *value)                                                          \
    {                                                                                              \
        *(struct type *)value = type##_defaults();                                                 \
    }                                                                                              \
    static const struct shape_field *fields_of_##type(void)                                        \
    {                                                                                              \
        typedef struct type owner;                                                                 \
        static const struct shape_field fields[] = {FIELDS(SHAPE_FIELD){}};                        \
        return fields;                                                                             \
    }                                                                                              \
    SHAPE_AND_ARRAY(type, .kind = SHAPE_STRUCT, .fields = fields_of_##type, .reset = reset_##type) \
    SHAPE(type##_pointer, .kind = SHAPE_POINTER, .item = &shape_##type)

#undef WIRE_API
#define WIRE_API(api, ...)                                                                    \
    extern const struct wire_api wire_##api;                                                  \
    __attribute__((constructor)) static void add_##api(void)                                  \
    {                                                                                         \
        add_message((struct reflected_message){&wire_##api, true, &shape_##api##_request});   \
        add_message((struct reflected_message){&wire_##api, false, &shape_##api##_response}); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

SHAPE_AND_ARRAY(boolean, .kind = SHAPE_BOOLEAN)
SHAPE_AND_ARRAY(int8, .kind = SHAPE_SIGNED)
SHAPE_AND_ARRAY(int16, .kind = SHAPE_SIGNED)
SHAPE_AND_ARRAY(uint16, .kind = SHAPE_UNSIGNED)
SHAPE_AND_ARRAY(int32, .kind = SHAPE_SIGNED)
SHAPE_AND_ARRAY(int64, .kind = SHAPE_SIGNED)
SHAPE_AND_ARRAY(float64, .kind = SHAPE_UNSIGNED)
SHAPE_AND_ARRAY(uuid, .kind = SHAPE_UUID)
SHAPE_AND_ARRAY(string, .kind = SHAPE_STRING)
SHAPE_AND_ARRAY(bytes, .kind = SHAPE_STRING)
SHAPE_AND_ARRAY(records, .kind = SHAPE_RECORDS)

#include "common/wire/apis.h"

const struct reflected_message *reflection_messages(void)
{
    return messages;
}

json_t *reflection_hex(const void *bytes, size_t size)
{
    if (!bytes)
        return json_null();
    static const char digits[] = "0123456789abcdef";
    char *text = g_malloc(2 * size + 1);
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        text[2 * i] = digits[byte >> 4];
        text[2 * i + 1] = digits[byte & 0xf];
    }
    json_t *string = json_stringn(text, 2 * size);
    g_free(text);
    return string;
}

static json_t *integer_to_json(const struct shape *shape, const void *value)
{
    uint64_t bits = 0;
    memcpy(&bits, value, shape->size);
    size_t unused_bits = 8 * (sizeof bits - shape->size);
    bits = le64toh(bits);
    if (shape->kind == SHAPE_UNSIGNED)
        return json_integer((int64_t)bits);
    return json_integer((int64_t)(bits << unused_bits) >> unused_bits);
}

static json_t *struct_to_json(const struct shape *shape, const uint8_t *value)
{
    json_t *object = json_object();
    for (const struct shape_field *field = shape->fields(); field->name; field++)
        json_object_set_new(object, field->name,
                            reflection_to_json(field->shape, value + field->offset));
    return object;
}

static json_t *array_to_json(const struct shape *item, const struct any_array *array)
{
    if (array->count == -1)
        return json_null();
    json_t *list = json_array();
    for (int32_t i = 0; i < array->count; i++)
        json_array_append_new(list, reflection_to_json(item, array->items + i * item->size));
    return list;
}

json_t *reflection_to_json(const struct shape *shape, const void *value)
{
    const struct wire_string *string = value;
    const struct slice *records = value;
    const void *const *pointer = value;
    switch (shape->kind) {
    case SHAPE_BOOLEAN:
        return json_boolean(*(const bool *)value);
    case SHAPE_UUID:
        return reflection_hex(value, shape->size);
    case SHAPE_STRING:
        return reflection_hex(string->data, string->length);
    case SHAPE_RECORDS:
        return reflection_hex(records->data, records->length);
    case SHAPE_STRUCT:
        return struct_to_json(shape, value);
    case SHAPE_ARRAY:
        return array_to_json(shape->item, value);
    case SHAPE_POINTER:
        return *pointer ? reflection_to_json(shape->item, *pointer) : json_null();
    default:
        return integer_to_json(shape, value);
    }
}

json_t *reflection_defaults(const struct shape *shape)
{
    void *value = g_malloc(shape->size);
    shape->reset(value);
    json_t *object = reflection_to_json(shape, value);
    g_free(value);
    for (const struct shape_field *field = shape->fields(); field->name; field++) {
        const struct shape *inner = field->shape->item ? field->shape->item : field->shape;
        if (inner->kind == SHAPE_STRUCT)
            json_object_set_new(object, field->name,
                                json_pack("[Oo]", json_object_get(object, field->name),
                                          reflection_defaults(inner)));
    }
    return object;
}
