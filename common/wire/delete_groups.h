/* DeleteGroups: remove empty groups, and their offsets. */
#pragma once

#include "common/wire/message.h"

#define DELETE_GROUPS_REQUEST(FIELD) FIELD(string_array, group_ids)
WIRE_STRUCT(delete_groups_request, DELETE_GROUPS_REQUEST)

#define DELETE_GROUPS_RESPONSE_GROUP(FIELD) \
    FIELD(string, group_id)                 \
    FIELD(int16, error_code)                \
    FIELD(string, error_message, SINCE(3), NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(delete_groups_response_group, DELETE_GROUPS_RESPONSE_GROUP)

#define DELETE_GROUPS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)    \
    FIELD(delete_groups_response_group_array, groups)
WIRE_STRUCT(delete_groups_response, DELETE_GROUPS_RESPONSE)

enum { API_DELETE_GROUPS = 42 };
WIRE_API(delete_groups, "DeleteGroups", API_DELETE_GROUPS, VERSIONS(0, 3), FLEXIBLE_SINCE(2))
