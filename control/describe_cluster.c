/* DescribeCluster. This node is the only broker, and stands in for the controller. */
#include "common/wire/describe_cluster.h"

#include "control/apis.h"
#include "control/listeners.h"
#include "control/permissions.h"

enum { ENDPOINT_OF_BROKERS = 1, ENDPOINT_OF_CONTROLLERS = 2 };

void describe_cluster_handle(struct request *request)
{
    const struct broker *broker = broker_of(request);
    const struct describe_cluster_request *body = request->body;
    struct endpoint endpoint = listeners_advertised(broker->listeners, request->listener);
    struct describe_cluster_response_broker self = {.broker_id = broker->settings->node_id,
                                                    .host = endpoint.host,
                                                    .port = endpoint.port,
                                                    .rack =
                                                        wire_string_from(broker->settings->rack)};
    struct describe_cluster_response response = describe_cluster_response_defaults();
    if (body->endpoint_type == ENDPOINT_OF_BROKERS) {
        response.cluster_id = wire_string_from(broker->cluster_id.text);
        response.controller_id = self.broker_id;
        response.brokers = (struct describe_cluster_response_broker_array){&self, 1};
        if (body->include_cluster_authorized_operations)
            response.cluster_authorized_operations = ALL_CLUSTER_OPERATIONS;
    } else {
        response.error_code = body->endpoint_type == ENDPOINT_OF_CONTROLLERS
                                  ? ERR_MISMATCHED_ENDPOINT_TYPE
                                  : ERR_UNSUPPORTED_ENDPOINT_TYPE;
        response.error_message =
            wire_string_from("This is a broker's endpoint; connect to it as a bootstrap server.");
    }
    request_reply(request, &response);
}
