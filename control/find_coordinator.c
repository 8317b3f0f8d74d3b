/* FindCoordinator: in a cluster of one, every key is this node's. */
#include "common/wire/find_coordinator.h"

#include "control/apis.h"
#include "control/listeners.h"

enum { KEY_GROUP, KEY_TRANSACTION };

static struct find_coordinator_response_coordinator find(const struct request *request,
                                                         struct wire_string key)
{
    const struct broker *broker = broker_of(request);
    const struct find_coordinator_request *body = request->body;
    if (body->key_type != KEY_GROUP && body->key_type != KEY_TRANSACTION)
        return (struct find_coordinator_response_coordinator){
            .key = key,
            .node_id = -1,
            .port = -1,
            .error_code = ERR_INVALID_REQUEST,
            .error_message = wire_string_from("Only groups and transactions have coordinators.")};
    struct endpoint endpoint = listeners_advertised(broker->listeners, request->listener);
    return (struct find_coordinator_response_coordinator){.key = key,
                                                          .node_id = broker->settings->node_id,
                                                          .host = endpoint.host,
                                                          .port = endpoint.port};
}

void find_coordinator_handle(struct request *request)
{
    const struct find_coordinator_request *body = request->body;
    int32_t count = body->keys.count;
    /* A version has either the one key or the list, and the encoder leaves out the other. */
    struct find_coordinator_response_coordinator one = find(request, body->key);
    struct find_coordinator_response response = {
        .error_code = one.error_code,
        .error_message = one.error_message,
        .node_id = one.node_id,
        .host = one.host,
        .port = one.port,
        .coordinators = {
            arena_array(&request->arena, struct find_coordinator_response_coordinator, count),
            count}};
    for (int32_t i = 0; i < count; i++)
        response.coordinators.items[i] = find(request, body->keys.items[i]);
    request_reply(request, &response);
}
