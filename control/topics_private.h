/* What topics.c, which carries changes out, shares with topic_plan.c, which draws them up. */
#pragma once

#include "control/topic_files.h"
#include "control/topics.h"

struct topics;
typedef void (*topics_step)(struct topics *topics);

struct topic_plan {
    GArray *edits;
    GHashTable *positions; /* from a topic of the catalog to the number of its edit, from 1 */
    int new_partitions;    /* with those that were only checked */
    const struct settings *defaults;
    GArray *writes;
};

struct topics {
    struct broker *broker;
    struct catalog *catalog;
    GHashTable *folded_names; /* of the topics and of the plan, to their real ones */
    int partition_total;
    int partitions_by_worker[SETTINGS_MAX_WORKERS];
    int partitions_by_folder[SETTINGS_MAX_DATA_FOLDERS];
    GSList *observers;
    struct helper_lane trash_lane;

    GQueue changes; /* the first is under way */
    bool busy;
    struct topic_change stop;

    /* Of the change under way. */
    struct topic_plan plan;
    const topics_step *steps;
    GPtrArray *subjects; /* the topics of the call that is with the workers */
    struct catalog *next_catalog;
    struct job job;
    bool failed;
    struct error error;

    /* Of the start or the stop. */
    void (*done)(void *context);
    void *done_context;
};

/* NULL when the topic has none. Good until the next is added. */
struct topic_edit *topic_plan_edit_of(const struct topic_plan *plan, const struct topic *topic);

/* Keep `folded_names`. */
void topics_claim_name(struct topics *topics, const char *name);
void topics_release_name(struct topics *topics, const char *name);
