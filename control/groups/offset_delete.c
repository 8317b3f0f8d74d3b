/* OffsetDelete. */
#include "common/wire/offset_delete.h"

#include "control/apis.h"
#include "control/groups/offsets.h"

static void refuse(struct request *request, enum kafka_error error)
{
    request_reply(request, &(struct offset_delete_response){.error_code = error});
}

static struct offset_delete_response_topic
delete_of_topic(struct group *group, const struct offset_delete_request_topic *asked,
                struct arena *arena)
{
    const struct topic *topic = catalog_by_name(topics_catalog(group->broker->topics), asked->name);
    bool subscribed = topic && group->kind->is_subscribed(group, topic->key);
    int32_t count = asked->partitions.count;
    struct offset_delete_response_partition *answers =
        arena_array(arena, struct offset_delete_response_partition, count);
    for (int32_t i = 0; i < count; i++) {
        int32_t index = asked->partitions.items[i].index;
        const struct placement *placement;
        enum kafka_error error =
            topic_match_partition((struct topic_match){.topic = topic}, index, &placement);
        if (error == ERR_NONE && subscribed)
            error = ERR_GROUP_SUBSCRIBED_TO_TOPIC;
        if (error == ERR_NONE)
            offsets_delete(group, asked->name, index);
        answers[i] = (struct offset_delete_response_partition){index, error};
    }
    return (struct offset_delete_response_topic){asked->name, {answers, count}};
}

static enum kafka_error find(struct request *request, struct group **group)
{
    const struct offset_delete_request *body = request->body;
    if (body->group_id.length == 0)
        return ERR_INVALID_GROUP_ID;
    enum kafka_error error = group_find(broker_of(request), body->group_id, group);
    if (!*group)
        return error != ERR_NONE ? error : ERR_GROUP_ID_NOT_FOUND;
    const struct group_kind *kind = (*group)->kind;
    return kind->check_offset_delete ? kind->check_offset_delete(*group) : ERR_NONE;
}

void offset_delete_handle(struct request *request)
{
    const struct offset_delete_request *body = request->body;
    struct group *group;
    struct offset_delete_response response = {.error_code = find(request, &group)};
    if (response.error_code == ERR_NONE) {
        response.topics.count = body->topics.count;
        response.topics.items =
            arena_array(&request->arena, struct offset_delete_response_topic, body->topics.count);
    }
    for (int32_t i = 0; i < response.topics.count; i++)
        response.topics.items[i] = delete_of_topic(group, &body->topics.items[i], &request->arena);
    groups_reply_about(broker_of(request), body->group_id, request, &response, refuse);
}
