#include "control/configs/edits.h"

#include "common/hash.h"
#include "common/settings/values.h"
#include "control/tally.h"

static bool is_text(struct wire_string string)
{
    return !string.data || g_utf8_validate_len(string.data, string.length, NULL);
}

struct verdict edits_check(edit_list edits)
{
    g_autoptr(GHashTable) names = tally_new();
    for (int32_t i = 0; i < edits.count; i++) {
        const struct incremental_alter_configs_request_config *edit = &edits.items[i];
        if (tally_add(names, &edit->name) > 1)
            return (struct verdict){ERR_INVALID_REQUEST, "The request names a setting twice."};
        if (edit->operation < EDIT_SET || edit->operation > EDIT_SUBTRACT)
            return (struct verdict){ERR_INVALID_REQUEST,
                                    "An operation is not SET, DELETE, APPEND or SUBTRACT."};
        if (edit->operation != EDIT_DELETE && !edit->value.data)
            return (struct verdict){ERR_INVALID_REQUEST,
                                    "A value is null; give one, or delete the setting."};
    }
    for (int32_t i = 0; i < edits.count; i++)
        if (!is_text(edits.items[i].name) || !is_text(edits.items[i].value))
            return (struct verdict){ERR_INVALID_CONFIG,
                                    "A setting's name or value is not UTF-8 text."};
    return (struct verdict){};
}

/* An item that is appended again counts once when the list is read. */
static const char *edit_items(const char *list, enum edit_operation operation, const char *items,
                              struct arena *arena)
{
    if (operation == EDIT_APPEND)
        return *list ? arena_printf(arena, "%s,%s", list, items) : items;

    g_auto(GStrv) old = setting_split(list);
    g_auto(GStrv) unwanted = setting_split(items);
    g_autoptr(GHashTable) dropped = g_hash_table_new(hash_text, g_str_equal);
    for (char **item = unwanted; *item; item++)
        g_hash_table_add(dropped, *item);
    g_autoptr(GString) kept = g_string_new("");
    for (char **item = old; *item; item++)
        if (!g_hash_table_contains(dropped, *item))
            g_string_append_printf(kept, "%s%s", kept->len ? "," : "", *item);
    return arena_printf(arena, "%s", kept->str);
}

/* Unsets `name` among the values, and returns what it was set to, or NULL. */
static const char *take(struct topic_override *values, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (g_str_equal(values[i].name, name))
            return g_steal_pointer(&values[i].value);
    return NULL;
}

struct verdict edits_apply(edit_list edits, enum scope scope, struct topic_overrides *values,
                           struct arena *arena)
{
    const int old_count = values->count;
    struct topic_override *all = arena_array(arena, struct topic_override, old_count + edits.count);
    for (int i = 0; i < old_count; i++)
        all[i] = values->items[i];

    for (int32_t i = 0; i < edits.count; i++) {
        const struct incremental_alter_configs_request_config *edit = &edits.items[i];
        const char *name = arena_printf(arena, "%.*s", WIRE_STRING_ARGUMENTS(edit->name));
        const char *value = arena_printf(arena, "%.*s", WIRE_STRING_ARGUMENTS(edit->value));
        const char *old = take(all, old_count, name);
        struct table_row row;
        if (edit->operation == EDIT_APPEND || edit->operation == EDIT_SUBTRACT) {
            if (!table_find(scope, name, &row) || row.setting->type != SETTING_LIST)
                return (struct verdict){
                    ERR_INVALID_CONFIG,
                    arena_printf(arena, "%.100s is not a list, so it can only be set or deleted.",
                                 name)};
            /* As in Kafka, it starts from the built-in default and not from the broker's. */
            const char *fallback = row.setting->fallback ? row.setting->fallback : "";
            value = edit_items(old ? old : fallback, edit->operation, value, arena);
        }
        all[old_count + i] =
            (struct topic_override){name, edit->operation == EDIT_DELETE ? NULL : value};
    }

    *values = (struct topic_overrides){.items = all};
    for (int i = 0; i < old_count + edits.count; i++)
        if (all[i].value)
            all[values->count++] = all[i];
    return (struct verdict){};
}

struct verdict edits_respell(const struct settings *defaults, struct topic_overrides *values,
                             struct arena *arena)
{
    struct setting_values read;
    struct error error;
    int result = values_derive(&read, defaults->values, CONFIG_SOURCE_TOPIC, values->items,
                               values->count, arena, &error);
    *values = values_overrides(&read, CONFIG_SOURCE_TOPIC, arena);
    values_free(&read);
    if (result < 0)
        return (struct verdict){ERR_INVALID_CONFIG, arena_printf(arena, "%s", error.text)};
    return (struct verdict){};
}
