#include "tests/unit/control/sim_node.h"

#include <float.h>

#include "common/parallel.h"
#include "control/data_folders.h"
#include "control/journals.h"
#include "dataplane/partition.h"

/* So small that segments roll, and the journal grows and wraps, within a few dozen writes. */
enum { SEGMENT_BYTES = 6 * KIB, OPEN_FILES = 5 };

static const struct journal_options JOURNAL = {.first_bytes = 8 * JOURNAL_BLOCK_BYTES,
                                               .most_bytes = 12 * JOURNAL_BLOCK_BYTES,
                                               .growth_ms = UINT32_MAX,
                                               .in_place_bytes = 2 * KIB};

static const char *const NAMES[SIM_NODE_TOPICS] = {"expiring", "compacted", "keeping"};

/* Takes the place of the real one, since the simulated disk knows one thread. */
int parallel_for(int count, parallel_step step, void *context, struct error *error)
{
    int result = 0;
    struct error later;
    for (int item = 0; item < count; item++)
        result |= step(context, item, result < 0 ? &later : error);
    return result;
}

static const struct settings *default_settings(void)
{
    static struct settings *settings;
    if (!settings) {
        struct settings_report report;
        settings = settings_load(NULL, NULL, 0, &report);
        settings_report_release(&report);
    }
    return settings;
}

struct log *sim_node_log(const struct sim_node *node, int number, int32_t index)
{
    const struct topic *topic = node->topics[number];
    return topic && index < topic->partition_count ? topic->placements[index].partition->log : NULL;
}

static void ignore(void *)
{
}

static void attach_from(struct sim_node *node, int number, int32_t first)
{
    struct log_config config = rig.config;
    config.segment_bytes = SEGMENT_BYTES;
    config.file_delete_delay_ms = first;
    config.retention = (struct log_retention){number == SIM_EXPIRING, -1, SEGMENT_BYTES};
    config.compaction.enabled = number == SIM_COMPACTED;
    const struct topic *topic = node->topics[number];
    for (int32_t i = first; i < topic->partition_count; i++) {
        struct log *log = sim_node_log(node, number, i);
        log_reconfigure(log, &config);
        log_attach(log, node->host, topic->placements[i].leader_epoch, ignore, NULL);
    }
}

static void detach(struct sim_node *node, int number)
{
    struct log *log;
    for (int32_t i = 0; (log = sim_node_log(node, number, i)); i++)
        log_detach(log, ignore);
    rig_finish(&node->jobs);
}

static GArray *new_edits(void)
{
    return g_array_new(false, false, sizeof(struct topic_edit));
}

static void take_topics(struct sim_node *node, const GArray *edits)
{
    topic_edits_for_each(edit, edits)
        for (int number = 0; number < SIM_NODE_TOPICS; number++)
            if (g_str_equal(edit->after->name, NAMES[number]))
                node->topics[number] = edit->after;
}

static void free_node(struct sim_node *node)
{
    for (int number = 0; number < SIM_NODE_TOPICS; number++)
        if (node->topics[number])
            topic_release(node->topics[number]);
    data_folders_close(&node->broker);
    g_strfreev(node->paths);
    log_host_free(node->host);
    timers_release(&node->timers);
    g_free(node);
}

char **sim_node_folders(const char *root)
{
    char **paths = g_new0(char *, SIM_NODE_FOLDERS + 1);
    for (int i = 0; i < SIM_NODE_FOLDERS; i++)
        paths[i] = g_strdup_printf("%s/%c", root, 'a' + i);
    return paths;
}

static struct sim_node *new_node(const char *root)
{
    struct sim_node *node = g_new0(struct sim_node, 1);
    node->paths = sim_node_folders(root);
    node->settings = *default_settings();
    node->settings.data_folders = (const char *const *)node->paths;
    node->settings.data_folder_count = SIM_NODE_FOLDERS;
    node->broker.settings = node->broker.defaults = &node->settings;
    node->broker.journal_options = JOURNAL;
    node->jobs = rig.files;
    node->host = log_host_new(&(struct log_host_options){.flushes = &node->jobs,
                                                         .files = &node->jobs,
                                                         .background = &node->jobs,
                                                         .max_open_files = OPEN_FILES,
                                                         .timers = &node->timers,
                                                         .cleaner = {&node->jobs, MIB, DBL_MAX}});
    return node;
}

static int empty_trash(const struct sim_node *node, struct error *error)
{
    for (int i = 0; i < SIM_NODE_FOLDERS; i++)
        if (folder_empty_trash(node->broker.folders[i], error) < 0)
            return -1;
    return 0;
}

struct sim_node *sim_node_start(const char *root, struct error *error)
{
    struct sim_node *node = new_node(root);
    g_autoptr(GArray) edits = new_edits();
    bool failed;
    CAPTURING(failed = data_folders_open(&node->broker, error) < 0 ||
                       topic_files_open(&node->broker, edits, error) < 0);
    take_topics(node, edits);
    if (failed) {
        free_node(node);
        return NULL;
    }
    for (int number = 0; number < SIM_NODE_TOPICS; number++)
        if (node->topics[number])
            attach_from(node, number, 0);
    return node;
}

int sim_node_stop(struct sim_node *node, struct error *error)
{
    g_autoptr(GArray) edits = new_edits();
    for (int number = 0; number < SIM_NODE_TOPICS; number++) {
        detach(node, number);
        if (node->topics[number])
            g_array_append_vals(edits, &(struct topic_edit){.before = node->topics[number]}, 1);
    }
    int result;
    CAPTURING(result = topic_files_close(&node->broker, edits, error));
    free_node(node);
    return result;
}

void sim_node_kill(struct sim_node *node)
{
    for (int number = 0; number < SIM_NODE_TOPICS; number++) {
        detach(node, number);
        for (int32_t i = 0; sim_node_log(node, number, i); i++)
            log_abandon(g_steal_pointer(&node->topics[number]->placements[i].partition->log));
    }
    journals_abandon(&node->broker);
    free_node(node);
}

static struct topic *next_version(const struct sim_node *node, int number, int32_t partition_count,
                                  struct error *error)
{
    const struct topic *old = node->topics[number];
    struct topic_record record = {
        .name = NAMES[number], .id = uuid_random(), .partition_count = partition_count};
    struct topic *topic = old ? topic_new_version(old, partition_count)
                              : topic_from_record(&record, &node->settings, error);
    for (int32_t i = old ? old->partition_count : 0; i < partition_count; i++) {
        /* Most share a journal. */
        topic->placements[i].folder = number == SIM_KEEPING && i > 0;
        topic->placements[i].leader_epoch = topic->placements[0].leader_epoch;
    }
    return topic;
}

int sim_node_resize_topic(struct sim_node *node, int number, int32_t partition_count,
                          struct error *error)
{
    struct topic_edit edit = {.before = node->topics[number]};
    if (partition_count > 0)
        edit.after = next_version(node, number, partition_count, error);
    g_autoptr(GArray) edits = g_array_append_val(new_edits(), edit);
    if (topic_files_apply(&node->broker, edits, NULL, error) < 0)
        return -1;
    if (!edit.after)
        detach(node, number);
    node->topics[number] = edit.after;
    if (edit.after)
        attach_from(node, number, topic_edit_count_before(&edit));
    else if (topic_files_discard(&node->broker, edits, error) < 0 || empty_trash(node, error) < 0)
        return -1;
    if (edit.before)
        topic_release(edit.before);
    return 0;
}
