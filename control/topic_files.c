#include "control/topic_files.h"

#include "common/parallel.h"
#include "control/topic_name.h"
#include "dataplane/partition.h"
#include "storage/folder.h"

/* One step for every partition of some topics. */
struct sweep {
    const struct broker *broker;
    struct log *(*make_log)(const char *path, const struct log_config *config, struct error *error);
    struct stop {
        const struct topic *topic;
        int32_t index;
    } * stops;
};

static int sweep_topics(struct sweep sweep, const GPtrArray *topics, parallel_step step,
                        struct error *error)
{
    g_autoptr(GArray) stops = g_array_new(FALSE, FALSE, sizeof(struct stop));
    for (guint i = 0; i < topics->len; i++)
        for (struct stop stop = {topics->pdata[i], 0}; stop.index < stop.topic->partition_count;
             stop.index++)
            g_array_append_val(stops, stop);
    sweep.stops = (struct stop *)stops->data;
    return parallel_for((int)stops->len, step, &sweep, error);
}

static int make_partition(void *context, int item, struct error *error)
{
    const struct sweep *sweep = context;
    struct stop stop = sweep->stops[item];
    struct log_config config = partition_log_config(&stop.topic->config, sweep->broker->settings);
    char *path = folder_partition_path(sweep->broker->folder, stop.topic->name, stop.index);
    struct log *log = sweep->make_log(path, &config, error);
    free(path);
    stop.topic->placements[stop.index].partition = partition_new(log);
    return log ? 0 : -1;
}

static int close_partition(void *context, int item, struct error *error)
{
    struct stop stop = ((const struct sweep *)context)->stops[item];
    return log_close(g_steal_pointer(&stop.topic->placements[stop.index].partition->log), error);
}

int topic_files_close(const struct broker *broker, const GPtrArray *topics, struct error *error)
{
    return sweep_topics((struct sweep){.broker = broker}, topics, close_partition, error);
}

static void abandon_logs(const GPtrArray *topics)
{
    for (guint i = 0; i < topics->len; i++) {
        const struct topic *topic = topics->pdata[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            struct partition *partition = topic->placements[j].partition;
            if (partition && partition->log)
                log_abandon(g_steal_pointer(&partition->log));
        }
    }
}

static int add_topics(const struct broker *broker, const struct topic_record *records, int count,
                      GPtrArray *topics, struct error *error)
{
    for (const struct topic_record *record = records; record < records + count; record++) {
        struct topic_config config;
        if (topic_config_make(&config, broker->defaults, record->overrides, record->override_count,
                              error) < 0)
            return error_wrap(error, "topic %s", record->name);
        struct topic *topic = topic_new(record->name, record->id, &config, record->partition_count);
        topic->internal = topic_name_is_reserved(topic->key);
        topic_set_overrides(topic, record->overrides, record->override_count);
        for (int32_t i = 0; i < record->partition_count; i++)
            topic->placements[i].leader_epoch = record->leader_epoch;
        g_ptr_array_add(topics, topic);
    }
    return 0;
}

/* Removes the folders of topics that are not live, and then their records. */
static int purge(const struct broker *broker, const struct topic_record *records, int count,
                 struct error *error)
{
    for (const struct topic_record *record = records; record < records + count; record++) {
        require(record->state != TOPIC_LIVE);
        for (int32_t i = 0; i < record->partition_count; i++)
            if (folder_remove_partition(broker->folder, record->name, i, error) < 0)
                return -1;
    }
    if (count > 0 && folder_flush(broker->folder, error) < 0)
        return -1;
    return topic_records_remove(broker->store, records, count, error);
}

static int put_in_state(const struct broker *broker, struct topic_record *records, int count,
                        enum topic_state state, struct error *error)
{
    for (int i = 0; i < count; i++)
        records[i].state = state;
    return topic_records_put(broker->store, records, count, error);
}

/* A change that failed may have left a record and folders under the name. Folders without a record
 * are somebody else's, and must not be removed with a failed creation. */
static int clear_name(const struct broker *broker, const struct topic_record *record,
                      struct error *error)
{
    struct arena arena = {0};
    struct topic_record left;
    int result = topic_record_get(broker->store, record->name, &arena, &left, error);
    if (result == 0 && left.name)
        result = put_in_state(broker, &left, 1, TOPIC_DELETING, error) < 0
                     ? -1
                     : purge(broker, &left, 1, error);
    arena_release(&arena);

    for (int32_t i = 0; result == 0 && i < record->partition_count; i++) {
        char *path = folder_partition_path(broker->folder, record->name, i);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            result = error_set(error, "%s is in the way; move it out of the data folder", path);
        free(path);
    }
    return result;
}

int topic_files_create(const struct broker *broker, struct topic_record *records, int count,
                       GPtrArray *topics, struct error *error)
{
    for (int i = 0; i < count; i++)
        if (clear_name(broker, &records[i], error) < 0)
            return -1;
    if (add_topics(broker, records, count, topics, error) == 0 &&
        put_in_state(broker, records, count, TOPIC_CREATING, error) == 0 &&
        sweep_topics((struct sweep){broker, log_create, NULL}, topics, make_partition, error) ==
            0 &&
        folder_flush(broker->folder, error) == 0 &&
        put_in_state(broker, records, count, TOPIC_LIVE, error) == 0)
        return 0;

    abandon_logs(topics);
    struct error later;
    if (put_in_state(broker, records, count, TOPIC_DELETING, &later) == 0)
        purge(broker, records, count, &later);
    return -1;
}

int topic_files_update(const struct broker *broker, const GPtrArray *topics, const GArray *writes,
                       struct error *error)
{
    g_autofree struct topic_record *records = g_new(struct topic_record, topics->len);
    for (guint i = 0; i < topics->len; i++) {
        const struct topic *topic = topics->pdata[i];
        records[i] = (struct topic_record){topic->name,
                                           topic->id,
                                           TOPIC_LIVE,
                                           topic->partition_count,
                                           topic->placements[0].leader_epoch,
                                           topic->overrides,
                                           topic->override_count};
    }
    return topic_records_put_with(broker->store, records, (int)topics->len,
                                  (struct store_write *)writes->data, (int)writes->len, error);
}

/* Enough of each record to delete by. For g_free. */
static struct topic_record *deletion_records(const GPtrArray *topics)
{
    struct topic_record *records = g_new(struct topic_record, topics->len);
    for (guint i = 0; i < topics->len; i++) {
        const struct topic *topic = topics->pdata[i];
        records[i] = (struct topic_record){.name = topic->name,
                                           .id = topic->id,
                                           .state = TOPIC_DELETING,
                                           .partition_count = topic->partition_count};
    }
    return records;
}

int topic_files_condemn(const struct broker *broker, const GPtrArray *topics, struct error *error)
{
    struct topic_record *records = deletion_records(topics);
    int result = topic_records_put(broker->store, records, (int)topics->len, error);
    g_free(records);
    return result;
}

int topic_files_remove(const struct broker *broker, const GPtrArray *topics, struct error *error)
{
    abandon_logs(topics);
    struct topic_record *records = deletion_records(topics);
    int result = purge(broker, records, (int)topics->len, error);
    g_free(records);
    return result;
}

static int compare_with_folders(const struct broker *broker, const struct topic_record *records,
                                int count, struct arena *arena, struct error *error)
{
    const char *path = broker->folder->path;
    struct folder_partition *found;
    int found_count;
    if (folder_list_partitions(broker->folder, arena, &found, &found_count, error) < 0)
        return -1;
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < found_count; i++)
        g_hash_table_add(present, arena_printf(arena, "%s-%d", found[i].topic, found[i].partition));

    for (const struct topic_record *record = records; record < records + count; record++) {
        for (int32_t i = 0; i < record->partition_count; i++) {
            const char *name = arena_printf(arena, "%s-%d", record->name, i);
            if (!g_hash_table_remove(present, name) && record->state == TOPIC_LIVE)
                return error_set(error,
                                 "%s/%s is missing, though the metadata has that partition; "
                                 "put the folder back, or restore a backup",
                                 path, name);
        }
    }
    GHashTableIter strangers;
    void *name;
    g_hash_table_iter_init(&strangers, present);
    if (g_hash_table_iter_next(&strangers, &name, NULL))
        return error_set(error,
                         "%s/%s is unknown to the metadata; move it out of the data folder, "
                         "or restore the " FOLDER_STORE_NAME " that belongs with it",
                         path, (const char *)name);
    return 0;
}

static int open_all(const struct broker *broker, GPtrArray *topics, struct arena *arena,
                    struct error *error)
{
    struct topic_record *records;
    int count;
    if (topic_records_list(broker->store, arena, &records, &count, error) < 0 ||
        compare_with_folders(broker, records, count, arena, error) < 0)
        return -1;

    /* A crash may have taken an unflushed tail, whose offsets must not come again in its epoch. */
    struct topic_record *unfinished = arena_array(arena, struct topic_record, count);
    int live = 0;
    for (int i = 0; i < count; i++) {
        records[i].leader_epoch++;
        if (records[i].state == TOPIC_LIVE)
            records[live++] = records[i];
        else
            unfinished[i - live] = records[i];
    }
    if (add_topics(broker, records, live, topics, error) < 0 ||
        sweep_topics((struct sweep){broker, log_open, NULL}, topics, make_partition, error) < 0 ||
        purge(broker, unfinished, count - live, error) < 0)
        return -1;
    return topic_records_put(broker->store, records, live, error);
}

int topic_files_open(const struct broker *broker, GPtrArray *topics, struct error *error)
{
    struct arena arena = {0};
    int result = open_all(broker, topics, &arena, error);
    arena_release(&arena);
    if (result < 0)
        abandon_logs(topics);
    return result;
}
