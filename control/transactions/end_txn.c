/* EndTxn. It is answered once the verdict is on disk, before the markers. */
#include "common/wire/end_txn.h"

#include "control/apis.h"
#include "control/transactions/call.h"

enum { FIRST_VERSION_WITH_PRODUCER_FENCED = 2, FIRST_VERSION_THAT_BUMPS = 5 };

static void refuse(struct request *request, enum kafka_error error)
{
    struct end_txn_response response = end_txn_response_defaults();
    response.error_code = call_error_for(request, error, FIRST_VERSION_WITH_PRODUCER_FENCED);
    request_reply(request, &response);
}

/* Whether the request comes from the epoch that the last transaction's end has bumped. */
static bool is_from_before_the_bump(const struct transaction *transaction,
                                    const struct end_txn_request *body)
{
    if (transaction->version != TRANSACTION_VERSION_2)
        return false;
    if (transaction->epoch == 0 && transaction->previous_producer_id >= 0)
        return body->producer_id == transaction->previous_producer_id &&
               body->producer_epoch == LAST_EPOCH;
    return body->producer_id == transaction->producer_id &&
           body->producer_epoch == transaction->epoch - 1;
}

/* Sets `is_repeat` when the request is about a transaction that has ended. */
static enum kafka_error judge(const struct transaction *transaction,
                              const struct end_txn_request *body, bool bumps, bool *is_repeat)
{
    if (!transaction)
        return ERR_INVALID_PRODUCER_ID_MAPPING;
    bool is_complete = transaction->status == STATUS_COMPLETE_COMMIT ||
                       transaction->status == STATUS_COMPLETE_ABORT;
    enum kafka_error error =
        call_check_producer(transaction, body->producer_id, body->producer_epoch);
    *is_repeat =
        is_complete && (bumps ? is_from_before_the_bump(transaction, body) : error == ERR_NONE);
    if (*is_repeat)
        return body->committed == (transaction->status == STATUS_COMPLETE_COMMIT)
                   ? ERR_NONE
                   : ERR_INVALID_TXN_STATE;
    if (error != ERR_NONE)
        return error;
    /* In version 2 a client cannot know whether its writes have begun a transaction. */
    bool aborts_nothing = bumps && !body->committed;
    return transaction->status == STATUS_ONGOING || aborts_nothing ? ERR_NONE
                                                                   : ERR_INVALID_TXN_STATE;
}

static void run(struct call *call, struct transaction_shard *shard, struct transaction *transaction)
{
    (void)shard;
    const struct request *request = call_request(call);
    const struct end_txn_request *body = request->body;
    bool is_repeat, bumps = request->header.version >= FIRST_VERSION_THAT_BUMPS;
    enum kafka_error error = judge(transaction, body, bumps, &is_repeat);
    if (error != ERR_NONE) {
        call_refuse(call, transaction, error);
        return;
    }
    if (!is_repeat && !transaction_end(transaction, body->committed,
                                       bumps ? TRANSACTION_VERSION_2 : TRANSACTION_VERSION_OLD)) {
        call_await_producer_id(call);
        return;
    }
    bool changes_id = transaction->next_producer_id >= 0;
    call_reply(call, transaction,
               &(struct end_txn_response){.producer_id = changes_id ? transaction->next_producer_id
                                                                    : transaction->producer_id,
                                          .producer_epoch = changes_id ? 0 : transaction->epoch});
}

void end_txn_handle(struct request *request)
{
    const struct end_txn_request *body = request->body;
    call_handle(request, body->transactional_id, run, refuse);
}
