/* EndTxn: commits or aborts. From version 5 on it also bumps the producer's epoch. */
#pragma once

#include "common/wire/message.h"

#define END_TXN_REQUEST(FIELD)      \
    FIELD(string, transactional_id) \
    FIELD(int64, producer_id)       \
    FIELD(int16, producer_epoch)    \
    FIELD(boolean, committed)
WIRE_STRUCT(end_txn_request, END_TXN_REQUEST)

#define END_TXN_RESPONSE(FIELD)                      \
    FIELD(int32, throttle_time_ms)                   \
    FIELD(int16, error_code)                         \
    FIELD(int64, producer_id, SINCE(5), DEFAULT(-1)) \
    FIELD(int16, producer_epoch, SINCE(5), DEFAULT(-1))
WIRE_STRUCT(end_txn_response, END_TXN_RESPONSE)

enum { API_END_TXN = 26 };
WIRE_API(end_txn, "EndTxn", API_END_TXN, VERSIONS(0, 5), FLEXIBLE_SINCE(3))
