/* A classic group's record in __consumer_offsets: Kafka's GroupMetadata. */
#pragma once

#include "common/wire/record.h"

#define GROUP_METADATA_KEY(FIELD) FIELD(string, group)
WIRE_STRUCT(group_metadata_key, GROUP_METADATA_KEY)

#define GROUP_METADATA_MEMBER(FIELD)                                   \
    FIELD(string, member_id)                                           \
    FIELD(string, group_instance_id, SINCE(3), NULLABLE, DEFAULT_NULL) \
    FIELD(string, client_id)                                           \
    FIELD(string, client_host)                                         \
    FIELD(int32, rebalance_timeout, SINCE(1), DEFAULT(-1))             \
    FIELD(int32, session_timeout)                                      \
    FIELD(bytes, subscription)                                         \
    FIELD(bytes, assignment)
WIRE_STRUCT(group_metadata_member, GROUP_METADATA_MEMBER)

#define GROUP_METADATA_VALUE(FIELD)                              \
    FIELD(string, protocol_type)                                 \
    FIELD(int32, generation)                                     \
    FIELD(string, protocol, NULLABLE)                            \
    FIELD(string, leader, NULLABLE)                              \
    FIELD(int64, current_state_timestamp, SINCE(2), DEFAULT(-1)) \
    FIELD(group_metadata_member_array, members)
WIRE_STRUCT(group_metadata_value, GROUP_METADATA_VALUE)

WIRE_RECORD(group_metadata, .key_type = 2, .version = 4, .first_flexible_version = 4)
