/* Heartbeat: a member of a classic group keeps its session, and hears of a rebalance. */
#pragma once

#include "common/wire/message.h"

#define HEARTBEAT_REQUEST(FIELD) \
    FIELD(string, group_id)      \
    FIELD(int32, generation_id)  \
    FIELD(string, member_id)     \
    FIELD(string, group_instance_id, SINCE(3), NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(heartbeat_request, HEARTBEAT_REQUEST)

#define HEARTBEAT_RESPONSE(FIELD)            \
    FIELD(int32, throttle_time_ms, SINCE(1)) \
    FIELD(int16, error_code)
WIRE_STRUCT(heartbeat_response, HEARTBEAT_RESPONSE)

enum { API_HEARTBEAT = 12 };
WIRE_API(heartbeat, "Heartbeat", API_HEARTBEAT, VERSIONS(0, 4), FLEXIBLE_SINCE(4))
