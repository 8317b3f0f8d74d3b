/* ListTransactions: the transactional ids that this node coordinates, filtered. */
#pragma once

#include "common/wire/message.h"

#define LIST_TRANSACTIONS_REQUEST(FIELD)                 \
    FIELD(string_array, state_filters)                   \
    FIELD(int64_array, producer_id_filters)              \
    FIELD(int64, duration_filter, SINCE(1), DEFAULT(-1)) \
    FIELD(string, transactional_id_pattern, SINCE(2), NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(list_transactions_request, LIST_TRANSACTIONS_REQUEST)

#define LIST_TRANSACTIONS_RESPONSE_TRANSACTION(FIELD) \
    FIELD(string, transactional_id)                   \
    FIELD(int64, producer_id)                         \
    FIELD(string, state)
WIRE_STRUCT(list_transactions_response_transaction, LIST_TRANSACTIONS_RESPONSE_TRANSACTION)

#define LIST_TRANSACTIONS_RESPONSE(FIELD)      \
    FIELD(int32, throttle_time_ms)             \
    FIELD(int16, error_code)                   \
    FIELD(string_array, unknown_state_filters) \
    FIELD(list_transactions_response_transaction_array, transactions)
WIRE_STRUCT(list_transactions_response, LIST_TRANSACTIONS_RESPONSE)

enum { API_LIST_TRANSACTIONS = 66 };
WIRE_API(list_transactions, "ListTransactions", API_LIST_TRANSACTIONS, VERSIONS(0, 2),
         FLEXIBLE_SINCE(0))
