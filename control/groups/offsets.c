#include "control/groups/offsets.h"

#include <inttypes.h>

#include "common/memory.h"
#include "control/groups/lost_tail.h"
#include "control/groups/pending.h"

enum { TREE_NODE_BYTES = 48 };

int offset_compare(const struct offset *left, const struct offset *right)
{
    int order = wire_string_order(&left->topic, &right->topic);
    return order != 0 ? order
                      : (left->partition > right->partition) - (left->partition < right->partition);
}

static int compare(gconstpointer a, gconstpointer b)
{
    return offset_compare(a, b);
}

GTree *offsets_new(void)
{
    return g_tree_new(compare);
}

/* The group's id counts each time, so that the bound also holds the tombstones of a group. */
size_t offset_bytes(struct wire_string group_id, struct wire_string topic,
                    struct wire_string metadata)
{
    return sizeof(struct offset) + TREE_NODE_BYTES + group_id.length + topic.length +
           metadata.length;
}

static struct offset *look_up(const struct group *group, struct wire_string topic,
                              int32_t partition)
{
    return g_tree_lookup(group->offsets, &(struct offset){.topic = topic, .partition = partition});
}

void offset_free(struct group *group, struct offset *offset)
{
    group->shard->groups->held_bytes -= offset_bytes(group->id, offset->topic, offset->metadata);
    free(offset);
}

static void forget(struct group *group, struct offset *offset)
{
    g_tree_remove(group->offsets, offset);
    offset_free(group, offset);
}

void offsets_free(struct group *group)
{
    for (GTreeNode *node; (node = g_tree_node_first(group->offsets));)
        forget(group, g_tree_node_value(node));
    g_tree_unref(group->offsets);
}

static void replace(struct group *group, struct offset *offset)
{
    struct offset *old = g_tree_lookup(group->offsets, offset);
    if (old)
        forget(group, old);
    g_tree_insert(group->offsets, offset, offset);
}

void offsets_adopt(struct group *group, struct offset *offset)
{
    const struct offset *old = g_tree_lookup(group->offsets, offset);
    if (old && old->order > offset->order)
        offset_free(group, offset);
    else
        replace(group, offset);
}

/* `offset` has room for just this metadata. */
static void fill(struct group *group, struct offset *offset,
                 const struct committed_offset_value *value)
{
    offset->leader_epoch = value->leader_epoch;
    offset->offset = value->offset;
    offset->commit_ms = value->commit_ms;
    offset->expiry_ms = value->expiry_ms;
    offset->order = ++group->shard->last_order;
    offset->was_pulled_back = false;
    offset->topic_id = value->topic_id;
    memcpy(offset->texts + offset->topic.length, value->metadata.data, value->metadata.length);
}

static struct offset *new_offset(struct group *group, const struct committed_offset_key *key,
                                 const struct committed_offset_value *value)
{
    int32_t name_length = key->topic.length;
    struct offset *offset = memory_alloc(sizeof *offset + name_length + value->metadata.length);
    offset->topic =
        (struct wire_string){memcpy(offset->texts, key->topic.data, name_length), name_length};
    offset->partition = key->partition;
    offset->metadata = (struct wire_string){offset->texts + name_length, value->metadata.length};
    fill(group, offset, value);
    group->shard->groups->held_bytes += offset_bytes(group->id, key->topic, value->metadata);
    return offset;
}

/* The usual commit overwrites the last in place. */
static struct offset *apply(struct group *group, const struct batch_producer *producer,
                            const struct committed_offset_key *key,
                            const struct committed_offset_value *value)
{
    struct offset *offset = producer ? NULL : look_up(group, key->topic, key->partition);
    if (offset && offset->metadata.length == value->metadata.length) {
        fill(group, offset, value);
        return offset;
    }
    offset = new_offset(group, key, value);
    if (producer)
        pending_add(group, producer, offset);
    else
        replace(group, offset);
    return offset;
}

/* The key may point into any of the offsets that go, so its name is copied first. */
static void apply_tombstone(struct group *group, const struct committed_offset_key *key)
{
    g_autofree char *name = g_memdup2(key->topic.data, key->topic.length);
    struct wire_string topic = {name, key->topic.length};
    struct offset *offset = look_up(group, topic, key->partition);
    if (offset)
        forget(group, offset);
    pending_drop(group, topic, key->partition);
}

void offsets_replay(struct group *group, const struct batch_producer *producer,
                    const struct committed_offset_key *key,
                    const struct committed_offset_value *value)
{
    if (!value) {
        apply_tombstone(group, key);
        return;
    }
    struct committed_offset_value settled = *value;
    const struct topic *topic = catalog_by_name(topics_catalog(group->broker->topics), key->topic);
    /* Older releases of Kafka wrote no id, and then the topic that has the name is meant. */
    if (topic && uuid_is_zero(settled.topic_id))
        settled.topic_id = topic->id;
    bool was_pulled_back = topic && uuid_equal(settled.topic_id, topic->id) &&
                           lost_tail_pull_back(topic, key->partition, &settled);
    apply(group, producer, key, &settled)->was_pulled_back = was_pulled_back;
    group->shard->has_pulled_back |= was_pulled_back;
}

const struct topic *offset_topic(const struct group *group, const struct offset *offset)
{
    return catalog_by_id(topics_catalog(group->broker->topics), offset->topic_id);
}

const struct offset *offsets_find(const struct group *group, const struct topic *topic,
                                  int32_t partition)
{
    const struct offset *offset = look_up(group, topic->key, partition);
    return offset && uuid_equal(offset->topic_id, topic->id) ? offset : NULL;
}

void offsets_commit(struct group *group, const struct batch_producer *producer,
                    const struct topic *topic, int32_t partition,
                    const struct committed_offset_value *value)
{
    struct committed_offset_key key = {group->id, topic->key, partition};
    struct shard *shard = group->shard->shard;
    uint64_t mark =
        producer ? shard_write_pending(shard, producer, &record_committed_offset, &key, value)
                 : shard_write(shard, &record_committed_offset, &key, value);
    require(mark != 0);
    apply(group, producer, &key, value);
}

/* A new record would win over the offsets that are pending, so then the old one stays, and the next
 * load pulls it back again. */
void offsets_record_pull_backs(struct group *group)
{
    for (GTreeNode *node = g_tree_node_first(group->offsets); node; node = g_tree_node_next(node)) {
        struct offset *offset = g_tree_node_value(node);
        if (!offset->was_pulled_back)
            continue;
        log_limited(&group->shard->groups->lines,
                    "group %s: %.*s-%d lost records that were not on disk; its offset goes back to "
                    "%" PRId64,
                    group->id.data, offset->topic.length, offset->topic.data, offset->partition,
                    offset->offset);
        if (pending_exists(group, offset->topic, offset->partition))
            continue;
        shard_write(group->shard->shard, &record_committed_offset,
                    &(struct committed_offset_key){group->id, offset->topic, offset->partition},
                    &(struct committed_offset_value){.offset = offset->offset,
                                                     .leader_epoch = offset->leader_epoch,
                                                     .metadata = offset->metadata,
                                                     .commit_ms = offset->commit_ms,
                                                     .topic_id = offset->topic_id,
                                                     .expiry_ms = offset->expiry_ms,
                                                     .log_epoch = -1});
    }
}

void offsets_delete(struct group *group, struct wire_string topic, int32_t partition)
{
    if (!look_up(group, topic, partition) && !pending_exists(group, topic, partition))
        return;
    struct committed_offset_key key = {group->id, topic, partition};
    shard_write(group->shard->shard, &record_committed_offset, &key, NULL);
    apply_tombstone(group, &key);
}

static const struct offset *any_offset(const struct group *group)
{
    GTreeNode *node = g_tree_node_first(group->offsets);
    return node ? g_tree_node_value(node) : pending_any(group);
}

void offsets_delete_all(struct group *group)
{
    for (const struct offset *offset; (offset = any_offset(group));)
        offsets_delete(group, offset->topic, offset->partition);
}

int offsets_delete_where(struct group *group,
                         bool (*is_doomed)(const struct group *group, const struct offset *offset,
                                           const void *context),
                         const void *context)
{
    /* A removal may move the tree's nodes, but not the offsets. */
    g_autoptr(GPtrArray) doomed = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(group->offsets); node; node = g_tree_node_next(node)) {
        struct offset *offset = g_tree_node_value(node);
        if (is_doomed(group, offset, context) &&
            !pending_exists(group, offset->topic, offset->partition))
            g_ptr_array_add(doomed, offset);
    }
    for (guint i = 0; i < doomed->len; i++) {
        const struct offset *offset = doomed->pdata[i];
        offsets_delete(group, offset->topic, offset->partition);
    }
    return (int)doomed->len;
}
