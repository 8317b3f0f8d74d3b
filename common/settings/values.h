/* The values that the broker's file, its overrides and requests gave, with where each came from. */
#pragma once

#include <glib.h>

#include "common/settings/table.h"
#include "common/settings/topic_config.h"

/* A longer wait is as good as none, and would overflow as a deadline in nanoseconds. */
#define CENTURY_MS (INT64_C(100) * 365 * 24 * HOUR_MS)

struct setting_values {
    /* By source, from keys to the struct setting_value of those that are set and sound. A topic's
     * values are under the broker's key where there is one. NULL: none. */
    GHashTable *by_key[CONFIG_SOURCE_DEFAULT];
    struct arena *arena;
    struct settings_report *report; /* only while they are loaded */
};

/* Reads the file, if any, and the overrides. Reports each that is wrong by itself, and notes those
 * that change nothing. */
struct setting_values *values_read(const char *path, const char *const *overrides,
                                   int override_count, struct arena *arena,
                                   struct settings_report *report);
void values_free(struct setting_values *values);

/* Makes `values` the same as `base`, but for what `source` gives. They are to be freed even after a
 * failure. The last of a repeated name wins. */
int values_derive(struct setting_values *values, const struct setting_values *base,
                  enum config_source source, const struct topic_override *overrides, int count,
                  struct arena *arena, struct error *error);

/* What one source gives for this very key, or NULL. */
const struct setting_value *values_from(const struct setting_values *values,
                                        enum config_source source, const struct setting *setting);

/* Copies of all that one source gives, in name order and each in its one spelling. */
struct topic_overrides values_overrides(const struct setting_values *values,
                                        enum config_source source, struct arena *arena);

/* What the first source that has one gives for a setting or a synonym of it, or else its default.
 */
struct setting_value values_of(const struct setting_values *values, const struct setting *setting);
struct setting_value values_get(const struct setting_values *values, const char *name);

/* A number of milliseconds, cut down to a century. */
int64_t values_wait_ms(const struct setting_values *values, const char *name);

/* The items of a list, each once. They last as long as the values do. */
const char *const *values_list(struct setting_values *values, const struct setting_value *list,
                               int *count);

/* Each reports a line that starts with the value's origin and key. values_problem returns -1. */
int values_problem(struct setting_values *values, const struct setting_value *value,
                   const char *format, ...) PRINTF_LIKE(3);
void values_note(struct setting_values *values, const struct setting_value *value,
                 const char *format, ...) PRINTF_LIKE(3);
