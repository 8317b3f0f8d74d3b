/* Metadata: the brokers, the topics and who leads each partition. */
#pragma once

#include "common/wire/message.h"

#define METADATA_REQUEST_TOPIC(FIELD) \
    FIELD(uuid, topic_id, SINCE(10))  \
    FIELD(string, name, NULLABLE_SINCE(10))
WIRE_STRUCT(metadata_request_topic, METADATA_REQUEST_TOPIC)

#define METADATA_REQUEST(FIELD)                                                \
    FIELD(metadata_request_topic_array, topics, NULLABLE_SINCE(1))             \
    FIELD(boolean, allow_auto_topic_creation, SINCE(4), DEFAULT(true))         \
    FIELD(boolean, include_cluster_authorized_operations, SINCE(8), UNTIL(10)) \
    FIELD(boolean, include_topic_authorized_operations, SINCE(8))
WIRE_STRUCT(metadata_request, METADATA_REQUEST)

#define METADATA_RESPONSE_BROKER(FIELD) \
    FIELD(int32, node_id)               \
    FIELD(string, host)                 \
    FIELD(int32, port)                  \
    FIELD(string, rack, SINCE(1), NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(metadata_response_broker, METADATA_RESPONSE_BROKER)

#define METADATA_RESPONSE_PARTITION(FIELD)            \
    FIELD(int16, error_code)                          \
    FIELD(int32, index)                               \
    FIELD(int32, leader_id)                           \
    FIELD(int32, leader_epoch, SINCE(7), DEFAULT(-1)) \
    FIELD(int32_array, replica_nodes)                 \
    FIELD(int32_array, isr_nodes)                     \
    FIELD(int32_array, offline_replicas, SINCE(5))
WIRE_STRUCT(metadata_response_partition, METADATA_RESPONSE_PARTITION)

#define METADATA_RESPONSE_TOPIC(FIELD)                   \
    FIELD(int16, error_code)                             \
    FIELD(string, name, NULLABLE_SINCE(12))              \
    FIELD(uuid, topic_id, SINCE(10))                     \
    FIELD(boolean, is_internal, SINCE(1))                \
    FIELD(metadata_response_partition_array, partitions) \
    FIELD(int32, topic_authorized_operations, SINCE(8), DEFAULT(INT32_MIN))
WIRE_STRUCT(metadata_response_topic, METADATA_RESPONSE_TOPIC)

#define METADATA_RESPONSE(FIELD)                                                         \
    FIELD(int32, throttle_time_ms, SINCE(3))                                             \
    FIELD(metadata_response_broker_array, brokers)                                       \
    FIELD(string, cluster_id, SINCE(2), NULLABLE, DEFAULT_NULL)                          \
    FIELD(int32, controller_id, SINCE(1), DEFAULT(-1))                                   \
    FIELD(metadata_response_topic_array, topics)                                         \
    FIELD(int32, cluster_authorized_operations, SINCE(8), UNTIL(10), DEFAULT(INT32_MIN)) \
    FIELD(int16, error_code, SINCE(13))
WIRE_STRUCT(metadata_response, METADATA_RESPONSE)

enum { API_METADATA = 3 };
WIRE_API(metadata, "Metadata", API_METADATA, VERSIONS(0, 13), FLEXIBLE_SINCE(9))
