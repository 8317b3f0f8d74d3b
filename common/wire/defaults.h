/* The default of a field of each basic type, and whether a value is at it. */
#pragma once

#include "common/wire/field.h"
#include "common/wire/message.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define WIRE_DEFAULT(type, initial, matches)                                                       \
    WIRE_INLINE wire_##type##_t wire_default_##type(struct wire_field field)                       \
    {                                                                                              \
        (void)field;                                                                               \
        return initial;                                                                            \
    }                                                                                              \
    WIRE_INLINE bool wire_is_default_##type(const wire_##type##_t *value, struct wire_field field) \
    {                                                                                              \
        (void)field;                                                                               \
        return matches;                                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define WIRE_NUMBER_DEFAULT(type) \
    WIRE_DEFAULT(type, field.default_value, *value == field.default_value)

/* For what has a length. A null that would be sent as empty counts as empty. */
WIRE_INLINE bool wire_length_is_default(bool null, int64_t length, struct wire_field field)
{
    if (null)
        return field.null_by_default || !field.nullable;
    return length == 0 && !field.null_by_default;
}

#define WIRE_RUN_DEFAULT(type)                                              \
    WIRE_DEFAULT(type, wire_string_from(field.null_by_default ? NULL : ""), \
                 wire_length_is_default(!value->data, value->length, field))

WIRE_NUMBER_DEFAULT(boolean)
WIRE_NUMBER_DEFAULT(int8)
WIRE_NUMBER_DEFAULT(int16)
WIRE_NUMBER_DEFAULT(uint16)
WIRE_NUMBER_DEFAULT(int32)
WIRE_NUMBER_DEFAULT(int64)
WIRE_NUMBER_DEFAULT(float64)
WIRE_RUN_DEFAULT(string)
WIRE_RUN_DEFAULT(bytes)
WIRE_DEFAULT(uuid, (struct uuid){}, uuid_is_zero(*value))
WIRE_DEFAULT(records, (struct slice){.fd = -1}, !value->data)
