/* The input is a settings file.
 *
 * It is refused with a reason or gives settings that keep the promises of settings.h, and those,
 * written out again, mean the same. Its lines are also tried as a topic's settings.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "common/settings/descriptions.h"
#include "common/settings/properties.h"
#include "common/settings/values.h"
#include "tests/fuzz/fuzz.h"

static int file;
static char *path;
static struct settings *defaults;

void fuzz_start(void)
{
    file = memfd_create("settings", MFD_CLOEXEC);
    path = g_strdup_printf("/proc/self/fd/%d", file);
    struct settings_report report;
    defaults = settings_load(NULL, NULL, 0, &report);
    require(file >= 0 && defaults);
    settings_report_release(&report);
}

static void add_text(const char *text)
{
    fuzz_add_seed(text, strlen(text));
}

void fuzz_make_seeds(void)
{
    for (struct table_row row = {}; table_next(&row);) {
        const struct setting *setting = row.setting;
        const char *value = setting->fallback ? setting->fallback : "1";
        const char *names[] = {setting->name, setting->topic_name};
        for (size_t i = 0; i < count_of(names); i++) {
            g_autofree char *line = names[i] ? g_strdup_printf("%s=%s\n", names[i], value) : NULL;
            if (line)
                add_text(line);
        }
    }
    add_text("\xef\xbb\xbf# note\r\n! too\nbroker.rack : a\\\n  \\u00e9\\ud83d\\ude00\\t\n");
    add_text("listeners=A://[::1]:1,CONTROLLER://:2\nadvertised.listeners=A://name:3\n"
             "listener.security.protocol.map=A:PLAINTEXT,CONTROLLER:PLAINTEXT\n"
             "controller.listener.names=CONTROLLER\ninter.broker.listener.name=A\n"
             "process.roles=broker,controller\ncontroller.quorum.voters=1@localhost:2\n");
    add_text("dpdk.device=net_af_packet0,iface=v0\ndpdk.address=10.0.0.2/24\n"
             "dpdk.gateway=10.0.0.1\nlisteners=PLAINTEXT://10.0.0.2:9092\n");
    add_text("worker.cores=0-0,0\nlog.dirs=a,b\nmemory.limit.bytes=300000000\n");
}

static void check_listener(const struct listener_settings *listener)
{
    require(*listener->name && listener->host && *listener->advertised_host);
    require(strcmp(listener->advertised_host, "0.0.0.0") != 0);
    require(!listener->on_dpdk_port || listener->port != 0);
}

static void check_promises(const struct settings *settings)
{
    require(settings->node_id >= 0);
    require(settings->data_folder_count > 0 &&
            settings->data_folder_count <= SETTINGS_MAX_DATA_FOLDERS);
    require(settings->listener_count > 0 && settings->listener_count <= SETTINGS_MAX_LISTENERS);
    for (int i = 0; i < settings->listener_count; i++)
        check_listener(&settings->listeners[i]);
    require(settings->worker_count > 0 && settings->worker_count <= SETTINGS_MAX_WORKERS);
    require(CPU_COUNT(&settings->other_cpus) > 0);
    require(settings->max_request_bytes > 0);
    require(settings->memory_limit_bytes >= 2 * (int64_t)settings->max_request_bytes);
    require(settings->connection_idle_ms <= CENTURY_MS && settings->checkpoint_interval_ms > 0);
    require(settings->cleaner.retention_check_interval_ms > 0 &&
            settings->cleaner.retention_check_interval_ms <= CENTURY_MS);
    require(settings->cleaner.max_bytes_per_second >= 1);
    require(settings->consumer_groups.assignor_count > 0);

    struct topic_config config;
    struct error error;
    require(topic_config_make(&config, settings, NULL, 0, &error) == 0);
}

/* A synonym in a coarser unit is kept in the unit of its setting. */
static const char *line_of(struct topic_override given, struct arena *arena)
{
    struct table_row row;
    require(table_find(SCOPE_BROKER, given.name, &row));
    long long number = strtoll(given.value, NULL, 10);
    if (row.setting->scale && number > 0)
        return arena_printf(arena, "%s=%lld", given.name, number / row.setting->scale);
    return arena_printf(arena, "%s=%s", given.name, given.value);
}

static void check_written_out(const struct settings *settings, struct arena *arena)
{
    struct topic_overrides given = values_overrides(settings->values, CONFIG_SOURCE_FILE, arena);
    const char **lines = arena_array(arena, const char *, given.count);
    for (int i = 0; i < given.count; i++)
        lines[i] = line_of(given.items[i], arena);
    struct settings_report report;
    struct settings *again = settings_load(NULL, lines, given.count, &report);
    require(again);

    int count, count_again;
    const struct setting_description *first = descriptions_of_node(settings, arena, &count);
    const struct setting_description *second = descriptions_of_node(again, arena, &count_again);
    require(count == count_again);
    for (int i = 0; i < count; i++)
        require(g_strcmp0(first[i].value, second[i].value) == 0);
    settings_report_release(&report);
    settings_free(again);
}

static void try_as_topic(struct arena *arena)
{
    enum { MOST_OVERRIDES = 8 };
    struct topic_override overrides[MOST_OVERRIDES];
    struct properties properties;
    struct property property;
    struct error error = {};
    int count = 0;
    if (properties_open(&properties, path, arena, &error) < 0)
        return;
    while (count < MOST_OVERRIDES && properties_next(&properties, &property, &error) > 0)
        overrides[count++] = (struct topic_override){property.key, property.value};

    struct topic_config config;
    if (topic_config_make(&config, defaults, overrides, count, &error) < 0) {
        require(*error.text);
        return;
    }
    require(config.segment_bytes > 0 && config.segment_ms > 0 && config.max_message_bytes >= 0);
    require(config.codec >= 0 && config.codec < TOPIC_CODECS);
    require(config.min_cleanable_ratio >= 0 && config.min_cleanable_ratio <= 1);
    require(config.min_compaction_lag_ms <= config.max_compaction_lag_ms);
}

void fuzz_one(struct input input)
{
    require(ftruncate(file, 0) == 0 &&
            pwrite(file, input.bytes, input.length, 0) == (ssize_t)input.length);
    struct arena arena = {};
    struct settings_report report;
    struct settings *settings = settings_load(path, NULL, 0, &report);
    require(!settings == (report.problems.count > 0));
    for (int i = 0; i < report.problems.count; i++)
        require(*report.problems.lines[i]);
    if (settings) {
        check_promises(settings);
        check_written_out(settings, &arena);
        settings_free(settings);
    }
    try_as_topic(&arena);
    settings_report_release(&report);
    arena_release(&arena);
}
