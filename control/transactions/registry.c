/* The registry of transactional ids: its shards' loads, its memory, and its start and stop. */
#include "control/transactions/registry.h"

#include "common/memory.h"
#include "control/transactions/transaction.h"
#include "dataplane/shares.h"

/* So many of the shortest ids make room for the longest. */
enum { MOST_FORGOTTEN_AT_ONCE = 256 };

enum kafka_error transactions_find(struct transactions *transactions, struct wire_string id,
                                   struct transaction_shard **shard,
                                   struct transaction **transaction)
{
    void *state = NULL;
    enum kafka_error error = id.length > 0 ? coordinator_find(transactions->coordinator, id, &state)
                                           : ERR_INVALID_REQUEST;
    *shard = state;
    *transaction = state ? g_tree_lookup((*shard)->by_id, &id) : NULL;
    return error;
}

bool transactions_have_room(struct transactions *transactions, enum growth growth, size_t bytes)
{
    size_t limit = share_bytes(transactions->broker->settings, SHARE_TRANSACTIONS);
    if (coordinator_is_behind(transactions->coordinator))
        return false;
    if (growth == GROWTH_ID) {
        limit -= limit / 4;
        for (int i = 0; i < MOST_FORGOTTEN_AT_ONCE && transactions->held_bytes + bytes > limit; i++)
            if (!transactions_forget_idlest(transactions))
                break;
    }
    if (transactions->held_bytes + bytes <= limit)
        return true;
    log_limited(&transactions->lines,
                "transactions take %zu bytes, and have no room for %s; raise memory.limit.bytes, "
                "or lower transactional.id.protection.ms",
                transactions->held_bytes,
                growth == GROWTH_ID ? "a new transactional id" : "more partitions");
    return false;
}

static void *begin_shard(struct coordinator_owner *owner, struct shard *runtime)
{
    struct transaction_shard *shard = memory_new(struct transaction_shard);
    shard->transactions = container_of(owner, struct transactions, owner);
    shard->shard = runtime;
    shard->by_id = g_tree_new(wire_string_order);
    return shard;
}

static int replay(void *state, struct wire_string key_bytes, struct wire_string value_bytes,
                  struct arena *arena, struct error *error)
{
    const struct wire_record *record = &record_transaction_state;
    struct transaction_shard *shard = state;
    if (wire_key_type(key_bytes) != record->key_type) {
        log_limited(&shard->transactions->lines, "passing over a record of unknown type %d in %s",
                    wire_key_type(key_bytes), shard->transactions->owner.topic);
        return 0;
    }
    const struct transaction_state_key *key = wire_decode_key(key_bytes, record, arena, error);
    const struct transaction_state_value *value = NULL;
    if (!key ||
        (value_bytes.data && !(value = wire_decode_value(value_bytes, record, arena, error))))
        return -1;

    struct transaction *transaction = g_tree_lookup(shard->by_id, &key->transactional_id);
    if (value)
        return transaction_replay(transaction ? transaction
                                              : transaction_new(shard, key->transactional_id),
                                  value, error);
    if (transaction)
        transaction_drop(transaction, ERR_NOT_COORDINATOR);
    return 0;
}

static void shard_loaded(void *state)
{
    struct transaction_shard *shard = state;
    transaction_shard_for_each(node, shard)
        transaction_resume(g_tree_node_value(node));
}

static void unload_shard(void *state, enum kafka_error error)
{
    struct transaction_shard *shard = state;
    for (GTreeNode *node; (node = g_tree_node_first(shard->by_id));)
        transaction_drop(g_tree_node_value(node), error);
    g_tree_unref(shard->by_id);
    free(shard);
}

static void end_turn(struct timer *timer)
{
    transactions_write_additions(container_of(timer, struct transactions, write_timer));
}

struct transactions *transactions_new(struct broker *broker)
{
    struct transactions *transactions = memory_new(struct transactions);
    *transactions = (struct transactions){
        .broker = broker,
        .owner = {.topic = "__transaction_state",
                  .partition_count = broker->settings->transactions.topic_partitions,
                  .segment_bytes = broker->settings->transactions.topic_segment_bytes,
                  .begin = begin_shard,
                  .replay = replay,
                  .loaded = shard_loaded,
                  .unload = unload_shard},
        .write_timer = {.expired = end_turn},
    };
    list_init(&transactions->unwritten);
    helper_lane_init(&transactions->filtering, helpers_start("filter", 1),
                     dataplane_mailbox(broker->dataplane));
    transactions->coordinator = coordinator_new(broker, &transactions->owner);
    return transactions;
}

void transactions_prepare(struct broker *broker, struct coordinator_waiter *waiter)
{
    coordinator_prepare(broker->transactions->coordinator, waiter);
}

void transactions_resign(struct transactions *transactions)
{
    coordinator_resign(transactions->coordinator);
}

static void settle_when_idle(struct transactions *transactions)
{
    if (transactions->settled && transactions->errands == 0)
        coordinator_settle(transactions->coordinator, g_steal_pointer(&transactions->settled),
                           transactions->settled_context);
}

void transactions_end_errand(struct transactions *transactions)
{
    transactions->errands--;
    settle_when_idle(transactions);
}

void transactions_settle(struct transactions *transactions, void (*done)(void *context),
                         void *context)
{
    transactions->settled = done;
    transactions->settled_context = context;
    settle_when_idle(transactions);
}

void transactions_free(struct transactions *transactions)
{
    require(transactions->held_bytes == 0 && transactions->errands == 0);
    timer_stop(&transactions->broker->timers, &transactions->write_timer);
    timers_release(&transactions->idle);
    helpers_stop(transactions->filtering.pool);
    coordinator_free(transactions->coordinator);
    free(transactions);
}
