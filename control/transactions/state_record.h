/* The record of a transactional id: Kafka's TransactionLogKey and TransactionLogValue. */
#pragma once

#include "common/wire/record.h"

#define TRANSACTION_STATE_KEY(FIELD) FIELD(string, transactional_id)
WIRE_STRUCT(transaction_state_key, TRANSACTION_STATE_KEY)

#define TRANSACTION_TOPIC(FIELD) \
    FIELD(string, name)          \
    FIELD(int32_array, partitions)
WIRE_STRUCT(transaction_topic, TRANSACTION_TOPIC)

/* Kafka keeps the last epoch in memory alone, so after a restart it fences a producer that repeats
 * a bump. We add a tag, which its readers pass over. */
#define TRANSACTION_STATE_VALUE(FIELD)                                \
    FIELD(int64, producer_id)                                         \
    FIELD(int16, producer_epoch)                                      \
    FIELD(int32, timeout_ms)                                          \
    FIELD(int8, status)                                               \
    FIELD(transaction_topic_array, topics, NULLABLE)                  \
    FIELD(int64, update_ms)                                           \
    FIELD(int64, start_ms)                                            \
    FIELD(int64, previous_producer_id, SINCE(1), TAG(0), DEFAULT(-1)) \
    FIELD(int64, next_producer_id, SINCE(1), TAG(1), DEFAULT(-1))     \
    FIELD(int16, transaction_version, SINCE(1), TAG(2))               \
    FIELD(int16, last_epoch, SINCE(1), TAG(10000), DEFAULT(-1))
WIRE_STRUCT(transaction_state_value, TRANSACTION_STATE_VALUE)

WIRE_RECORD(transaction_state, .key_type = 0, .version = 1, .first_flexible_version = 1)
