#include "common/settings/topic_config.h"

#include <inttypes.h>

#include "common/settings/values.h"

/* A topic's own values, each read once, over the broker's. */
struct topic_values {
    const struct setting_values *broker;
    GHashTable *own; /* from struct setting to struct setting_value */
};

/* The last of a repeated name wins. `own` is to be released even after a failure. */
static int read_overrides(struct topic_values *values, const struct settings *settings,
                          const struct topic_override *overrides, int override_count,
                          struct arena *arena, struct error *error)
{
    *values = (struct topic_values){settings->values, g_hash_table_new(NULL, NULL)};
    for (int i = 0; i < override_count; i++) {
        struct table_row row;
        struct setting_value value = {0};
        if (table_read(SCOPE_TOPIC, overrides[i].name, overrides[i].value, arena, &row, &value,
                       error) < 0)
            return -1;
        g_hash_table_insert(values->own, (void *)row.setting,
                            arena_copy(arena, &value, sizeof value));
    }
    return 0;
}

static struct setting_value effective(const struct topic_values *values,
                                      const struct setting *setting, enum config_source *source)
{
    const struct setting_value *own = g_hash_table_lookup(values->own, setting);
    struct setting_value value = own ? *own : values_of(values->broker, setting);
    *source = own            ? CONFIG_SOURCE_TOPIC
              : value.origin ? CONFIG_SOURCE_STATIC_BROKER
                             : CONFIG_SOURCE_DEFAULT;
    return value;
}

static struct setting_value get(const struct topic_values *values, const char *name)
{
    enum config_source source;
    return effective(values, table_get(SCOPE_TOPIC, name), &source);
}

static void fill_compression(struct topic_config *config, const struct topic_values *values)
{
    static const struct {
        const char *name, *level_key;
    } codecs[TOPIC_CODECS] = {
        {"uncompressed", NULL},           {"gzip", "compression.gzip.level"}, {"snappy", NULL},
        {"lz4", "compression.lz4.level"}, {"zstd", "compression.zstd.level"},
    };
    const char *type = get(values, "compression.type").text;
    for (int codec = 0; codec < TOPIC_CODECS; codec++) {
        if (codecs[codec].level_key)
            config->codec_levels[codec] = get(values, codecs[codec].level_key).number;
        if (g_str_equal(type, codecs[codec].name)) {
            config->recompress = true;
            config->codec = codec;
        }
    }
}

static int fill(struct topic_config *config, const struct topic_values *values, struct error *error)
{
    int64_t min_lag_ms = get(values, "min.compaction.lag.ms").number;
    int64_t max_lag_ms = get(values, "max.compaction.lag.ms").number;
    if (min_lag_ms > max_lag_ms)
        return error_set(error,
                         "min.compaction.lag.ms (%" PRId64
                         ") must not exceed max.compaction.lag.ms (%" PRId64 ")",
                         min_lag_ms, max_lag_ms);

    *config = (struct topic_config){
        .segment_bytes = get(values, "segment.bytes").number,
        .segment_ms = get(values, "segment.ms").number,
        .segment_jitter_ms = get(values, "segment.jitter.ms").number,
        .index_interval_bytes = get(values, "index.interval.bytes").number,
        .max_message_bytes = get(values, "max.message.bytes").number,
        .log_append_time = g_str_equal(get(values, "message.timestamp.type").text, "LogAppendTime"),
        .timestamp_before_max_ms = get(values, "message.timestamp.before.max.ms").number,
        .timestamp_after_max_ms = get(values, "message.timestamp.after.max.ms").number,
        .compact = setting_list_has(get(values, "cleanup.policy").text, "compact"),
        .min_insync_replicas = get(values, "min.insync.replicas").number,
        .durable = g_str_equal(get(values, "durability").text, "disk"),
        .segment_index_bytes = get(values, "segment.index.bytes").number,
        .preallocate = get(values, "preallocate").number,
        .expire = setting_list_has(get(values, "cleanup.policy").text, "delete"),
        .retention_ms = get(values, "retention.ms").number,
        .retention_bytes = get(values, "retention.bytes").number,
        .delete_retention_ms = get(values, "delete.retention.ms").number,
        .min_compaction_lag_ms = min_lag_ms,
        .max_compaction_lag_ms = max_lag_ms,
        .min_cleanable_ratio = get(values, "min.cleanable.dirty.ratio").real,
        .file_delete_delay_ms = get(values, "file.delete.delay.ms").number,
    };
    fill_compression(config, values);
    return 0;
}

int topic_config_make(struct topic_config *config, const struct settings *settings,
                      const struct topic_override *overrides, int override_count,
                      struct error *error)
{
    struct arena arena = {0};
    struct topic_values values;
    int result = read_overrides(&values, settings, overrides, override_count, &arena, error);
    if (result == 0)
        result = fill(config, &values, error);
    g_hash_table_unref(values.own);
    arena_release(&arena);
    return result;
}

static bool is_overridden(const char *name, const struct topic_override *overrides, int count)
{
    for (int i = 0; name && i < count; i++)
        if (g_str_equal(name, overrides[i].name))
            return true;
    return false;
}

const char *topic_config_note(const struct topic_override *overrides, int override_count,
                              struct arena *arena)
{
    g_autoptr(GString) note = g_string_new("");
    for (struct table_row row = {0}; table_next(&row);) {
        enum treatment treatment = row.group->treatment;
        if ((treatment == TREATMENT_NO_EFFECT || treatment == TREATMENT_IGNORED) &&
            is_overridden(row.setting->topic_name, overrides, override_count))
            g_string_append_printf(note, "; %s is %s, since %s", row.setting->topic_name,
                                   table_verdict(row.group), row.group->reason);
    }
    return note->len ? arena_printf(arena, "%s", note->str + strlen("; ")) : NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct topic_setting *)a)->name, ((const struct topic_setting *)b)->name);
}

struct topic_setting *topic_config_list(const struct settings *settings,
                                        const struct topic_override *overrides, int override_count,
                                        struct arena *arena, int *count)
{
    struct topic_values values;
    struct error error;
    require(read_overrides(&values, settings, overrides, override_count, arena, &error) == 0);

    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct topic_setting));
    for (struct table_row row = {0}; table_next(&row);) {
        struct topic_setting setting = {.name = row.setting->topic_name};
        /* Only Kafka's internal keys have no default, and it does not list them either. */
        if (!setting.name || !row.setting->fallback)
            continue;
        setting.value = effective(&values, row.setting, &setting.source).text;
        g_array_append_val(list, setting);
    }
    g_hash_table_unref(values.own);
    g_array_sort(list, by_name);
    *count = (int)list->len;
    return arena_copy(arena, list->data, list->len * sizeof(struct topic_setting));
}
