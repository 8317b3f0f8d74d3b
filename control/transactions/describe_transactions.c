/* DescribeTransactions. */
#include "common/wire/describe_transactions.h"

#include "control/apis.h"
#include "control/transactions/transaction.h"

static struct describe_transactions_response blank_response(struct request *request,
                                                            enum kafka_error error)
{
    const struct describe_transactions_request *body = request->body;
    int32_t count = body->transactional_ids.count;
    struct describe_transactions_response_transaction *items =
        arena_array(&request->arena, struct describe_transactions_response_transaction, count);
    for (int32_t i = 0; i < count; i++)
        items[i] = (struct describe_transactions_response_transaction){
            .error_code = error, .transactional_id = body->transactional_ids.items[i]};
    return (struct describe_transactions_response){.transactions = {items, count}};
}

static void refuse(struct request *request, enum kafka_error error)
{
    struct describe_transactions_response response = blank_response(request, error);
    request_reply(request, &response);
}

static void describe(const struct transaction *transaction, struct arena *arena,
                     struct describe_transactions_response_transaction *result)
{
    struct transaction_topic_array topics = members_list(&transaction->members, arena);
    result->error_code = ERR_NONE;
    result->state = wire_string_from(STATUS_NAMES[transaction->status]);
    result->timeout_ms = transaction->timeout_ms;
    result->start_time_ms = transaction->start_ms;
    result->producer_id = transaction->producer_id;
    result->producer_epoch = transaction->epoch;
    result->topics.count = topics.count;
    result->topics.items =
        arena_array(arena, struct describe_transactions_response_topic, topics.count);
    for (int32_t i = 0; i < topics.count; i++)
        result->topics.items[i] = (struct describe_transactions_response_topic){
            topics.items[i].name, topics.items[i].partitions};
}

void describe_transactions_handle(struct request *request)
{
    struct transactions *transactions = broker_of(request)->transactions;
    transactions_write_additions(transactions);
    struct describe_transactions_response response =
        blank_response(request, ERR_TRANSACTIONAL_ID_NOT_FOUND);
    int partition_count = 0;
    for (int32_t i = 0; i < response.transactions.count; i++) {
        struct describe_transactions_response_transaction *result = &response.transactions.items[i];
        struct transaction_shard *shard;
        struct transaction *transaction;
        enum kafka_error error =
            transactions_find(transactions, result->transactional_id, &shard, &transaction);
        if (error != ERR_NONE)
            result->error_code = error;
        if (!transaction)
            continue;
        partition_count += members_count(&transaction->members);
        /* The first is listed however wide it is. */
        if (i > 0 && partition_count > MOST_PARTITIONS) {
            request_refuse(request, "the reply would list too many partitions");
            return;
        }
        describe(transaction, &request->arena, result);
    }
    coordinator_reply(transactions->coordinator, request, &response, refuse);
}
