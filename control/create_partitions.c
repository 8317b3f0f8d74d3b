/* CreatePartitions. Each topic is judged alone, and those that pass grow together. */
#include "common/wire/create_partitions.h"

#include "control/apis.h"
#include "control/tally.h"
#include "control/topics.h"

struct growth {
    struct topic_change change;
    struct request *request;
    struct create_partitions_response response;
};

static struct verdict check_assignments(struct request *request,
                                        const struct create_partitions_request_topic *asked,
                                        int32_t first_index)
{
    int32_t added = asked->count - first_index;
    if (asked->assignments.count >= 0 && asked->assignments.count != added)
        return (struct verdict){
            ERR_INVALID_REPLICA_ASSIGNMENT,
            arena_printf(&request->arena, "Give one assignment for each new partition: %d, not %d.",
                         added, asked->assignments.count)};
    struct verdict verdict = {};
    for (int32_t i = 0; !verdict.error && i < asked->assignments.count; i++)
        verdict = topics_check_replicas(broker_of(request)->topics, first_index + i,
                                        asked->assignments.items[i].broker_ids, &request->arena);
    return verdict;
}

static struct verdict plan_topic(struct request *request,
                                 const struct create_partitions_request_topic *asked)
{
    struct topics *topics = broker_of(request)->topics;
    struct topic *topic = catalog_by_name(topics_catalog(topics), asked->name);
    if (!topic)
        return (struct verdict){ERR_UNKNOWN_TOPIC_OR_PARTITION, NULL};
    if (topic->internal)
        return (struct verdict){
            ERR_INVALID_REQUEST,
            "This topic is the broker's own, and its number of partitions is fixed."};
    if (asked->count <= topic->partition_count)
        return (struct verdict){
            ERR_INVALID_PARTITIONS,
            arena_printf(&request->arena,
                         "Topic '%s' has %d partition(s) already; ask for more than that.",
                         topic->name, topic->partition_count)};
    struct verdict verdict = check_assignments(request, asked, topic->partition_count);
    if (verdict.error)
        return verdict;
    bool only_check = ((const struct create_partitions_request *)request->body)->validate_only;
    return topics_plan_growth(topics, topic, asked->count, only_check, &request->arena);
}

static struct create_partitions_response_topic answer_of(struct wire_string name,
                                                         struct verdict verdict)
{
    return (struct create_partitions_response_topic){name, verdict.error,
                                                     wire_string_from(verdict.message)};
}

static void plan(struct topic_change *change)
{
    struct growth *growth = container_of(change, struct growth, change);
    struct request *request = growth->request;
    const struct create_partitions_request *body = request->body;
    g_autoptr(GHashTable) names = tally_new();
    for (int32_t i = 0; i < body->topics.count; i++)
        tally_add(names, &body->topics.items[i].name);

    struct create_partitions_response_topic_array *answers = &growth->response.results;
    answers->items =
        arena_array(&request->arena, struct create_partitions_response_topic, body->topics.count);
    for (int32_t i = 0; i < body->topics.count; i++) {
        const struct create_partitions_request_topic *asked = &body->topics.items[i];
        unsigned mentions = tally_take(names, &asked->name);
        if (mentions > 0)
            answers->items[answers->count++] = answer_of(
                asked->name, mentions > 1 ? (struct verdict){ERR_INVALID_REQUEST,
                                                             "The request names this topic twice."}
                                          : plan_topic(request, asked));
    }
}

static void ended(struct topic_change *change, const struct error *failure)
{
    struct growth *growth = container_of(change, struct growth, change);
    struct create_partitions_response_topic_array answers = growth->response.results;
    for (int32_t i = 0; failure && i < answers.count; i++)
        if (answers.items[i].error_code == ERR_NONE)
            answers.items[i] = answer_of(answers.items[i].name,
                                         (struct verdict){ERR_KAFKA_STORAGE_ERROR, failure->text});
    request_reply(growth->request, &growth->response);
}

void create_partitions_handle(struct request *request)
{
    struct growth *growth = arena_array(&request->arena, struct growth, 1);
    *growth = (struct growth){.change = {plan, ended}, .request = request};
    topics_change(broker_of(request)->topics, &growth->change);
}
