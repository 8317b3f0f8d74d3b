/* The options of a declared field (see message.h), as constants that the compiler folds away.
 *
 * Only code that expands declarations includes this, so its short names stay out of other files.
 */
#pragma once

#include "common/base.h"

struct wire_field {
    int16_t since;
    bool ends;
    int16_t until;
    bool nullable;
    int16_t nullable_since;
    bool null_sent_empty;
    bool tagged;
    uint32_t tag;
    bool null_by_default;
    int64_t default_value;
};

#define SINCE(version) .since = (version)
#define UNTIL(version) .ends = true, .until = (version)
#define NULLABLE .nullable = true
#define NULLABLE_SINCE(version) .nullable = true, .nullable_since = (version)
#define NULL_SENT_EMPTY .nullable = true, .null_sent_empty = true
#define TAG(number) .tagged = true, .tag = (number)
#define DEFAULT(value) .default_value = (value)
#define DEFAULT_NULL .null_by_default = true

#define VERSIONS(first, last) .min_version = (first), .max_version = (last)
#define FLEXIBLE_SINCE(version) .first_flexible_version = (version)

/* A field with no options, such as an array's item. */
#define WIRE_PLAIN ((struct wire_field){})

/* For what must vanish into its caller, where the field's options are known. */
#define WIRE_INLINE static inline __attribute__((always_inline, unused))

WIRE_INLINE bool wire_field_exists(struct wire_field field, int version)
{
    return (field.since == 0 || version >= field.since) && (!field.ends || version <= field.until);
}

WIRE_INLINE bool wire_field_accepts_null(struct wire_field field, int version)
{
    return field.nullable && version >= field.nullable_since;
}

WIRE_INLINE bool wire_field_sends_null(struct wire_field field, int version)
{
    return wire_field_accepts_null(field, version) && !field.null_sent_empty;
}
