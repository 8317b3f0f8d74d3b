/* Each pending offset is in two trees: its group's, by partition and producer, and its shard's, by
 * producer and place in the log. */
#include "control/groups/pending.h"

#include "common/memory.h"

struct pending {
    struct offset *offset;
    struct group *group;
    int64_t producer_id;
    int16_t producer_epoch;
};

#define ORDER_OF(left, right) (((left) > (right)) - ((left) < (right)))

static int by_partition(gconstpointer a, gconstpointer b)
{
    const struct pending *left = a, *right = b;
    int order = offset_compare(left->offset, right->offset);
    return order != 0 ? order : ORDER_OF(left->producer_id, right->producer_id);
}

static int by_producer(gconstpointer a, gconstpointer b)
{
    const struct pending *left = a, *right = b;
    int order = ORDER_OF(left->producer_id, right->producer_id);
    return order != 0 ? order : ORDER_OF(left->offset->order, right->offset->order);
}

GTree *pending_new_for_group(void)
{
    return g_tree_new(by_partition);
}

GTree *pending_new_for_shard(void)
{
    return g_tree_new(by_producer);
}

static struct pending *value_of(GTreeNode *node)
{
    return node ? g_tree_node_value(node) : NULL;
}

/* The partition's first, from this producer on. */
static struct pending *first_of_partition(const struct group *group, struct wire_string topic,
                                          int32_t partition, int64_t producer_id)
{
    struct offset place = {.topic = topic, .partition = partition};
    struct pending *found = value_of(g_tree_lower_bound(
        group->pending, &(struct pending){.offset = &place, .producer_id = producer_id}));
    return found && offset_compare(found->offset, &place) == 0 ? found : NULL;
}

static struct pending *first_of_producer(const struct group_shard *shard, int64_t producer_id)
{
    struct offset earliest = {.order = 0};
    struct pending *found = value_of(g_tree_lower_bound(
        shard->pending, &(struct pending){.offset = &earliest, .producer_id = producer_id}));
    return found && found->producer_id == producer_id ? found : NULL;
}

static void settle(struct pending *pending, bool commits)
{
    struct group *group = pending->group;
    g_tree_remove(group->pending, pending);
    g_tree_remove(group->shard->pending, pending);
    group->shard->groups->held_bytes -= PENDING_BYTES;
    if (commits)
        offsets_adopt(group, pending->offset);
    else
        offset_free(group, pending->offset);
    free(pending);
}

void pending_free(struct group *group)
{
    for (struct pending *pending; (pending = value_of(g_tree_node_first(group->pending)));)
        settle(pending, false);
    g_tree_unref(group->pending);
}

void pending_add(struct group *group, const struct batch_producer *producer, struct offset *offset)
{
    struct pending *pending = memory_new(struct pending);
    *pending = (struct pending){offset, group, producer->id, producer->epoch};
    struct pending *old = g_tree_lookup(group->pending, pending);
    if (old)
        settle(old, false);
    g_tree_insert(group->pending, pending, pending);
    g_tree_insert(group->shard->pending, pending, pending);
    group->shard->groups->held_bytes += PENDING_BYTES;
}

void pending_drop(struct group *group, struct wire_string topic, int32_t partition)
{
    for (struct pending *each; (each = first_of_partition(group, topic, partition, INT64_MIN));)
        settle(each, false);
}

bool pending_exists(const struct group *group, struct wire_string topic, int32_t partition)
{
    return first_of_partition(group, topic, partition, INT64_MIN) != NULL;
}

bool pending_unsettles(const struct group *group, const struct topic *topic, int32_t partition)
{
    struct offset place = {.topic = topic->key, .partition = partition};
    for (GTreeNode *node = g_tree_lower_bound(
             group->pending, &(struct pending){.offset = &place, .producer_id = INT64_MIN});
         node && offset_compare(value_of(node)->offset, &place) == 0; node = g_tree_node_next(node))
        if (uuid_equal(value_of(node)->offset->topic_id, topic->id))
            return true;
    return false;
}

const struct offset *pending_find(const struct group *group, int64_t producer_id,
                                  const struct topic *topic, int32_t partition)
{
    const struct pending *found = first_of_partition(group, topic->key, partition, producer_id);
    return found && found->producer_id == producer_id ? found->offset : NULL;
}

const struct offset *pending_any(const struct group *group)
{
    const struct pending *first = value_of(g_tree_node_first(group->pending));
    return first ? first->offset : NULL;
}

bool pending_is_newer_than(const struct group_shard *shard, const struct marker *marker)
{
    const struct pending *first = first_of_producer(shard, marker->producer_id);
    return first && first->producer_epoch > marker->producer_epoch;
}

void pending_end(struct group_shard *shard, const struct marker *marker,
                 void (*ended)(struct group *group))
{
    for (struct pending *pending; (pending = first_of_producer(shard, marker->producer_id));) {
        struct group *group = pending->group;
        settle(pending, marker->commit);
        if (ended)
            ended(group);
    }
}
