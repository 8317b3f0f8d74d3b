/* TxnOffsetCommit. The transaction coordinator is asked first, and the offsets are written during
 * its answer, so no marker can come in between. */
#include "common/wire/txn_offset_commit.h"

#include "control/apis.h"
#include "control/groups/groups.h"
#include "control/groups/markers.h"
#include "control/groups/offset_commit.h"
#include "control/transactions/transactions.h"

enum {
    FIRST_VERSION_WITH_LOADING = 2,
    FIRST_VERSION_WITH_ABORTABLE = 4,
    FIRST_VERSION_THAT_ADDS = 5,
    FIRST_VERSION_WITH_IDS = 6,
};

/* In the request's arena. */
struct applicant {
    struct admission admission;
    struct request *request;
    struct offset_commit_request plain;
};

static struct offset_commit_request_topic
plain_topic(const struct txn_offset_commit_request_topic *topic, struct arena *arena)
{
    int32_t count = topic->partitions.count;
    struct offset_commit_request_partition *partitions =
        arena_array(arena, struct offset_commit_request_partition, count);
    for (int32_t i = 0; i < count; i++) {
        const struct txn_offset_commit_request_partition *asked = &topic->partitions.items[i];
        partitions[i] = (struct offset_commit_request_partition){
            asked->index, asked->offset, asked->leader_epoch, asked->metadata};
    }
    return (struct offset_commit_request_topic){topic->name, topic->topic_id, {partitions, count}};
}

static struct offset_commit_request plain_request(struct request *request)
{
    const struct txn_offset_commit_request *body = request->body;
    int32_t count = body->topics.count;
    struct offset_commit_request_topic *topics =
        arena_array(&request->arena, struct offset_commit_request_topic, count);
    for (int32_t i = 0; i < count; i++)
        topics[i] = plain_topic(&body->topics.items[i], &request->arena);
    return (struct offset_commit_request){.group_id = body->group_id,
                                          .epoch = body->epoch,
                                          .member_id = body->member_id,
                                          .instance_id = body->instance_id,
                                          .retention_ms = -1,
                                          .topics = {topics, count}};
}

static struct commit_terms terms_of(const struct request *request)
{
    bool is_new = request->header.version >= FIRST_VERSION_WITH_IDS;
    return (struct commit_terms){
        .has_topic_ids = is_new, .knows_missing_groups = is_new, .knows_member_epochs = is_new};
}

static enum kafka_error error_for(int16_t version, enum kafka_error error)
{
    if (error == ERR_PRODUCER_FENCED)
        return ERR_INVALID_PRODUCER_EPOCH;
    if (error == ERR_TRANSACTION_ABORTABLE && version < FIRST_VERSION_WITH_ABORTABLE)
        return ERR_INVALID_TXN_STATE;
    if (error == ERR_COORDINATOR_LOAD_IN_PROGRESS && version < FIRST_VERSION_WITH_LOADING)
        return ERR_COORDINATOR_NOT_AVAILABLE;
    return error;
}

static struct txn_offset_commit_response_topic
answer_topic(struct request *request, const struct offset_commit_response_topic *plain)
{
    int32_t count = plain->partitions.count;
    struct txn_offset_commit_response_partition *partitions =
        arena_array(&request->arena, struct txn_offset_commit_response_partition, count);
    for (int32_t i = 0; i < count; i++) {
        const struct offset_commit_response_partition *result = &plain->partitions.items[i];
        partitions[i] = (struct txn_offset_commit_response_partition){
            result->index, error_for(request->header.version, result->error_code)};
    }
    return (struct txn_offset_commit_response_topic){
        plain->name, plain->topic_id, {partitions, count}};
}

static struct txn_offset_commit_response answer(struct request *request,
                                                struct offset_commit_response plain)
{
    int32_t count = plain.topics.count;
    struct txn_offset_commit_response_topic *topics =
        arena_array(&request->arena, struct txn_offset_commit_response_topic, count);
    for (int32_t i = 0; i < count; i++)
        topics[i] = answer_topic(request, &plain.topics.items[i]);
    return (struct txn_offset_commit_response){.topics = {topics, count}};
}

static void refuse(struct request *request, enum kafka_error error)
{
    struct offset_commit_request plain = plain_request(request);
    struct txn_offset_commit_response response =
        answer(request, offset_commit_refusal(request, &plain, terms_of(request), error));
    request_reply(request, &response);
}

static void decided(struct admission *admission, enum kafka_error error)
{
    struct applicant *applicant = container_of(admission, struct applicant, admission);
    struct request *request = applicant->request;
    if (error != ERR_NONE) {
        refuse(request, error);
        return;
    }
    struct batch_producer producer = {.id = admission->producer_id,
                                      .epoch = admission->producer_epoch};
    struct commit_terms terms = terms_of(request);
    terms.producer = &producer;
    struct txn_offset_commit_response response =
        answer(request, offset_commit_carry_out(request, &applicant->plain, terms));
    groups_reply_about(broker_of(request), applicant->plain.group_id, request, &response, refuse);
}

static enum kafka_error check_group(struct broker *broker, struct wire_string id)
{
    struct group *group;
    return id.length == 0 ? ERR_INVALID_GROUP_ID : group_find(broker, id, &group);
}

void txn_offset_commit_handle(struct request *request)
{
    const struct txn_offset_commit_request *body = request->body;
    struct broker *broker = broker_of(request);
    struct applicant *applicant = arena_array(&request->arena, struct applicant, 1);
    *applicant = (struct applicant){
        .admission = {.transactional_id = body->transactional_id,
                      .producer_id = body->producer_id,
                      .producer_epoch = body->producer_epoch,
                      .topic = wire_string_from(broker->groups->owner.topic),
                      .partition = groups_partition_of(broker->groups, body->group_id),
                      .adds = request->header.version >= FIRST_VERSION_THAT_ADDS,
                      .decided = decided},
        .request = request,
        .plain = plain_request(request)};
    /* A commit that could write nothing must not open a transaction. */
    enum kafka_error error = check_group(broker, body->group_id);
    if (error == ERR_NONE &&
        offset_commit_names_a_partition(request, &applicant->plain, terms_of(request)))
        transactions_admit(broker, &applicant->admission);
    else
        refuse(request, error);
}
