#include "control/transactions/completion.h"

#include "common/memory.h"
#include "control/transactions/delivery.h"

#define FIRST_PAUSE_NS (20 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS (2 * SECOND_NS)

struct completion {
    struct transaction *transaction; /* NULL once abandoned */
    struct shard_waiter verdict;
    struct timer retry_timer;
    uint64_t pause_ns;
    int unanswered;
    struct delivery deliveries[]; /* those of this round, each about a member */
};

static void end_round(struct completion *completion)
{
    struct transaction *transaction = completion->transaction;
    if (transaction && members_count(&transaction->members) > 0) {
        timer_start(&transaction->shard->transactions->broker->timers, &completion->retry_timer,
                    clock_now_ns() + completion->pause_ns);
        completion->pause_ns = least(2 * completion->pause_ns, LONGEST_PAUSE_NS);
        return;
    }
    free(completion);
    if (transaction) {
        transaction->completion = NULL;
        transaction_complete(transaction);
    }
}

/* A partition that knows a later epoch of the producer has nothing of this one left open. */
static bool needs_no_more(enum kafka_error error)
{
    return error == ERR_NONE || error == ERR_UNKNOWN_TOPIC_OR_PARTITION ||
           error == ERR_INVALID_PRODUCER_EPOCH;
}

static void delivered(struct delivery *delivery, enum kafka_error error)
{
    struct completion *completion = delivery->sender;
    struct transaction *transaction = completion->transaction;
    const struct member *member = delivery->subject;
    if (transaction && needs_no_more(error))
        members_remove(&transaction->members, member);
    else if (transaction && completion->pause_ns > FIRST_PAUSE_NS)
        log_limited(&transaction->shard->transactions->lines,
                    "cannot end the transaction of \"%.*s\" in %.*s-%d: %s; trying again",
                    WIRE_STRING_ARGUMENTS(transaction->id), WIRE_STRING_ARGUMENTS(member->topic),
                    member->index, kafka_error_name(error));
    if (--completion->unanswered == 0)
        end_round(completion);
}

/* The leader epoch of the transaction's partition of __transaction_state. */
static int32_t coordinator_epoch(const struct transaction *transaction)
{
    const struct transactions *transactions = transaction->shard->transactions;
    const struct topic *topic = catalog_by_name(topics_catalog(transactions->broker->topics),
                                                wire_string_from(transactions->owner.topic));
    return topic->placements[coordinator_partition_of(transaction->id, topic->partition_count)]
        .leader_epoch;
}

static void send_round(struct completion *completion)
{
    const struct transaction *transaction = completion->transaction;
    struct marker marker = {.producer_id = transaction->producer_id,
                            .producer_epoch = transaction->epoch,
                            .coordinator_epoch = coordinator_epoch(transaction),
                            .commit = transaction->status == STATUS_PREPARE_COMMIT};
    /* A delivery may end at once and change the members, so they are all listed first. */
    int count = 0;
    members_for_each(node, &transaction->members)
        completion->deliveries[count++] = (struct delivery){
            .done = delivered, .sender = completion, .subject = g_tree_node_key(node)};
    completion->unanswered = count + 1;
    for (int i = 0; i < count; i++) {
        const struct member *member = completion->deliveries[i].subject;
        delivery_start(&completion->deliveries[i], transaction->shard->transactions, &marker,
                       transaction->version, member->topic, member->index);
    }
    if (--completion->unanswered == 0)
        end_round(completion);
}

static void retry(struct timer *timer)
{
    send_round(container_of(timer, struct completion, retry_timer));
}

/* After a failure the shard is loaded again, and finds the verdict or does not. */
static void verdict_flushed(struct shard_waiter *waiter, bool failed)
{
    if (!failed)
        send_round(container_of(waiter, struct completion, verdict));
}

void completion_start(struct transaction *transaction)
{
    struct completion *completion = memory_alloc(
        sizeof *completion + members_count(&transaction->members) * sizeof(struct delivery));
    *completion = (struct completion){.transaction = transaction,
                                      .verdict.flushed = verdict_flushed,
                                      .retry_timer.expired = retry,
                                      .pause_ns = FIRST_PAUSE_NS};
    list_init(&completion->verdict.link);
    transaction->completion = completion;
    shard_await(transaction->shard->shard, transaction->mark, &completion->verdict);
}

void completion_abandon(struct completion *completion)
{
    list_remove(&completion->verdict.link);
    timer_stop(&completion->transaction->shard->transactions->broker->timers,
               &completion->retry_timer);
    completion->transaction = NULL;
    if (completion->unanswered == 0)
        free(completion);
}
