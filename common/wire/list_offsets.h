/* ListOffsets: the offset at a time, or at either end of a partition. */
#pragma once

#include "common/wire/message.h"

#define LIST_OFFSETS_REQUEST_PARTITION(FIELD)                 \
    FIELD(int32, index)                                       \
    FIELD(int32, current_leader_epoch, SINCE(4), DEFAULT(-1)) \
    FIELD(int64, timestamp)
WIRE_STRUCT(list_offsets_request_partition, LIST_OFFSETS_REQUEST_PARTITION)

#define LIST_OFFSETS_REQUEST_TOPIC(FIELD) \
    FIELD(string, name)                   \
    FIELD(list_offsets_request_partition_array, partitions)
WIRE_STRUCT(list_offsets_request_topic, LIST_OFFSETS_REQUEST_TOPIC)

#define LIST_OFFSETS_REQUEST(FIELD)                 \
    FIELD(int32, replica_id)                        \
    FIELD(int8, isolation_level, SINCE(2))          \
    FIELD(list_offsets_request_topic_array, topics) \
    FIELD(int32, timeout_ms, SINCE(10))
WIRE_STRUCT(list_offsets_request, LIST_OFFSETS_REQUEST)

#define LIST_OFFSETS_RESPONSE_PARTITION(FIELD) \
    FIELD(int32, index)                        \
    FIELD(int16, error_code)                   \
    FIELD(int64, timestamp, DEFAULT(-1))       \
    FIELD(int64, offset, DEFAULT(-1))          \
    FIELD(int32, leader_epoch, SINCE(4), DEFAULT(-1))
WIRE_STRUCT(list_offsets_response_partition, LIST_OFFSETS_RESPONSE_PARTITION)

#define LIST_OFFSETS_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                    \
    FIELD(list_offsets_response_partition_array, partitions)
WIRE_STRUCT(list_offsets_response_topic, LIST_OFFSETS_RESPONSE_TOPIC)

#define LIST_OFFSETS_RESPONSE(FIELD)         \
    FIELD(int32, throttle_time_ms, SINCE(2)) \
    FIELD(list_offsets_response_topic_array, topics)
WIRE_STRUCT(list_offsets_response, LIST_OFFSETS_RESPONSE)

enum { API_LIST_OFFSETS = 2 };
WIRE_API(list_offsets, "ListOffsets", API_LIST_OFFSETS, VERSIONS(1, 11), FLEXIBLE_SINCE(6))
