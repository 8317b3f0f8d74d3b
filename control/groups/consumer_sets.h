/* Sets of partitions and of names. They are sorted and never change, so a helper may read one that
 * the control thread has retained for it. One thread at a time retains and releases.
 */
#pragma once

#include <glib.h>

#include "control/groups/consumer_layout.h"

struct held_partition {
    struct uuid topic_id;
    int32_t index;
    int32_t epoch; /* the member's, when it was given this; no part of its identity */
};

/* Zeroed, it is empty. */
struct partition_set {
    struct held_partition *items;
    int32_t count;
};

/* A draft is an array of held_partition, in any order and with any repeats. */
GArray *partition_draft_new(void);
void partition_draft_add(GArray *draft, struct uuid topic_id, struct int32_array indexes,
                         int32_t epoch);
/* Frees the draft. */
struct partition_set partition_draft_finish(GArray *draft);

struct partition_set partition_set_retain(struct partition_set set);
void partition_set_release(struct partition_set *set);

/* NULL when it is not there. */
const struct held_partition *partition_set_find(struct partition_set set,
                                                const struct held_partition *partition);
/* How many of `part` are in `whole`. */
int32_t partition_set_overlap(struct partition_set part, struct partition_set whole);
bool partition_set_equal(struct partition_set a, struct partition_set b);
struct partition_set partition_set_union(struct partition_set a, struct partition_set b);

/* Topic by topic, in the arena; and back, with `epoch` where they give none. */
struct held_topic_array partition_set_topics(struct partition_set set, struct arena *arena);
struct partition_set partition_set_from(struct held_topic_array topics, int32_t epoch);

/* For a GHashTable whose keys point to held partitions. */
guint held_partition_hash(gconstpointer key);
gboolean held_partition_same(gconstpointer a, gconstpointer b);

/* A set of names is a string_array that owns its text. Zeroed, it is empty. */
struct string_array name_set_from(struct string_array names);
struct string_array name_set_retain(struct string_array set);
void name_set_release(struct string_array *set);
bool name_set_has(struct string_array set, struct wire_string name);
bool name_set_equal(struct string_array a, struct string_array b);

/* The length of the names, with a few bytes for each. Any array of names. */
size_t names_bytes(struct string_array names);

/* Counts, for each name, the sets that have it. */
GHashTable *name_counts_new(void);
void name_counts_change(GHashTable *counts, struct string_array set, int change);
int32_t name_counts_get(GHashTable *counts, struct wire_string name);
