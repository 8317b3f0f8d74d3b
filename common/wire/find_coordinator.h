/* FindCoordinator: the node that coordinates a group or a transactional id. */
#pragma once

#include "common/wire/message.h"

#define FIND_COORDINATOR_REQUEST(FIELD) \
    FIELD(string, key, UNTIL(3))        \
    FIELD(int8, key_type, SINCE(1))     \
    FIELD(string_array, keys, SINCE(4))
WIRE_STRUCT(find_coordinator_request, FIND_COORDINATOR_REQUEST)

#define FIND_COORDINATOR_RESPONSE_COORDINATOR(FIELD) \
    FIELD(string, key)                               \
    FIELD(int32, node_id)                            \
    FIELD(string, host)                              \
    FIELD(int32, port)                               \
    FIELD(int16, error_code)                         \
    FIELD(string, error_message, NULLABLE)
WIRE_STRUCT(find_coordinator_response_coordinator, FIND_COORDINATOR_RESPONSE_COORDINATOR)

#define FIND_COORDINATOR_RESPONSE(FIELD)                       \
    FIELD(int32, throttle_time_ms, SINCE(1))                   \
    FIELD(int16, error_code, UNTIL(3))                         \
    FIELD(string, error_message, SINCE(1), UNTIL(3), NULLABLE) \
    FIELD(int32, node_id, UNTIL(3))                            \
    FIELD(string, host, UNTIL(3))                              \
    FIELD(int32, port, UNTIL(3))                               \
    FIELD(find_coordinator_response_coordinator_array, coordinators, SINCE(4))
WIRE_STRUCT(find_coordinator_response, FIND_COORDINATOR_RESPONSE)

enum { API_FIND_COORDINATOR = 10 };
WIRE_API(find_coordinator, "FindCoordinator", API_FIND_COORDINATOR, VERSIONS(0, 6),
         FLEXIBLE_SINCE(3))
