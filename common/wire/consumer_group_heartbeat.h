/* ConsumerGroupHeartbeat: a member joins, stays in or leaves a consumer group, and hears of its
 * partitions. A field that is null, or -1, has not changed since its last heartbeat. */
#pragma once

#include "common/wire/message.h"

#define CONSUMER_GROUP_HEARTBEAT_TOPIC(FIELD) \
    FIELD(uuid, topic_id)                     \
    FIELD(int32_array, partitions)
WIRE_STRUCT(consumer_group_heartbeat_topic, CONSUMER_GROUP_HEARTBEAT_TOPIC)

#define CONSUMER_GROUP_HEARTBEAT_REQUEST(FIELD)                             \
    FIELD(string, group_id)                                                 \
    FIELD(string, member_id)                                                \
    FIELD(int32, member_epoch)                                              \
    FIELD(string, instance_id, NULLABLE, DEFAULT_NULL)                      \
    FIELD(string, rack_id, NULLABLE, DEFAULT_NULL)                          \
    FIELD(int32, rebalance_timeout_ms, DEFAULT(-1))                         \
    FIELD(string_array, subscribed_topic_names, NULLABLE, DEFAULT_NULL)     \
    FIELD(string, subscribed_topic_regex, SINCE(1), NULLABLE, DEFAULT_NULL) \
    FIELD(string, server_assignor, NULLABLE, DEFAULT_NULL)                  \
    FIELD(consumer_group_heartbeat_topic_array, topic_partitions, NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(consumer_group_heartbeat_request, CONSUMER_GROUP_HEARTBEAT_REQUEST)

#define CONSUMER_GROUP_HEARTBEAT_ASSIGNMENT(FIELD) \
    FIELD(consumer_group_heartbeat_topic_array, topic_partitions)
WIRE_STRUCT(consumer_group_heartbeat_assignment, CONSUMER_GROUP_HEARTBEAT_ASSIGNMENT)

#define CONSUMER_GROUP_HEARTBEAT_RESPONSE(FIELD)         \
    FIELD(int32, throttle_time_ms)                       \
    FIELD(int16, error_code)                             \
    FIELD(string, error_message, NULLABLE, DEFAULT_NULL) \
    FIELD(string, member_id, NULLABLE, DEFAULT_NULL)     \
    FIELD(int32, member_epoch)                           \
    FIELD(int32, heartbeat_interval_ms)                  \
    FIELD(consumer_group_heartbeat_assignment_pointer, assignment, NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(consumer_group_heartbeat_response, CONSUMER_GROUP_HEARTBEAT_RESPONSE)

enum { API_CONSUMER_GROUP_HEARTBEAT = 68 };
WIRE_API(consumer_group_heartbeat, "ConsumerGroupHeartbeat", API_CONSUMER_GROUP_HEARTBEAT,
         VERSIONS(0, 1), FLEXIBLE_SINCE(0))
