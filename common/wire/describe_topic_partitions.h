/* DescribeTopicPartitions: topics and their partitions, a page at a time. */
#pragma once

#include "common/wire/message.h"

#define DESCRIBE_TOPIC_PARTITIONS_CURSOR(FIELD) \
    FIELD(string, topic_name)                   \
    FIELD(int32, partition_index)
WIRE_STRUCT(describe_topic_partitions_cursor, DESCRIBE_TOPIC_PARTITIONS_CURSOR)

#define DESCRIBE_TOPIC_PARTITIONS_REQUEST_TOPIC(FIELD) FIELD(string, name)
WIRE_STRUCT(describe_topic_partitions_request_topic, DESCRIBE_TOPIC_PARTITIONS_REQUEST_TOPIC)

#define DESCRIBE_TOPIC_PARTITIONS_REQUEST(FIELD)                 \
    FIELD(describe_topic_partitions_request_topic_array, topics) \
    FIELD(int32, response_partition_limit, DEFAULT(2000))        \
    FIELD(describe_topic_partitions_cursor_pointer, cursor, NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(describe_topic_partitions_request, DESCRIBE_TOPIC_PARTITIONS_REQUEST)

#define DESCRIBE_TOPIC_PARTITIONS_RESPONSE_PARTITION(FIELD)              \
    FIELD(int16, error_code)                                             \
    FIELD(int32, index)                                                  \
    FIELD(int32, leader_id)                                              \
    FIELD(int32, leader_epoch, DEFAULT(-1))                              \
    FIELD(int32_array, replica_nodes)                                    \
    FIELD(int32_array, isr_nodes)                                        \
    FIELD(int32_array, eligible_leader_replicas, NULLABLE, DEFAULT_NULL) \
    FIELD(int32_array, last_known_elr, NULLABLE, DEFAULT_NULL)           \
    FIELD(int32_array, offline_replicas)
WIRE_STRUCT(describe_topic_partitions_response_partition,
            DESCRIBE_TOPIC_PARTITIONS_RESPONSE_PARTITION)

#define DESCRIBE_TOPIC_PARTITIONS_RESPONSE_TOPIC(FIELD)                   \
    FIELD(int16, error_code)                                              \
    FIELD(string, name, NULLABLE)                                         \
    FIELD(uuid, topic_id)                                                 \
    FIELD(boolean, is_internal)                                           \
    FIELD(describe_topic_partitions_response_partition_array, partitions) \
    FIELD(int32, topic_authorized_operations, DEFAULT(INT32_MIN))
WIRE_STRUCT(describe_topic_partitions_response_topic, DESCRIBE_TOPIC_PARTITIONS_RESPONSE_TOPIC)

#define DESCRIBE_TOPIC_PARTITIONS_RESPONSE(FIELD)                 \
    FIELD(int32, throttle_time_ms)                                \
    FIELD(describe_topic_partitions_response_topic_array, topics) \
    FIELD(describe_topic_partitions_cursor_pointer, next_cursor, NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(describe_topic_partitions_response, DESCRIBE_TOPIC_PARTITIONS_RESPONSE)

enum { API_DESCRIBE_TOPIC_PARTITIONS = 75 };
WIRE_API(describe_topic_partitions, "DescribeTopicPartitions", API_DESCRIBE_TOPIC_PARTITIONS,
         VERSIONS(0, 0), FLEXIBLE_SINCE(0))
