/* DescribeCluster: the cluster's id and its brokers. */
#pragma once

#include "common/wire/message.h"

#define DESCRIBE_CLUSTER_REQUEST(FIELD)                   \
    FIELD(boolean, include_cluster_authorized_operations) \
    FIELD(int8, endpoint_type, SINCE(1), DEFAULT(1))      \
    FIELD(boolean, include_fenced_brokers, SINCE(2))
WIRE_STRUCT(describe_cluster_request, DESCRIBE_CLUSTER_REQUEST)

#define DESCRIBE_CLUSTER_RESPONSE_BROKER(FIELD) \
    FIELD(int32, broker_id)                     \
    FIELD(string, host)                         \
    FIELD(int32, port)                          \
    FIELD(string, rack, NULLABLE, DEFAULT_NULL) \
    FIELD(boolean, is_fenced, SINCE(2))
WIRE_STRUCT(describe_cluster_response_broker, DESCRIBE_CLUSTER_RESPONSE_BROKER)

#define DESCRIBE_CLUSTER_RESPONSE(FIELD)                   \
    FIELD(int32, throttle_time_ms)                         \
    FIELD(int16, error_code)                               \
    FIELD(string, error_message, NULLABLE, DEFAULT_NULL)   \
    FIELD(int8, endpoint_type, SINCE(1), DEFAULT(1))       \
    FIELD(string, cluster_id)                              \
    FIELD(int32, controller_id, DEFAULT(-1))               \
    FIELD(describe_cluster_response_broker_array, brokers) \
    FIELD(int32, cluster_authorized_operations, DEFAULT(INT32_MIN))
WIRE_STRUCT(describe_cluster_response, DESCRIBE_CLUSTER_RESPONSE)

enum { API_DESCRIBE_CLUSTER = 60 };
WIRE_API(describe_cluster, "DescribeCluster", API_DESCRIBE_CLUSTER, VERSIONS(0, 2),
         FLEXIBLE_SINCE(0))
