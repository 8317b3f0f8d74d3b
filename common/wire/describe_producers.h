/* DescribeProducers: the producers that partitions remember, and their open transactions. */
#pragma once

#include "common/wire/message.h"

#define DESCRIBE_PRODUCERS_REQUEST_TOPIC(FIELD) \
    FIELD(string, name)                         \
    FIELD(int32_array, partitions)
WIRE_STRUCT(describe_producers_request_topic, DESCRIBE_PRODUCERS_REQUEST_TOPIC)

#define DESCRIBE_PRODUCERS_REQUEST(FIELD) FIELD(describe_producers_request_topic_array, topics)
WIRE_STRUCT(describe_producers_request, DESCRIBE_PRODUCERS_REQUEST)

#define DESCRIBE_PRODUCERS_RESPONSE_PRODUCER(FIELD) \
    FIELD(int64, producer_id)                       \
    FIELD(int32, producer_epoch)                    \
    FIELD(int32, last_sequence, DEFAULT(-1))        \
    FIELD(int64, last_timestamp, DEFAULT(-1))       \
    FIELD(int32, coordinator_epoch)                 \
    FIELD(int64, current_txn_start_offset, DEFAULT(-1))
WIRE_STRUCT(describe_producers_response_producer, DESCRIBE_PRODUCERS_RESPONSE_PRODUCER)

#define DESCRIBE_PRODUCERS_RESPONSE_PARTITION(FIELD)     \
    FIELD(int32, index)                                  \
    FIELD(int16, error_code)                             \
    FIELD(string, error_message, NULLABLE, DEFAULT_NULL) \
    FIELD(describe_producers_response_producer_array, active_producers)
WIRE_STRUCT(describe_producers_response_partition, DESCRIBE_PRODUCERS_RESPONSE_PARTITION)

#define DESCRIBE_PRODUCERS_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                          \
    FIELD(describe_producers_response_partition_array, partitions)
WIRE_STRUCT(describe_producers_response_topic, DESCRIBE_PRODUCERS_RESPONSE_TOPIC)

#define DESCRIBE_PRODUCERS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)         \
    FIELD(describe_producers_response_topic_array, topics)
WIRE_STRUCT(describe_producers_response, DESCRIBE_PRODUCERS_RESPONSE)

enum { API_DESCRIBE_PRODUCERS = 61 };
WIRE_API(describe_producers, "DescribeProducers", API_DESCRIBE_PRODUCERS, VERSIONS(0, 0),
         FLEXIBLE_SINCE(0))
