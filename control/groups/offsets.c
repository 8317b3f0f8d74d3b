#include "control/groups/offsets.h"

#include "common/memory.h"

enum { TREE_NODE_BYTES = 48 };

static int compare(gconstpointer a, gconstpointer b)
{
    const struct offset *left = a, *right = b;
    int order = wire_string_order(&left->topic, &right->topic);
    return order != 0 ? order
                      : (left->partition > right->partition) - (left->partition < right->partition);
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

static void forget(struct group *group, struct offset *offset)
{
    group->shard->groups->held_bytes -= offset_bytes(group->id, offset->topic, offset->metadata);
    g_tree_remove(group->offsets, offset);
    free(offset);
}

void offsets_free(struct group *group)
{
    for (GTreeNode *node; (node = g_tree_node_first(group->offsets));)
        forget(group, g_tree_node_value(node));
    g_tree_unref(group->offsets);
}

/* The usual commit overwrites the last in place. */
static void apply(struct group *group, const struct committed_offset_key *key,
                  const struct committed_offset_value *value)
{
    struct offset *offset = look_up(group, key->topic, key->partition);
    if (offset && (!value || offset->metadata.length != value->metadata.length))
        forget(group, g_steal_pointer(&offset));
    if (!value)
        return;
    int32_t name_length = key->topic.length;
    if (!offset) {
        offset = memory_alloc(sizeof *offset + name_length + value->metadata.length);
        offset->topic =
            (struct wire_string){memcpy(offset->texts, key->topic.data, name_length), name_length};
        offset->partition = key->partition;
        offset->metadata =
            (struct wire_string){offset->texts + name_length, value->metadata.length};
        g_tree_insert(group->offsets, offset, offset);
        group->shard->groups->held_bytes += offset_bytes(group->id, key->topic, value->metadata);
    }
    offset->leader_epoch = value->leader_epoch;
    offset->offset = value->offset;
    offset->commit_ms = value->commit_ms;
    offset->expiry_ms = value->expiry_ms;
    offset->topic_id = value->topic_id;
    memcpy(offset->texts + name_length, value->metadata.data, value->metadata.length);
}

/* Older releases of Kafka wrote no id, and then the topic that has the name is meant. */
void offsets_replay(struct group *group, const struct committed_offset_key *key,
                    const struct committed_offset_value *value)
{
    apply(group, key, value);
    if (!value || !uuid_is_zero(value->topic_id))
        return;
    const struct topic *topic = catalog_by_name(topics_catalog(group->broker->topics), key->topic);
    if (topic)
        look_up(group, key->topic, key->partition)->topic_id = topic->id;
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

void offsets_commit(struct group *group, const struct topic *topic, int32_t partition,
                    const struct committed_offset_value *value)
{
    struct committed_offset_key key = {group->id, topic->key, partition};
    require(shard_write(group->shard->shard, &record_committed_offset, &key, value) != 0);
    apply(group, &key, value);
}

void offsets_delete(struct group *group, const struct offset *offset)
{
    struct committed_offset_key key = {group->id, offset->topic, offset->partition};
    shard_write(group->shard->shard, &record_committed_offset, &key, NULL);
    forget(group, (struct offset *)offset);
}

int offsets_delete_where(struct group *group,
                         bool (*is_doomed)(const struct group *group, const struct offset *offset,
                                           const void *context),
                         const void *context)
{
    /* A removal may move the tree's nodes, but not the offsets. */
    g_autoptr(GPtrArray) doomed = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(group->offsets); node; node = g_tree_node_next(node))
        if (!is_doomed || is_doomed(group, g_tree_node_value(node), context))
            g_ptr_array_add(doomed, g_tree_node_value(node));
    for (guint i = 0; i < doomed->len; i++)
        offsets_delete(group, doomed->pdata[i]);
    return (int)doomed->len;
}
