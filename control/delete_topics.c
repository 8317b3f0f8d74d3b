/* DeleteTopics, by name or by id. */
#include "common/wire/delete_topics.h"

#include "control/apis.h"
#include "control/tally.h"
#include "control/topics.h"

enum { FIRST_VERSION_WITH_DISABLED_ERROR = 3 };

struct deletion {
    struct topic_change change;
    struct request *request;
    struct delete_topics_response response;
};

/* Older versions list names, and newer ones names or ids. */
static struct delete_topics_request_topic_array asked_topics(struct request *request)
{
    const struct delete_topics_request *body = request->body;
    int32_t count = body->topic_names.count;
    if (count == 0)
        return body->topics;
    struct delete_topics_request_topic *topics =
        arena_array(&request->arena, struct delete_topics_request_topic, count);
    for (int32_t i = 0; i < count; i++)
        topics[i] = (struct delete_topics_request_topic){.name = body->topic_names.items[i]};
    return (struct delete_topics_request_topic_array){topics, count};
}

static struct topic *find(const struct request *request,
                          const struct delete_topics_request_topic *asked)
{
    const struct catalog *catalog = topics_catalog(broker_of(request)->topics);
    return asked->name.data ? catalog_by_name(catalog, asked->name)
                            : catalog_by_id(catalog, asked->topic_id);
}

/* The same for a topic's name and for its id. */
static const struct wire_string *key_of(struct request *request,
                                        const struct delete_topics_request_topic *asked)
{
    const struct topic *topic = find(request, asked);
    if (topic)
        return &topic->key;
    return asked->name.data ? &asked->name : tally_key_of_id(&asked->topic_id, &request->arena);
}

static struct verdict plan_topic(struct request *request,
                                 const struct delete_topics_request_topic *asked, unsigned mentions,
                                 struct delete_topics_response_topic *answer)
{
    const struct broker *broker = broker_of(request);
    if (!broker->settings->delete_topics)
        return (struct verdict){request->header.version >= FIRST_VERSION_WITH_DISABLED_ERROR
                                    ? ERR_TOPIC_DELETION_DISABLED
                                    : ERR_INVALID_REQUEST,
                                "Topic deletion is disabled by delete.topic.enable."};
    if ((asked->name.data != NULL) != uuid_is_zero(asked->topic_id))
        return (struct verdict){ERR_INVALID_REQUEST, "Give either a topic's name or its id."};
    if (mentions > 1)
        return (struct verdict){ERR_INVALID_REQUEST, "The request names this topic twice."};
    struct topic *topic = find(request, asked);
    if (!topic)
        return (struct verdict){asked->name.data ? ERR_UNKNOWN_TOPIC_OR_PARTITION
                                                 : ERR_UNKNOWN_TOPIC_ID,
                                "There is no such topic."};
    answer->name = wire_string_from(arena_printf(&request->arena, "%s", topic->name));
    answer->topic_id = topic->id;
    if (topic->internal)
        return (struct verdict){ERR_INVALID_REQUEST,
                                "This topic is the broker's own, and cannot be deleted."};
    topics_plan_deletion(broker->topics, topic);
    return (struct verdict){};
}

static void set_verdict(struct delete_topics_response_topic *answer, struct verdict verdict)
{
    answer->error_code = verdict.error;
    answer->error_message = wire_string_from(verdict.message);
}

static void plan(struct topic_change *change)
{
    struct deletion *deletion = container_of(change, struct deletion, change);
    struct request *request = deletion->request;
    struct delete_topics_request_topic_array asked = asked_topics(request);
    g_autoptr(GHashTable) named = tally_new();
    for (int32_t i = 0; i < asked.count; i++)
        tally_add(named, key_of(request, &asked.items[i]));

    struct delete_topics_response_topic_array *answers = &deletion->response.topics;
    answers->items = arena_array(&request->arena, struct delete_topics_response_topic, asked.count);
    for (int32_t i = 0; i < asked.count; i++) {
        const struct delete_topics_request_topic *topic = &asked.items[i];
        unsigned mentions = tally_take(named, key_of(request, topic));
        if (mentions == 0)
            continue;
        struct delete_topics_response_topic *answer = &answers->items[answers->count++];
        *answer =
            (struct delete_topics_response_topic){.name = topic->name, .topic_id = topic->topic_id};
        set_verdict(answer, plan_topic(request, topic, mentions, answer));
    }
}

static void ended(struct topic_change *change, const struct error *failure)
{
    struct deletion *deletion = container_of(change, struct deletion, change);
    struct delete_topics_response_topic_array answers = deletion->response.topics;
    for (int32_t i = 0; failure && i < answers.count; i++)
        if (answers.items[i].error_code == ERR_NONE)
            set_verdict(&answers.items[i],
                        (struct verdict){ERR_KAFKA_STORAGE_ERROR, failure->text});
    request_reply(deletion->request, &deletion->response);
}

void delete_topics_handle(struct request *request)
{
    struct deletion *deletion = arena_array(&request->arena, struct deletion, 1);
    *deletion = (struct deletion){.change = {plan, ended}, .request = request};
    topics_change(broker_of(request)->topics, &deletion->change);
}
