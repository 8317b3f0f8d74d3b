/* DescribeGroups: the state and the members of classic groups. */
#pragma once

#include "common/wire/message.h"

#define DESCRIBE_GROUPS_REQUEST(FIELD) \
    FIELD(string_array, groups)        \
    FIELD(boolean, include_authorized_operations, SINCE(3))
WIRE_STRUCT(describe_groups_request, DESCRIBE_GROUPS_REQUEST)

#define DESCRIBE_GROUPS_RESPONSE_MEMBER(FIELD)                         \
    FIELD(string, member_id)                                           \
    FIELD(string, group_instance_id, SINCE(4), NULLABLE, DEFAULT_NULL) \
    FIELD(string, client_id)                                           \
    FIELD(string, client_host)                                         \
    FIELD(bytes, member_metadata)                                      \
    FIELD(bytes, member_assignment)
WIRE_STRUCT(describe_groups_response_member, DESCRIBE_GROUPS_RESPONSE_MEMBER)

#define DESCRIBE_GROUPS_RESPONSE_GROUP(FIELD)                      \
    FIELD(int16, error_code)                                       \
    FIELD(string, error_message, SINCE(6), NULLABLE, DEFAULT_NULL) \
    FIELD(string, group_id)                                        \
    FIELD(string, group_state)                                     \
    FIELD(string, protocol_type)                                   \
    FIELD(string, protocol_data)                                   \
    FIELD(describe_groups_response_member_array, members)          \
    FIELD(int32, authorized_operations, SINCE(3), DEFAULT(INT32_MIN))
WIRE_STRUCT(describe_groups_response_group, DESCRIBE_GROUPS_RESPONSE_GROUP)

#define DESCRIBE_GROUPS_RESPONSE(FIELD)      \
    FIELD(int32, throttle_time_ms, SINCE(1)) \
    FIELD(describe_groups_response_group_array, groups)
WIRE_STRUCT(describe_groups_response, DESCRIBE_GROUPS_RESPONSE)

enum { API_DESCRIBE_GROUPS = 15 };
WIRE_API(describe_groups, "DescribeGroups", API_DESCRIBE_GROUPS, VERSIONS(0, 6), FLEXIBLE_SINCE(5))
