/* TxnOffsetCommit: a group's positions, which count once their transaction commits. */
#pragma once

#include "common/wire/message.h"

#define TXN_OFFSET_COMMIT_REQUEST_PARTITION(FIELD)    \
    FIELD(int32, index)                               \
    FIELD(int64, offset)                              \
    FIELD(int32, leader_epoch, SINCE(2), DEFAULT(-1)) \
    FIELD(string, metadata, NULLABLE)
WIRE_STRUCT(txn_offset_commit_request_partition, TXN_OFFSET_COMMIT_REQUEST_PARTITION)

#define TXN_OFFSET_COMMIT_REQUEST_TOPIC(FIELD) \
    FIELD(string, name, UNTIL(5))              \
    FIELD(uuid, topic_id, SINCE(6))            \
    FIELD(txn_offset_commit_request_partition_array, partitions)
WIRE_STRUCT(txn_offset_commit_request_topic, TXN_OFFSET_COMMIT_REQUEST_TOPIC)

#define TXN_OFFSET_COMMIT_REQUEST(FIELD)                         \
    FIELD(string, transactional_id)                              \
    FIELD(string, group_id)                                      \
    FIELD(int64, producer_id)                                    \
    FIELD(int16, producer_epoch)                                 \
    FIELD(int32, epoch, SINCE(3), DEFAULT(-1))                   \
    FIELD(string, member_id, SINCE(3))                           \
    FIELD(string, instance_id, SINCE(3), NULLABLE, DEFAULT_NULL) \
    FIELD(txn_offset_commit_request_topic_array, topics)
WIRE_STRUCT(txn_offset_commit_request, TXN_OFFSET_COMMIT_REQUEST)

#define TXN_OFFSET_COMMIT_RESPONSE_PARTITION(FIELD) \
    FIELD(int32, index)                             \
    FIELD(int16, error_code)
WIRE_STRUCT(txn_offset_commit_response_partition, TXN_OFFSET_COMMIT_RESPONSE_PARTITION)

#define TXN_OFFSET_COMMIT_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name, UNTIL(5))               \
    FIELD(uuid, topic_id, SINCE(6))             \
    FIELD(txn_offset_commit_response_partition_array, partitions)
WIRE_STRUCT(txn_offset_commit_response_topic, TXN_OFFSET_COMMIT_RESPONSE_TOPIC)

#define TXN_OFFSET_COMMIT_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)        \
    FIELD(txn_offset_commit_response_topic_array, topics)
WIRE_STRUCT(txn_offset_commit_response, TXN_OFFSET_COMMIT_RESPONSE)

enum { API_TXN_OFFSET_COMMIT = 28 };
WIRE_API(txn_offset_commit, "TxnOffsetCommit", API_TXN_OFFSET_COMMIT, VERSIONS(0, 6),
         FLEXIBLE_SINCE(3))
