/* ApiVersions: the APIs, versions and features that a server offers. */
#pragma once

#include "common/wire/message.h"

#define API_VERSIONS_REQUEST(FIELD)                             \
    FIELD(string, client_software_name, SINCE(3))               \
    FIELD(string, client_software_version, SINCE(3))            \
    FIELD(string, cluster_id, SINCE(5), NULLABLE, DEFAULT_NULL) \
    FIELD(int32, node_id, SINCE(5), DEFAULT(-1))
WIRE_STRUCT(api_versions_request, API_VERSIONS_REQUEST)

#define API_VERSIONS_RESPONSE_API(FIELD) \
    FIELD(int16, api_key)                \
    FIELD(int16, min_version)            \
    FIELD(int16, max_version)
WIRE_STRUCT(api_versions_response_api, API_VERSIONS_RESPONSE_API)

#define API_VERSIONS_RESPONSE_SUPPORTED_FEATURE(FIELD) \
    FIELD(string, name)                                \
    FIELD(int16, min_version)                          \
    FIELD(int16, max_version)
WIRE_STRUCT(api_versions_response_supported_feature, API_VERSIONS_RESPONSE_SUPPORTED_FEATURE)

#define API_VERSIONS_RESPONSE_FINALIZED_FEATURE(FIELD) \
    FIELD(string, name)                                \
    FIELD(int16, max_version_level)                    \
    FIELD(int16, min_version_level)
WIRE_STRUCT(api_versions_response_finalized_feature, API_VERSIONS_RESPONSE_FINALIZED_FEATURE)

#define API_VERSIONS_RESPONSE(FIELD)                                                           \
    FIELD(int16, error_code)                                                                   \
    FIELD(api_versions_response_api_array, api_keys)                                           \
    FIELD(int32, throttle_time_ms, SINCE(1))                                                   \
    FIELD(api_versions_response_supported_feature_array, supported_features, SINCE(3), TAG(0)) \
    FIELD(int64, finalized_features_epoch, SINCE(3), TAG(1), DEFAULT(-1))                      \
    FIELD(api_versions_response_finalized_feature_array, finalized_features, SINCE(3), TAG(2)) \
    FIELD(boolean, zk_migration_ready, SINCE(3), TAG(3))
WIRE_STRUCT(api_versions_response, API_VERSIONS_RESPONSE)

enum { API_VERSIONS = 18 };
WIRE_API(api_versions, "ApiVersions", API_VERSIONS, VERSIONS(0, 5), FLEXIBLE_SINCE(3))
