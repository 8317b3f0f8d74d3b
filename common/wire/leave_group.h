/* LeaveGroup: members leave a group, or an administrator removes them. */
#pragma once

#include "common/wire/message.h"

#define LEAVE_GROUP_REQUEST_MEMBER(FIELD)                    \
    FIELD(string, member_id)                                 \
    FIELD(string, group_instance_id, NULLABLE, DEFAULT_NULL) \
    FIELD(string, reason, SINCE(5), NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(leave_group_request_member, LEAVE_GROUP_REQUEST_MEMBER)

#define LEAVE_GROUP_REQUEST(FIELD)     \
    FIELD(string, group_id)            \
    FIELD(string, member_id, UNTIL(2)) \
    FIELD(leave_group_request_member_array, members, SINCE(3))
WIRE_STRUCT(leave_group_request, LEAVE_GROUP_REQUEST)

#define LEAVE_GROUP_RESPONSE_MEMBER(FIELD)     \
    FIELD(string, member_id)                   \
    FIELD(string, group_instance_id, NULLABLE) \
    FIELD(int16, error_code)
WIRE_STRUCT(leave_group_response_member, LEAVE_GROUP_RESPONSE_MEMBER)

#define LEAVE_GROUP_RESPONSE(FIELD)          \
    FIELD(int32, throttle_time_ms, SINCE(1)) \
    FIELD(int16, error_code)                 \
    FIELD(leave_group_response_member_array, members, SINCE(3))
WIRE_STRUCT(leave_group_response, LEAVE_GROUP_RESPONSE)

enum { API_LEAVE_GROUP = 13 };
WIRE_API(leave_group, "LeaveGroup", API_LEAVE_GROUP, VERSIONS(0, 5), FLEXIBLE_SINCE(4))
