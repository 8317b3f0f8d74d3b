/* The dispatch table, and ApiVersions, which reads it out. */
#include "control/apis.h"

#include "common/wire/apis.h"
#include "control/transactions/transactions.h"
#include "dataplane/data_apis.h"

static void api_versions_handle(struct request *request);

#define ON_CONTROL .on_control_thread = true

static const struct handler table[] = {
    [API_PRODUCE] = {&wire_produce, produce_handle, .overlaps = true},
    [API_FETCH] = {&wire_fetch, fetch_handle, .overlaps = false},
    [API_LIST_OFFSETS] = {&wire_list_offsets, list_offsets_handle, .overlaps = false},
    [API_METADATA] = {&wire_metadata, metadata_handle, ON_CONTROL},
    [API_OFFSET_COMMIT] = {&wire_offset_commit, offset_commit_handle, ON_CONTROL, .overlaps = true},
    [API_OFFSET_FETCH] = {&wire_offset_fetch, offset_fetch_handle, ON_CONTROL},
    [API_OFFSET_DELETE] = {&wire_offset_delete, offset_delete_handle, ON_CONTROL},
    [API_JOIN_GROUP] = {&wire_join_group, join_group_handle, ON_CONTROL},
    [API_HEARTBEAT] = {&wire_heartbeat, heartbeat_handle, ON_CONTROL},
    [API_LEAVE_GROUP] = {&wire_leave_group, leave_group_handle, ON_CONTROL},
    [API_SYNC_GROUP] = {&wire_sync_group, sync_group_handle, ON_CONTROL},
    [API_DESCRIBE_GROUPS] = {&wire_describe_groups, describe_groups_handle, ON_CONTROL},
    [API_LIST_GROUPS] = {&wire_list_groups, list_groups_handle, ON_CONTROL},
    [API_DELETE_GROUPS] = {&wire_delete_groups, delete_groups_handle, ON_CONTROL},
    [API_FIND_COORDINATOR] = {&wire_find_coordinator, find_coordinator_handle, ON_CONTROL},
    [API_CONSUMER_GROUP_HEARTBEAT] = {&wire_consumer_group_heartbeat,
                                      consumer_group_heartbeat_handle, ON_CONTROL},
    [API_CONSUMER_GROUP_DESCRIBE] = {&wire_consumer_group_describe, consumer_group_describe_handle,
                                     ON_CONTROL},
    [API_VERSIONS] = {&wire_api_versions, api_versions_handle, ON_CONTROL},
    [API_CREATE_TOPICS] = {&wire_create_topics, create_topics_handle, ON_CONTROL},
    [API_DELETE_TOPICS] = {&wire_delete_topics, delete_topics_handle, ON_CONTROL},
    [API_DELETE_RECORDS] = {&wire_delete_records, delete_records_handle, .overlaps = false},
    [API_OFFSET_FOR_LEADER_EPOCH] = {&wire_offset_for_leader_epoch, offset_for_leader_epoch_handle,
                                     .overlaps = false},
    [API_DESCRIBE_LOG_DIRS] = {&wire_describe_log_dirs, describe_log_dirs_handle,
                               .overlaps = false},
    [API_CREATE_PARTITIONS] = {&wire_create_partitions, create_partitions_handle, ON_CONTROL},
    [API_DESCRIBE_CLUSTER] = {&wire_describe_cluster, describe_cluster_handle, ON_CONTROL},
    [API_DESCRIBE_TOPIC_PARTITIONS] = {&wire_describe_topic_partitions,
                                       describe_topic_partitions_handle, ON_CONTROL},
    [API_INIT_PRODUCER_ID] = {&wire_init_producer_id, init_producer_id_handle, ON_CONTROL},
    [API_ADD_PARTITIONS_TO_TXN] = {&wire_add_partitions_to_txn, add_partitions_to_txn_handle,
                                   ON_CONTROL},
    [API_ADD_OFFSETS_TO_TXN] = {&wire_add_offsets_to_txn, add_offsets_to_txn_handle, ON_CONTROL},
    [API_TXN_OFFSET_COMMIT] = {&wire_txn_offset_commit, txn_offset_commit_handle, ON_CONTROL},
    [API_END_TXN] = {&wire_end_txn, end_txn_handle, ON_CONTROL},
    [API_WRITE_TXN_MARKERS] = {&wire_write_txn_markers, write_txn_markers_handle, ON_CONTROL},
    [API_DESCRIBE_TRANSACTIONS] = {&wire_describe_transactions, describe_transactions_handle,
                                   ON_CONTROL},
    [API_DESCRIBE_PRODUCERS] = {&wire_describe_producers, describe_producers_handle,
                                .overlaps = false},
    [API_LIST_TRANSACTIONS] = {&wire_list_transactions, list_transactions_handle, ON_CONTROL},
    [API_DESCRIBE_CONFIGS] = {&wire_describe_configs, describe_configs_handle, ON_CONTROL},
    [API_ALTER_CONFIGS] = {&wire_alter_configs, alter_configs_handle, ON_CONTROL},
    [API_INCREMENTAL_ALTER_CONFIGS] = {&wire_incremental_alter_configs,
                                       incremental_alter_configs_handle, ON_CONTROL},
    [API_LIST_CONFIG_RESOURCES] = {&wire_list_config_resources, list_config_resources_handle,
                                   ON_CONTROL},
};

static void admit(void *broker, struct admission *admission)
{
    transactions_admit(broker, admission);
}

struct handlers apis_handlers(struct broker *broker)
{
    return (struct handlers){
        .by_key = table, .count = count_of(table), .control = broker, .admit = admit};
}

/* Letters and digits, with dots and dashes inside. */
static bool is_software_name(struct wire_string text)
{
    for (int32_t i = 0; i < text.length; i++) {
        bool inside = i > 0 && i < text.length - 1;
        if (!g_ascii_isalnum(text.data[i]) &&
            !(inside && (text.data[i] == '.' || text.data[i] == '-')))
            return false;
    }
    return text.length > 0;
}

static enum kafka_error check_greeting(const struct request *request)
{
    enum { FIRST_VERSION_WITH_SOFTWARE = 3 };
    const struct broker *broker = broker_of(request);
    const struct api_versions_request *body = request->body;
    if (request->header.unsupported_version)
        return ERR_UNSUPPORTED_VERSION;
    if (request->header.version >= FIRST_VERSION_WITH_SOFTWARE &&
        !(is_software_name(body->client_software_name) &&
          is_software_name(body->client_software_version)))
        return ERR_INVALID_REQUEST;

    /* A client may say which node it believes this to be (KIP-1242). */
    if ((body->cluster_id.data != NULL) != (body->node_id != -1))
        return ERR_INVALID_REQUEST;
    if (body->cluster_id.data &&
        (body->node_id != broker->settings->node_id ||
         !wire_string_equal(body->cluster_id, wire_string_from(broker->cluster_id.text))))
        return ERR_REBOOTSTRAP_REQUIRED;
    return ERR_NONE;
}

/* Java's producer chooses its protocol by this. The levels never change, so neither does the epoch.
 */
static void offer_features(struct request *request, struct api_versions_response *response)
{
    enum { FIRST_VERSION_WITH_LEVEL_0 = 4, TRANSACTION_LEVEL = 2 };
    struct wire_string name = wire_string_from("transaction.version");
    struct api_versions_response_supported_feature supported = {name, 0, TRANSACTION_LEVEL};
    struct api_versions_response_finalized_feature finalized = {name, TRANSACTION_LEVEL,
                                                                TRANSACTION_LEVEL};
    response->supported_features.items = arena_copy(&request->arena, &supported, sizeof supported);
    response->supported_features.count = request->header.version >= FIRST_VERSION_WITH_LEVEL_0;
    response->finalized_features.items = arena_copy(&request->arena, &finalized, sizeof finalized);
    response->finalized_features.count = 1;
    response->finalized_features_epoch = 0;
}

static void api_versions_handle(struct request *request)
{
    struct api_versions_response_api apis[count_of(table)];
    struct api_versions_response response = api_versions_response_defaults();
    response.error_code = check_greeting(request);
    response.api_keys.items = apis;
    for (size_t key = 0; key < count_of(table); key++) {
        /* A client that asked in too new a version needs to hear of this API alone. */
        const struct wire_api *api = table[key].api;
        if (api && (response.error_code == ERR_NONE ||
                    (response.error_code == ERR_UNSUPPORTED_VERSION && key == API_VERSIONS)))
            apis[response.api_keys.count++] =
                (struct api_versions_response_api){api->key, api->min_version, api->max_version};
    }
    if (response.error_code == ERR_NONE)
        offer_features(request, &response);
    request_reply(request, &response);
}
