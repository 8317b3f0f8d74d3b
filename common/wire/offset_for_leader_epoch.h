/* OffsetForLeaderEpoch: where a leader epoch ends in a partition. */
#pragma once

#include "common/wire/message.h"

#define OFFSET_FOR_LEADER_EPOCH_REQUEST_PARTITION(FIELD) \
    FIELD(int32, index)                                  \
    FIELD(int32, current_leader_epoch, DEFAULT(-1))      \
    FIELD(int32, leader_epoch)
WIRE_STRUCT(offset_for_leader_epoch_request_partition, OFFSET_FOR_LEADER_EPOCH_REQUEST_PARTITION)

#define OFFSET_FOR_LEADER_EPOCH_REQUEST_TOPIC(FIELD) \
    FIELD(string, name)                              \
    FIELD(offset_for_leader_epoch_request_partition_array, partitions)
WIRE_STRUCT(offset_for_leader_epoch_request_topic, OFFSET_FOR_LEADER_EPOCH_REQUEST_TOPIC)

#define OFFSET_FOR_LEADER_EPOCH_REQUEST(FIELD)      \
    FIELD(int32, replica_id, SINCE(3), DEFAULT(-2)) \
    FIELD(offset_for_leader_epoch_request_topic_array, topics)
WIRE_STRUCT(offset_for_leader_epoch_request, OFFSET_FOR_LEADER_EPOCH_REQUEST)

#define OFFSET_FOR_LEADER_EPOCH_RESPONSE_PARTITION(FIELD) \
    FIELD(int16, error_code)                              \
    FIELD(int32, index)                                   \
    FIELD(int32, leader_epoch, DEFAULT(-1))               \
    FIELD(int64, end_offset, DEFAULT(-1))
WIRE_STRUCT(offset_for_leader_epoch_response_partition, OFFSET_FOR_LEADER_EPOCH_RESPONSE_PARTITION)

#define OFFSET_FOR_LEADER_EPOCH_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                               \
    FIELD(offset_for_leader_epoch_response_partition_array, partitions)
WIRE_STRUCT(offset_for_leader_epoch_response_topic, OFFSET_FOR_LEADER_EPOCH_RESPONSE_TOPIC)

#define OFFSET_FOR_LEADER_EPOCH_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)              \
    FIELD(offset_for_leader_epoch_response_topic_array, topics)
WIRE_STRUCT(offset_for_leader_epoch_response, OFFSET_FOR_LEADER_EPOCH_RESPONSE)

enum { API_OFFSET_FOR_LEADER_EPOCH = 23 };
WIRE_API(offset_for_leader_epoch, "OffsetForLeaderEpoch", API_OFFSET_FOR_LEADER_EPOCH,
         VERSIONS(2, 4), FLEXIBLE_SINCE(4))
