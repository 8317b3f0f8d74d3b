/* OffsetCommit: store a group's positions. */
#pragma once

#include "common/wire/message.h"

#define OFFSET_COMMIT_REQUEST_PARTITION(FIELD)        \
    FIELD(int32, index)                               \
    FIELD(int64, offset)                              \
    FIELD(int32, leader_epoch, SINCE(6), DEFAULT(-1)) \
    FIELD(string, metadata, NULLABLE)
WIRE_STRUCT(offset_commit_request_partition, OFFSET_COMMIT_REQUEST_PARTITION)

#define OFFSET_COMMIT_REQUEST_TOPIC(FIELD) \
    FIELD(string, name, UNTIL(9))          \
    FIELD(uuid, topic_id, SINCE(10))       \
    FIELD(offset_commit_request_partition_array, partitions)
WIRE_STRUCT(offset_commit_request_topic, OFFSET_COMMIT_REQUEST_TOPIC)

#define OFFSET_COMMIT_REQUEST(FIELD)                             \
    FIELD(string, group_id)                                      \
    FIELD(int32, epoch, DEFAULT(-1))                             \
    FIELD(string, member_id)                                     \
    FIELD(string, instance_id, SINCE(7), NULLABLE, DEFAULT_NULL) \
    FIELD(int64, retention_ms, UNTIL(4), DEFAULT(-1))            \
    FIELD(offset_commit_request_topic_array, topics)
WIRE_STRUCT(offset_commit_request, OFFSET_COMMIT_REQUEST)

#define OFFSET_COMMIT_RESPONSE_PARTITION(FIELD) \
    FIELD(int32, index)                         \
    FIELD(int16, error_code)
WIRE_STRUCT(offset_commit_response_partition, OFFSET_COMMIT_RESPONSE_PARTITION)

#define OFFSET_COMMIT_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name, UNTIL(9))           \
    FIELD(uuid, topic_id, SINCE(10))        \
    FIELD(offset_commit_response_partition_array, partitions)
WIRE_STRUCT(offset_commit_response_topic, OFFSET_COMMIT_RESPONSE_TOPIC)

#define OFFSET_COMMIT_RESPONSE(FIELD)        \
    FIELD(int32, throttle_time_ms, SINCE(3)) \
    FIELD(offset_commit_response_topic_array, topics)
WIRE_STRUCT(offset_commit_response, OFFSET_COMMIT_RESPONSE)

enum { API_OFFSET_COMMIT = 8 };
WIRE_API(offset_commit, "OffsetCommit", API_OFFSET_COMMIT, VERSIONS(2, 10), FLEXIBLE_SINCE(8))
