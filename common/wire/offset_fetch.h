/* OffsetFetch: read the positions of one group, or from version 8 of several. */
#pragma once

#include "common/wire/message.h"

#define OFFSET_FETCH_REQUEST_TOPIC(FIELD) \
    FIELD(string, name, UNTIL(9))         \
    FIELD(uuid, topic_id, SINCE(10))      \
    FIELD(int32_array, partitions)
WIRE_STRUCT(offset_fetch_request_topic, OFFSET_FETCH_REQUEST_TOPIC)

#define OFFSET_FETCH_REQUEST_GROUP(FIELD)                      \
    FIELD(string, group_id)                                    \
    FIELD(string, member_id, SINCE(9), NULLABLE, DEFAULT_NULL) \
    FIELD(int32, member_epoch, SINCE(9), DEFAULT(-1))          \
    FIELD(offset_fetch_request_topic_array, topics, NULLABLE)
WIRE_STRUCT(offset_fetch_request_group, OFFSET_FETCH_REQUEST_GROUP)

#define OFFSET_FETCH_REQUEST(FIELD)                                              \
    FIELD(string, group_id, UNTIL(7))                                            \
    FIELD(offset_fetch_request_topic_array, topics, UNTIL(7), NULLABLE_SINCE(2)) \
    FIELD(offset_fetch_request_group_array, groups, SINCE(8))                    \
    FIELD(boolean, require_stable, SINCE(7))
WIRE_STRUCT(offset_fetch_request, OFFSET_FETCH_REQUEST)

#define OFFSET_FETCH_RESPONSE_PARTITION(FIELD)        \
    FIELD(int32, index)                               \
    FIELD(int64, offset)                              \
    FIELD(int32, leader_epoch, SINCE(5), DEFAULT(-1)) \
    FIELD(string, metadata, NULLABLE)                 \
    FIELD(int16, error_code)
WIRE_STRUCT(offset_fetch_response_partition, OFFSET_FETCH_RESPONSE_PARTITION)

#define OFFSET_FETCH_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name, UNTIL(9))          \
    FIELD(uuid, topic_id, SINCE(10))       \
    FIELD(offset_fetch_response_partition_array, partitions)
WIRE_STRUCT(offset_fetch_response_topic, OFFSET_FETCH_RESPONSE_TOPIC)

#define OFFSET_FETCH_RESPONSE_GROUP(FIELD)           \
    FIELD(string, group_id)                          \
    FIELD(offset_fetch_response_topic_array, topics) \
    FIELD(int16, error_code)
WIRE_STRUCT(offset_fetch_response_group, OFFSET_FETCH_RESPONSE_GROUP)

#define OFFSET_FETCH_RESPONSE(FIELD)                           \
    FIELD(int32, throttle_time_ms, SINCE(3))                   \
    FIELD(offset_fetch_response_topic_array, topics, UNTIL(7)) \
    FIELD(int16, error_code, SINCE(2), UNTIL(7))               \
    FIELD(offset_fetch_response_group_array, groups, SINCE(8))
WIRE_STRUCT(offset_fetch_response, OFFSET_FETCH_RESPONSE)

enum { API_OFFSET_FETCH = 9 };
WIRE_API(offset_fetch, "OffsetFetch", API_OFFSET_FETCH, VERSIONS(1, 10), FLEXIBLE_SINCE(6))
