/* Fetch: read record batches, as a consumer or a follower. */
#pragma once

#include "common/wire/leader.h"
#include "common/wire/message.h"

#define FETCH_REQUEST_REPLICA(FIELD)      \
    FIELD(int32, replica_id, DEFAULT(-1)) \
    FIELD(int64, replica_epoch, DEFAULT(-1))
WIRE_STRUCT(fetch_request_replica, FETCH_REQUEST_REPLICA)

#define FETCH_REQUEST_PARTITION(FIELD)                        \
    FIELD(int32, index)                                       \
    FIELD(int32, current_leader_epoch, SINCE(9), DEFAULT(-1)) \
    FIELD(int64, fetch_offset)                                \
    FIELD(int32, last_fetched_epoch, SINCE(12), DEFAULT(-1))  \
    FIELD(int64, log_start_offset, SINCE(5), DEFAULT(-1))     \
    FIELD(int32, max_bytes)                                   \
    FIELD(uuid, replica_directory_id, SINCE(17), TAG(0))      \
    FIELD(int64, high_watermark, SINCE(18), TAG(1), DEFAULT(INT64_MAX))
WIRE_STRUCT(fetch_request_partition, FETCH_REQUEST_PARTITION)

#define FETCH_REQUEST_TOPIC(FIELD)   \
    FIELD(string, name, UNTIL(12))   \
    FIELD(uuid, topic_id, SINCE(13)) \
    FIELD(fetch_request_partition_array, partitions)
WIRE_STRUCT(fetch_request_topic, FETCH_REQUEST_TOPIC)

#define FETCH_REQUEST_FORGOTTEN_TOPIC(FIELD) \
    FIELD(string, name, UNTIL(12))           \
    FIELD(uuid, topic_id, SINCE(13))         \
    FIELD(int32_array, partitions)
WIRE_STRUCT(fetch_request_forgotten_topic, FETCH_REQUEST_FORGOTTEN_TOPIC)

#define FETCH_REQUEST(FIELD)                                               \
    FIELD(string, cluster_id, SINCE(12), TAG(0), NULLABLE, DEFAULT_NULL)   \
    FIELD(int32, replica_id, UNTIL(14), DEFAULT(-1))                       \
    FIELD(fetch_request_replica, replica_state, SINCE(15), TAG(1))         \
    FIELD(int32, max_wait_ms)                                              \
    FIELD(int32, min_bytes)                                                \
    FIELD(int32, max_bytes, DEFAULT(INT32_MAX))                            \
    FIELD(int8, isolation_level)                                           \
    FIELD(int32, session_id, SINCE(7))                                     \
    FIELD(int32, session_epoch, SINCE(7), DEFAULT(-1))                     \
    FIELD(fetch_request_topic_array, topics)                               \
    FIELD(fetch_request_forgotten_topic_array, forgotten_topics, SINCE(7)) \
    FIELD(string, rack_id, SINCE(11))
WIRE_STRUCT(fetch_request, FETCH_REQUEST)

#define FETCH_RESPONSE_EPOCH_END(FIELD) \
    FIELD(int32, epoch, DEFAULT(-1))    \
    FIELD(int64, end_offset, DEFAULT(-1))
WIRE_STRUCT(fetch_response_epoch_end, FETCH_RESPONSE_EPOCH_END)

#define FETCH_RESPONSE_SNAPSHOT(FIELD)    \
    FIELD(int64, end_offset, DEFAULT(-1)) \
    FIELD(int32, epoch, DEFAULT(-1))
WIRE_STRUCT(fetch_response_snapshot, FETCH_RESPONSE_SNAPSHOT)

#define FETCH_RESPONSE_ABORT(FIELD) \
    FIELD(int64, producer_id)       \
    FIELD(int64, first_offset)
WIRE_STRUCT(fetch_response_abort, FETCH_RESPONSE_ABORT)

#define FETCH_RESPONSE_PARTITION(FIELD)                                 \
    FIELD(int32, index)                                                 \
    FIELD(int16, error_code)                                            \
    FIELD(int64, high_watermark)                                        \
    FIELD(int64, last_stable_offset, DEFAULT(-1))                       \
    FIELD(int64, log_start_offset, SINCE(5), DEFAULT(-1))               \
    FIELD(fetch_response_epoch_end, diverging_epoch, SINCE(12), TAG(0)) \
    FIELD(current_leader, current_leader, SINCE(12), TAG(1))            \
    FIELD(fetch_response_snapshot, snapshot_id, SINCE(12), TAG(2))      \
    FIELD(fetch_response_abort_array, aborted_transactions, NULLABLE)   \
    FIELD(int32, preferred_read_replica, SINCE(11), DEFAULT(-1))        \
    FIELD(records, records, NULL_SENT_EMPTY)
WIRE_STRUCT(fetch_response_partition, FETCH_RESPONSE_PARTITION)

#define FETCH_RESPONSE_TOPIC(FIELD)  \
    FIELD(string, name, UNTIL(12))   \
    FIELD(uuid, topic_id, SINCE(13)) \
    FIELD(fetch_response_partition_array, partitions)
WIRE_STRUCT(fetch_response_topic, FETCH_RESPONSE_TOPIC)

#define FETCH_RESPONSE(FIELD)                 \
    FIELD(int32, throttle_time_ms)            \
    FIELD(int16, error_code, SINCE(7))        \
    FIELD(int32, session_id, SINCE(7))        \
    FIELD(fetch_response_topic_array, topics) \
    FIELD(node_endpoint_array, node_endpoints, SINCE(16), TAG(0))
WIRE_STRUCT(fetch_response, FETCH_RESPONSE)

enum { API_FETCH = 1 };
WIRE_API(fetch, "Fetch", API_FETCH, VERSIONS(4, 18), FLEXIBLE_SINCE(12))
