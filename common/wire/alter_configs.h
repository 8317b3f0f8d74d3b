/* AlterConfigs, which replaces all of a resource's settings, and IncrementalAlterConfigs, which
 * changes those that it names. Their replies are alike. */
#pragma once

#include "common/wire/message.h"

#define ALTER_CONFIGS_REQUEST_CONFIG(FIELD) \
    FIELD(string, name)                     \
    FIELD(string, value, NULLABLE)
WIRE_STRUCT(alter_configs_request_config, ALTER_CONFIGS_REQUEST_CONFIG)

#define ALTER_CONFIGS_REQUEST_RESOURCE(FIELD) \
    FIELD(int8, type)                         \
    FIELD(string, name)                       \
    FIELD(alter_configs_request_config_array, configs)
WIRE_STRUCT(alter_configs_request_resource, ALTER_CONFIGS_REQUEST_RESOURCE)

#define ALTER_CONFIGS_REQUEST(FIELD)                       \
    FIELD(alter_configs_request_resource_array, resources) \
    FIELD(boolean, validate_only)
WIRE_STRUCT(alter_configs_request, ALTER_CONFIGS_REQUEST)

#define ALTER_CONFIGS_RESPONSE_RESOURCE(FIELD) \
    FIELD(int16, error_code)                   \
    FIELD(string, error_message, NULLABLE)     \
    FIELD(int8, type)                          \
    FIELD(string, name)
WIRE_STRUCT(alter_configs_response_resource, ALTER_CONFIGS_RESPONSE_RESOURCE)

#define ALTER_CONFIGS_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)    \
    FIELD(alter_configs_response_resource_array, resources)
WIRE_STRUCT(alter_configs_response, ALTER_CONFIGS_RESPONSE)

enum { API_ALTER_CONFIGS = 33 };
WIRE_API(alter_configs, "AlterConfigs", API_ALTER_CONFIGS, VERSIONS(0, 2), FLEXIBLE_SINCE(2))

#define INCREMENTAL_ALTER_CONFIGS_REQUEST_CONFIG(FIELD) \
    FIELD(string, name)                                 \
    FIELD(int8, operation)                              \
    FIELD(string, value, NULLABLE)
WIRE_STRUCT(incremental_alter_configs_request_config, INCREMENTAL_ALTER_CONFIGS_REQUEST_CONFIG)

#define INCREMENTAL_ALTER_CONFIGS_REQUEST_RESOURCE(FIELD) \
    FIELD(int8, type)                                     \
    FIELD(string, name)                                   \
    FIELD(incremental_alter_configs_request_config_array, configs)
WIRE_STRUCT(incremental_alter_configs_request_resource, INCREMENTAL_ALTER_CONFIGS_REQUEST_RESOURCE)

#define INCREMENTAL_ALTER_CONFIGS_REQUEST(FIELD)                       \
    FIELD(incremental_alter_configs_request_resource_array, resources) \
    FIELD(boolean, validate_only)
WIRE_STRUCT(incremental_alter_configs_request, INCREMENTAL_ALTER_CONFIGS_REQUEST)

WIRE_STRUCT(incremental_alter_configs_response, ALTER_CONFIGS_RESPONSE)

enum { API_INCREMENTAL_ALTER_CONFIGS = 44 };
WIRE_API(incremental_alter_configs, "IncrementalAlterConfigs", API_INCREMENTAL_ALTER_CONFIGS,
         VERSIONS(0, 1), FLEXIBLE_SINCE(1))
