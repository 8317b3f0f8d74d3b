/* ConsumerGroupDescribe: the epochs, members and assignments of consumer groups. */
#pragma once

#include "common/wire/message.h"

#define CONSUMER_GROUP_DESCRIBE_REQUEST(FIELD) \
    FIELD(string_array, group_ids)             \
    FIELD(boolean, include_authorized_operations)
WIRE_STRUCT(consumer_group_describe_request, CONSUMER_GROUP_DESCRIBE_REQUEST)

#define CONSUMER_GROUP_DESCRIBE_TOPIC(FIELD) \
    FIELD(uuid, topic_id)                    \
    FIELD(string, topic_name)                \
    FIELD(int32_array, partitions)
WIRE_STRUCT(consumer_group_describe_topic, CONSUMER_GROUP_DESCRIBE_TOPIC)

#define CONSUMER_GROUP_DESCRIBE_ASSIGNMENT(FIELD) \
    FIELD(consumer_group_describe_topic_array, topic_partitions)
WIRE_STRUCT(consumer_group_describe_assignment, CONSUMER_GROUP_DESCRIBE_ASSIGNMENT)

#define CONSUMER_GROUP_DESCRIBE_MEMBER(FIELD)                     \
    FIELD(string, member_id)                                      \
    FIELD(string, instance_id, NULLABLE, DEFAULT_NULL)            \
    FIELD(string, rack_id, NULLABLE, DEFAULT_NULL)                \
    FIELD(int32, member_epoch)                                    \
    FIELD(string, client_id)                                      \
    FIELD(string, client_host)                                    \
    FIELD(string_array, subscribed_topic_names)                   \
    FIELD(string, subscribed_topic_regex, NULLABLE, DEFAULT_NULL) \
    FIELD(consumer_group_describe_assignment, assignment)         \
    FIELD(consumer_group_describe_assignment, target_assignment)  \
    FIELD(int8, member_type, SINCE(1), DEFAULT(-1))
WIRE_STRUCT(consumer_group_describe_member, CONSUMER_GROUP_DESCRIBE_MEMBER)

#define CONSUMER_GROUP_DESCRIBE_GROUP(FIELD)             \
    FIELD(int16, error_code)                             \
    FIELD(string, error_message, NULLABLE, DEFAULT_NULL) \
    FIELD(string, group_id)                              \
    FIELD(string, group_state)                           \
    FIELD(int32, group_epoch)                            \
    FIELD(int32, assignment_epoch)                       \
    FIELD(string, assignor_name)                         \
    FIELD(consumer_group_describe_member_array, members) \
    FIELD(int32, authorized_operations, DEFAULT(INT32_MIN))
WIRE_STRUCT(consumer_group_describe_group, CONSUMER_GROUP_DESCRIBE_GROUP)

#define CONSUMER_GROUP_DESCRIBE_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)              \
    FIELD(consumer_group_describe_group_array, groups)
WIRE_STRUCT(consumer_group_describe_response, CONSUMER_GROUP_DESCRIBE_RESPONSE)

enum { API_CONSUMER_GROUP_DESCRIBE = 69 };
WIRE_API(consumer_group_describe, "ConsumerGroupDescribe", API_CONSUMER_GROUP_DESCRIBE,
         VERSIONS(0, 1), FLEXIBLE_SINCE(0))
