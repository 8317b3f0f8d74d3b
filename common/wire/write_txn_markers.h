/* WriteTxnMarkers: ends a producer's transaction in some partitions. */
#pragma once

#include "common/wire/message.h"

#define WRITE_TXN_MARKERS_REQUEST_TOPIC(FIELD) \
    FIELD(string, name)                        \
    FIELD(int32_array, partitions)
WIRE_STRUCT(write_txn_markers_request_topic, WRITE_TXN_MARKERS_REQUEST_TOPIC)

#define WRITE_TXN_MARKERS_REQUEST_MARKER(FIELD)          \
    FIELD(int64, producer_id)                            \
    FIELD(int16, producer_epoch)                         \
    FIELD(boolean, committed)                            \
    FIELD(write_txn_markers_request_topic_array, topics) \
    FIELD(int32, coordinator_epoch)                      \
    FIELD(int8, transaction_version, SINCE(2))
WIRE_STRUCT(write_txn_markers_request_marker, WRITE_TXN_MARKERS_REQUEST_MARKER)

#define WRITE_TXN_MARKERS_REQUEST(FIELD) FIELD(write_txn_markers_request_marker_array, markers)
WIRE_STRUCT(write_txn_markers_request, WRITE_TXN_MARKERS_REQUEST)

#define WRITE_TXN_MARKERS_RESPONSE_PARTITION(FIELD) \
    FIELD(int32, index)                             \
    FIELD(int16, error_code)
WIRE_STRUCT(write_txn_markers_response_partition, WRITE_TXN_MARKERS_RESPONSE_PARTITION)

#define WRITE_TXN_MARKERS_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                         \
    FIELD(write_txn_markers_response_partition_array, partitions)
WIRE_STRUCT(write_txn_markers_response_topic, WRITE_TXN_MARKERS_RESPONSE_TOPIC)

#define WRITE_TXN_MARKERS_RESPONSE_MARKER(FIELD) \
    FIELD(int64, producer_id)                    \
    FIELD(write_txn_markers_response_topic_array, topics)
WIRE_STRUCT(write_txn_markers_response_marker, WRITE_TXN_MARKERS_RESPONSE_MARKER)

#define WRITE_TXN_MARKERS_RESPONSE(FIELD) FIELD(write_txn_markers_response_marker_array, markers)
WIRE_STRUCT(write_txn_markers_response, WRITE_TXN_MARKERS_RESPONSE)

enum { API_WRITE_TXN_MARKERS = 27 };
WIRE_API(write_txn_markers, "WriteTxnMarkers", API_WRITE_TXN_MARKERS, VERSIONS(0, 2),
         FLEXIBLE_SINCE(1))
