/* Finding a resource by its name, and ListConfigResources, which names them all. */
#include "control/configs/resource.h"

#include "common/wire/list_config_resources.h"
#include "control/apis.h"

const struct verdict RESOURCE_NO_TOPIC = {ERR_UNKNOWN_TOPIC_OR_PARTITION,
                                          "There is no such topic."};

bool resource_type_is_known(int type)
{
    return type == RESOURCE_TOPIC || type == RESOURCE_BROKER || type == RESOURCE_BROKER_LOGGER ||
           type == RESOURCE_CLIENT_METRICS || type == RESOURCE_GROUP;
}

static struct verdict find_broker(struct request *request, struct wire_string name,
                                  struct config_resource *resource)
{
    int32_t node_id = broker_of(request)->settings->node_id;
    g_autofree char *text = g_strndup(name.data, name.length);
    resource->level = name.length ? CONFIG_SOURCE_NODE : CONFIG_SOURCE_CLUSTER;
    if (!name.length || (strlen(text) == (size_t)name.length &&
                         g_ascii_string_to_signed(text, 10, node_id, node_id, NULL, NULL)))
        return (struct verdict){};
    return (struct verdict){
        ERR_INVALID_REQUEST,
        arena_printf(&request->arena, "Name this broker, %d, or none for the cluster's defaults.",
                     node_id)};
}

struct verdict resource_find(struct request *request, int type, struct wire_string name,
                             struct config_resource *resource)
{
    *resource = (struct config_resource){.level = CONFIG_SOURCE_TOPIC};
    switch (type) {
    case RESOURCE_TOPIC:
        resource->topic = catalog_by_name(topics_catalog(broker_of(request)->topics), name);
        return topic_name_check(name);
    case RESOURCE_BROKER:
        return find_broker(request, name, resource);
    case RESOURCE_GROUP:
        return (struct verdict){ERR_INVALID_REQUEST,
                                "Groups have no settings of their own in Millrace; use the "
                                "group.consumer.* keys in the broker's file."};
    default:
        return (struct verdict){ERR_INVALID_REQUEST,
                                "Only topics and brokers have settings in Millrace."};
    }
}

void list_config_resources_handle(struct request *request)
{
    const struct list_config_resources_request *body = request->body;
    const struct broker *broker = broker_of(request);
    struct list_config_resources_response response = {};
    bool with_topics = request->header.version > 0 && body->types.count == 0;
    bool with_broker = with_topics;
    for (int32_t i = 0; i < body->types.count; i++) {
        with_topics |= body->types.items[i] == RESOURCE_TOPIC;
        with_broker |= body->types.items[i] == RESOURCE_BROKER;
        if (!resource_type_is_known(body->types.items[i]))
            response.error_code = ERR_UNSUPPORTED_VERSION;
    }

    const struct catalog *catalog = topics_catalog(broker->topics);
    struct list_config_resources_response_resource *found = arena_array(
        &request->arena, struct list_config_resources_response_resource, catalog->topic_count + 1);
    int32_t count = 0;
    if (with_broker)
        found[count++] = (struct list_config_resources_response_resource){
            wire_string_from(arena_printf(&request->arena, "%d", broker->settings->node_id)),
            RESOURCE_BROKER};
    for (int i = 0; with_topics && i < catalog->topic_count; i++)
        found[count++] = (struct list_config_resources_response_resource){catalog->topics[i]->key,
                                                                          RESOURCE_TOPIC};
    response.resources.items = found;
    response.resources.count = response.error_code ? 0 : count;
    request_reply(request, &response);
}
