/* SyncGroup: the leader of a classic group hands in the assignments, and each member gets its own.
 */
#pragma once

#include "common/wire/message.h"

#define SYNC_GROUP_REQUEST_ASSIGNMENT(FIELD) \
    FIELD(string, member_id)                 \
    FIELD(bytes, assignment)
WIRE_STRUCT(sync_group_request_assignment, SYNC_GROUP_REQUEST_ASSIGNMENT)

#define SYNC_GROUP_REQUEST(FIELD)                                      \
    FIELD(string, group_id)                                            \
    FIELD(int32, generation_id)                                        \
    FIELD(string, member_id)                                           \
    FIELD(string, group_instance_id, SINCE(3), NULLABLE, DEFAULT_NULL) \
    FIELD(string, protocol_type, SINCE(5), NULLABLE, DEFAULT_NULL)     \
    FIELD(string, protocol_name, SINCE(5), NULLABLE, DEFAULT_NULL)     \
    FIELD(sync_group_request_assignment_array, assignments)
WIRE_STRUCT(sync_group_request, SYNC_GROUP_REQUEST)

#define SYNC_GROUP_RESPONSE(FIELD)                                 \
    FIELD(int32, throttle_time_ms, SINCE(1))                       \
    FIELD(int16, error_code)                                       \
    FIELD(string, protocol_type, SINCE(5), NULLABLE, DEFAULT_NULL) \
    FIELD(string, protocol_name, SINCE(5), NULLABLE, DEFAULT_NULL) \
    FIELD(bytes, assignment)
WIRE_STRUCT(sync_group_response, SYNC_GROUP_RESPONSE)

enum { API_SYNC_GROUP = 14 };
WIRE_API(sync_group, "SyncGroup", API_SYNC_GROUP, VERSIONS(0, 5), FLEXIBLE_SINCE(4))
