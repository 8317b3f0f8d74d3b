/* The settings of consumer groups and their offsets, checked against each other as Kafka does. */
#include "common/settings/resolve.h"

/* Returns its value. `kind` is the end of its name, which it shares with its two bounds. */
static int32_t bounded_consumer_time(struct setting_values *values, const char *kind)
{
    struct arena *arena = values->arena;
    struct setting_value value = values_get(values, arena_printf(arena, "group.consumer.%s", kind));
    struct setting_value min =
        values_get(values, arena_printf(arena, "group.consumer.min.%s", kind));
    struct setting_value max =
        values_get(values, arena_printf(arena, "group.consumer.max.%s", kind));
    if (value.number < min.number)
        values_problem(values, &value, "must not be under %s, which is %s", min.key, min.text);
    if (value.number > max.number)
        values_problem(values, &value, "must not exceed %s, which is %s", max.key, max.text);
    return (int32_t)value.number;
}

static void resolve_consumer_groups(struct consumer_group_settings *groups,
                                    struct setting_values *values)
{
    struct setting_value protocols = values_get(values, "group.coordinator.rebalance.protocols");
    if (!setting_list_has(protocols.text, "classic"))
        values_problem(values, &protocols, "classic cannot be turned off; add it");

    const char *policy = values_get(values, "group.consumer.migration.policy").text;
    bool both_ways = g_str_equal(policy, "bidirectional");
    *groups = (struct consumer_group_settings){
        .enabled = setting_list_has(protocols.text, "consumer"),
        .session_timeout_ms = bounded_consumer_time(values, "session.timeout.ms"),
        .heartbeat_interval_ms = bounded_consumer_time(values, "heartbeat.interval.ms"),
        .max_size = values_get(values, "group.consumer.max.size").number,
        .may_upgrade = both_ways || g_str_equal(policy, "upgrade"),
        .may_downgrade = both_ways || g_str_equal(policy, "downgrade"),
    };

    struct setting_value heartbeat = values_get(values, "group.consumer.heartbeat.interval.ms");
    if (groups->heartbeat_interval_ms >= groups->session_timeout_ms)
        values_problem(values, &heartbeat, "must be under group.consumer.session.timeout.ms");

    struct setting_value assignors = values_get(values, "group.consumer.assignors");
    groups->assignors = values_list(values, &assignors, &groups->assignor_count);
    if (!groups->assignor_count)
        values_problem(values, &assignors, "expected uniform, range or both");
}

void resolve_groups(struct settings *settings)
{
    struct setting_values *values = settings->values;
    int64_t retention_ms = values_get(values, "offsets.retention.minutes").number * MINUTE_MS;
    settings->offsets = (struct offsets_settings){
        .topic_partitions = values_get(values, "offsets.topic.num.partitions").number,
        .topic_segment_bytes = values_get(values, "offsets.topic.segment.bytes").number,
        .retention_ms = least(retention_ms, CENTURY_MS),
        .retention_check_interval_ms =
            values_wait_ms(values, "offsets.retention.check.interval.ms"),
        .max_metadata_bytes = values_get(values, "offset.metadata.max.bytes").number,
    };

    struct setting_value min_session = values_get(values, "group.min.session.timeout.ms");
    settings->classic_groups = (struct classic_group_settings){
        .min_session_timeout_ms = min_session.number,
        .max_session_timeout_ms = values_get(values, "group.max.session.timeout.ms").number,
        .initial_rebalance_delay_ms = values_get(values, "group.initial.rebalance.delay.ms").number,
        .max_size = values_get(values, "group.max.size").number,
    };
    if (min_session.number > settings->classic_groups.max_session_timeout_ms)
        values_problem(values, &min_session, "must not exceed group.max.session.timeout.ms");

    resolve_consumer_groups(&settings->consumer_groups, values);
}
