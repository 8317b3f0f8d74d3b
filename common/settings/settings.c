#include "common/settings/settings.h"

#include <inttypes.h>

#include "common/memory.h"
#include "common/settings/resolve.h"

static const char one_node[] = "this version runs as one node";

static int64_t number(const struct settings *settings, const char *name)
{
    return values_get(settings->values, name).number;
}

static void resolve_plain_fields(struct settings *settings)
{
    settings->rack = values_get(settings->values, "broker.rack").text;
    settings->listen_backlog = number(settings, "socket.listen.backlog.size");
    settings->max_connections = number(settings, "max.connections");
    settings->connection_idle_ms = number(settings, "connections.max.idle.ms");
    if (settings->connection_idle_ms > CENTURY_MS)
        settings->connection_idle_ms = -1;
    settings->max_request_bytes = number(settings, "socket.request.max.bytes");
    settings->max_fetch_bytes = number(settings, "fetch.max.bytes");
    settings->max_described_partitions = number(settings, "max.request.partition.size.limit");
    settings->create_data_folders = number(settings, "auto.create.log.dirs.enable");
    settings->auto_create_topics = number(settings, "auto.create.topics.enable");
    settings->delete_topics = number(settings, "delete.topic.enable");
    settings->default_partitions = number(settings, "num.partitions");
    settings->default_replication_factor = number(settings, "default.replication.factor");
    settings->producer_expiry_ms = number(settings, "producer.id.expiration.ms");
    settings->producer_protection_ms = number(settings, "producer.id.protection.ms");
    settings->checkpoint_interval_ms = number(settings, "log.flush.offset.checkpoint.interval.ms");
    settings->max_unflushed_bytes = number(settings, "log.unflushed.max.bytes");
}

static void resolve_node_id(struct settings *settings)
{
    struct setting_value id = values_get(settings->values, "node.id");
    struct setting_value broker_id = values_get(settings->values, "broker.id");
    /* broker.id=-1 is Kafka's way to leave it unset. */
    if (id.number < 0)
        id = setting_default(table_get(SCOPE_BROKER, "node.id"));
    settings->node_id = (int32_t)id.number;
    if (broker_id.text && broker_id.number >= 0 && broker_id.number != id.number)
        values_problem(settings->values, &broker_id, "differs from node.id, which is %s; remove it",
                       id.text);
}

static void resolve_data_folders(struct settings *settings)
{
    struct setting_value folders = values_get(settings->values, "log.dirs");
    settings->data_folders = values_list(settings->values, &folders, &settings->data_folder_count);
    if (!settings->data_folder_count)
        values_problem(settings->values, &folders, "expected a folder, such as ./data");
    else if (settings->data_folder_count > SETTINGS_MAX_DATA_FOLDERS)
        values_problem(settings->values, &folders, "at most %d folders are allowed",
                       SETTINGS_MAX_DATA_FOLDERS);
}

static void resolve_transactions(struct settings *settings)
{
    settings->transactions = (struct transaction_settings){
        .topic_partitions = number(settings, "transaction.state.log.num.partitions"),
        .topic_segment_bytes = number(settings, "transaction.state.log.segment.bytes"),
        .max_timeout_ms = number(settings, "transaction.max.timeout.ms"),
        .timeout_check_interval_ms =
            number(settings, "transaction.abort.timed.out.transaction.cleanup.interval.ms"),
        .id_expiry_ms = number(settings, "transactional.id.expiration.ms"),
        .id_protection_ms = number(settings, "transactional.id.protection.ms"),
        .expiry_check_interval_ms =
            number(settings, "transaction.remove.expired.transaction.cleanup.interval.ms"),
        .verifies_partitions = number(settings, "transaction.partition.verification.enable"),
    };
}

static void resolve_cleaner(struct settings *settings)
{
    struct setting_values *values = settings->values;
    struct setting_value rate = values_get(values, "log.cleaner.io.max.bytes.per.second");
    if (rate.real < 1)
        values_problem(values, &rate, "expected a number from 1, not %s", rate.text);
    settings->cleaner = (struct cleaner_settings){
        .retention_check_interval_ms = values_wait_ms(values, "log.retention.check.interval.ms"),
        .initial_delay_ms = values_wait_ms(values, "log.initial.task.delay.ms"),
        .threads =
            number(settings, "log.cleaner.enable") ? number(settings, "log.cleaner.threads") : 0,
        .backoff_ms = values_wait_ms(values, "log.cleaner.backoff.ms"),
        .dedupe_buffer_bytes = number(settings, "log.cleaner.dedupe.buffer.size"),
        .max_bytes_per_second = rate.real,
    };
}

/* KRaft's settings are ignored, but not when they show that the user expects a cluster. */
static void check_single_node(struct settings *settings)
{
    struct setting_values *values = settings->values;
    struct setting_value roles = values_get(values, "process.roles");
    if (roles.text &&
        !(setting_list_has(roles.text, "broker") && setting_list_has(roles.text, "controller")))
        values_problem(values, &roles,
                       "one role alone needs other nodes, and %s; remove it, or set it to "
                       "broker,controller",
                       one_node);

    struct setting_value voters = values_get(values, "controller.quorum.voters");
    g_autofree char *self = g_strdup_printf("%" PRId32 "@", settings->node_id);
    if (*voters.text && (strchr(voters.text, ',') || !g_str_has_prefix(voters.text, self)))
        values_problem(values, &voters, "names a node other than node %d, and %s; remove it",
                       settings->node_id, one_node);

    struct setting_value servers = values_get(values, "controller.quorum.bootstrap.servers");
    if (strchr(servers.text, ','))
        values_problem(values, &servers, "names several nodes, and %s; remove it", one_node);

    struct setting_value replicas = values_get(values, "default.replication.factor");
    if (replicas.number > 1)
        values_note(values, &replicas, "%s, so a topic that takes this default cannot be created",
                    one_node);
}

static void check_topic_defaults(struct settings *settings)
{
    struct setting_values *values = settings->values;
    struct setting_value min_lag = values_get(values, "log.cleaner.min.compaction.lag.ms");
    if (min_lag.number > number(settings, "log.cleaner.max.compaction.lag.ms"))
        values_problem(values, &min_lag, "must not exceed log.cleaner.max.compaction.lag.ms");
}

struct settings *settings_load(const char *path, const char *const *overrides, int override_count,
                               struct settings_report *report)
{
    *report = (struct settings_report){};
    struct settings *settings = memory_new(struct settings);
    settings->values = values_read(path, overrides, override_count, &settings->arena, report);

    struct machine machine = machine_read("");
    resolve_plain_fields(settings);
    resolve_node_id(settings);
    resolve_data_folders(settings);
    resolve_cleaner(settings);
    resolve_groups(settings);
    resolve_transactions(settings);
    resolve_network(settings);
    resolve_resources(settings, &machine);
    check_single_node(settings);
    check_topic_defaults(settings);

    settings->values->report = NULL;
    if (!report->problems.count)
        return settings;
    settings_free(settings);
    return NULL;
}

void settings_free(struct settings *settings)
{
    values_free(settings->values);
    arena_release(&settings->arena);
    free(settings);
}
