#include "common/settings/values.h"

#include <inttypes.h>

#include "common/memory.h"
#include "common/settings/properties.h"

/* More than these mean that it is some other kind of file. */
enum { MAX_PROBLEMS = 200 };

static const char override_origin[] = "--override";

/* A key and its value as they were written. */
struct entry {
    const char *key;
    const char *text;
    const char *origin;
    const struct setting_group *group; /* once it has been accepted */
};

/* Takes over `line`. */
static void add_line(struct settings_lines *lines, char *line)
{
    if ((lines->count & (lines->count - 1)) == 0)
        lines->lines = memory_resize(lines->lines, 2 * (size_t)lines->count, sizeof(char *));
    lines->lines[lines->count++] = line;
}

static void release_lines(struct settings_lines *lines)
{
    for (int i = 0; i < lines->count; i++)
        g_free(lines->lines[i]);
    free(lines->lines);
    *lines = (struct settings_lines){};
}

void settings_report_release(struct settings_report *report)
{
    release_lines(&report->problems);
    release_lines(&report->notes);
}

static void add_problem(struct setting_values *values, const char *origin, const char *text)
{
    struct settings_lines *problems = &values->report->problems;
    if (problems->count == MAX_PROBLEMS)
        text = "too many problems to list; is this a Kafka server.properties?";
    if (problems->count <= MAX_PROBLEMS)
        add_line(problems, g_strdup_printf("%s: %s", origin, text));
}

int values_problem(struct setting_values *values, const struct setting_value *value,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = g_strdup_printf("%s: %s", value->key, cause);
    add_problem(values, value->origin ? value->origin : "by default", text);
    return -1;
}

void values_note(struct setting_values *values, const struct setting_value *value,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add_line(&values->report->notes,
             g_strdup_printf("%s: %s: %s", value->origin ? value->origin : "by default", value->key,
                             text));
}

static void gather_file(struct setting_values *values, const char *path, GArray *entries)
{
    struct properties properties;
    struct error error;
    if (properties_open(&properties, path, values->arena, &error) < 0) {
        add_problem(values, path, error.text);
        return;
    }
    struct property property;
    for (int result; (result = properties_next(&properties, &property, &error));) {
        const char *origin = arena_printf(values->arena, "%s:%d", path, property.line);
        struct entry entry = {.key = property.key, .text = property.value, .origin = origin};
        if (result < 0)
            add_problem(values, origin, error.text);
        else
            g_array_append_val(entries, entry);
    }
}

static void gather_override(struct setting_values *values, const char *override, GArray *entries)
{
    char *key = arena_printf(values->arena, "%s", override);
    char *equals = strchr(key, '=');
    if (!equals) {
        add_problem(values, override_origin,
                    arena_printf(values->arena, "expected key=value, not \"%.100s\"", key));
        return;
    }
    *equals = 0;
    struct entry entry = {.key = g_strstrip(key), .text = equals + 1, .origin = override_origin};
    g_array_append_val(entries, entry);
}

/* The last value of a key wins, as in Kafka. The others lose their key. */
static void drop_repeats(struct setting_values *values, GArray *entries)
{
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < entries->len; i++) {
        struct entry *entry = &g_array_index(entries, struct entry, i);
        struct entry *earlier = g_hash_table_lookup(latest, entry->key);
        g_hash_table_insert(latest, (char *)entry->key, entry);
        if (!earlier)
            continue;
        earlier->key = NULL;
        if (entry->origin != override_origin)
            values_note(values, &(struct setting_value){.key = entry->key, .origin = entry->origin},
                        "replaces the value at %s", earlier->origin);
    }
}

/* What a shell would understand, and this syntax would silently take as part of a name or path. */
static const char *shell_habit(const char *text)
{
    if (*text == '"' || *text == '\'')
        return "quotes would be part of the value; remove them";
    if (strstr(text, " #") || strstr(text, "\t#"))
        return "a comment would be part of the value; put it on a line of its own";
    if (*text == '~' || *text == '$' || strstr(text, "${"))
        return "~ and variables are not expanded; write the value out";
    if (strpbrk(text, "\t\n\r\f"))
        return "the value has a control character; write a backslash itself as \\\\";
    return NULL;
}

static void accept_entry(struct setting_values *values, struct entry *entry)
{
    struct setting_value value = {
        .source = CONFIG_SOURCE_FILE, .key = entry->key, .origin = entry->origin};
    struct table_row row;
    struct error error;
    if (table_read(SCOPE_BROKER, entry->key, entry->text, SETTING_LENIENT, values->arena, &row,
                   &value, &error)) {
        add_problem(values, entry->origin, error.text);
        return;
    }
    if (!value.text)
        return;
    if (row.group->treatment != TREATMENT_REFUSED && shell_habit(value.text)) {
        values_problem(values, &value, "%s", shell_habit(value.text));
        return;
    }
    if (row.setting->scale) {
        value.number = value.number < 0 ? -1 : value.number * row.setting->scale;
        value.text = arena_printf(values->arena, "%" PRId64, value.number);
    }
    entry->group = row.group;
    g_hash_table_insert(values->by_key[CONFIG_SOURCE_FILE], (char *)entry->key,
                        arena_copy(values->arena, &value, sizeof value));
}

static void note_group(struct setting_values *values, const struct setting_group *group,
                       GArray *entries)
{
    g_autoptr(GString) keys = g_string_new("");
    for (guint i = 0; i < entries->len; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);
        if (entry->group == group)
            g_string_append_printf(keys, "%s%s", keys->len ? ", " : "", entry->key);
    }
    if (keys->len)
        add_line(&values->report->notes, g_strdup_printf("%s, since %s: %s", table_verdict(group),
                                                         group->reason, keys->str));
}

struct setting_values *values_read(const char *path, const char *const *overrides,
                                   int override_count, struct arena *arena,
                                   struct settings_report *report)
{
    struct setting_values *values = arena_array(arena, struct setting_values, 1);
    *values = (struct setting_values){.arena = arena, .report = report};
    values->by_key[CONFIG_SOURCE_FILE] = g_hash_table_new(g_str_hash, g_str_equal);

    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct entry));
    if (path)
        gather_file(values, path, entries);
    for (int i = 0; i < override_count; i++)
        gather_override(values, overrides[i], entries);
    drop_repeats(values, entries);

    for (guint i = 0; i < entries->len && report->problems.count <= MAX_PROBLEMS; i++)
        if (g_array_index(entries, struct entry, i).key)
            accept_entry(values, &g_array_index(entries, struct entry, i));
    for (const struct setting_group *group = inert_groups; group->settings; group++)
        note_group(values, group, entries);
    return values;
}

static const char *key_of(const struct setting *setting)
{
    return setting->name ? setting->name : setting->topic_name;
}

static int read_override(struct setting_values *values, enum config_source source,
                         const struct topic_override *override, struct error *error)
{
    enum scope scope = source == CONFIG_SOURCE_TOPIC ? SCOPE_TOPIC : SCOPE_BROKER;
    struct table_row row;
    if (table_find(scope, override->name, &row) && !setting_is_live(row.setting))
        return error_set(error, "%.100s is read-only: set it in the broker's file, and restart",
                         override->name);
    struct setting_value value = {.source = source};
    if (table_read(scope, override->name, override->value, SETTING_STRICT, values->arena, &row,
                   &value, error) < 0)
        return -1;
    value.key = scope == SCOPE_TOPIC ? row.setting->topic_name : row.setting->name;
    if (value.text)
        g_hash_table_insert(values->by_key[source], (char *)key_of(row.setting),
                            arena_copy(values->arena, &value, sizeof value));
    return 0;
}

int values_derive(struct setting_values *values, const struct setting_values *base,
                  enum config_source source, const struct topic_override *overrides, int count,
                  struct arena *arena, struct error *error)
{
    *values = (struct setting_values){.arena = arena};
    for (size_t other = 0; other < count_of(values->by_key); other++)
        if (other != source && base->by_key[other])
            values->by_key[other] = g_hash_table_ref(base->by_key[other]);
    if (count)
        values->by_key[source] = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < count; i++)
        if (read_override(values, source, &overrides[i], error) < 0)
            return -1;
    return 0;
}

void values_free(struct setting_values *values)
{
    for (size_t source = 0; source < count_of(values->by_key); source++)
        if (values->by_key[source])
            g_hash_table_unref(values->by_key[source]);
}

const struct setting_value *values_from(const struct setting_values *values,
                                        enum config_source source, const struct setting *setting)
{
    GHashTable *by_key = values->by_key[source];
    return by_key ? g_hash_table_lookup(by_key, key_of(setting)) : NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct topic_override *)a)->name,
                  ((const struct topic_override *)b)->name);
}

struct topic_overrides values_overrides(const struct setting_values *values,
                                        enum config_source source, struct arena *arena)
{
    GHashTable *by_key = values->by_key[source];
    if (!by_key)
        return (struct topic_overrides){};
    struct topic_overrides overrides = {
        .items = arena_array(arena, struct topic_override, g_hash_table_size(by_key))};
    g_autoptr(GList) all = g_hash_table_get_values(by_key);
    for (GList *link = all; link; link = link->next) {
        const struct setting_value *value = link->data;
        overrides.items[overrides.count++] = (struct topic_override){
            arena_printf(arena, "%s", value->key), arena_printf(arena, "%s", value->text)};
    }
    qsort(overrides.items, overrides.count, sizeof *overrides.items, by_name);
    return overrides;
}

struct setting_value values_of(const struct setting_values *values, const struct setting *setting)
{
    for (enum config_source source = CONFIG_SOURCE_TOPIC; source < CONFIG_SOURCE_DEFAULT;
         source++) {
        const struct setting *next = setting;
        do {
            const struct setting_value *value = values_from(values, source, next);
            if (value)
                return *value;
        } while ((++next)->is_synonym);
    }
    return setting_default(setting);
}

struct setting_value values_get(const struct setting_values *values, const char *name)
{
    return values_of(values, table_get(SCOPE_BROKER, name));
}

int64_t values_wait_ms(const struct setting_values *values, const char *name)
{
    return least(values_get(values, name).number, CENTURY_MS);
}

const char *const *values_list(struct setting_values *values, const struct setting_value *list,
                               int *count)
{
    g_auto(GStrv) items = setting_split(list->text);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const char **kept = arena_array(values->arena, const char *, g_strv_length(items));
    *count = 0;
    for (char **item = items; *item; item++)
        if (g_hash_table_add(seen, *item))
            kept[(*count)++] = arena_printf(values->arena, "%s", *item);
    return kept;
}
