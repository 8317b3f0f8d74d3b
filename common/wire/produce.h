/* Produce: append record batches. Versions 0 to 2 are declared so that they get a clean error. */
#pragma once

#include "common/wire/leader.h"
#include "common/wire/message.h"

#define PRODUCE_REQUEST_PARTITION(FIELD) \
    FIELD(int32, index)                  \
    FIELD(records, records, NULLABLE)
WIRE_STRUCT(produce_request_partition, PRODUCE_REQUEST_PARTITION)

#define PRODUCE_REQUEST_TOPIC(FIELD) \
    FIELD(string, name, UNTIL(12))   \
    FIELD(uuid, topic_id, SINCE(13)) \
    FIELD(produce_request_partition_array, partitions)
WIRE_STRUCT(produce_request_topic, PRODUCE_REQUEST_TOPIC)

#define PRODUCE_REQUEST(FIELD)                                        \
    FIELD(string, transactional_id, SINCE(3), NULLABLE, DEFAULT_NULL) \
    FIELD(int16, acks)                                                \
    FIELD(int32, timeout_ms)                                          \
    FIELD(produce_request_topic_array, topics)
WIRE_STRUCT(produce_request, PRODUCE_REQUEST)

#define PRODUCE_RESPONSE_RECORD_ERROR(FIELD) \
    FIELD(int32, batch_index)                \
    FIELD(string, error_message, NULLABLE, DEFAULT_NULL)
WIRE_STRUCT(produce_response_record_error, PRODUCE_RESPONSE_RECORD_ERROR)

#define PRODUCE_RESPONSE_PARTITION(FIELD)                               \
    FIELD(int32, index)                                                 \
    FIELD(int16, error_code)                                            \
    FIELD(int64, base_offset)                                           \
    FIELD(int64, log_append_time_ms, SINCE(2), DEFAULT(-1))             \
    FIELD(int64, log_start_offset, SINCE(5), DEFAULT(-1))               \
    FIELD(produce_response_record_error_array, record_errors, SINCE(8)) \
    FIELD(string, error_message, SINCE(8), NULLABLE, DEFAULT_NULL)      \
    FIELD(current_leader, current_leader, SINCE(10), TAG(0))
WIRE_STRUCT(produce_response_partition, PRODUCE_RESPONSE_PARTITION)

#define PRODUCE_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name, UNTIL(12))    \
    FIELD(uuid, topic_id, SINCE(13))  \
    FIELD(produce_response_partition_array, partitions)
WIRE_STRUCT(produce_response_topic, PRODUCE_RESPONSE_TOPIC)

#define PRODUCE_RESPONSE(FIELD)                 \
    FIELD(produce_response_topic_array, topics) \
    FIELD(int32, throttle_time_ms, SINCE(1))    \
    FIELD(node_endpoint_array, node_endpoints, SINCE(10), TAG(0))
WIRE_STRUCT(produce_response, PRODUCE_RESPONSE)

enum { API_PRODUCE = 0 };
WIRE_API(produce, "Produce", API_PRODUCE, VERSIONS(0, 13), FLEXIBLE_SINCE(9))
