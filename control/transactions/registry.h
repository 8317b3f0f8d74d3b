/* The coordinator and its shards, for the files of this folder. */
#pragma once

#include "common/logger.h"
#include "control/producer_ids.h"
#include "control/topics.h"
#include "control/transactions/transactions.h"

struct transactions {
    struct broker *broker;
    struct coordinator_owner owner;
    struct coordinator *coordinator;
    size_t held_bytes;
    struct timers idle; /* ids between transactions, by their last use in ms */

    struct list unwritten; /* transactions with partitions that are in no record yet */
    struct timer write_timer;

    struct producer_id_waiter id_waiter; /* for timeouts, which have no request to wait in */
    bool awaits_ids;

    struct helper_lane filtering;
    GQueue listings; /* ListTransactions requests with a pattern; the first is being served */

    int markers_out;
    int errands; /* what a stop has to wait for, other than records and requests */
    void (*settled)(void *context);
    void *settled_context;
    struct log_limit lines;
};

struct transaction_shard {
    struct transactions *transactions;
    struct shard *shard;
    GTree *by_id; /* a tree, since clients choose the ids */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is a name. */
#define transaction_shard_for_each(node, shard) \
    for (GTreeNode *node = g_tree_node_first((shard)->by_id); node; node = g_tree_node_next(node))
/* NOLINTEND(bugprone-macro-parentheses) */

struct transaction;

/* Sets the shard and the transaction, which is NULL for an unknown id; or gives the client's error.
 */
enum kafka_error transactions_find(struct transactions *transactions, struct wire_string id,
                                   struct transaction_shard **shard,
                                   struct transaction **transaction);

enum growth { GROWTH_ID, GROWTH_PARTITIONS };

/* Whether memory and the disk can take more. New ids leave room for the old ones to work in, and
 * for GROWTH_ID it may free any that have long been idle. */
bool transactions_have_room(struct transactions *transactions, enum growth growth, size_t bytes);

void transactions_end_errand(struct transactions *transactions);
