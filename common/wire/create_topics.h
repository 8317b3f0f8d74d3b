/* CreateTopics: make topics, or only check that they could be made. */
#pragma once

#include "common/wire/message.h"

#define CREATE_TOPICS_REQUEST_ASSIGNMENT(FIELD) \
    FIELD(int32, index)                         \
    FIELD(int32_array, broker_ids)
WIRE_STRUCT(create_topics_request_assignment, CREATE_TOPICS_REQUEST_ASSIGNMENT)

#define CREATE_TOPICS_REQUEST_CONFIG(FIELD) \
    FIELD(string, name)                     \
    FIELD(string, value, NULLABLE)
WIRE_STRUCT(create_topics_request_config, CREATE_TOPICS_REQUEST_CONFIG)

#define CREATE_TOPICS_REQUEST_TOPIC(FIELD)                     \
    FIELD(string, name)                                        \
    FIELD(int32, num_partitions)                               \
    FIELD(int16, replication_factor)                           \
    FIELD(create_topics_request_assignment_array, assignments) \
    FIELD(create_topics_request_config_array, configs)
WIRE_STRUCT(create_topics_request_topic, CREATE_TOPICS_REQUEST_TOPIC)

#define CREATE_TOPICS_REQUEST(FIELD)                 \
    FIELD(create_topics_request_topic_array, topics) \
    FIELD(int32, timeout_ms, DEFAULT(60000))         \
    FIELD(boolean, validate_only)
WIRE_STRUCT(create_topics_request, CREATE_TOPICS_REQUEST)

#define CREATE_TOPICS_RESPONSE_CONFIG(FIELD) \
    FIELD(string, name)                      \
    FIELD(string, value, NULLABLE)           \
    FIELD(boolean, read_only)                \
    FIELD(int8, config_source, DEFAULT(-1))  \
    FIELD(boolean, is_sensitive)
WIRE_STRUCT(create_topics_response_config, CREATE_TOPICS_RESPONSE_CONFIG)

#define CREATE_TOPICS_RESPONSE_TOPIC(FIELD)                 \
    FIELD(string, name)                                     \
    FIELD(uuid, topic_id, SINCE(7))                         \
    FIELD(int16, error_code)                                \
    FIELD(string, error_message, NULLABLE)                  \
    FIELD(int16, topic_config_error_code, SINCE(5), TAG(0)) \
    FIELD(int32, num_partitions, SINCE(5), DEFAULT(-1))     \
    FIELD(int16, replication_factor, SINCE(5), DEFAULT(-1)) \
    FIELD(create_topics_response_config_array, configs, SINCE(5), NULLABLE)
WIRE_STRUCT(create_topics_response_topic, CREATE_TOPICS_RESPONSE_TOPIC)

#define CREATE_TOPICS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)    \
    FIELD(create_topics_response_topic_array, topics)
WIRE_STRUCT(create_topics_response, CREATE_TOPICS_RESPONSE)

enum { API_CREATE_TOPICS = 19 };
WIRE_API(create_topics, "CreateTopics", API_CREATE_TOPICS, VERSIONS(2, 7), FLEXIBLE_SINCE(5))
