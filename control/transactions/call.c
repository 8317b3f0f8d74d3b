#include "control/transactions/call.h"

#define PATIENCE_NS SECOND_NS

void call_start(struct call *call)
{
    struct transaction_shard *shard;
    struct transaction *transaction;
    enum kafka_error error = transactions_find(call->transactions, call->id, &shard, &transaction);
    if (error != ERR_NONE)
        call->fail(call, error);
    else if (transaction && transaction_is_prepared(transaction))
        call_park(call, transaction);
    else
        call->run(call, shard, transaction);
}

static void lose_patience(struct timer *timer)
{
    struct call *call = container_of(timer, struct call, patience_timer);
    list_remove(&call->link);
    call->fail(call, ERR_CONCURRENT_TRANSACTIONS);
}

void call_park(struct call *call, struct transaction *transaction)
{
    if (call->deadline_ns == 0)
        call->deadline_ns = clock_now_ns() + PATIENCE_NS;
    list_append(&transaction->parked, &call->link);
    call->patience_timer.expired = lose_patience;
    timer_start(&call->transactions->broker->timers, &call->patience_timer, call->deadline_ns);
}

static struct call *unpark_first(struct list *parked)
{
    struct call *call = list_pop(parked, struct call, link);
    if (call)
        timer_stop(&call->transactions->broker->timers, &call->patience_timer);
    return call;
}

void calls_resume(struct list *parked)
{
    struct list taken;
    list_init(&taken);
    list_splice(&taken, parked);
    for (struct call *call; (call = unpark_first(&taken));)
        call_start(call);
}

void calls_fail(struct list *parked, enum kafka_error error)
{
    for (struct call *call; (call = unpark_first(parked));)
        call->fail(call, error);
}

static void flushed(struct shard_waiter *waiter, bool failed)
{
    struct call *call = container_of(waiter, struct call, disk);
    if (failed)
        call->fail(call, ERR_NOT_COORDINATOR);
    else if (call->refusal != ERR_NONE)
        call->fail(call, call->refusal);
    else
        call_start(call);
}

static void await_record(struct call *call, const struct transaction *transaction)
{
    call->disk.flushed = flushed;
    shard_await(transaction->shard->shard, transaction->mark, &call->disk);
}

bool call_awaits_disk(struct call *call, struct transaction *transaction)
{
    if (!list_is_empty(&transaction->unwritten_link)) {
        call_park(call, transaction);
        return true;
    }
    if (shard_is_flushed(transaction->shard->shard, transaction->mark))
        return false;
    await_record(call, transaction);
    return true;
}

void call_refuse(struct call *call, const struct transaction *transaction, enum kafka_error error)
{
    call->refusal = error;
    if (transaction)
        await_record(call, transaction);
    else
        call->fail(call, error);
}

static void ids_arrived(struct producer_id_waiter *waiter, bool failed)
{
    struct call *call = container_of(waiter, struct call, ids);
    if (failed)
        call->fail(call, ERR_COORDINATOR_LOAD_IN_PROGRESS);
    else
        call_start(call);
}

void call_await_producer_id(struct call *call)
{
    call->ids.ready = ids_arrived;
    producer_ids_await(call->transactions->broker->producer_ids, &call->ids);
}

static void refuse_request(struct call *call, enum kafka_error error)
{
    container_of(call, struct request_call, call)->refuse(call_request(call), error);
}

void call_handle(struct request *request, struct wire_string id,
                 void (*run)(struct call *call, struct transaction_shard *shard,
                             struct transaction *transaction),
                 coordinator_refusal *refuse)
{
    struct request_call *whole = arena_array(&request->arena, struct request_call, 1);
    *whole = (struct request_call){{.transactions = broker_of(request)->transactions,
                                    .id = id,
                                    .run = run,
                                    .fail = refuse_request},
                                   request,
                                   refuse};
    call_start(&whole->call);
}

void call_reply(struct call *call, const struct transaction *transaction, const void *response)
{
    const struct request_call *whole = container_of(call, struct request_call, call);
    shard_reply(transaction->shard->shard, transaction->mark, whole->request, response,
                whole->refuse);
}

enum kafka_error call_check_producer(const struct transaction *transaction, int64_t producer_id,
                                     int16_t epoch)
{
    if (!transaction || transaction->producer_id != producer_id)
        return ERR_INVALID_PRODUCER_ID_MAPPING;
    return transaction->epoch == epoch ? ERR_NONE : ERR_PRODUCER_FENCED;
}
