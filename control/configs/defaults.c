#include "control/configs/defaults.h"

#include <jansson.h>

#include "common/settings/values.h"

#define LAYOUT "{s:i, s:o}"

enum { RECORD_VERSION = 1 };

static const char *key_of(const struct broker *broker, enum config_source level,
                          struct arena *arena)
{
    return level == CONFIG_SOURCE_NODE
               ? arena_printf(arena, "configs/nodes/%d", broker->settings->node_id)
               : "configs/cluster";
}

static const char *encode(struct topic_overrides values, struct arena *arena)
{
    json_t *json = json_pack(LAYOUT, "version", RECORD_VERSION, "config", json_object());
    for (int i = 0; i < values.count; i++)
        require(json_object_set_new(json_object_get(json, "config"), values.items[i].name,
                                    json_string(values.items[i].value)) == 0);
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    return arena_printf(arena, "%s", text);
}

static bool decode(json_t *json, struct arena *arena, struct topic_overrides *values)
{
    int version;
    json_t *config;
    if (json_unpack(json, LAYOUT, "version", &version, "config", &config) < 0 ||
        version != RECORD_VERSION || !json_is_object(config))
        return false;
    values->items = arena_array(arena, struct topic_override, json_object_size(config));
    for (void *at = json_object_iter(config); at; at = json_object_iter_next(config, at)) {
        const char *value = json_string_value(json_object_iter_value(at));
        if (!value)
            return false;
        values->items[values->count++] = (struct topic_override){
            arena_printf(arena, "%s", json_object_iter_key(at)), arena_printf(arena, "%s", value)};
    }
    return true;
}

static int load(const struct broker *broker, enum config_source level, struct arena *arena,
                struct topic_overrides *values, struct error *error)
{
    const char *key = key_of(broker, level, arena);
    struct store_record stored;
    *values = (struct topic_overrides){};
    if (store_get(broker->store, key, arena, &stored, error) < 0)
        return -1;
    if (!stored.value)
        return 0;
    json_t *json = json_loadb(stored.value, stored.length, 0, NULL);
    bool sound = decode(json, arena, values);
    json_decref(json);
    if (!sound)
        return error_set(error, "the metadata store's \"%s\" is damaged, or from a newer Millrace",
                         key);
    for (int i = 0; i < values->count; i++)
        log_info("%s=%s was set at run time for %s, and outranks the file", values->items[i].name,
                 values->items[i].value, level == CONFIG_SOURCE_NODE ? "this node" : "the cluster");
    return 0;
}

int config_defaults_open(struct broker *broker, struct error *error)
{
    struct arena arena = {};
    struct topic_overrides cluster, node;
    broker->defaults = NULL;
    if (load(broker, CONFIG_SOURCE_CLUSTER, &arena, &cluster, error) == 0 &&
        load(broker, CONFIG_SOURCE_NODE, &arena, &node, error) == 0) {
        broker->defaults = topic_config_defaults(broker->settings, cluster, node, error);
        if (!broker->defaults)
            error_wrap(error,
                       "the file does not go with the settings that were altered at run time");
    }
    arena_release(&arena);
    return broker->defaults ? 0 : -1;
}

void config_defaults_free(const struct settings *defaults)
{
    settings_free((struct settings *)defaults);
}

struct topic_overrides config_defaults_get(const struct settings *defaults,
                                           enum config_source level, struct arena *arena)
{
    return values_overrides(defaults->values, level, arena);
}

struct settings *config_defaults_change(const struct broker *broker,
                                        const struct settings *defaults, enum config_source level,
                                        struct topic_overrides values, struct store_write *write,
                                        struct arena *arena, struct error *error)
{
    bool of_node = level == CONFIG_SOURCE_NODE;
    struct topic_overrides others =
        config_defaults_get(defaults, of_node ? CONFIG_SOURCE_CLUSTER : CONFIG_SOURCE_NODE, arena);
    struct settings *changed = topic_config_defaults(broker->settings, of_node ? others : values,
                                                     of_node ? values : others, error);
    if (changed) {
        const char *record = encode(config_defaults_get(changed, level, arena), arena);
        *write = (struct store_write){key_of(broker, level, arena), record, strlen(record)};
    }
    return changed;
}
