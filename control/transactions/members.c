#include "control/transactions/members.h"

#include "common/memory.h"
#include "control/transactions/delivery.h"

enum {
    MEMBER_BYTES = sizeof(struct member) + 80 + sizeof(struct delivery),
    TOPIC_FRAMING_BYTES = 8, /* two lengths and the count of tags */
};

static int member_order(const void *first, const void *second, void *unused)
{
    (void)unused;
    const struct member *a = first, *b = second;
    int order = wire_string_order(&a->topic, &b->topic);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

int members_count(const struct members *members)
{
    return members->tree ? g_tree_nnodes(members->tree) : 0;
}

bool members_have(const struct members *members, struct wire_string topic, int32_t index)
{
    return members->tree && g_tree_lookup_node(members->tree, &(struct member){topic, index});
}

static bool have_topic(const struct members *members, struct wire_string topic)
{
    if (!members->tree)
        return false;
    GTreeNode *node = g_tree_lower_bound(members->tree, &(struct member){topic, INT32_MIN});
    return node && wire_string_equal(((const struct member *)g_tree_node_key(node))->topic, topic);
}

static void count_member(struct members_size *size, struct wire_string topic, bool is_first)
{
    size->memory_bytes += MEMBER_BYTES + topic.length;
    size->record_bytes += sizeof(int32_t) + (is_first ? TOPIC_FRAMING_BYTES + topic.length : 0);
}

struct members_size members_growth(const struct members *members,
                                   struct transaction_topic_array topics)
{
    struct members_size growth = {};
    for (int32_t i = 0; i < topics.count; i++) {
        const struct transaction_topic *topic = &topics.items[i];
        bool is_first = !have_topic(members, topic->name);
        for (int32_t j = 0; j < topic->partitions.count; j++) {
            if (members_have(members, topic->name, topic->partitions.items[j]))
                continue;
            count_member(&growth, topic->name, is_first);
            is_first = false;
        }
    }
    return growth;
}

static void add_member(struct members *members, struct wire_string topic, int32_t index)
{
    count_member(&members->size, topic, !have_topic(members, topic));
    struct member *member = memory_alloc(sizeof *member + topic.length);
    *member = (struct member){{memcpy(member + 1, topic.data, topic.length), topic.length}, index};
    if (!members->tree)
        members->tree = g_tree_new_full(member_order, NULL, free, NULL);
    g_tree_insert(members->tree, member, NULL);
}

void members_add(struct members *members, struct transaction_topic_array topics)
{
    for (int32_t i = 0; i < topics.count; i++) {
        const struct transaction_topic *topic = &topics.items[i];
        for (int32_t j = 0; j < topic->partitions.count; j++)
            if (!members_have(members, topic->name, topic->partitions.items[j]))
                add_member(members, topic->name, topic->partitions.items[j]);
    }
}

void members_remove(struct members *members, const struct member *member)
{
    g_tree_remove(members->tree, member);
}

void members_clear(struct members *members)
{
    if (members->tree)
        g_tree_unref(members->tree);
    *members = (struct members){};
}

struct transaction_topic_array members_list(const struct members *members, struct arena *arena)
{
    int count = members_count(members);
    struct transaction_topic_array topics = {arena_array(arena, struct transaction_topic, count),
                                             0};
    int32_t *index = arena_array(arena, int32_t, count);
    struct transaction_topic *topic = NULL;
    members_for_each(node, members) {
        const struct member *member = g_tree_node_key(node);
        if (!topic || !wire_string_equal(topic->name, member->topic)) {
            topic = &topics.items[topics.count++];
            *topic = (struct transaction_topic){member->topic, {index, 0}};
        }
        *index++ = member->index;
        topic->partitions.count++;
    }
    return topics;
}
