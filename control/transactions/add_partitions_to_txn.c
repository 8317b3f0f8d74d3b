/* AddPartitionsToTxn: one transaction from a client, or a list of them as brokers send it. */
#include "common/wire/add_partitions_to_txn.h"

#include "control/apis.h"
#include "control/transactions/enlistment.h"

enum { FIRST_VERSION_WITH_PRODUCER_FENCED = 2, FIRST_VERSION_FOR_BROKERS = 4 };

struct addition {
    struct request *request;
    struct add_partitions_to_txn_response response;
    int unanswered;
};

/* One transaction of the request. */
struct part {
    struct enlistment enlistment;
    struct addition *addition;
    bool only_verifies;
    struct add_partitions_to_txn_response_topic_array answers;
};

static bool is_from_client(const struct request *request)
{
    return request->header.version < FIRST_VERSION_FOR_BROKERS;
}

static void release(struct addition *addition)
{
    if (--addition->unanswered == 0)
        request_reply(addition->request, &addition->response);
}

/* Gives the outcome to each partition that has no error of its own. */
static void answer(struct enlistment *enlistment, enum kafka_error error,
                   const struct members *members)
{
    struct part *part = container_of(enlistment, struct part, enlistment);
    error = call_error_for(part->addition->request, error, FIRST_VERSION_WITH_PRODUCER_FENCED);
    for (int32_t i = 0; i < part->answers.count; i++) {
        const struct add_partitions_to_txn_response_topic *topic = &part->answers.items[i];
        for (int32_t j = 0; j < topic->partitions.count; j++) {
            struct add_partitions_to_txn_response_partition *each = &topic->partitions.items[j];
            if (each->error_code == ERR_NONE)
                each->error_code = part->only_verifies
                                       ? enlistment_verify(error, members, topic->name, each->index)
                                       : error;
        }
    }
    release(part->addition);
}

/* Starts the answer for a topic. False if any of its partitions is refused. */
static bool check_topic(struct request *request,
                        const struct add_partitions_to_txn_request_topic *asked,
                        struct add_partitions_to_txn_response_topic *result)
{
    const struct catalog *catalog = topics_catalog(broker_of(request)->topics);
    struct topic_match match = {catalog_by_name(catalog, asked->name), false};
    bool is_forbidden = is_from_client(request) && topic_name_is_reserved(asked->name);
    int32_t count = asked->partitions.count;
    *result = (struct add_partitions_to_txn_response_topic){
        asked->name,
        {arena_array(&request->arena, struct add_partitions_to_txn_response_partition, count),
         count}};
    bool is_sound = true;
    for (int32_t i = 0; i < count; i++) {
        const struct placement *placement;
        int32_t index = asked->partitions.items[i];
        enum kafka_error error = is_forbidden ? ERR_TOPIC_AUTHORIZATION_FAILED
                                              : topic_match_partition(match, index, &placement);
        result->partitions.items[i] =
            (struct add_partitions_to_txn_response_partition){index, error};
        is_sound &= error == ERR_NONE;
    }
    return is_sound;
}

static void start_part(struct addition *addition,
                       const struct add_partitions_to_txn_request_transaction *asked,
                       struct add_partitions_to_txn_response_topic_array *answers)
{
    struct request *request = addition->request;
    struct arena *arena = &request->arena;
    int32_t count = asked->topics.count;
    *answers = (struct add_partitions_to_txn_response_topic_array){
        arena_array(arena, struct add_partitions_to_txn_response_topic, count), count};
    struct part *part = arena_array(arena, struct part, 1);
    *part = (struct part){
        .enlistment = {.producer_id = asked->producer_id,
                       .producer_epoch = asked->producer_epoch,
                       .topics = {arena_array(arena, struct transaction_topic, count), count},
                       .adds = !asked->verify_only,
                       .version = is_from_client(request) ? TRANSACTION_VERSION_OLD
                                                          : TRANSACTION_VERSION_2,
                       .decided = answer},
        .addition = addition,
        .only_verifies = asked->verify_only,
        .answers = *answers,
    };
    bool is_sound = true;
    for (int32_t i = 0; i < count; i++) {
        const struct add_partitions_to_txn_request_topic *topic = &asked->topics.items[i];
        is_sound &= check_topic(request, topic, &answers->items[i]);
        part->enlistment.topics.items[i] =
            (struct transaction_topic){topic->name, topic->partitions};
    }
    addition->unanswered++;
    if (is_sound)
        enlistment_start(&part->enlistment, broker_of(request), asked->transactional_id);
    else
        answer(&part->enlistment, ERR_OPERATION_NOT_ATTEMPTED, NULL);
}

void add_partitions_to_txn_handle(struct request *request)
{
    const struct add_partitions_to_txn_request *body = request->body;
    int32_t count = body->transactions.count;
    if (count > MOST_PARTITIONS) {
        request_refuse(request, "it names too many transactions");
        return;
    }
    struct addition *addition = arena_array(&request->arena, struct addition, 1);
    *addition = (struct addition){
        .request = request,
        .response.transactions = {arena_array(&request->arena,
                                              struct add_partitions_to_txn_response_transaction,
                                              count),
                                  count},
        .unanswered = 1};
    for (int32_t i = 0; i < count; i++) {
        struct add_partitions_to_txn_response_transaction *result =
            &addition->response.transactions.items[i];
        result->transactional_id = body->transactions.items[i].transactional_id;
        start_part(addition, &body->transactions.items[i], &result->topics);
    }
    if (is_from_client(request))
        start_part(addition,
                   &(struct add_partitions_to_txn_request_transaction){
                       .transactional_id = body->transactional_id,
                       .producer_id = body->producer_id,
                       .producer_epoch = body->producer_epoch,
                       .topics = body->topics},
                   &addition->response.topics);
    release(addition);
}
