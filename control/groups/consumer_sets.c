#include "control/groups/consumer_sets.h"

#include "common/memory.h"
#include "dataplane/catalog.h"

static int compare_partitions(const void *first, const void *second)
{
    const struct held_partition *a = first, *b = second;
    int order = memcmp(&a->topic_id, &b->topic_id, sizeof a->topic_id);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Sorts, drops repeats, and returns how many are left. */
static int32_t sort_unique(void *items, int32_t count, size_t size,
                           int (*compare)(const void *, const void *))
{
    qsort(items, count, size, compare);
    char *bytes = items;
    int32_t kept = 1;
    for (int32_t i = 1; i < count; i++)
        if (compare(bytes + (kept - 1) * size, bytes + i * size) != 0)
            memmove(bytes + kept++ * size, bytes + i * size, size);
    return kept;
}

GArray *partition_draft_new(void)
{
    return g_array_new(false, false, sizeof(struct held_partition));
}

void partition_draft_add(GArray *draft, struct uuid topic_id, struct int32_array indexes,
                         int32_t epoch)
{
    for (int32_t i = 0; i < indexes.count; i++)
        g_array_append_vals(draft, &(struct held_partition){topic_id, indexes.items[i], epoch}, 1);
}

struct partition_set partition_draft_finish(GArray *draft)
{
    struct partition_set set = {};
    if (draft->len > 0) {
        set.count = sort_unique(draft->data, draft->len, sizeof *set.items, compare_partitions);
        set.items = g_rc_box_dup(set.count * sizeof *set.items, (void *)draft->data);
    }
    g_array_unref(draft);
    return set;
}

struct partition_set partition_set_retain(struct partition_set set)
{
    if (set.items)
        (void)g_rc_box_acquire(set.items);
    return set;
}

void partition_set_release(struct partition_set *set)
{
    g_clear_pointer(&set->items, g_rc_box_release);
    set->count = 0;
}

const struct held_partition *partition_set_find(struct partition_set set,
                                                const struct held_partition *partition)
{
    return set.items
               ? bsearch(partition, set.items, set.count, sizeof *partition, compare_partitions)
               : NULL;
}

int32_t partition_set_overlap(struct partition_set part, struct partition_set whole)
{
    int32_t count = 0;
    for (int32_t i = 0; i < part.count; i++)
        count += partition_set_find(whole, &part.items[i]) != NULL;
    return count;
}

bool partition_set_equal(struct partition_set a, struct partition_set b)
{
    bool equal = a.count == b.count;
    for (int32_t i = 0; equal && a.items != b.items && i < a.count; i++)
        equal = held_partition_same(&a.items[i], &b.items[i]);
    return equal;
}

struct partition_set partition_set_union(struct partition_set a, struct partition_set b)
{
    GArray *draft = partition_draft_new();
    g_array_append_vals(draft, a.items, a.count);
    g_array_append_vals(draft, b.items, b.count);
    return partition_draft_finish(draft);
}

struct held_topic_array partition_set_topics(struct partition_set set, struct arena *arena)
{
    struct held_topic *topics = arena_array(arena, struct held_topic, set.count);
    int32_t *indexes = arena_array(arena, int32_t, set.count);
    int32_t *epochs = arena_array(arena, int32_t, set.count);
    int32_t count = 0;
    for (int32_t i = 0; i < set.count; i++) {
        const struct held_partition *partition = &set.items[i];
        if (count == 0 || !uuid_equal(topics[count - 1].topic_id, partition->topic_id))
            topics[count++] =
                (struct held_topic){partition->topic_id, {indexes + i, 0}, {epochs + i, 0}};
        indexes[i] = partition->index;
        epochs[i] = partition->epoch;
        topics[count - 1].partitions.count++;
        topics[count - 1].assignment_epochs.count++;
    }
    return (struct held_topic_array){topics, count};
}

struct partition_set partition_set_from(struct held_topic_array topics, int32_t epoch)
{
    GArray *draft = partition_draft_new();
    for (int32_t i = 0; i < topics.count; i++) {
        const struct held_topic *topic = &topics.items[i];
        guint first = draft->len;
        partition_draft_add(draft, topic->topic_id, topic->partitions, epoch);
        for (int32_t j = 0; j < least(topic->assignment_epochs.count, topic->partitions.count); j++)
            g_array_index(draft, struct held_partition, first + j).epoch =
                topic->assignment_epochs.items[j];
    }
    return partition_draft_finish(draft);
}

/* The broker chose the id at random, so any part of it will do. */
guint held_partition_hash(gconstpointer key)
{
    const struct held_partition *partition = key;
    guint hash;
    memcpy(&hash, &partition->topic_id, sizeof hash);
    return hash + (guint)partition->index;
}

gboolean held_partition_same(gconstpointer a, gconstpointer b)
{
    return compare_partitions(a, b) == 0;
}

size_t names_bytes(struct string_array names)
{
    size_t bytes = 0;
    for (int32_t i = 0; i < names.count; i++)
        bytes += sizeof *names.items + names.items[i].length;
    return bytes;
}

struct string_array name_set_from(struct string_array names)
{
    if (names.count <= 0)
        return (struct string_array){};
    g_autofree struct wire_string *sorted =
        g_memdup2(names.items, names.count * sizeof *names.items);
    int32_t count = sort_unique(sorted, names.count, sizeof *sorted, wire_string_order);
    struct string_array set = {g_rc_box_alloc(names_bytes((struct string_array){sorted, count})),
                               count};
    char *text = (char *)(set.items + count);
    for (int32_t i = 0; i < count; i++) {
        set.items[i] = (struct wire_string){text, sorted[i].length};
        text = mempcpy(text, sorted[i].data, sorted[i].length);
    }
    return set;
}

struct string_array name_set_retain(struct string_array set)
{
    if (set.items)
        (void)g_rc_box_acquire(set.items);
    return set;
}

void name_set_release(struct string_array *set)
{
    g_clear_pointer(&set->items, g_rc_box_release);
    set->count = 0;
}

bool name_set_has(struct string_array set, struct wire_string name)
{
    return set.items && bsearch(&name, set.items, set.count, sizeof name, wire_string_order);
}

bool name_set_equal(struct string_array a, struct string_array b)
{
    bool equal = a.count == b.count;
    for (int32_t i = 0; equal && a.items != b.items && i < a.count; i++)
        equal = wire_string_equal(a.items[i], b.items[i]);
    return equal;
}

struct name_count {
    struct wire_string name;
    int32_t count;
    char text[];
};

GHashTable *name_counts_new(void)
{
    return g_hash_table_new_full(catalog_hash_name, catalog_same_name, free, NULL);
}

void name_counts_change(GHashTable *counts, struct string_array set, int change)
{
    for (int32_t i = 0; i < set.count; i++) {
        struct wire_string name = set.items[i];
        struct name_count *entry = g_hash_table_lookup(counts, &name);
        if (!entry) {
            entry = memory_zeroed(1, sizeof *entry + name.length);
            entry->name =
                (struct wire_string){memcpy(entry->text, name.data, name.length), name.length};
            g_hash_table_add(counts, entry);
        }
        entry->count += change;
        if (entry->count == 0)
            g_hash_table_remove(counts, &name);
    }
}

int32_t name_counts_get(GHashTable *counts, struct wire_string name)
{
    const struct name_count *entry = g_hash_table_lookup(counts, &name);
    return entry ? entry->count : 0;
}
