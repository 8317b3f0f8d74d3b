/* OffsetFetch. The reply waits until the offsets in it are on disk. */
#include "common/wire/offset_fetch.h"

#include "control/apis.h"
#include "control/groups/pending.h"

enum {
    FIRST_VERSION_WITH_GROUP_ERROR = 2,
    FIRST_VERSION_WITH_GROUPS = 8,
    FIRST_VERSION_WITH_IDS = 10,
};

/* A short request can name a large group, or long metadata, over and over. */
enum { MOST_REPLY_BYTES = 128 * MIB };

struct fetch {
    struct request *request;
    enum kafka_error refusal; /* of every group */
    size_t reply_bytes;
};

static struct offset_fetch_response_partition
describe(struct fetch *fetch, int32_t index, const struct offset *offset, enum kafka_error error)
{
    if (!offset)
        return (struct offset_fetch_response_partition){index, -1, -1, wire_string_from(""), error};
    fetch->reply_bytes += sizeof(struct offset_fetch_response_partition) + offset->metadata.length;
    return (struct offset_fetch_response_partition){index, offset->offset, offset->leader_epoch,
                                                    offset->metadata, ERR_NONE};
}

static struct offset_fetch_response_partition
fetch_one(struct fetch *fetch, const struct group *group, const struct topic *topic, int32_t index)
{
    const struct offset_fetch_request *body = fetch->request->body;
    if (body->require_stable && pending_unsettles(group, topic, index))
        return describe(fetch, index, NULL, ERR_UNSTABLE_OFFSET_COMMIT);
    return describe(fetch, index, offsets_find(group, topic, index), ERR_NONE);
}

/* `group` may be NULL. An error goes on each partition. */
static struct offset_fetch_response_topic_array
fetch_named(struct fetch *fetch, const struct group *group,
            struct offset_fetch_request_topic_array asked, enum kafka_error error)
{
    struct request *request = fetch->request;
    const struct catalog *catalog = topics_catalog(broker_of(request)->topics);
    bool by_id = request->header.version >= FIRST_VERSION_WITH_IDS;
    struct offset_fetch_response_topic *answers =
        arena_array(&request->arena, struct offset_fetch_response_topic, asked.count);
    for (int32_t i = 0; i < asked.count; i++) {
        const struct offset_fetch_request_topic *named = &asked.items[i];
        const struct topic *topic =
            catalog_match(catalog, by_id, named->name, named->topic_id).topic;
        int32_t count = named->partitions.count;
        struct offset_fetch_response_partition *partitions =
            arena_array(&request->arena, struct offset_fetch_response_partition, count);
        answers[i] =
            (struct offset_fetch_response_topic){named->name, named->topic_id, {partitions, count}};
        for (int32_t j = 0; j < count; j++) {
            int32_t index = named->partitions.items[j];
            partitions[j] =
                group && topic
                    ? fetch_one(fetch, group, topic, index)
                    : describe(fetch, index, NULL, by_id && !topic ? ERR_UNKNOWN_TOPIC_ID : error);
        }
    }
    return (struct offset_fetch_response_topic_array){answers, asked.count};
}

static struct offset_fetch_response_topic_array fetch_all(struct fetch *fetch,
                                                          const struct group *group)
{
    struct arena *arena = &fetch->request->arena;
    int count = offsets_count(group);
    struct offset_fetch_response_topic_array answers = {
        arena_array(arena, struct offset_fetch_response_topic, count), 0};
    struct offset_fetch_response_partition *next =
        arena_array(arena, struct offset_fetch_response_partition, count);
    fetch->reply_bytes += count * sizeof *answers.items;
    const struct topic *last = NULL;
    for (GTreeNode *node = g_tree_node_first(group->offsets); node; node = g_tree_node_next(node)) {
        const struct offset *offset = g_tree_node_value(node);
        const struct topic *topic = offset_topic(group, offset);
        if (!topic)
            continue;
        if (topic != last) {
            answers.items[answers.count++] =
                (struct offset_fetch_response_topic){topic->key, topic->id, {next, 0}};
            fetch->reply_bytes += topic->key.length;
        }
        last = topic;
        *next++ = fetch_one(fetch, group, topic, offset->partition);
        answers.items[answers.count - 1].partitions.count++;
    }
    return answers;
}

static struct offset_fetch_response_group
fetch_group(struct fetch *fetch, const struct offset_fetch_request_group *asked)
{
    int16_t version = fetch->request->header.version;
    struct group *group = NULL;
    enum kafka_error error = fetch->refusal;
    if (error == ERR_NONE)
        error = group_find(broker_of(fetch->request), asked->group_id, &group);
    if (group && group->kind->check_fetch)
        error =
            group->kind->check_fetch(group, &(struct group_caller){.member_id = asked->member_id,
                                                                   .epoch = asked->member_epoch,
                                                                   .version = version});

    struct offset_fetch_response_group answer = {.group_id = asked->group_id, .error_code = error};
    if (error != ERR_NONE && version >= FIRST_VERSION_WITH_GROUP_ERROR)
        return answer;
    if (asked->topics.count >= 0)
        answer.topics = fetch_named(fetch, error == ERR_NONE ? group : NULL, asked->topics, error);
    else if (group)
        answer.topics = fetch_all(fetch, group);
    return answer;
}

static void answer(struct request *request, enum kafka_error refusal)
{
    const struct offset_fetch_request *body = request->body;
    struct offset_fetch_request_group only = {body->group_id, .member_epoch = -1,
                                              .topics = body->topics};
    struct offset_fetch_request_group_array asked = body->groups;
    if (request->header.version < FIRST_VERSION_WITH_GROUPS)
        asked = (struct offset_fetch_request_group_array){&only, 1};

    struct fetch fetch = {.request = request, .refusal = refusal};
    struct offset_fetch_response response = {
        .groups = {arena_array(&request->arena, struct offset_fetch_response_group, asked.count),
                   asked.count}};
    for (int32_t i = 0; i < asked.count; i++) {
        response.groups.items[i] = fetch_group(&fetch, &asked.items[i]);
        if (fetch.reply_bytes > MOST_REPLY_BYTES) {
            request_refuse(request, "its OffsetFetch asks for more than 128 MiB of offsets");
            return;
        }
        /* For versions with one group. The encoder leaves out what a version lacks. */
        response.topics = response.groups.items[i].topics;
        response.error_code = response.groups.items[i].error_code;
    }

    if (refusal != ERR_NONE)
        request_reply(request, &response);
    else if (asked.count == 1)
        groups_reply_about(broker_of(request), asked.items->group_id, request, &response, answer);
    else
        groups_reply(broker_of(request), request, &response, answer);
}

void offset_fetch_handle(struct request *request)
{
    answer(request, ERR_NONE);
}
