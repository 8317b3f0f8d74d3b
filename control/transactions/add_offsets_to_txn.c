/* AddOffsetsToTxn: enlists the group's partition of __consumer_offsets. */
#include "common/wire/add_offsets_to_txn.h"

#include "control/apis.h"
#include "control/groups/groups.h"
#include "control/groups/markers.h"
#include "control/transactions/enlistment.h"

enum { FIRST_VERSION_WITH_PRODUCER_FENCED = 2 };

struct addition {
    struct enlistment enlistment;
    struct request *request;
    struct transaction_topic topic;
    int32_t partition;
};

static void reply(struct enlistment *enlistment, enum kafka_error error,
                  const struct members *members)
{
    (void)members;
    struct request *request = container_of(enlistment, struct addition, enlistment)->request;
    request_reply(request, &(struct add_offsets_to_txn_response){
                               .error_code = call_error_for(request, error,
                                                            FIRST_VERSION_WITH_PRODUCER_FENCED)});
}

void add_offsets_to_txn_handle(struct request *request)
{
    struct broker *broker = broker_of(request);
    const struct add_offsets_to_txn_request *body = request->body;
    struct addition *addition = arena_array(&request->arena, struct addition, 1);
    *addition = (struct addition){
        .enlistment = {.producer_id = body->producer_id,
                       .producer_epoch = body->producer_epoch,
                       .topics = {&addition->topic, 1},
                       .adds = true,
                       .version = TRANSACTION_VERSION_OLD,
                       .decided = reply},
        .request = request,
        .topic = {wire_string_from(broker->groups->owner.topic), {&addition->partition, 1}},
        .partition = groups_partition_of(broker->groups, body->group_id),
    };
    enlistment_start(&addition->enlistment, broker, body->transactional_id);
}
