/* The catalog: an immutable snapshot of the topics, and of who owns their partitions.
 *
 * The control thread makes a new one for each change, and alone counts references to catalogs and
 * topics. A worker holds its catalog through a view, which its requests share and which goes back
 * to the control thread after the last of them. So whatever a request has looked up outlives it,
 * and no counter is shared between cores.
 */
#pragma once

#include <glib.h>

#include "common/kafka_error.h"
#include "common/settings/topic_config.h"
#include "common/uuid.h"
#include "common/wire/message.h"
#include "dataplane/dataplane.h"

struct placement {
    struct partition *partition; /* which only its owner may look into */
    int owner;
    int32_t leader_epoch;
    int folder; /* its place in log.dirs */
};

/* One version of a topic. A change makes a new one, which shares the partitions. */
struct topic {
    char *name;
    struct uuid id;
    bool internal; /* the broker's own: clients may read it, but not write, grow or delete it */
    struct topic_config config;
    struct topic_override *overrides; /* which `config` follows; each name once */
    int override_count;
    int32_t partition_count;
    struct placement *placements;
    struct wire_string key; /* the name */
    int references;
};

/* With no partitions made yet, and one reference. */
struct topic *topic_new(const char *name, struct uuid id, const struct topic_config *config,
                        int32_t partition_count);

/* A version of `old` with one reference, and with room for more partitions if the count is higher.
 */
struct topic *topic_new_version(const struct topic *old, int32_t partition_count);

/* Copies them, before the topic is published. The last of a repeated name wins. */
void topic_set_overrides(struct topic *topic, const struct topic_override *overrides, int count);

static inline struct topic *topic_retain(struct topic *topic)
{
    topic->references++;
    return topic;
}

/* The last version frees the partitions too, which must have no log by then. */
void topic_release(struct topic *topic);

struct catalog {
    struct topic **topics; /* in the order that they were added */
    int topic_count;
    GHashTable *by_name, *by_id;
    int references;
};

/* Has one reference, and holds one to each topic. */
struct catalog *catalog_new(struct topic *const *topics, int topic_count);
void catalog_release(struct catalog *catalog);

/* The count is no part of what a catalog shows, so a reader may take a reference. */
static inline struct catalog *catalog_retain(const struct catalog *catalog)
{
    struct catalog *held = (struct catalog *)catalog;
    held->references++;
    return held;
}

/* These give NULL for an unknown topic. Any thread. */
struct topic *catalog_by_name(const struct catalog *catalog, struct wire_string name);
struct topic *catalog_by_id(const struct catalog *catalog, struct uuid id);

/* For a GHashTable whose keys point to wire strings. */
guint catalog_hash_name(gconstpointer key);
gboolean catalog_same_name(gconstpointer a, gconstpointer b);

/* A topic as a request names it: by id in newer versions, when `name` is not sent. */
struct topic_match {
    const struct topic *topic; /* or NULL */
    bool by_id;
};

struct topic_match catalog_match(const struct catalog *catalog, bool by_id, struct wire_string name,
                                 struct uuid id);

/* Sets `placement`, or says why the topic has no such partition. */
static inline enum kafka_error topic_match_partition(struct topic_match match, int32_t index,
                                                     const struct placement **placement)
{
    if (!match.topic)
        return match.by_id ? ERR_UNKNOWN_TOPIC_ID : ERR_UNKNOWN_TOPIC_OR_PARTITION;
    if (index < 0 || index >= match.topic->partition_count)
        return ERR_UNKNOWN_TOPIC_OR_PARTITION;
    *placement = &match.topic->placements[index];
    return ERR_NONE;
}

/* Gives every worker the catalog, and then calls `done`. Control thread. */
void catalog_publish(struct catalog *catalog, struct dataplane *dataplane,
                     void (*done)(void *context), void *context);

struct catalog_view {
    struct catalog *catalog;
    struct worker *worker;
    uint32_t references;
    struct message message;
};

static inline struct catalog_view *catalog_view_retain(struct catalog_view *view)
{
    view->references++;
    return view;
}

void catalog_view_release(struct catalog_view *view);
