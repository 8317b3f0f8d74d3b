/* ListGroups: the groups that this node coordinates, by state and type. */
#pragma once

#include "common/wire/message.h"

#define LIST_GROUPS_REQUEST(FIELD)        \
    FIELD(string_array, states, SINCE(4)) \
    FIELD(string_array, types, SINCE(5))
WIRE_STRUCT(list_groups_request, LIST_GROUPS_REQUEST)

#define LIST_GROUPS_RESPONSE_GROUP(FIELD) \
    FIELD(string, group_id)               \
    FIELD(string, protocol_type)          \
    FIELD(string, state, SINCE(4))        \
    FIELD(string, type, SINCE(5))
WIRE_STRUCT(list_groups_response_group, LIST_GROUPS_RESPONSE_GROUP)

#define LIST_GROUPS_RESPONSE(FIELD)          \
    FIELD(int32, throttle_time_ms, SINCE(1)) \
    FIELD(int16, error_code)                 \
    FIELD(list_groups_response_group_array, groups)
WIRE_STRUCT(list_groups_response, LIST_GROUPS_RESPONSE)

enum { API_LIST_GROUPS = 16 };
WIRE_API(list_groups, "ListGroups", API_LIST_GROUPS, VERSIONS(0, 5), FLEXIBLE_SINCE(3))
