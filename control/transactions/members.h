/* The partitions of a transaction, by topic name and index. Zeroed, it is empty and ready. */
#pragma once

#include <glib.h>

#include "control/transactions/state_record.h"

struct member {
    struct wire_string topic;
    int32_t index;
};

struct members_size {
    size_t memory_bytes; /* with room for their markers */
    size_t record_bytes; /* at most */
};

struct members {
    GTree *tree; /* of struct member; NULL until there is one */
    struct members_size size;
};

int members_count(const struct members *members);
bool members_have(const struct members *members, struct wire_string topic, int32_t index);

/* At most what members_add would add to the size. Zero exactly when it would add nothing. */
struct members_size members_growth(const struct members *members,
                                   struct transaction_topic_array topics);
void members_add(struct members *members, struct transaction_topic_array topics);

/* Frees the member. The size stays until members_clear. */
void members_remove(struct members *members, const struct member *member);
void members_clear(struct members *members);

/* In order. The names are the members' own. */
struct transaction_topic_array members_list(const struct members *members, struct arena *arena);

/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is a name. */
#define members_for_each(node, members)                                                       \
    for (GTreeNode *node = (members)->tree ? g_tree_node_first((members)->tree) : NULL; node; \
         node = g_tree_node_next(node))
/* NOLINTEND(bugprone-macro-parentheses) */
