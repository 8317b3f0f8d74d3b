/* The values that the broker's file and overrides gave, with where each came from. */
#pragma once

#include <glib.h>

#include "common/settings/settings.h"
#include "common/settings/table.h"

/* A longer wait is as good as none, and would overflow as a deadline in nanoseconds. */
#define CENTURY_MS (INT64_C(100) * 365 * 24 * HOUR_MS)

struct setting_values {
    GHashTable *by_key; /* of struct setting_value: those that are set and sound */
    struct arena *arena;
    struct settings_report *report; /* only while they are loaded */
};

/* Reads the file, if any, and the overrides. Reports each that is wrong by itself, and notes those
 * that change nothing. */
struct setting_values *values_read(const char *path, const char *const *overrides,
                                   int override_count, struct arena *arena,
                                   struct settings_report *report);
void values_free(struct setting_values *values);

/* What was written for a setting, or else for a synonym of it, or else its default. */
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
