#include "common/settings/topic_config.h"

#include <inttypes.h>

#include "common/memory.h"
#include "common/settings/values.h"

static struct setting_value get(const struct setting_values *values, const char *name)
{
    return values_of(values, table_get(SCOPE_TOPIC, name));
}

static void fill_compression(struct topic_config *config, const struct setting_values *values)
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

static int fill(struct topic_config *config, const struct setting_values *values,
                struct error *error)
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
        .max_decompressed_bytes = get(values, "max.decompressed.message.bytes").number,
        .max_message_bytes = get(values, "max.message.bytes").number,
        .log_append_time = g_str_equal(get(values, "message.timestamp.type").text, "LogAppendTime"),
        .timestamp_before_max_ms = get(values, "message.timestamp.before.max.ms").number,
        .timestamp_after_max_ms = get(values, "message.timestamp.after.max.ms").number,
        .compact = setting_list_has(get(values, "cleanup.policy").text, "compact"),
        .durable = g_str_equal(get(values, "durability").text, "disk"),
        .flush_messages = get(values, "flush.messages").number,
        .flush_ms = get(values, "flush.ms").number,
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
    struct arena arena = {};
    struct setting_values values;
    int result = values_derive(&values, settings->values, CONFIG_SOURCE_TOPIC, overrides,
                               override_count, &arena, error);
    if (result == 0)
        result = fill(config, &values, error);
    values_free(&values);
    arena_release(&arena);
    return result;
}

struct settings *topic_config_defaults(const struct settings *settings,
                                       struct topic_overrides cluster, struct topic_overrides node,
                                       struct error *error)
{
    struct settings *defaults = memory_new(struct settings);
    *defaults = *settings;
    defaults->arena = (struct arena){};
    defaults->values = arena_array(&defaults->arena, struct setting_values, 1);

    struct setting_values clusters;
    struct topic_config config;
    bool sound = values_derive(&clusters, settings->values, CONFIG_SOURCE_CLUSTER, cluster.items,
                               cluster.count, &defaults->arena, error) == 0;
    sound &= values_derive(defaults->values, &clusters, CONFIG_SOURCE_NODE, node.items, node.count,
                           &defaults->arena, error) == 0;
    values_free(&clusters);
    if (sound && fill(&config, defaults->values, error) == 0)
        return defaults;
    settings_free(defaults);
    return NULL;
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
    for (struct table_row row = {}; table_next(&row);) {
        enum treatment treatment = row.group->treatment;
        if ((treatment == TREATMENT_NO_EFFECT || treatment == TREATMENT_IGNORED) &&
            is_overridden(row.setting->topic_name, overrides, override_count))
            g_string_append_printf(note, "; %s is %s, since %s", row.setting->topic_name,
                                   table_verdict(row.group), row.group->reason);
    }
    return note->len ? arena_printf(arena, "%s", note->str + strlen("; ")) : NULL;
}
