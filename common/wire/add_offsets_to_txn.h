/* AddOffsetsToTxn: makes a group's partition of __consumer_offsets part of a transaction. */
#pragma once

#include "common/wire/message.h"

#define ADD_OFFSETS_TO_TXN_REQUEST(FIELD) \
    FIELD(string, transactional_id)       \
    FIELD(int64, producer_id)             \
    FIELD(int16, producer_epoch)          \
    FIELD(string, group_id)
WIRE_STRUCT(add_offsets_to_txn_request, ADD_OFFSETS_TO_TXN_REQUEST)

#define ADD_OFFSETS_TO_TXN_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)         \
    FIELD(int16, error_code)
WIRE_STRUCT(add_offsets_to_txn_response, ADD_OFFSETS_TO_TXN_RESPONSE)

enum { API_ADD_OFFSETS_TO_TXN = 25 };
WIRE_API(add_offsets_to_txn, "AddOffsetsToTxn", API_ADD_OFFSETS_TO_TXN, VERSIONS(0, 4),
         FLEXIBLE_SINCE(3))
