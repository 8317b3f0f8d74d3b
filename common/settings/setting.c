#include "common/settings/setting.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

char **setting_split(const char *text)
{
    char **items = g_strsplit(text ? text : "", ",", -1);
    char **kept = items;
    for (char **item = items; *item; item++) {
        if (*g_strstrip(*item))
            *kept++ = *item;
        else
            g_free(*item);
    }
    *kept = NULL;
    return items;
}

bool setting_list_has(const char *list, const char *item)
{
    g_auto(GStrv) items = setting_split(list);
    return g_strv_contains((const char *const *)items, item);
}

static bool is_whole(const struct setting *setting)
{
    return setting->type == SETTING_SHORT || setting->type == SETTING_INT ||
           setting->type == SETTING_LONG;
}

static void find_range(const struct setting *setting, int64_t *min, int64_t *max)
{
    *max = setting->type == SETTING_SHORT ? INT16_MAX
           : setting->type == SETTING_INT ? INT32_MAX
                                          : INT64_MAX;
    *min = -*max - 1;
    if (setting->bounded) {
        *min = setting->min;
        *max = least(*max, setting->max);
    }
}

static const char *describe_number(const struct setting *setting, struct arena *arena)
{
    const char *noun = is_whole(setting) ? "a whole number" : "a number";
    int64_t min, max;
    find_range(setting, &min, &max);
    if (min == INT64_MIN)
        return noun;
    if (max == INT64_MAX)
        return arena_printf(arena, "%s from %" PRId64, noun, min);
    return arena_printf(arena, "%s from %" PRId64 " to %" PRId64 "%s", noun, min, max,
                        setting->refuses_zero ? ", but not 0" : "");
}

const char *setting_describe(const struct setting *setting, struct arena *arena)
{
    if (setting->type == SETTING_BOOLEAN)
        return "true or false";
    if (is_whole(setting) || setting->type == SETTING_DOUBLE)
        return describe_number(setting, arena);
    bool is_list = setting->type == SETTING_LIST;
    if (setting->choices)
        return arena_printf(arena, "%s of %s", is_list ? "any" : "one", setting->choices);
    return is_list ? "a list" : "text";
}

/* Each of these returns the value's one spelling, for the caller to free, or NULL. */

static char *parse_choice(const char *choices, const char *text, enum setting_strictness strictness)
{
    if (!choices)
        return g_strdup(text);
    g_auto(GStrv) items = setting_split(choices);
    for (char **item = items; *item; item++)
        if ((strictness == SETTING_LENIENT ? g_ascii_strcasecmp : strcmp)(*item, text) == 0)
            return g_strdup(*item);
    return NULL;
}

/* A choice counts once. */
static char *parse_list(const char *choices, const char *text, enum setting_strictness strictness)
{
    g_auto(GStrv) items =
        strictness == SETTING_STRICT ? g_strsplit(text, ",", -1) : setting_split(text);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func(g_free);
    for (char **item = items; *item; item++) {
        g_autofree char *choice = parse_choice(choices, g_strstrip(*item), strictness);
        if (!choice)
            return NULL;
        if (!choices || !g_ptr_array_find_with_equal_func(kept, choice, g_str_equal, NULL))
            g_ptr_array_add(kept, g_steal_pointer(&choice));
    }
    g_ptr_array_add(kept, NULL);
    return g_strjoinv(",", (char **)kept->pdata);
}

static char *parse_whole(const struct setting *setting, const char *text)
{
    int64_t min, max, number;
    find_range(setting, &min, &max);
    if (!g_ascii_string_to_signed(text, 10, min, max, &number, NULL) ||
        (setting->refuses_zero && number == 0))
        return NULL;
    return g_strdup_printf("%" PRId64, number);
}

/* As Java prints it, and so Kafka: the fewest digits that read back, as 1.0 or as 1.5E-4. */
static char *spell_real(double real)
{
    const bool plain = real == 0 || (fabs(real) >= 1e-3 && fabs(real) < 1e7);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    int decimals = 0;
    do
        snprintf(text, sizeof text, plain ? "%.*f" : "%.*E", ++decimals, real);
    while (strtod(text, NULL) != real);
    if (plain)
        return g_strdup(text);
    int mantissa_length = (int)strcspn(text, "E");
    return g_strdup_printf("%.*sE%ld", mantissa_length, text,
                           strtol(text + mantissa_length + 1, NULL, 10));
}

static char *parse_real(const struct setting *setting, const char *text)
{
    char *end;
    double real = g_ascii_strtod(text, &end);
    if (end == text || *end || !isfinite(real) ||
        (setting->bounded && (real < (double)setting->min || real > (double)setting->max)))
        return NULL;
    return spell_real(real);
}

static char *parse(const struct setting *setting, const char *text,
                   enum setting_strictness strictness)
{
    if (is_whole(setting))
        return parse_whole(setting, text);
    switch (setting->type) {
    case SETTING_BOOLEAN:
        return parse_choice("true, false", text, SETTING_LENIENT);
    case SETTING_DOUBLE:
        return parse_real(setting, text);
    case SETTING_LIST:
        return parse_list(setting->choices, text, strictness);
    default:
        return parse_choice(setting->choices, text, strictness);
    }
}

static void fill(const struct setting *setting, const char *spelling, struct setting_value *value)
{
    value->text = spelling;
    if (setting->type == SETTING_BOOLEAN)
        value->number = strcmp(spelling, "true") == 0;
    else if (setting->type == SETTING_DOUBLE)
        value->real = g_ascii_strtod(spelling, NULL);
    else if (is_whole(setting))
        value->number = g_ascii_strtoll(spelling, NULL, 10);
}

int setting_parse(const struct setting *setting, const char *text,
                  enum setting_strictness strictness, struct arena *arena,
                  struct setting_value *value, struct error *error)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    if (!*trimmed && !setting->fallback) {
        value->text = NULL;
        return 0;
    }
    g_autofree char *spelling = parse(setting, trimmed, strictness);
    if (!spelling)
        return error_set(error, "expected %s, not \"%.100s\"", setting_describe(setting, arena),
                         trimmed);
    fill(setting, arena_printf(arena, "%s", spelling), value);
    return 0;
}

struct setting_value setting_default(const struct setting *setting)
{
    struct setting_value value = {.source = CONFIG_SOURCE_DEFAULT, .key = setting->name};
    if (setting->fallback)
        fill(setting, setting->fallback, &value);
    return value;
}

bool setting_is_default(const struct setting *setting, const struct setting_value *value)
{
    if (!value->text || !setting->fallback)
        return !value->text;
    if (setting->type == SETTING_DOUBLE)
        return value->real == setting_default(setting).real;
    return g_ascii_strcasecmp(value->text, setting->fallback) == 0;
}
