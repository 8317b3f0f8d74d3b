/* AddPartitionsToTxn: makes partitions part of a transaction, or checks that they are.
 *
 * Clients send one transaction, up to version 3. Later versions are lists, meant for brokers.
 */
#pragma once

#include "common/wire/message.h"

#define ADD_PARTITIONS_TO_TXN_REQUEST_TOPIC(FIELD) \
    FIELD(string, name)                            \
    FIELD(int32_array, partitions)
WIRE_STRUCT(add_partitions_to_txn_request_topic, ADD_PARTITIONS_TO_TXN_REQUEST_TOPIC)

#define ADD_PARTITIONS_TO_TXN_REQUEST_TRANSACTION(FIELD) \
    FIELD(string, transactional_id)                      \
    FIELD(int64, producer_id)                            \
    FIELD(int16, producer_epoch)                         \
    FIELD(boolean, verify_only)                          \
    FIELD(add_partitions_to_txn_request_topic_array, topics)
WIRE_STRUCT(add_partitions_to_txn_request_transaction, ADD_PARTITIONS_TO_TXN_REQUEST_TRANSACTION)

#define ADD_PARTITIONS_TO_TXN_REQUEST(FIELD)                                       \
    FIELD(add_partitions_to_txn_request_transaction_array, transactions, SINCE(4)) \
    FIELD(string, transactional_id, UNTIL(3))                                      \
    FIELD(int64, producer_id, UNTIL(3))                                            \
    FIELD(int16, producer_epoch, UNTIL(3))                                         \
    FIELD(add_partitions_to_txn_request_topic_array, topics, UNTIL(3))
WIRE_STRUCT(add_partitions_to_txn_request, ADD_PARTITIONS_TO_TXN_REQUEST)

#define ADD_PARTITIONS_TO_TXN_RESPONSE_PARTITION(FIELD) \
    FIELD(int32, index)                                 \
    FIELD(int16, error_code)
WIRE_STRUCT(add_partitions_to_txn_response_partition, ADD_PARTITIONS_TO_TXN_RESPONSE_PARTITION)

#define ADD_PARTITIONS_TO_TXN_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                             \
    FIELD(add_partitions_to_txn_response_partition_array, partitions)
WIRE_STRUCT(add_partitions_to_txn_response_topic, ADD_PARTITIONS_TO_TXN_RESPONSE_TOPIC)

#define ADD_PARTITIONS_TO_TXN_RESPONSE_TRANSACTION(FIELD) \
    FIELD(string, transactional_id)                       \
    FIELD(add_partitions_to_txn_response_topic_array, topics)
WIRE_STRUCT(add_partitions_to_txn_response_transaction, ADD_PARTITIONS_TO_TXN_RESPONSE_TRANSACTION)

#define ADD_PARTITIONS_TO_TXN_RESPONSE(FIELD)                                       \
    FIELD(int32, throttle_time_ms)                                                  \
    FIELD(int16, error_code, SINCE(4))                                              \
    FIELD(add_partitions_to_txn_response_transaction_array, transactions, SINCE(4)) \
    FIELD(add_partitions_to_txn_response_topic_array, topics, UNTIL(3))
WIRE_STRUCT(add_partitions_to_txn_response, ADD_PARTITIONS_TO_TXN_RESPONSE)

enum { API_ADD_PARTITIONS_TO_TXN = 24 };
WIRE_API(add_partitions_to_txn, "AddPartitionsToTxn", API_ADD_PARTITIONS_TO_TXN, VERSIONS(0, 5),
         FLEXIBLE_SINCE(3))
