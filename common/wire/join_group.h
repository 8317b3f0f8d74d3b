/* JoinGroup: enter a classic group's next generation. */
#pragma once

#include "common/wire/message.h"

#define JOIN_GROUP_REQUEST_PROTOCOL(FIELD) \
    FIELD(string, name)                    \
    FIELD(bytes, metadata)
WIRE_STRUCT(join_group_request_protocol, JOIN_GROUP_REQUEST_PROTOCOL)

#define JOIN_GROUP_REQUEST(FIELD)                                      \
    FIELD(string, group_id)                                            \
    FIELD(int32, session_timeout_ms)                                   \
    FIELD(int32, rebalance_timeout_ms, SINCE(1), DEFAULT(-1))          \
    FIELD(string, member_id)                                           \
    FIELD(string, group_instance_id, SINCE(5), NULLABLE, DEFAULT_NULL) \
    FIELD(string, protocol_type)                                       \
    FIELD(join_group_request_protocol_array, protocols)                \
    FIELD(string, reason, SINCE(8), NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(join_group_request, JOIN_GROUP_REQUEST)

#define JOIN_GROUP_RESPONSE_MEMBER(FIELD)                              \
    FIELD(string, member_id)                                           \
    FIELD(string, group_instance_id, SINCE(5), NULLABLE, DEFAULT_NULL) \
    FIELD(bytes, metadata)
WIRE_STRUCT(join_group_response_member, JOIN_GROUP_RESPONSE_MEMBER)

#define JOIN_GROUP_RESPONSE(FIELD)                                 \
    FIELD(int32, throttle_time_ms, SINCE(2))                       \
    FIELD(int16, error_code)                                       \
    FIELD(int32, generation_id, DEFAULT(-1))                       \
    FIELD(string, protocol_type, SINCE(7), NULLABLE, DEFAULT_NULL) \
    FIELD(string, protocol_name, NULLABLE_SINCE(7))                \
    FIELD(string, leader)                                          \
    FIELD(boolean, skip_assignment, SINCE(9))                      \
    FIELD(string, member_id)                                       \
    FIELD(join_group_response_member_array, members)
WIRE_STRUCT(join_group_response, JOIN_GROUP_RESPONSE)

enum { API_JOIN_GROUP = 11 };
WIRE_API(join_group, "JoinGroup", API_JOIN_GROUP, VERSIONS(0, 9), FLEXIBLE_SINCE(6))
