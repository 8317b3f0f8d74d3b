/* ConsumerGroupDescribe. */
#include "common/wire/consumer_group_describe.h"
#include "control/apis.h"
#include "control/groups/consumer_private.h"
#include "control/tally.h"
#include "control/topics.h"

enum { MEMBER_TYPE_CLASSIC = 0, MEMBER_TYPE_CONSUMER = 1 };

/* A topic that has been deleted has no name to give, and is left out. */
static struct consumer_group_describe_assignment describe_partitions(struct request *request,
                                                                     struct partition_set set)
{
    const struct catalog *catalog = topics_catalog(broker_of(request)->topics);
    struct held_topic_array held = partition_set_topics(set, &request->arena);
    struct consumer_group_describe_topic_array told = {
        arena_array(&request->arena, struct consumer_group_describe_topic, held.count), 0};
    for (int32_t i = 0; i < held.count; i++) {
        const struct topic *topic = catalog_by_id(catalog, held.items[i].topic_id);
        if (topic)
            told.items[told.count++] = (struct consumer_group_describe_topic){
                topic->id, topic->key, held.items[i].partitions};
    }
    return (struct consumer_group_describe_assignment){told};
}

static struct consumer_group_describe_member describe_member(struct request *request,
                                                             const struct consumer_member *member)
{
    const struct consumer_profile_value *profile = &member->profile;
    struct partition_set held =
        partition_set_union(member->progress.assigned, member->progress.revoking);
    struct consumer_group_describe_member told = {
        .member_id = member->id,
        .instance_id = profile->instance_id,
        .rack_id = profile->rack_id,
        .member_epoch = member->progress.epoch,
        .client_id = profile->client_id,
        .client_host = profile->client_host,
        .subscribed_topic_names = profile->topics,
        .subscribed_topic_regex = profile->pattern,
        .assignment = describe_partitions(request, held),
        .target_assignment = describe_partitions(request, member->target),
        .member_type = profile->classic ? MEMBER_TYPE_CLASSIC : MEMBER_TYPE_CONSUMER};
    partition_set_release(&held);
    return told;
}

static void describe(struct request *request, struct consumer_group_describe_group *answer)
{
    const struct consumer_group_describe_request *body = request->body;
    struct group *group;
    answer->error_code = answer->group_id.length == 0
                             ? ERR_INVALID_GROUP_ID
                             : group_find(broker_of(request), answer->group_id, &group);
    if (answer->error_code)
        return;
    if (!group || group->kind != &consumer_kind) {
        answer->error_code = ERR_GROUP_ID_NOT_FOUND;
        answer->error_message = wire_string_from(
            arena_printf(&request->arena, "Group %.*s %s.", WIRE_STRING_ARGUMENTS(answer->group_id),
                         group ? "is not a consumer group" : "not found"));
        return;
    }
    struct consumer_group *consumer = group->state;
    answer->group_state = wire_string_from(group->kind->summarize(group).state);
    answer->group_epoch = consumer->epoch;
    answer->assignment_epoch = consumer->assignment_epoch;
    answer->assignor_name = wire_string_from(ASSIGNOR_NAMES[consumer_assignor(consumer)]);
    answer->members.items =
        arena_array(&request->arena, struct consumer_group_describe_member, consumer->member_count);
    list_for_each(link, &consumer->members)
        answer->members.items[answer->members.count++] =
            describe_member(request, consumer_member_at(link));
    if (body->include_authorized_operations)
        answer->authorized_operations = ALL_GROUP_OPERATIONS;
}

/* One answer for each distinct name, which bounds the reply by what the groups hold. */
static struct consumer_group_describe_response all_with(struct request *request,
                                                        enum kafka_error error)
{
    struct string_array ids = ((struct consumer_group_describe_request *)request->body)->group_ids;
    struct consumer_group_describe_group_array answers = {
        arena_array(&request->arena, struct consumer_group_describe_group, ids.count), 0};
    g_autoptr(GHashTable) named = tally_new();
    for (int32_t i = 0; i < ids.count; i++)
        if (tally_add(named, &ids.items[i]) == 1)
            answers.items[answers.count++] = (struct consumer_group_describe_group){
                .error_code = error, .group_id = ids.items[i], .authorized_operations = INT32_MIN};
    return (struct consumer_group_describe_response){.groups = answers};
}

static void refuse(struct request *request, enum kafka_error error)
{
    struct consumer_group_describe_response response = all_with(request, error);
    request_reply(request, &response);
}

void consumer_group_describe_handle(struct request *request)
{
    struct broker *broker = broker_of(request);
    if (!broker->settings->consumer_groups.enabled) {
        refuse(request, ERR_UNSUPPORTED_VERSION);
        return;
    }
    struct consumer_group_describe_response response = all_with(request, ERR_NONE);
    for (int32_t i = 0; i < response.groups.count; i++)
        describe(request, &response.groups.items[i]);
    groups_reply(broker, request, &response, refuse);
}
