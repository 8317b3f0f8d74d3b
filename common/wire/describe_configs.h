/* DescribeConfigs: the settings of topics and brokers, and where each value comes from. */
#pragma once

#include "common/wire/message.h"

#define DESCRIBE_CONFIGS_REQUEST_RESOURCE(FIELD) \
    FIELD(int8, type)                            \
    FIELD(string, name)                          \
    FIELD(string_array, keys, NULLABLE)
WIRE_STRUCT(describe_configs_request_resource, DESCRIBE_CONFIGS_REQUEST_RESOURCE)

#define DESCRIBE_CONFIGS_REQUEST(FIELD)                       \
    FIELD(describe_configs_request_resource_array, resources) \
    FIELD(boolean, include_synonyms)                          \
    FIELD(boolean, include_documentation, SINCE(3))
WIRE_STRUCT(describe_configs_request, DESCRIBE_CONFIGS_REQUEST)

#define DESCRIBE_CONFIGS_RESPONSE_SYNONYM(FIELD) \
    FIELD(string, name)                          \
    FIELD(string, value, NULLABLE)               \
    FIELD(int8, source)
WIRE_STRUCT(describe_configs_response_synonym, DESCRIBE_CONFIGS_RESPONSE_SYNONYM)

#define DESCRIBE_CONFIGS_RESPONSE_CONFIG(FIELD)              \
    FIELD(string, name)                                      \
    FIELD(string, value, NULLABLE)                           \
    FIELD(boolean, read_only)                                \
    FIELD(int8, source, DEFAULT(-1))                         \
    FIELD(boolean, is_sensitive)                             \
    FIELD(describe_configs_response_synonym_array, synonyms) \
    FIELD(int8, type, SINCE(3))                              \
    FIELD(string, documentation, SINCE(3), NULLABLE)
WIRE_STRUCT(describe_configs_response_config, DESCRIBE_CONFIGS_RESPONSE_CONFIG)

#define DESCRIBE_CONFIGS_RESPONSE_RESOURCE(FIELD) \
    FIELD(int16, error_code)                      \
    FIELD(string, error_message, NULLABLE)        \
    FIELD(int8, type)                             \
    FIELD(string, name)                           \
    FIELD(describe_configs_response_config_array, configs)
WIRE_STRUCT(describe_configs_response_resource, DESCRIBE_CONFIGS_RESPONSE_RESOURCE)

#define DESCRIBE_CONFIGS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)       \
    FIELD(describe_configs_response_resource_array, resources)
WIRE_STRUCT(describe_configs_response, DESCRIBE_CONFIGS_RESPONSE)

enum { API_DESCRIBE_CONFIGS = 32 };
WIRE_API(describe_configs, "DescribeConfigs", API_DESCRIBE_CONFIGS, VERSIONS(1, 4),
         FLEXIBLE_SINCE(4))
