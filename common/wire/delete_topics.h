/* DeleteTopics: remove topics, by name or by id. */
#pragma once

#include "common/wire/message.h"

#define DELETE_TOPICS_REQUEST_TOPIC(FIELD)      \
    FIELD(string, name, NULLABLE, DEFAULT_NULL) \
    FIELD(uuid, topic_id)
WIRE_STRUCT(delete_topics_request_topic, DELETE_TOPICS_REQUEST_TOPIC)

#define DELETE_TOPICS_REQUEST(FIELD)                           \
    FIELD(delete_topics_request_topic_array, topics, SINCE(6)) \
    FIELD(string_array, topic_names, UNTIL(5))                 \
    FIELD(int32, timeout_ms)
WIRE_STRUCT(delete_topics_request, DELETE_TOPICS_REQUEST)

#define DELETE_TOPICS_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name, NULLABLE_SINCE(6))  \
    FIELD(uuid, topic_id, SINCE(6))         \
    FIELD(int16, error_code)                \
    FIELD(string, error_message, SINCE(5), NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(delete_topics_response_topic, DELETE_TOPICS_RESPONSE_TOPIC)

#define DELETE_TOPICS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)    \
    FIELD(delete_topics_response_topic_array, topics)
WIRE_STRUCT(delete_topics_response, DELETE_TOPICS_RESPONSE)

enum { API_DELETE_TOPICS = 20 };
WIRE_API(delete_topics, "DeleteTopics", API_DELETE_TOPICS, VERSIONS(1, 6), FLEXIBLE_SINCE(4))
