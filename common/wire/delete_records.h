/* DeleteRecords: moves the start of partitions up. */
#pragma once

#include "common/wire/message.h"

#define DELETE_RECORDS_REQUEST_PARTITION(FIELD) \
    FIELD(int32, index)                         \
    FIELD(int64, offset)
WIRE_STRUCT(delete_records_request_partition, DELETE_RECORDS_REQUEST_PARTITION)

#define DELETE_RECORDS_REQUEST_TOPIC(FIELD) \
    FIELD(string, name)                     \
    FIELD(delete_records_request_partition_array, partitions)
WIRE_STRUCT(delete_records_request_topic, DELETE_RECORDS_REQUEST_TOPIC)

#define DELETE_RECORDS_REQUEST(FIELD)                 \
    FIELD(delete_records_request_topic_array, topics) \
    FIELD(int32, timeout_ms)
WIRE_STRUCT(delete_records_request, DELETE_RECORDS_REQUEST)

#define DELETE_RECORDS_RESPONSE_PARTITION(FIELD) \
    FIELD(int32, index)                          \
    FIELD(int64, low_watermark)                  \
    FIELD(int16, error_code)
WIRE_STRUCT(delete_records_response_partition, DELETE_RECORDS_RESPONSE_PARTITION)

#define DELETE_RECORDS_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                      \
    FIELD(delete_records_response_partition_array, partitions)
WIRE_STRUCT(delete_records_response_topic, DELETE_RECORDS_RESPONSE_TOPIC)

#define DELETE_RECORDS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)     \
    FIELD(delete_records_response_topic_array, topics)
WIRE_STRUCT(delete_records_response, DELETE_RECORDS_RESPONSE)

enum { API_DELETE_RECORDS = 21 };
WIRE_API(delete_records, "DeleteRecords", API_DELETE_RECORDS, VERSIONS(0, 2), FLEXIBLE_SINCE(2))
