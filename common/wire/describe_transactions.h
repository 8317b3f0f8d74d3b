/* DescribeTransactions: what the coordinator knows of some transactional ids. */
#pragma once

#include "common/wire/message.h"

#define DESCRIBE_TRANSACTIONS_REQUEST(FIELD) FIELD(string_array, transactional_ids)
WIRE_STRUCT(describe_transactions_request, DESCRIBE_TRANSACTIONS_REQUEST)

#define DESCRIBE_TRANSACTIONS_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                             \
    FIELD(int32_array, partitions)
WIRE_STRUCT(describe_transactions_response_topic, DESCRIBE_TRANSACTIONS_RESPONSE_TOPIC)

#define DESCRIBE_TRANSACTIONS_RESPONSE_TRANSACTION(FIELD) \
    FIELD(int16, error_code)                              \
    FIELD(string, transactional_id)                       \
    FIELD(string, state)                                  \
    FIELD(int32, timeout_ms)                              \
    FIELD(int64, start_time_ms)                           \
    FIELD(int64, producer_id)                             \
    FIELD(int16, producer_epoch)                          \
    FIELD(describe_transactions_response_topic_array, topics)
WIRE_STRUCT(describe_transactions_response_transaction, DESCRIBE_TRANSACTIONS_RESPONSE_TRANSACTION)

#define DESCRIBE_TRANSACTIONS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)            \
    FIELD(describe_transactions_response_transaction_array, transactions)
WIRE_STRUCT(describe_transactions_response, DESCRIBE_TRANSACTIONS_RESPONSE)

enum { API_DESCRIBE_TRANSACTIONS = 65 };
WIRE_API(describe_transactions, "DescribeTransactions", API_DESCRIBE_TRANSACTIONS, VERSIONS(0, 0),
         FLEXIBLE_SINCE(0))
