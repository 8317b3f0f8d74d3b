/* InitProducerId: an id and epoch for an idempotent or transactional producer. */
#pragma once

#include "common/wire/message.h"

#define INIT_PRODUCER_ID_REQUEST(FIELD)              \
    FIELD(string, transactional_id, NULLABLE)        \
    FIELD(int32, transaction_timeout_ms)             \
    FIELD(int64, producer_id, SINCE(3), DEFAULT(-1)) \
    FIELD(int16, producer_epoch, SINCE(3), DEFAULT(-1))
WIRE_STRUCT(init_producer_id_request, INIT_PRODUCER_ID_REQUEST)

#define INIT_PRODUCER_ID_RESPONSE(FIELD)   \
    FIELD(int32, throttle_time_ms)         \
    FIELD(int16, error_code)               \
    FIELD(int64, producer_id, DEFAULT(-1)) \
    FIELD(int16, producer_epoch)
WIRE_STRUCT(init_producer_id_response, INIT_PRODUCER_ID_RESPONSE)

enum { API_INIT_PRODUCER_ID = 22 };
WIRE_API(init_producer_id, "InitProducerId", API_INIT_PRODUCER_ID, VERSIONS(0, 5),
         FLEXIBLE_SINCE(2))
