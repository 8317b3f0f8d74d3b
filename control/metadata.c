/* Metadata. Topics that may be made on first use are made before the reply, so that the client
 * need not ask again.
 */
#include "common/wire/metadata.h"

#include "control/apis.h"
#include "control/listeners.h"
#include "control/permissions.h"
#include "control/tally.h"
#include "control/topics.h"
#include "dataplane/partition.h"

enum {
    FIRST_VERSION_WITH_NULL_FOR_ALL = 1,
    FIRST_VERSION_WITH_LOOKUP_BY_ID = 12,
};

struct enquiry {
    struct topic_change change;
    struct request *request;
    struct metadata_response_topic_array topics; /* one for each distinct topic asked about */
    int32_t node_id;
    bool invalid; /* it has ids, in a version that cannot look them up */
};

static void describe(struct enquiry *enquiry, const struct topic *topic,
                     struct metadata_response_topic *answer)
{
    int32_t count = topic->partition_count;
    struct metadata_response_partition *partitions =
        arena_array(&enquiry->request->arena, struct metadata_response_partition, count);
    for (int32_t i = 0; i < count; i++) {
        bool offline = topic->placements[i].partition->offline;
        partitions[i] = (struct metadata_response_partition){
            .error_code = offline ? ERR_LEADER_NOT_AVAILABLE : ERR_NONE,
            .index = i,
            .leader_id = offline ? -1 : enquiry->node_id,
            .leader_epoch = topic->placements[i].leader_epoch,
            .replica_nodes = {&enquiry->node_id, 1},
            .isr_nodes = {&enquiry->node_id, !offline},
            .offline_replicas = {&enquiry->node_id, offline}};
    }
    answer->error_code = ERR_NONE;
    answer->name = topic->key;
    answer->topic_id = topic->id;
    answer->is_internal = topic->internal;
    answer->partitions = (struct metadata_response_partition_array){partitions, count};
}

static void reply(struct enquiry *enquiry)
{
    struct request *request = enquiry->request;
    const struct broker *broker = broker_of(request);
    const struct metadata_request *body = request->body;
    const struct catalog *catalog = topics_catalog(broker->topics);
    for (int32_t i = 0; !enquiry->invalid && i < enquiry->topics.count; i++) {
        struct metadata_response_topic *answer = &enquiry->topics.items[i];
        const struct topic *topic =
            catalog_match(catalog, !answer->name.data, answer->name, answer->topic_id).topic;
        if (topic)
            describe(enquiry, topic, answer);
        if (body->include_topic_authorized_operations && answer->name.data)
            answer->topic_authorized_operations = ALL_TOPIC_OPERATIONS;
    }

    struct endpoint endpoint = listeners_advertised(broker->listeners, request->listener);
    struct metadata_response_broker self = {enquiry->node_id, endpoint.host, endpoint.port,
                                            wire_string_from(broker->settings->rack)};
    struct metadata_response response = metadata_response_defaults();
    response.brokers = (struct metadata_response_broker_array){&self, 1};
    response.cluster_id = wire_string_from(broker->cluster_id.text);
    response.controller_id = enquiry->node_id;
    response.topics = enquiry->topics;
    if (body->include_cluster_authorized_operations && !enquiry->invalid)
        response.cluster_authorized_operations = ALL_CLUSTER_OPERATIONS;
    request_reply(request, &response);
}

static bool wants_creation(const struct request *request,
                           const struct metadata_response_topic *answer)
{
    return answer->error_code == ERR_UNKNOWN_TOPIC_OR_PARTITION &&
           !catalog_by_name(topics_catalog(broker_of(request)->topics), answer->name) &&
           !topic_name_is_reserved(answer->name);
}

static void plan_creations(struct topic_change *change)
{
    struct enquiry *enquiry = container_of(change, struct enquiry, change);
    struct request *request = enquiry->request;
    const struct broker *broker = broker_of(request);
    for (int32_t i = 0; i < enquiry->topics.count; i++) {
        struct metadata_response_topic *answer = &enquiry->topics.items[i];
        if (!wants_creation(request, answer))
            continue;
        struct topic_record record = {
            .name = arena_printf(&request->arena, "%.*s", WIRE_STRING_ARGUMENTS(answer->name)),
            .id = uuid_random(),
            .partition_count = broker->settings->default_partitions};
        struct verdict verdict = topics_plan_creation(broker->topics, &record,
                                                      broker->settings->default_replication_factor,
                                                      false, &request->arena);
        /* Should making it fail, the client may try again. */
        answer->error_code = verdict.error ? verdict.error : ERR_LEADER_NOT_AVAILABLE;
    }
}

static void creations_ended(struct topic_change *change, const struct error *failure)
{
    (void)failure;
    reply(container_of(change, struct enquiry, change));
}

/* Adds a topic as unknown; reply() describes those that are known by then. */
static void ask_about(struct enquiry *enquiry, struct wire_string name, struct uuid id)
{
    struct metadata_response_topic *answer = &enquiry->topics.items[enquiry->topics.count++];
    *answer = metadata_response_topic_defaults();
    answer->name = name;
    answer->topic_id = id;
    if (!name.data)
        answer->error_code = ERR_UNKNOWN_TOPIC_ID;
    else if (topic_name_check(name).error)
        answer->error_code = ERR_INVALID_TOPIC_EXCEPTION;
    else
        answer->error_code = ERR_UNKNOWN_TOPIC_OR_PARTITION;
}

/* As in Kafka, a request with any id in it is about its ids alone. */
static void ask_about_listed(struct enquiry *enquiry)
{
    struct request *request = enquiry->request;
    struct metadata_request_topic_array listed =
        ((const struct metadata_request *)request->body)->topics;
    bool by_id = false;
    bool unnamed = false;
    for (int32_t i = 0; i < listed.count; i++) {
        by_id |= !uuid_is_zero(listed.items[i].topic_id);
        unnamed |= !listed.items[i].name.data;
    }
    enquiry->invalid =
        request->header.version < FIRST_VERSION_WITH_LOOKUP_BY_ID && (by_id || unnamed);

    g_autoptr(GHashTable) seen = tally_new();
    for (const struct metadata_request_topic *topic = listed.items;
         topic < listed.items + listed.count; topic++) {
        if (enquiry->invalid) {
            ask_about(enquiry, topic->name.data ? topic->name : wire_string_from(""),
                      topic->topic_id);
            enquiry->topics.items[enquiry->topics.count - 1].error_code = ERR_INVALID_REQUEST;
        } else if (by_id && !uuid_is_zero(topic->topic_id)) {
            if (tally_add(seen, tally_key_of_id(&topic->topic_id, &request->arena)) == 1)
                ask_about(enquiry, wire_string_from(NULL), topic->topic_id);
        } else if (!by_id && topic->name.data && tally_add(seen, &topic->name) == 1) {
            ask_about(enquiry, topic->name, (struct uuid){});
        }
    }
}

void metadata_handle(struct request *request)
{
    const struct broker *broker = broker_of(request);
    const struct metadata_request *body = request->body;
    const struct catalog *catalog = topics_catalog(broker->topics);
    bool all =
        body->topics.count < 0 ||
        (body->topics.count == 0 && request->header.version < FIRST_VERSION_WITH_NULL_FOR_ALL);
    struct enquiry *enquiry = arena_array(&request->arena, struct enquiry, 1);
    *enquiry = (struct enquiry){.change = {plan_creations, creations_ended},
                                .request = request,
                                .topics.items =
                                    arena_array(&request->arena, struct metadata_response_topic,
                                                all ? catalog->topic_count : body->topics.count),
                                .node_id = broker->settings->node_id};
    for (int i = 0; all && i < catalog->topic_count; i++)
        ask_about(enquiry, catalog->topics[i]->key, catalog->topics[i]->id);
    if (body->topics.count > 0)
        ask_about_listed(enquiry);

    bool may_create = body->allow_auto_topic_creation && broker->settings->auto_create_topics;
    for (int32_t i = 0; may_create && i < enquiry->topics.count; i++) {
        if (wants_creation(request, &enquiry->topics.items[i])) {
            topics_change(broker->topics, &enquiry->change);
            return;
        }
    }
    reply(enquiry);
}
