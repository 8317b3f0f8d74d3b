/* DescribeLogDirs: the owners give the size of each partition, and a helper that of each disk. */
#include "common/wire/describe_log_dirs.h"

#include <sys/statvfs.h>

#include "dataplane/fan_out.h"

struct census {
    struct describe_log_dirs_response response;
    struct fan_out *fan_out;
    struct job job;
};

static void measure_disks(struct job *job)
{
    struct describe_log_dirs_response_folder_array folders =
        container_of(job, struct census, job)->response.results;
    for (int32_t i = 0; i < folders.count; i++) {
        struct describe_log_dirs_response_folder *folder = &folders.items[i];
        struct statvfs disk;
        if (statvfs(folder->log_dir.data, &disk) < 0) {
            folder->error_code = ERR_KAFKA_STORAGE_ERROR;
            continue;
        }
        folder->total_bytes = (int64_t)(disk.f_blocks * disk.f_frsize);
        folder->usable_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    }
}

static void disks_measured(struct job *job)
{
    fan_out_release(container_of(job, struct census, job)->fan_out);
}

static int measure_partition(struct partition *partition, void *question, void *result)
{
    (void)question;
    struct describe_log_dirs_response_partition *answer = result;
    answer->partition_size = (int64_t)log_size(partition->log);
    return ERR_NONE;
}

/* From each topic that is named to a flag for each of its partitions; NULL when all are wanted. */
static GHashTable *wanted_partitions(const struct request *request)
{
    const struct describe_log_dirs_request *body = request->body;
    if (body->topics.count < 0)
        return NULL;
    GHashTable *wanted = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (int32_t i = 0; i < body->topics.count; i++) {
        const struct describe_log_dirs_request_topic *asked = &body->topics.items[i];
        struct topic *topic = catalog_by_name(request->catalog, asked->name);
        if (!topic)
            continue;
        bool *flags = g_hash_table_lookup(wanted, topic);
        if (!flags) {
            flags = g_new0(bool, topic->partition_count);
            g_hash_table_insert(wanted, topic, flags);
        }
        for (int32_t j = 0; j < asked->partitions.count; j++) {
            int32_t index = asked->partitions.items[j];
            if (index >= 0 && index < topic->partition_count)
                flags[index] = true;
        }
    }
    return wanted;
}

static bool has_offline_partition(const struct topic *topic, int folder)
{
    for (int32_t i = 0; i < topic->partition_count; i++)
        if (topic->placements[i].folder == folder && topic->placements[i].partition->offline)
            return true;
    return false;
}

/* The protocol has an error for a folder, and none for a partition. */
static bool has_failed(const struct request *request, int folder)
{
    bool failed = request->worker->dataplane->failed_folders[folder];
    for (int i = 0; i < request->catalog->topic_count && !failed; i++)
        failed = has_offline_partition(request->catalog->topics[i], folder);
    return failed;
}

/* Those of a topic's partitions that serve from one folder, and are flagged unless `flags` is NULL.
 */
static struct describe_log_dirs_response_partition_array
ask_partitions(struct fan_out *fan_out, const struct topic *topic, const bool *flags, int folder)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(int32_t));
    for (int32_t i = 0; i < topic->partition_count; i++)
        if (topic->placements[i].folder == folder && (!flags || flags[i]) &&
            !topic->placements[i].partition->offline)
            g_array_append_val(found, i);
    struct describe_log_dirs_response_partition *answers = arena_array(
        &fan_out->request->arena, struct describe_log_dirs_response_partition, found->len);
    for (guint i = 0; i < found->len; i++) {
        answers[i] = (struct describe_log_dirs_response_partition){
            .index = g_array_index(found, int32_t, i)};
        fan_out_ask(fan_out, (struct topic_match){.topic = topic}, answers[i].index,
                    (struct question){measure_partition, NULL, &answers[i], NULL, -1});
    }
    return (struct describe_log_dirs_response_partition_array){answers, (int32_t)found->len};
}

static struct describe_log_dirs_response_topic_array ask_topics(struct fan_out *fan_out,
                                                                GHashTable *wanted, int folder)
{
    const struct catalog *catalog = fan_out->request->catalog;
    g_autoptr(GArray) answers =
        g_array_new(false, false, sizeof(struct describe_log_dirs_response_topic));
    for (int i = 0; i < catalog->topic_count; i++) {
        const struct topic *topic = catalog->topics[i];
        const bool *flags = wanted ? g_hash_table_lookup(wanted, topic) : NULL;
        if (wanted && !flags)
            continue;
        struct describe_log_dirs_response_topic answer = {
            topic->key, ask_partitions(fan_out, topic, flags, folder)};
        if (answer.partitions.count > 0)
            g_array_append_val(answers, answer);
    }
    return (struct describe_log_dirs_response_topic_array){
        arena_copy(&fan_out->request->arena, answers->data,
                   answers->len * sizeof(struct describe_log_dirs_response_topic)),
        (int32_t)answers->len};
}

void describe_log_dirs_handle(struct request *request)
{
    const struct settings *settings = request->worker->settings;
    struct describe_log_dirs_response_folder *folders = arena_array(
        &request->arena, struct describe_log_dirs_response_folder, settings->data_folder_count);
    struct census *census = arena_array(&request->arena, struct census, 1);
    *census = (struct census){.response.results = {folders, settings->data_folder_count},
                              .fan_out = fan_out_new(request, &census->response),
                              .job = {.run = measure_disks, .done = disks_measured}};
    g_autoptr(GHashTable) wanted = wanted_partitions(request);
    for (int i = 0; i < settings->data_folder_count; i++) {
        g_autofree char *path = g_canonicalize_filename(settings->data_folders[i], NULL);
        folders[i] = describe_log_dirs_response_folder_defaults();
        folders[i].log_dir = wire_string_from(arena_printf(&request->arena, "%s", path));
        folders[i].error_code = has_failed(request, i) ? ERR_KAFKA_STORAGE_ERROR : ERR_NONE;
        folders[i].topics = ask_topics(census->fan_out, wanted, i);
    }
    /* The job's end releases the hold that the fan-out began with. */
    job_submit(&request->worker->lanes[LANE_FILES].executor, &census->job);
}
