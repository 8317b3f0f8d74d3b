/* DescribeLogDirs: the data folders, and the size of each partition in them. */
#pragma once

#include "common/wire/message.h"

#define DESCRIBE_LOG_DIRS_REQUEST_TOPIC(FIELD) \
    FIELD(string, name)                        \
    FIELD(int32_array, partitions)
WIRE_STRUCT(describe_log_dirs_request_topic, DESCRIBE_LOG_DIRS_REQUEST_TOPIC)

#define DESCRIBE_LOG_DIRS_REQUEST(FIELD) \
    FIELD(describe_log_dirs_request_topic_array, topics, NULLABLE)
WIRE_STRUCT(describe_log_dirs_request, DESCRIBE_LOG_DIRS_REQUEST)

#define DESCRIBE_LOG_DIRS_RESPONSE_PARTITION(FIELD) \
    FIELD(int32, index)                             \
    FIELD(int64, partition_size)                    \
    FIELD(int64, offset_lag)                        \
    FIELD(boolean, is_future_key)
WIRE_STRUCT(describe_log_dirs_response_partition, DESCRIBE_LOG_DIRS_RESPONSE_PARTITION)

#define DESCRIBE_LOG_DIRS_RESPONSE_TOPIC(FIELD) \
    FIELD(string, name)                         \
    FIELD(describe_log_dirs_response_partition_array, partitions)
WIRE_STRUCT(describe_log_dirs_response_topic, DESCRIBE_LOG_DIRS_RESPONSE_TOPIC)

#define DESCRIBE_LOG_DIRS_RESPONSE_FOLDER(FIELD)          \
    FIELD(int16, error_code)                              \
    FIELD(string, log_dir)                                \
    FIELD(describe_log_dirs_response_topic_array, topics) \
    FIELD(int64, total_bytes, SINCE(4), DEFAULT(-1))      \
    FIELD(int64, usable_bytes, SINCE(4), DEFAULT(-1))     \
    FIELD(boolean, is_cordoned, SINCE(5))
WIRE_STRUCT(describe_log_dirs_response_folder, DESCRIBE_LOG_DIRS_RESPONSE_FOLDER)

#define DESCRIBE_LOG_DIRS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)        \
    FIELD(int16, error_code, SINCE(3))    \
    FIELD(describe_log_dirs_response_folder_array, results)
WIRE_STRUCT(describe_log_dirs_response, DESCRIBE_LOG_DIRS_RESPONSE)

enum { API_DESCRIBE_LOG_DIRS = 35 };
WIRE_API(describe_log_dirs, "DescribeLogDirs", API_DESCRIBE_LOG_DIRS, VERSIONS(0, 5),
         FLEXIBLE_SINCE(2))
