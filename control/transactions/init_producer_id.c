/* InitProducerId: a new id for an idempotent producer, or the next epoch of a transactional id. */
#include "common/wire/init_producer_id.h"

#include "control/apis.h"
#include "control/transactions/call.h"

enum { FIRST_VERSION_WITH_PRODUCER_FENCED = 4 };

static void refuse(struct request *request, enum kafka_error error)
{
    request_reply(request, &(struct init_producer_id_response){
                               .error_code = call_error_for(request, error,
                                                            FIRST_VERSION_WITH_PRODUCER_FENCED),
                               .producer_id = -1,
                               .producer_epoch = -1});
}

enum claim {
    CLAIM_NEW,     /* a new producer, which fences the old one */
    CLAIM_CURRENT, /* the producer itself asks for a bump */
    CLAIM_REPEAT,  /* it has had that bump, but has not heard of it */
    CLAIM_FENCED,
};

static enum claim judge(const struct transaction *transaction,
                        const struct init_producer_id_request *body)
{
    if (!transaction || body->producer_id == -1)
        return CLAIM_NEW;
    if (call_check_producer(transaction, body->producer_id, body->producer_epoch) == ERR_NONE)
        return CLAIM_CURRENT;
    bool is_known = body->producer_id == transaction->producer_id ||
                    (body->producer_id == transaction->previous_producer_id &&
                     body->producer_epoch >= LAST_EPOCH);
    /* Whoever has begun a transaction in the new epoch has heard of it. */
    return is_known && body->producer_epoch == transaction->last_epoch &&
                   transaction->status != STATUS_ONGOING
               ? CLAIM_REPEAT
               : CLAIM_FENCED;
}

static void grant(struct call *call, struct transaction_shard *shard,
                  struct transaction *transaction, enum claim claim)
{
    const struct init_producer_id_request *body = call_request(call)->body;
    int64_t producer_id;
    int16_t epoch = 0;
    if (claim == CLAIM_REPEAT || (transaction && !transaction_is_exhausted(transaction))) {
        producer_id = transaction->producer_id;
        epoch = transaction->epoch + (claim != CLAIM_REPEAT);
    } else if ((producer_id = producer_ids_take(call->transactions->broker->producer_ids)) < 0) {
        call_await_producer_id(call);
        return;
    }
    if (!transaction)
        transaction = transaction_new(shard, call->id);
    transaction_grant(transaction, producer_id, epoch,
                      claim == CLAIM_NEW ? -1 : body->producer_epoch, body->transaction_timeout_ms);
    call_reply(
        call, transaction,
        &(struct init_producer_id_response){.producer_id = producer_id, .producer_epoch = epoch});
}

static void run(struct call *call, struct transaction_shard *shard, struct transaction *transaction)
{
    struct transactions *transactions = call->transactions;
    enum claim claim = judge(transaction, call_request(call)->body);
    bool has_room =
        transaction ? !coordinator_is_behind(transactions->coordinator)
                    : transactions_have_room(transactions, GROWTH_ID, transaction_bytes(call->id));
    if (claim == CLAIM_FENCED)
        call_refuse(call, transaction, ERR_PRODUCER_FENCED);
    else if (!has_room)
        call->fail(call, ERR_COORDINATOR_NOT_AVAILABLE);
    else if (!transaction || transaction->status != STATUS_ONGOING)
        grant(call, shard, transaction, claim);
    else if (transaction_end(transaction, false, TRANSACTION_VERSION_2))
        call_park(call, transaction);
    else
        call_await_producer_id(call);
}

struct idempotent_request {
    struct producer_id_waiter waiter;
    struct request *request;
};

/* A producer that is not transactional always gets a new id, whichever it had. */
static void grant_idempotent(struct producer_id_waiter *waiter, bool failed)
{
    struct request *request = container_of(waiter, struct idempotent_request, waiter)->request;
    if (failed)
        refuse(request, ERR_COORDINATOR_LOAD_IN_PROGRESS);
    else
        request_reply(request,
                      &(struct init_producer_id_response){
                          .producer_id = producer_ids_take(broker_of(request)->producer_ids)});
}

void init_producer_id_handle(struct request *request)
{
    const struct broker *broker = broker_of(request);
    const struct init_producer_id_request *body = request->body;
    if ((body->producer_id == -1) != (body->producer_epoch == -1) ||
        (body->transactional_id.data && body->transactional_id.length == 0)) {
        refuse(request, ERR_INVALID_REQUEST);
    } else if (!body->transactional_id.data) {
        struct idempotent_request *plain =
            arena_array(&request->arena, struct idempotent_request, 1);
        *plain = (struct idempotent_request){.waiter.ready = grant_idempotent, .request = request};
        producer_ids_await(broker->producer_ids, &plain->waiter);
    } else if (body->transaction_timeout_ms <= 0 ||
               body->transaction_timeout_ms > broker->settings->transactions.max_timeout_ms) {
        refuse(request, ERR_INVALID_TRANSACTION_TIMEOUT);
    } else {
        call_handle(request, body->transactional_id, run, refuse);
    }
}
