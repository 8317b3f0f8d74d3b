/* OffsetDelete: forget a group's positions in topics that it does not read. */
#pragma once

#include "common/wire/message.h"

#define OFFSET_DELETE_REQUEST_PARTITION(FIELD) FIELD(int32, index)
WIRE_STRUCT(offset_delete_request_partition, OFFSET_DELETE_REQUEST_PARTITION)

#define OFFSET_DELETE_REQUEST_TOPIC(FIELD) \
    FIELD(string, name)                    \
    FIELD(offset_delete_request_partition_array, partitions)
WIRE_STRUCT(offset_delete_request_topic, OFFSET_DELETE_REQUEST_TOPIC)

#define OFFSET_DELETE_REQUEST(FIELD) \
    FIELD(string, group_id)          \
    FIELD(offset_delete_request_topic_array, topics)
WIRE_STRUCT(offset_delete_request, OFFSET_DELETE_REQUEST)

#define OFFSET_DELETE_RESPONSE_PARTITION(FIELD) \
    FIELD(int32, index)                         \
    FIELD(int16, error_code)
WIRE_STRUCT(offset_delete_response_partition, OFFSET_DELETE_RESPONSE_PARTITION)

#define OFFSET_DELETE_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                     \
    FIELD(offset_delete_response_partition_array, partitions)
WIRE_STRUCT(offset_delete_response_topic, OFFSET_DELETE_RESPONSE_TOPIC)

#define OFFSET_DELETE_RESPONSE(FIELD) \
    FIELD(int16, error_code)          \
    FIELD(int32, throttle_time_ms)    \
    FIELD(offset_delete_response_topic_array, topics)
WIRE_STRUCT(offset_delete_response, OFFSET_DELETE_RESPONSE)

enum { API_OFFSET_DELETE = 47 };
WIRE_API(offset_delete, "OffsetDelete", API_OFFSET_DELETE, VERSIONS(0, 0),
         FLEXIBLE_SINCE(WIRE_NEVER_FLEXIBLE))
