/* ListConfigResources: what there is to describe. Version 0 lists only client metrics. */
#pragma once

#include "common/wire/message.h"

#define LIST_CONFIG_RESOURCES_REQUEST(FIELD) FIELD(int8_array, types, SINCE(1))
WIRE_STRUCT(list_config_resources_request, LIST_CONFIG_RESOURCES_REQUEST)

#define LIST_CONFIG_RESOURCES_RESPONSE_RESOURCE(FIELD) \
    FIELD(string, name)                                \
    FIELD(int8, type, SINCE(1), DEFAULT(16))
WIRE_STRUCT(list_config_resources_response_resource, LIST_CONFIG_RESOURCES_RESPONSE_RESOURCE)

#define LIST_CONFIG_RESOURCES_RESPONSE(FIELD) \
    FIELD(int32, throttle_time_ms)            \
    FIELD(int16, error_code)                  \
    FIELD(list_config_resources_response_resource_array, resources)
WIRE_STRUCT(list_config_resources_response, LIST_CONFIG_RESOURCES_RESPONSE)

enum { API_LIST_CONFIG_RESOURCES = 74 };
WIRE_API(list_config_resources, "ListConfigResources", API_LIST_CONFIG_RESOURCES, VERSIONS(0, 1),
         FLEXIBLE_SINCE(0))
