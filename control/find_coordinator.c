/* FindCoordinator: in a cluster of one, every key is this node's. */
#include "common/wire/find_coordinator.h"

#include "control/apis.h"
#include "control/groups/groups.h"
#include "control/listeners.h"
#include "control/transactions/transactions.h"

enum { KEY_GROUP, KEY_TRANSACTION };

struct search {
    struct coordinator_waiter waiter;
    struct request *request;
};

static void answer(struct request *request, struct verdict verdict)
{
    const struct broker *broker = broker_of(request);
    const struct find_coordinator_request *body = request->body;
    struct find_coordinator_response_coordinator found = {.node_id = -1,
                                                          .port = -1,
                                                          .error_code = verdict.error,
                                                          .error_message =
                                                              wire_string_from(verdict.message)};
    if (verdict.error == ERR_NONE) {
        struct endpoint endpoint = listeners_advertised(broker->listeners, request->listener);
        found.node_id = broker->settings->node_id;
        found.host = endpoint.host;
        found.port = endpoint.port;
    }
    int32_t count = body->keys.count;
    /* A version has either the one key or the list, and the encoder leaves out the other. */
    struct find_coordinator_response response = {
        .error_code = found.error_code,
        .error_message = found.error_message,
        .node_id = found.node_id,
        .host = found.host,
        .port = found.port,
        .coordinators = {
            arena_array(&request->arena, struct find_coordinator_response_coordinator, count),
            count}};
    for (int32_t i = 0; i < count; i++) {
        found.key = body->keys.items[i];
        response.coordinators.items[i] = found;
    }
    request_reply(request, &response);
}

static void ready(struct coordinator_waiter *waiter, enum kafka_error error)
{
    answer(container_of(waiter, struct search, waiter)->request,
           (struct verdict){error, error ? "The coordinator is not available." : NULL});
}

void find_coordinator_handle(struct request *request)
{
    const struct find_coordinator_request *body = request->body;
    struct search *search = arena_array(&request->arena, struct search, 1);
    *search = (struct search){.waiter.ready = ready, .request = request};
    if (body->key_type == KEY_GROUP) {
        coordinator_prepare(broker_of(request)->groups->coordinator, &search->waiter);
    } else if (body->key_type == KEY_TRANSACTION) {
        transactions_prepare(broker_of(request), &search->waiter);
    } else {
        answer(request, (struct verdict){ERR_INVALID_REQUEST,
                                         "Only groups and transactions have coordinators."});
    }
}
