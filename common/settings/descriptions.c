#include "common/settings/descriptions.h"

#include <inttypes.h>

#include "common/settings/values.h"

/* A value in the unit of the key `setting`, or NULL if it is no whole number of those. */
static const char *text_for(const struct setting *setting, const struct setting_value *value,
                            struct arena *arena)
{
    if (!setting->scale || value->number < 0)
        return value->text;
    if (value->number % setting->scale)
        return NULL;
    return arena_printf(arena, "%" PRId64, value->number / setting->scale);
}

/* Every value that is set for the key, or for a synonym after it, and then its default. */
static void gather_synonyms(GArray *synonyms, const struct setting_values *values,
                            const struct setting *setting, struct arena *arena)
{
    for (enum config_source source = CONFIG_SOURCE_TOPIC; source < CONFIG_SOURCE_DEFAULT;
         source++) {
        const struct setting *next = setting;
        do {
            const struct setting_value *value = values_from(values, source, next);
            if (value)
                g_array_append_vals(
                    synonyms,
                    &(struct setting_synonym){value->key, text_for(next, value, arena), source}, 1);
        } while (!setting->is_synonym && (++next)->is_synonym);
    }
    struct setting_synonym fallback = {setting->name, setting->fallback, CONFIG_SOURCE_DEFAULT};
    if (fallback.name && fallback.value)
        g_array_append_val(synonyms, fallback);
}

static const struct setting *principal_of(const struct setting *setting)
{
    while (setting->is_synonym)
        setting--;
    return setting;
}

/* A synonym that is not set itself shows the value in force, in its own unit. */
static struct setting_description describe(const struct setting_values *values,
                                           struct table_row row, const char *name, GArray *synonyms,
                                           struct arena *arena)
{
    const struct setting *setting = row.setting;
    const struct setting_value *own = values_from(values, CONFIG_SOURCE_FILE, setting);
    struct setting_value value =
        setting->is_synonym && own ? *own : values_of(values, principal_of(setting));
    g_array_set_size(synonyms, 0);
    gather_synonyms(synonyms, values, setting, arena);
    return (struct setting_description){
        .name = name,
        .value = text_for(setting, &value, arena),
        .source = value.source,
        .type = setting->type,
        .read_only = !setting_is_live(setting),
        .synonyms =
            arena_copy(arena, synonyms->data, synonyms->len * sizeof(struct setting_synonym)),
        .synonym_count = (int)synonyms->len,
        .group = row.group,
        .setting = setting,
    };
}

/* NULL for a row that is not listed for `owner`. */
static const char *listed_name(const struct setting_values *values, enum config_source owner,
                               const struct setting *setting)
{
    /* Of the topic keys only Kafka's internal ones have no default, and it hides them too. */
    if (owner == CONFIG_SOURCE_TOPIC)
        return setting->fallback ? setting->topic_name : NULL;
    if (!setting->name || g_str_has_suffix(setting->name, "."))
        return NULL;
    return owner == CONFIG_SOURCE_NODE || values_from(values, owner, setting) ? setting->name
                                                                              : NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct setting_description *)a)->name,
                  ((const struct setting_description *)b)->name);
}

static struct setting_description *describe_all(const struct setting_values *values,
                                                enum config_source owner, struct arena *arena,
                                                int *count)
{
    g_autoptr(GArray) list = g_array_sized_new(false, false, sizeof(struct setting_description), 1);
    g_autoptr(GArray) synonyms = g_array_sized_new(false, false, sizeof(struct setting_synonym), 1);
    for (struct table_row row = {}; table_next(&row);) {
        const char *name = listed_name(values, owner, row.setting);
        if (!name)
            continue;
        struct setting_description description = describe(values, row, name, synonyms, arena);
        g_array_append_val(list, description);
    }
    g_array_sort(list, by_name);
    *count = (int)list->len;
    return arena_copy(arena, list->data, list->len * sizeof(struct setting_description));
}

struct setting_description *descriptions_of_topic(const struct settings *settings,
                                                  const struct topic_override *overrides,
                                                  int override_count, struct arena *arena,
                                                  int *count)
{
    struct setting_values values;
    struct error error;
    require(values_derive(&values, settings->values, CONFIG_SOURCE_TOPIC, overrides, override_count,
                          arena, &error) == 0);
    struct setting_description *list = describe_all(&values, CONFIG_SOURCE_TOPIC, arena, count);
    values_free(&values);
    return list;
}

struct setting_description *descriptions_of_node(const struct settings *settings,
                                                 struct arena *arena, int *count)
{
    return describe_all(settings->values, CONFIG_SOURCE_NODE, arena, count);
}

struct setting_description *descriptions_of_cluster(const struct settings *settings,
                                                    struct arena *arena, int *count)
{
    struct setting_values values = {.by_key[CONFIG_SOURCE_CLUSTER] =
                                        settings->values->by_key[CONFIG_SOURCE_CLUSTER]};
    struct setting_description *list = describe_all(&values, CONFIG_SOURCE_CLUSTER, arena, count);
    for (int i = 0; i < *count; i++)
        list[i].synonym_count = 1; /* Kafka leaves out the default here */
    return list;
}

const char *description_help(const struct setting_description *description, struct arena *arena)
{
    const struct setting_group *group = description->group;
    if (group->treatment != TREATMENT_HONOURED)
        return arena_printf(arena, "This is %s, since %s.", table_verdict(group), group->reason);
    if (description->setting->is_synonym)
        return arena_printf(arena, "Stands in for %s, while that is unset.",
                            principal_of(description->setting)->name);
    return description->setting->help;
}
