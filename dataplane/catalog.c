#include "dataplane/catalog.h"

#include "common/bytes.h"
#include "common/hash.h"
#include "common/memory.h"
#include "dataplane/partition.h"

struct topic *topic_new(const char *name, struct uuid id, const struct topic_config *config,
                        int32_t partition_count)
{
    struct topic *topic = memory_isolated(sizeof *topic);
    topic->name = g_strdup(name);
    topic->key = wire_string_from(topic->name);
    topic->id = id;
    topic->config = *config;
    topic->partition_count = partition_count;
    topic->placements = memory_isolated(partition_count * sizeof *topic->placements);
    topic->references = 1;
    return topic;
}

struct topic *topic_new_version(const struct topic *old, int32_t partition_count)
{
    require(partition_count >= old->partition_count);
    struct topic *topic = topic_new(old->name, old->id, &old->config, partition_count);
    topic->internal = old->internal;
    topic_set_overrides(topic, old->overrides, old->override_count);
    for (int32_t i = 0; i < old->partition_count; i++) {
        topic->placements[i] = old->placements[i];
        topic->placements[i].partition->references++;
    }
    return topic;
}

static void free_overrides(struct topic *topic)
{
    for (int i = 0; i < topic->override_count; i++) {
        g_free((char *)topic->overrides[i].name);
        g_free((char *)topic->overrides[i].value);
    }
    g_free(topic->overrides);
}

void topic_set_overrides(struct topic *topic, const struct topic_override *overrides, int count)
{
    g_autoptr(GHashTable) last = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < count; i++)
        g_hash_table_insert(last, (void *)overrides[i].name, (void *)&overrides[i]);
    free_overrides(topic);
    topic->overrides = g_new(struct topic_override, g_hash_table_size(last));
    topic->override_count = 0;
    for (int i = 0; i < count; i++)
        if (g_hash_table_lookup(last, overrides[i].name) == &overrides[i])
            topic->overrides[topic->override_count++] =
                (struct topic_override){g_strdup(overrides[i].name), g_strdup(overrides[i].value)};
}

void topic_release(struct topic *topic)
{
    if (--topic->references > 0)
        return;
    for (int32_t i = 0; i < topic->partition_count; i++) {
        struct partition *partition = topic->placements[i].partition;
        if (partition && --partition->references == 0)
            partition_free(partition);
    }
    free_overrides(topic);
    free(topic->placements);
    g_free(topic->name);
    free(topic);
}

guint catalog_hash_name(gconstpointer key)
{
    const struct wire_string *name = key;
    return hash_bytes(name->data, name->length);
}

gboolean catalog_same_name(gconstpointer a, gconstpointer b)
{
    return wire_string_equal(*(const struct wire_string *)a, *(const struct wire_string *)b);
}

/* The ids in a catalog are random. */
static guint hash_id(gconstpointer id)
{
    return load_be32(id);
}

static gboolean same_id(gconstpointer a, gconstpointer b)
{
    return uuid_equal(*(const struct uuid *)a, *(const struct uuid *)b);
}

struct catalog *catalog_new(struct topic *const *topics, int topic_count)
{
    struct catalog *catalog = memory_isolated(sizeof *catalog);
    catalog->topics = memory_zeroed(topic_count, sizeof(struct topic *));
    catalog->topic_count = topic_count;
    catalog->by_name = g_hash_table_new(catalog_hash_name, catalog_same_name);
    catalog->by_id = g_hash_table_new(hash_id, same_id);
    catalog->references = 1;
    for (int i = 0; i < topic_count; i++) {
        struct topic *topic = catalog->topics[i] = topic_retain(topics[i]);
        g_hash_table_insert(catalog->by_name, &topic->key, topic);
        g_hash_table_insert(catalog->by_id, &topic->id, topic);
    }
    return catalog;
}

void catalog_release(struct catalog *catalog)
{
    if (--catalog->references > 0)
        return;
    g_hash_table_destroy(catalog->by_name);
    g_hash_table_destroy(catalog->by_id);
    for (int i = 0; i < catalog->topic_count; i++)
        topic_release(catalog->topics[i]);
    free(catalog->topics);
    free(catalog);
}

struct topic *catalog_by_name(const struct catalog *catalog, struct wire_string name)
{
    return name.data ? g_hash_table_lookup(catalog->by_name, &name) : NULL;
}

struct topic *catalog_by_id(const struct catalog *catalog, struct uuid id)
{
    return g_hash_table_lookup(catalog->by_id, &id);
}

struct topic_match catalog_match(const struct catalog *catalog, bool by_id, struct wire_string name,
                                 struct uuid id)
{
    return (struct topic_match){by_id ? catalog_by_id(catalog, id) : catalog_by_name(catalog, name),
                                by_id};
}

static void adopt_catalog(struct worker_call *call)
{
    struct worker *worker = call->worker;
    if (worker->catalog)
        catalog_view_release(worker->catalog);
    worker->catalog = memory_new(struct catalog_view);
    *worker->catalog =
        (struct catalog_view){.catalog = call->argument, .worker = worker, .references = 1};
    worker_call_end(call);
}

void catalog_publish(struct catalog *catalog, struct dataplane *dataplane,
                     void (*done)(void *context), void *context)
{
    catalog->references += dataplane->worker_count;
    dataplane_broadcast(dataplane, adopt_catalog, catalog, done, context);
}

static void retire_view(struct message *message)
{
    struct catalog_view *view = container_of(message, struct catalog_view, message);
    catalog_release(view->catalog);
    free(view);
}

void catalog_view_release(struct catalog_view *view)
{
    if (--view->references > 0)
        return;
    view->message.deliver = retire_view;
    worker_send(view->worker, dataplane_control_index(view->worker->dataplane), &view->message);
}
