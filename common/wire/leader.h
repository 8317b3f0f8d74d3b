/* Where a partition's leader is now: what Produce and Fetch tell a client that asked the wrong
 * node. */
#pragma once

#include "common/wire/message.h"

#define CURRENT_LEADER(FIELD)            \
    FIELD(int32, leader_id, DEFAULT(-1)) \
    FIELD(int32, leader_epoch, DEFAULT(-1))
WIRE_STRUCT(current_leader, CURRENT_LEADER)

#define NODE_ENDPOINT(FIELD) \
    FIELD(int32, node_id)    \
    FIELD(string, host)      \
    FIELD(int32, port)       \
    FIELD(string, rack, NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(node_endpoint, NODE_ENDPOINT)
