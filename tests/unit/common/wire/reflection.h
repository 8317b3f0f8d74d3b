/* The declared messages as tables, so that tests can walk any of them without naming it. */
#pragma once

#include <jansson.h>

#include "common/wire/field.h"
#include "common/wire/frame.h"

enum shape_kind {
    SHAPE_BOOLEAN,
    SHAPE_SIGNED,
    SHAPE_UNSIGNED, /* also the bits of a float64 */
    SHAPE_UUID,
    SHAPE_STRING,
    SHAPE_RECORDS,
    SHAPE_STRUCT,
    SHAPE_ARRAY,
    SHAPE_POINTER,
};

struct shape_field {
    const char *name;
    const struct shape *shape;
    size_t offset;
    struct wire_field options;
};

struct shape {
    enum shape_kind kind;
    size_t size;
    const struct shape *item;                  /* of an array or pointer */
    const struct shape_field *(*fields)(void); /* of a struct, up to one with no name */
    void (*reset)(void *value);                /* gives a struct its defaults */
};

/* The layout that every array type has. */
struct __attribute__((may_alias)) any_array {
    uint8_t *items;
    int32_t count;
};

/* The request or the response of an API. */
struct reflected_message {
    const struct wire_api *api;
    bool is_request;
    const struct shape *shape;
};

/* Every declared message, up to one with no API. */
const struct reflected_message *reflection_messages(void);

/* An object by field name. Strings, records and ids are in hex. */
json_t *reflection_to_json(const struct shape *shape, const void *value);

/* A struct's defaults. A field that holds other structs is [its own default, their defaults]. */
json_t *reflection_defaults(const struct shape *shape);

json_t *reflection_hex(const void *bytes, size_t size);
