/* How a Kafka message is declared, and the C types that follow from a declaration.
 *
 * A struct is a list of fields in wire order, each FIELD(type, name, options...):
 *
 *     #define PET_REQUEST(FIELD)                           \
 *         FIELD(string, name, NULLABLE)                    \
 *         FIELD(int32, legs, SINCE(2), DEFAULT(4))         \
 *         FIELD(string_array, tricks, SINCE(3), TAG(0))
 *     WIRE_STRUCT(pet_request, PET_REQUEST)
 *
 * That gives `struct pet_request`, and pet_request_defaults(), which returns one with every field
 * at its default. WIRE_API then joins NAME_request and NAME_response as `wire_NAME`. A new API is
 * one such header, and a line each in apis.h and apis.c.
 *
 * Types: boolean, int8, int16, uint16, int32, int64, float64, uuid, string, bytes, records, or a
 * struct declared before. TYPE_array is a list of them; STRUCT_pointer is a struct that may be
 * null.
 *
 *     SINCE(v), UNTIL(v)   The first and last version that has the field. Other versions do not
 *                          send it, and decode it as its default.
 *     DEFAULT(n)           Of an integer or boolean. Otherwise a default is zero or empty.
 *     DEFAULT_NULL
 *     NULLABLE             Where a field may not be null, decoding refuses null, and encoding
 *     NULLABLE_SINCE(v)    sends it as empty.
 *     NULL_SENT_EMPTY      Null is accepted but never sent.
 *     TAG(n)               A tagged field, left out when at its default. List them by rising tag.
 */
#pragma once

#include <string.h>

#include "common/slice.h"
#include "common/uuid.h"

enum {
    /* Decoding refuses a longer string, and encoding cuts it at a character's boundary. */
    WIRE_MAX_STRING_BYTES = INT16_MAX,
    /* Decoding refuses a message with more array items and tagged fields than this, in all. */
    WIRE_MAX_ELEMENTS = 1000000,
};

/* As a first flexible version. */
enum { WIRE_NEVER_FLEXIBLE = INT16_MAX };

/* A string or a run of bytes, with no terminator. Null when `data` is NULL. */
struct wire_string {
    const char *data;
    int32_t length;
};

/* NULL gives the null string. */
static inline struct wire_string wire_string_from(const char *text)
{
    return (struct wire_string){text, text ? (int32_t)strlen(text) : 0};
}

/* Null equals only null. */
static inline bool wire_string_equal(struct wire_string a, struct wire_string b)
{
    if (!a.data || !b.data)
        return a.data == b.data;
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

/* The byte order of two `struct wire_string`, for qsort or a tree. Null counts as empty. */
static inline int wire_string_order(const void *first, const void *second)
{
    const struct wire_string *a = first, *b = second;
    int32_t shared = least(a->length, b->length);
    int order = shared > 0 ? memcmp(a->data, b->data, shared) : 0;
    return order ? order : a->length - b->length;
}

/* The arguments of a "%.*s". */
#define WIRE_STRING_ARGUMENTS(string) (int)(string).length, ((string).data ? (string).data : "")

struct wire_reader;
struct wire_writer;

/* A request or response body. The calls in frame.h use it. */
struct wire_type {
    size_t size; /* of its struct */
    bool (*decode)(struct wire_reader *reader, void *message);
    void (*encode)(struct wire_writer writer, const void *message);
};

struct wire_api {
    const char *name;
    int16_t key;
    int16_t min_version, max_version;
    int16_t first_flexible_version;
    struct wire_type request, response;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */

/* Gives a type of the notation its C type, and an array type, which is null when `count` is -1. */
#define WIRE_DECLARE_TYPE(type, c_type) \
    typedef c_type wire_##type##_t;     \
    typedef struct type##_array {       \
        c_type *items;                  \
        int32_t count;                  \
    } wire_##type##_array_t;

#define WIRE_MEMBER(type, name, ...) wire_##type##_t name;

#define WIRE_DECLARE_STRUCT(name, FIELDS)         \
    struct name {                                 \
        FIELDS(WIRE_MEMBER)                       \
    };                                            \
    WIRE_DECLARE_TYPE(name, struct name)          \
    typedef struct name *wire_##name##_pointer_t; \
    struct name name##_defaults(void);

/* NOLINTEND(bugprone-macro-parentheses) */

/* derive.h redefines these two, to turn the same declarations into code. */
#define WIRE_STRUCT(name, FIELDS) WIRE_DECLARE_STRUCT(name, FIELDS)
#define WIRE_API(api, ...) extern const struct wire_api wire_##api;

WIRE_DECLARE_TYPE(boolean, bool)
WIRE_DECLARE_TYPE(int8, int8_t)
WIRE_DECLARE_TYPE(int16, int16_t)
WIRE_DECLARE_TYPE(uint16, uint16_t)
WIRE_DECLARE_TYPE(int32, int32_t)
WIRE_DECLARE_TYPE(int64, int64_t)
WIRE_DECLARE_TYPE(float64, double)
WIRE_DECLARE_TYPE(uuid, struct uuid)
WIRE_DECLARE_TYPE(string, struct wire_string)
WIRE_DECLARE_TYPE(bytes, struct wire_string)

/* Null when `data` is NULL. Decoded records point into the frame and have no owner. Encoding adds
 * records that have an owner by reference, and copies the others. */
WIRE_DECLARE_TYPE(records, struct slice)
