#include "control/transactions/transaction.h"

#include "common/memory.h"
#include "control/transactions/call.h"
#include "control/transactions/completion.h"

enum {
    /* With its node in the tree and its slots among the timers. */
    TRANSACTION_BYTES = sizeof(struct transaction) + 112,
    /* With the longest id, this fits the smallest segment. */
    MOST_MEMBERS_RECORD_BYTES = 900 * KIB,
    SCRATCH_BYTES = KIB,
    ID_PAUSE_MS = 50,
};

const char *const STATUS_NAMES[STATUS_COUNT] = {
    "Empty",          "Ongoing",       "PrepareCommit", "PrepareAbort",
    "CompleteCommit", "CompleteAbort", "Dead",          "PrepareEpochFence",
};

static struct transactions *registry_of(const struct transaction *transaction)
{
    return transaction->shard->transactions;
}

static struct timers *timers_of(const struct transaction *transaction)
{
    return &registry_of(transaction)->broker->timers;
}

static void stop_timers(struct transaction *transaction)
{
    timer_stop(timers_of(transaction), &transaction->timer);
    timer_stop(&registry_of(transaction)->idle, &transaction->idleness);
}

static void add_members(struct transaction *transaction, struct transaction_topic_array topics)
{
    size_t before = transaction->members.size.memory_bytes;
    members_add(&transaction->members, topics);
    registry_of(transaction)->held_bytes += transaction->members.size.memory_bytes - before;
}

static void clear_members(struct transaction *transaction)
{
    registry_of(transaction)->held_bytes -= transaction->members.size.memory_bytes;
    members_clear(&transaction->members);
}

size_t transaction_bytes(struct wire_string id)
{
    return TRANSACTION_BYTES + id.length;
}

struct transaction *transaction_new(struct transaction_shard *shard, struct wire_string id)
{
    struct transaction *transaction = memory_alloc(sizeof *transaction + id.length);
    *transaction = (struct transaction){
        .id = {memcpy(transaction + 1, id.data, id.length), id.length},
        .shard = shard,
        .producer_id = -1,
        .next_producer_id = -1,
    };
    list_init(&transaction->unwritten_link);
    list_init(&transaction->parked);
    shard->transactions->held_bytes += transaction_bytes(id);
    g_tree_insert(shard->by_id, &transaction->id, transaction);
    return transaction;
}

void transaction_drop(struct transaction *transaction, enum kafka_error error)
{
    if (transaction->completion)
        completion_abandon(transaction->completion);
    calls_fail(&transaction->parked, error);
    list_remove(&transaction->unwritten_link);
    stop_timers(transaction);
    clear_members(transaction);
    g_tree_remove(transaction->shard->by_id, &transaction->id);
    registry_of(transaction)->held_bytes -= transaction_bytes(transaction->id);
    free(transaction);
}

int transaction_replay(struct transaction *transaction, const struct transaction_state_value *value,
                       struct error *error)
{
    if (value->status < 0 || value->status > STATUS_COMPLETE_ABORT)
        return error_set(error, "transaction state %d is unknown", value->status);
    transaction->producer_id = value->producer_id;
    transaction->previous_producer_id = value->previous_producer_id;
    transaction->next_producer_id = value->next_producer_id;
    transaction->epoch = value->producer_epoch;
    transaction->last_epoch = value->last_epoch;
    transaction->status = value->status;
    transaction->version = value->transaction_version >= TRANSACTION_VERSION_2
                               ? TRANSACTION_VERSION_2
                               : TRANSACTION_VERSION_OLD;
    transaction->timeout_ms = value->timeout_ms;
    transaction->start_ms = value->start_ms;
    transaction->update_ms = value->update_ms;
    clear_members(transaction);
    add_members(transaction, value->topics);
    return 0;
}

/* shard_write or shard_write_lazily. */
typedef uint64_t record_writer(struct shard *shard, const struct wire_record *record,
                               const void *key, const void *value);

static void write_record(struct transaction *transaction, record_writer *write)
{
    alignas(ARENA_ALIGNMENT) uint8_t scratch[SCRATCH_BYTES];
    struct arena arena;
    arena_init(&arena, scratch, sizeof scratch);
    transaction->update_ms = clock_wall_ms();
    struct transaction_state_value value = {
        .producer_id = transaction->producer_id,
        .producer_epoch = transaction->epoch,
        .timeout_ms = transaction->timeout_ms,
        .status = transaction->status,
        .topics = members_list(&transaction->members, &arena),
        .update_ms = transaction->update_ms,
        .start_ms = transaction->start_ms,
        .previous_producer_id = transaction->previous_producer_id,
        .next_producer_id = transaction->next_producer_id,
        .transaction_version = transaction->version,
        .last_epoch = transaction->last_epoch,
    };
    if (transaction->status == STATUS_EMPTY)
        value.topics.count = -1;
    transaction->mark = write(transaction->shard->shard, &record_transaction_state,
                              &(struct transaction_state_key){transaction->id}, &value);
    require(transaction->mark != 0);
    list_remove(&transaction->unwritten_link);
    arena_release(&arena);
}

/* Sets the timer for when `span_ms` has passed since `since_ms`, or up to `interval_ms` later: ids
 * are spread over that, so that a great many never fall due in one turn. A wall clock that has gone
 * back cannot make the wait longer. */
static void start_timer(struct transaction *transaction, void (*expired)(struct timer *timer),
                        int64_t since_ms, int32_t span_ms, int32_t interval_ms)
{
    int64_t now_ms = clock_wall_ms();
    int64_t passed_ms = now_ms - CLAMP(since_ms, 0, now_ms);
    constexpr uint32_t golden_ratio = 0x9e3779b9;
    uint32_t fraction = (uint32_t)transaction->producer_id * golden_ratio;
    int64_t wait_ms =
        greatest(span_ms - passed_ms, INT64_C(0)) + ((int64_t)fraction * interval_ms >> 32);
    transaction->timer.expired = expired;
    timer_start(timers_of(transaction), &transaction->timer,
                clock_now_ns() + wait_ms * MILLISECOND_NS);
}

static void expire(struct timer *timer)
{
    struct transaction *transaction = container_of(timer, struct transaction, timer);
    shard_write_lazily(transaction->shard->shard, &record_transaction_state,
                       &(struct transaction_state_key){transaction->id}, NULL);
    transaction_drop(transaction, ERR_NOT_COORDINATOR);
}

static void plan_expiry(struct transaction *transaction)
{
    const struct settings *settings = registry_of(transaction)->broker->settings;
    start_timer(transaction, expire, transaction->update_ms, settings->transactions.id_expiry_ms,
                settings->transactions.expiry_check_interval_ms);
    int64_t now_ms = clock_wall_ms();
    timer_start(&registry_of(transaction)->idle, &transaction->idleness,
                CLAMP(transaction->update_ms, 0, now_ms));
}

bool transactions_forget_idlest(struct transactions *transactions)
{
    uint64_t used_ms = timers_next_ns(&transactions->idle);
    if (used_ms == NEVER_NS || clock_wall_ms() - (int64_t)used_ms <
                                   transactions->broker->settings->transactions.id_protection_ms)
        return false;
    struct transaction *idlest =
        container_of(timers_first(&transactions->idle), struct transaction, idleness);
    log_limited(&transactions->lines,
                "forgetting the idle transactional id \"%.*s\" to make room for a new one; reuse "
                "ids, or raise memory.limit.bytes",
                WIRE_STRING_ARGUMENTS(idlest->id));
    expire(&idlest->timer);
    return true;
}

static void ids_arrived(struct producer_id_waiter *waiter, bool failed)
{
    (void)failed; /* the timer asks again */
    struct transactions *transactions = container_of(waiter, struct transactions, id_waiter);
    transactions->awaits_ids = false;
    transactions_end_errand(transactions);
}

static void ask_for_ids(struct transactions *transactions)
{
    if (transactions->awaits_ids)
        return;
    transactions->awaits_ids = true;
    transactions->errands++;
    transactions->id_waiter.ready = ids_arrived;
    producer_ids_await(transactions->broker->producer_ids, &transactions->id_waiter);
}

static void time_out(struct timer *timer)
{
    struct transaction *transaction = container_of(timer, struct transaction, timer);
    if (transaction_end(transaction, false, TRANSACTION_VERSION_2)) {
        log_limited(&registry_of(transaction)->lines,
                    "aborting the transaction of \"%.*s\", which has passed its timeout of %d ms",
                    WIRE_STRING_ARGUMENTS(transaction->id), transaction->timeout_ms);
        return;
    }
    ask_for_ids(registry_of(transaction));
    timer_start(timers_of(transaction), timer, clock_now_ns() + ID_PAUSE_MS * MILLISECOND_NS);
}

static void plan_timeout(struct transaction *transaction)
{
    start_timer(transaction, time_out, transaction->start_ms, transaction->timeout_ms,
                registry_of(transaction)->broker->settings->transactions.timeout_check_interval_ms);
}

void transaction_resume(struct transaction *transaction)
{
    if (transaction_is_prepared(transaction))
        completion_start(transaction);
    else if (transaction->status == STATUS_ONGOING)
        plan_timeout(transaction);
    else
        plan_expiry(transaction);
}

static void set_producer(struct transaction *transaction, int64_t producer_id, int16_t epoch)
{
    if (producer_id != transaction->producer_id)
        transaction->previous_producer_id = transaction->producer_id;
    else if (epoch != transaction->epoch)
        transaction->previous_producer_id = -1;
    transaction->producer_id = producer_id;
    transaction->epoch = epoch;
}

void transaction_grant(struct transaction *transaction, int64_t producer_id, int16_t epoch,
                       int16_t last_epoch, int32_t timeout_ms)
{
    set_producer(transaction, producer_id, epoch);
    transaction->last_epoch = last_epoch;
    transaction->timeout_ms = timeout_ms;
    transaction->status = STATUS_EMPTY;
    transaction->start_ms = -1;
    write_record(transaction, shard_write);
    plan_expiry(transaction);
}

static void begin(struct transaction *transaction)
{
    transaction->status = STATUS_ONGOING;
    transaction->previous_producer_id = -1;
    transaction->start_ms = clock_wall_ms();
    stop_timers(transaction);
    plan_timeout(transaction);
}

enum kafka_error transaction_add(struct transaction *transaction,
                                 struct transaction_topic_array topics,
                                 enum transaction_version version)
{
    struct transactions *transactions = registry_of(transaction);
    struct members_size growth = members_growth(&transaction->members, topics);
    if (transaction->status == STATUS_ONGOING && growth.memory_bytes == 0)
        return ERR_NONE;
    if (transaction->members.size.record_bytes + growth.record_bytes > MOST_MEMBERS_RECORD_BYTES) {
        log_limited(&transactions->lines,
                    "the transaction of \"%.*s\" has too many partitions; commit more often",
                    WIRE_STRING_ARGUMENTS(transaction->id));
        return ERR_TRANSACTION_ABORTABLE;
    }
    if (!transactions_have_room(transactions, GROWTH_PARTITIONS, growth.memory_bytes))
        return ERR_COORDINATOR_NOT_AVAILABLE;

    if (transaction->status != STATUS_ONGOING)
        begin(transaction);
    transaction->version = version;
    add_members(transaction, topics);
    if (list_is_empty(&transaction->unwritten_link))
        list_append(&transactions->unwritten, &transaction->unwritten_link);
    timer_start(timers_of(transaction), &transactions->write_timer, AT_END_OF_TURN);
    return ERR_NONE;
}

void transactions_write_additions(struct transactions *transactions)
{
    for (struct transaction *transaction;
         (transaction =
              list_first(&transactions->unwritten, struct transaction, unwritten_link));) {
        write_record(transaction, shard_write);
        calls_resume(&transaction->parked);
    }
}

bool transaction_end(struct transaction *transaction, bool commit, enum transaction_version version)
{
    if (version == TRANSACTION_VERSION_2) {
        if (transaction_is_exhausted(transaction)) {
            transaction->next_producer_id =
                producer_ids_take(registry_of(transaction)->broker->producer_ids);
            if (transaction->next_producer_id < 0)
                return false;
        }
        transaction->last_epoch = transaction->epoch;
        set_producer(transaction, transaction->producer_id,
                     least(transaction->epoch + 1, INT16_MAX));
    }
    if (transaction->status != STATUS_ONGOING)
        transaction->start_ms = clock_wall_ms();
    transaction->status = commit ? STATUS_PREPARE_COMMIT : STATUS_PREPARE_ABORT;
    transaction->version = version;
    stop_timers(transaction);
    write_record(transaction, shard_write);
    completion_start(transaction);
    return true;
}

/* Nothing depends on this record until the next one, so it takes no flush of its own. */
void transaction_complete(struct transaction *transaction)
{
    transaction->status = transaction->status == STATUS_PREPARE_COMMIT ? STATUS_COMPLETE_COMMIT
                                                                       : STATUS_COMPLETE_ABORT;
    if (transaction->next_producer_id >= 0)
        set_producer(transaction, transaction->next_producer_id, 0);
    transaction->next_producer_id = -1;
    clear_members(transaction);
    write_record(transaction, shard_write_lazily);
    plan_expiry(transaction);
    calls_resume(&transaction->parked);
}
