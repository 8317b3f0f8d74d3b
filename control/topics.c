/* A change is a list of steps, each of which calls next_step when it has ended:
 *
 *   creation   record and make the logs > attach at the owners > publish the catalog
 *   deletion   record > publish the catalog > detach at the owners > remove the logs
 *
 * So no worker ever sends an operation to a partition that its owner has yet to hear of.
 */
#include "control/topics.h"

#include "common/memory.h"
#include "control/topic_files.h"
#include "dataplane/partition.h"

enum { MOST_PARTITIONS_IN_A_CHANGE = 10000 };

struct topics;
typedef void (*step)(struct topics *topics);

struct topics {
    struct broker *broker;
    struct catalog *catalog;
    GHashTable *folded_names; /* of the topics and of the plan: see fold_name */
    int partition_counts[SETTINGS_MAX_WORKERS];
    int partition_total;
    GQueue changes; /* the first is under way */
    bool busy;
    GSList *observers;
    struct topic_change stop;
    void (*stopped)(void *context);
    void *stopped_context;

    /* Of the change under way. */
    GArray *planned; /* records to create */
    int planned_partitions;
    GPtrArray *subjects;  /* the topics that come or go */
    GHashTable *versions; /* from topics to their next versions */
    const struct settings *defaults;
    GArray *writes;
    const step *steps;
    struct catalog *next_catalog;
    struct job job;
    int (*job_body)(struct topics *topics);
    bool failed;
    struct error error;
    void (*done)(void *context);
    void *done_context;
};

static void next_step(void *context)
{
    struct topics *topics = context;
    step next = topics->failed ? NULL : *topics->steps++;
    if (next)
        next(topics);
    else
        topics->done(topics->done_context);
}

static void run_steps(struct topics *topics, const step *steps, void (*done)(void *context),
                      void *context)
{
    topics->steps = steps;
    topics->failed = false;
    topics->done = done;
    topics->done_context = context;
    next_step(topics);
}

static void run_job(struct job *job)
{
    struct topics *topics = container_of(job, struct topics, job);
    topics->failed = topics->job_body(topics) < 0;
}

static void end_job(struct job *job)
{
    next_step(container_of(job, struct topics, job));
}

static void on_store_lane(struct topics *topics, int (*body)(struct topics *topics))
{
    topics->job = (struct job){.run = run_job, .done = end_job};
    topics->job_body = body;
    job_submit(&topics->broker->store_lane.executor, &topics->job);
}

/* Kafka's metrics cannot tell "a.b" from "a_b", so it lets only one of them exist. For g_free. */
static char *fold_name(const char *name)
{
    return g_strdelimit(g_strdup(name), ".", '_');
}

static void count_partition(struct topics *topics, int owner, int change)
{
    topics->partition_counts[owner] += change;
    topics->partition_total += change;
}

/* A topic's partitions go round the workers, from the one that has the fewest. */
static void attach(struct topics *topics)
{
    int worker_count = topics->broker->settings->worker_count;
    for (guint i = 0; i < topics->subjects->len; i++) {
        struct topic *topic = topics->subjects->pdata[i];
        int first = 0;
        for (int worker = 1; worker < worker_count; worker++)
            if (topics->partition_counts[worker] < topics->partition_counts[first])
                first = worker;
        for (int32_t j = 0; j < topic->partition_count; j++) {
            topic->placements[j].owner = (first + j) % worker_count;
            count_partition(topics, topic->placements[j].owner, 1);
        }
        g_hash_table_insert(topics->folded_names, fold_name(topic->name), g_strdup(topic->name));
    }
    dataplane_broadcast(topics->broker->dataplane, partitions_attach, topics->subjects, next_step,
                        topics);
}

static void detach(struct topics *topics)
{
    for (guint i = 0; i < topics->subjects->len; i++) {
        struct topic *topic = topics->subjects->pdata[i];
        for (int32_t j = 0; j < topic->partition_count; j++)
            count_partition(topics, topic->placements[j].owner, -1);
        g_autofree char *folded = fold_name(topic->name);
        g_hash_table_remove(topics->folded_names, folded);
    }
    dataplane_broadcast(topics->broker->dataplane, partitions_detach, topics->subjects, next_step,
                        topics);
}

static void adopt_catalog(void *context)
{
    struct topics *topics = context;
    struct catalog *old = topics->catalog;
    topics->catalog = topics->next_catalog;
    topics->broker->defaults = topics->defaults;
    for (guint i = 0; topics->busy && i < topics->subjects->len; i++) {
        const struct topic *topic = topics->subjects->pdata[i];
        for (GSList *link = topics->observers; link; link = link->next) {
            struct topic_observer *observer = link->data;
            observer->changed(observer, catalog_by_id(old, topic->id),
                              catalog_by_id(topics->catalog, topic->id));
        }
    }
    catalog_release(old);
    next_step(topics);
}

/* The subjects that the catalog has go out of it, and the others come in. */
static void publish(struct topics *topics)
{
    const struct catalog *old = topics->catalog;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_autoptr(GHashTable) subjects = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < topics->subjects->len; i++)
        g_hash_table_add(subjects, topics->subjects->pdata[i]);
    for (int i = 0; i < old->topic_count; i++) {
        struct topic *version = g_hash_table_lookup(topics->versions, old->topics[i]);
        if (!g_hash_table_remove(subjects, version ? version : old->topics[i]) || version)
            g_ptr_array_add(all, version ? version : old->topics[i]);
    }
    for (guint i = 0; i < topics->subjects->len; i++)
        if (g_hash_table_contains(subjects, topics->subjects->pdata[i]))
            g_ptr_array_add(all, topics->subjects->pdata[i]);
    topics->next_catalog = catalog_new((struct topic **)all->pdata, (int)all->len);
    catalog_publish(topics->next_catalog, topics->broker->dataplane, adopt_catalog, topics);
}

static int create_files(struct topics *topics)
{
    return topic_files_create(topics->broker, (struct topic_record *)topics->planned->data,
                              (int)topics->planned->len, topics->subjects, &topics->error);
}

static int condemn_files(struct topics *topics)
{
    return topic_files_condemn(topics->broker, topics->subjects, &topics->error);
}

/* The topics are gone already, and the next start tries again, so this does not fail the change. */
static int remove_files(struct topics *topics)
{
    if (topic_files_remove(topics->broker, topics->subjects, &topics->error) < 0)
        log_error("cannot remove a deleted topic's files: %s", topics->error.text);
    return 0;
}

static void create(struct topics *topics)
{
    on_store_lane(topics, create_files);
}

static int update_files(struct topics *topics)
{
    return topic_files_update(topics->broker, topics->subjects, topics->writes, &topics->error);
}

static void update(struct topics *topics)
{
    on_store_lane(topics, update_files);
}

static void reconfigure(struct topics *topics)
{
    dataplane_broadcast(topics->broker->dataplane, partitions_attach, topics->subjects, next_step,
                        topics);
}

static bool is_update(const struct topics *topics)
{
    return g_hash_table_size(topics->versions) > 0 || topics->writes->len > 0;
}

static void condemn(struct topics *topics)
{
    on_store_lane(topics, condemn_files);
}

static void remove_logs(struct topics *topics)
{
    on_store_lane(topics, remove_files);
}

static void finish_change(struct topics *topics)
{
    bool creation = topics->planned->len > 0;
    if (topics->failed)
        log_error("cannot %s topics: %s", creation ? "create" : "change", topics->error.text);
    for (guint i = 0; !topics->failed && !is_update(topics) && i < topics->subjects->len; i++) {
        const struct topic *topic = topics->subjects->pdata[i];
        log_info("%s topic %s, id %s, with %d partition%s", creation ? "created" : "deleted",
                 topic->name, uuid_format(topic->id).text, topic->partition_count,
                 topic->partition_count == 1 ? "" : "s");
    }
    for (guint i = 0; topics->failed && i < topics->planned->len; i++) {
        g_autofree char *folded =
            fold_name(g_array_index(topics->planned, struct topic_record, i).name);
        g_hash_table_remove(topics->folded_names, folded);
    }
    g_array_set_size(topics->planned, 0);
    g_array_set_size(topics->writes, 0);
    g_hash_table_remove_all(topics->versions);
    g_ptr_array_set_size(topics->subjects, 0);
    struct topic_change *change = g_queue_pop_head(&topics->changes);
    change->ended(change, topics->failed ? &topics->error : NULL);
}

static void change_ended(void *context);

static void begin_changes(struct topics *topics)
{
    static const step creation[] = {create, attach, publish, NULL};
    static const step deletion[] = {condemn, publish, detach, remove_logs, NULL};
    static const step alteration[] = {update, reconfigure, publish, NULL};
    topics->busy = true;
    for (struct topic_change *change; (change = g_queue_peek_head(&topics->changes));) {
        topics->failed = false;
        topics->planned_partitions = 0;
        topics->defaults = topics->broker->defaults;
        require(topics->subjects->len == 0);
        change->plan(change);
        if (change == &topics->stop)
            return;
        if (is_update(topics)) {
            run_steps(topics, alteration, change_ended, topics);
            return;
        }
        if (topics->planned->len > 0 || topics->subjects->len > 0) {
            run_steps(topics, topics->planned->len > 0 ? creation : deletion, change_ended, topics);
            return;
        }
        finish_change(topics);
    }
    topics->busy = false;
}

static void change_ended(void *context)
{
    finish_change(context);
    begin_changes(context);
}

void topics_change(struct topics *topics, struct topic_change *change)
{
    g_queue_push_tail(&topics->changes, change);
    if (!topics->busy)
        begin_changes(topics);
}

struct verdict topics_plan_creation(struct topics *topics, const struct topic_record *record,
                                    int replication_factor, bool only_check, struct arena *arena)
{
    g_autofree char *folded = fold_name(record->name);
    const char *rival = g_hash_table_lookup(topics->folded_names, folded);
    if (rival)
        return (struct verdict){
            ERR_INVALID_TOPIC_EXCEPTION,
            arena_printf(
                arena,
                "Topic '%s' collides with topic '%s': a dot and an underscore count as the same.",
                record->name, rival)};
    if (replication_factor > 1)
        return (struct verdict){
            ERR_INVALID_REPLICATION_FACTOR,
            arena_printf(arena, "A replication factor of %d needs as many brokers, and there is 1.",
                         replication_factor)};
    int room = least(MOST_PARTITIONS - topics->partition_total, MOST_PARTITIONS_IN_A_CHANGE);
    if (record->partition_count > room - topics->planned_partitions)
        return (struct verdict){
            ERR_POLICY_VIOLATION,
            arena_printf(arena,
                         "Too many partitions: one request may make %d, and a broker may have %d.",
                         MOST_PARTITIONS_IN_A_CHANGE, MOST_PARTITIONS)};
    topics->planned_partitions += record->partition_count;
    if (!only_check) {
        g_hash_table_insert(topics->folded_names, g_steal_pointer(&folded), g_strdup(record->name));
        g_array_append_val(topics->planned, *record);
    }
    return (struct verdict){0};
}

void topics_plan_deletion(struct topics *topics, struct topic *topic)
{
    g_ptr_array_add(topics->subjects, topic_retain(topic));
}

static struct topic *plan_version(struct topics *topics, struct topic *topic)
{
    struct topic *version = g_hash_table_lookup(topics->versions, topic);
    if (!version) {
        version = topic_new_version(topic, topic->partition_count);
        g_hash_table_insert(topics->versions, topic, version);
        g_ptr_array_add(topics->subjects, version);
    }
    return version;
}

struct verdict topics_plan_overrides(struct topics *topics, struct topic *topic,
                                     const struct topic_override *overrides, int override_count,
                                     bool only_check, struct arena *arena)
{
    struct topic_config config;
    struct error error;
    if (topic_config_make(&config, topics->defaults, overrides, override_count, &error) < 0)
        return (struct verdict){ERR_INVALID_CONFIG, arena_printf(arena, "%s", error.text)};
    if (!only_check) {
        struct topic *version = plan_version(topics, topic);
        version->config = config;
        topic_set_overrides(version, overrides, override_count);
    }
    return (struct verdict){0};
}

struct verdict topics_plan_defaults(struct topics *topics, const struct settings *defaults,
                                    const struct store_write *writes, int write_count,
                                    bool only_check, struct arena *arena)
{
    const struct catalog *catalog = topics->catalog;
    g_autofree struct topic_config *configs = g_new(struct topic_config, catalog->topic_count);
    for (int i = 0; i < catalog->topic_count; i++) {
        const struct topic *topic = g_hash_table_lookup(topics->versions, catalog->topics[i]);
        topic = topic ? topic : catalog->topics[i];
        struct error error;
        if (topic_config_make(&configs[i], defaults, topic->overrides, topic->override_count,
                              &error) < 0)
            return (struct verdict){ERR_INVALID_CONFIG,
                                    arena_printf(arena, "topic %s: %s", topic->name, error.text)};
    }
    if (only_check)
        return (struct verdict){0};
    for (int i = 0; i < catalog->topic_count; i++)
        plan_version(topics, catalog->topics[i])->config = configs[i];
    topics->defaults = defaults;
    g_array_append_vals(topics->writes, writes, write_count);
    return (struct verdict){0};
}

void topics_observe(struct topics *topics, struct topic_observer *observer)
{
    topics->observers = g_slist_append(topics->observers, observer);
}

const struct catalog *topics_catalog(const struct topics *topics)
{
    return topics->catalog;
}

static void release_subject(void *topic)
{
    topic_release(topic);
}

static void topics_free(struct topics *topics)
{
    g_ptr_array_unref(topics->subjects);
    g_array_unref(topics->planned);
    g_array_unref(topics->writes);
    g_hash_table_unref(topics->versions);
    g_slist_free(topics->observers);
    g_queue_clear(&topics->changes);
    g_hash_table_unref(topics->folded_names);
    catalog_release(topics->catalog);
    free(topics);
}

struct topics *topics_open(struct broker *broker, struct error *error)
{
    struct topics *topics = memory_new(struct topics);
    topics->broker = broker;
    topics->catalog = catalog_new(NULL, 0);
    topics->defaults = broker->defaults;
    topics->versions = g_hash_table_new(NULL, NULL);
    topics->writes = g_array_new(FALSE, FALSE, sizeof(struct store_write));
    topics->folded_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    topics->planned = g_array_new(FALSE, FALSE, sizeof(struct topic_record));
    topics->subjects = g_ptr_array_new_with_free_func(release_subject);
    if (topic_files_open(broker, topics->subjects, error) == 0)
        return topics;
    topics_free(topics);
    return NULL;
}

static void end_start(struct topics *topics)
{
    log_info("node %d of cluster %s has %d topics and %d partitions in %s",
             topics->broker->settings->node_id, topics->broker->cluster_id.text,
             topics->catalog->topic_count, topics->partition_total,
             topics->broker->settings->data_folders[0]);
    g_ptr_array_set_size(topics->subjects, 0);
    next_step(topics);
}

void topics_start(struct topics *topics, void (*done)(void *context), void *context)
{
    static const step start[] = {attach, publish, end_start, NULL};
    run_steps(topics, start, done, context);
}

static void plan_stop(struct topic_change *change)
{
    struct topics *topics = container_of(change, struct topics, stop);
    static const step stop[] = {detach, NULL};
    for (int i = 0; i < topics->catalog->topic_count; i++)
        g_ptr_array_add(topics->subjects, topic_retain(topics->catalog->topics[i]));
    run_steps(topics, stop, topics->stopped, topics->stopped_context);
}

void topics_stop(struct topics *topics, void (*done)(void *context), void *context)
{
    topics->stop.plan = plan_stop;
    topics->stopped = done;
    topics->stopped_context = context;
    topics_change(topics, &topics->stop);
}

int topics_close(struct topics *topics, struct error *error)
{
    int result = topic_files_close(topics->broker, topics->subjects, error);
    topics_free(topics);
    return result;
}
