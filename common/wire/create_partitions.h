/* CreatePartitions: more partitions for a topic. */
#pragma once

#include "common/wire/message.h"

#define CREATE_PARTITIONS_REQUEST_ASSIGNMENT(FIELD) FIELD(int32_array, broker_ids)
WIRE_STRUCT(create_partitions_request_assignment, CREATE_PARTITIONS_REQUEST_ASSIGNMENT)

#define CREATE_PARTITIONS_REQUEST_TOPIC(FIELD) \
    FIELD(string, name)                        \
    FIELD(int32, count)                        \
    FIELD(create_partitions_request_assignment_array, assignments, NULLABLE)
WIRE_STRUCT(create_partitions_request_topic, CREATE_PARTITIONS_REQUEST_TOPIC)

#define CREATE_PARTITIONS_REQUEST(FIELD)                 \
    FIELD(create_partitions_request_topic_array, topics) \
    FIELD(int32, timeout_ms)                             \
    FIELD(boolean, validate_only)
WIRE_STRUCT(create_partitions_request, CREATE_PARTITIONS_REQUEST)

#define CREATE_PARTITIONS_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                         \
    FIELD(int16, error_code)                    \
    FIELD(string, error_message, NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(create_partitions_response_topic, CREATE_PARTITIONS_RESPONSE_TOPIC)

#define CREATE_PARTITIONS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)        \
    FIELD(create_partitions_response_topic_array, results)
WIRE_STRUCT(create_partitions_response, CREATE_PARTITIONS_RESPONSE)

enum { API_CREATE_PARTITIONS = 37 };
WIRE_API(create_partitions, "CreatePartitions", API_CREATE_PARTITIONS, VERSIONS(0, 3),
         FLEXIBLE_SINCE(2))
