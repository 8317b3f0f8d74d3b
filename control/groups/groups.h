/* The group coordinator: every group of this node, in the shards of __consumer_offsets.
 *
 * This is for the core's own files and for the broker. Kinds of group see group.h.
 */
#pragma once

#include "common/logger.h"
#include "control/groups/group.h"
#include "control/topics.h"

struct groups {
    struct broker *broker;
    struct coordinator_owner owner;
    struct coordinator *coordinator;
    size_t held_bytes;

    struct topic_observer observer;
    struct timer topics_timer;
    bool topic_was_deleted;
    struct log_limit lines;
};

struct group_shard {
    struct groups *groups;
    struct shard *shard;
    GTree *by_id;        /* a tree, since clients choose the ids, and a sweep must keep its place */
    GTree *pending;      /* of all its groups, by producer */
    uint64_t last_order; /* of an offset */
    bool has_pulled_back; /* any offset, while it loaded */

    struct timer expiry_timer, sweep_timer;
    GBytes *swept_to; /* the id of the last group of the sweep under way, or NULL */
    bool sweep_expires;
    bool sweep_due, expiry_due; /* for the next one */
};

/* After topics_start. Stop its coordinator as that says, with groups_free as the last step. */
struct groups *groups_new(struct broker *broker);
void groups_free(struct groups *groups);

size_t groups_free_bytes(const struct groups *groups);

/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is a name. */
#define group_shard_for_each(node, shard) \
    for (GTreeNode *node = g_tree_node_first((shard)->by_id); node; node = g_tree_node_next(node))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Writes the tombstones of an empty group and of its offsets, and frees it. */
void group_delete(struct group *group);

/* Like group_reply, but it waits for offsets too, and the group need not exist. */
void groups_reply_about(struct broker *broker, struct wire_string id, struct request *request,
                        const void *response, coordinator_refusal *refuse);
