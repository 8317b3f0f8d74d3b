/* The code of every declared message, and the table of APIs by key. */
#include "common/wire/derive.h"

#include "common/wire/apis.h"
#include "common/wire/frame.h"

static const struct wire_api *const APIS[] = {
    [API_PRODUCE] = &wire_produce,
    [API_FETCH] = &wire_fetch,
    [API_LIST_OFFSETS] = &wire_list_offsets,
    [API_METADATA] = &wire_metadata,
    [API_OFFSET_COMMIT] = &wire_offset_commit,
    [API_OFFSET_FETCH] = &wire_offset_fetch,
    [API_OFFSET_DELETE] = &wire_offset_delete,
    [API_LIST_GROUPS] = &wire_list_groups,
    [API_DELETE_GROUPS] = &wire_delete_groups,
    [API_FIND_COORDINATOR] = &wire_find_coordinator,
    [API_JOIN_GROUP] = &wire_join_group,
    [API_HEARTBEAT] = &wire_heartbeat,
    [API_LEAVE_GROUP] = &wire_leave_group,
    [API_SYNC_GROUP] = &wire_sync_group,
    [API_DESCRIBE_GROUPS] = &wire_describe_groups,
    [API_CONSUMER_GROUP_HEARTBEAT] = &wire_consumer_group_heartbeat,
    [API_CONSUMER_GROUP_DESCRIBE] = &wire_consumer_group_describe,
    [API_VERSIONS] = &wire_api_versions,
    [API_CREATE_TOPICS] = &wire_create_topics,
    [API_DELETE_TOPICS] = &wire_delete_topics,
    [API_DELETE_RECORDS] = &wire_delete_records,
    [API_OFFSET_FOR_LEADER_EPOCH] = &wire_offset_for_leader_epoch,
    [API_DESCRIBE_LOG_DIRS] = &wire_describe_log_dirs,
    [API_CREATE_PARTITIONS] = &wire_create_partitions,
    [API_DESCRIBE_CLUSTER] = &wire_describe_cluster,
    [API_DESCRIBE_TOPIC_PARTITIONS] = &wire_describe_topic_partitions,
    [API_INIT_PRODUCER_ID] = &wire_init_producer_id,
    [API_DESCRIBE_CONFIGS] = &wire_describe_configs,
    [API_ALTER_CONFIGS] = &wire_alter_configs,
    [API_INCREMENTAL_ALTER_CONFIGS] = &wire_incremental_alter_configs,
    [API_LIST_CONFIG_RESOURCES] = &wire_list_config_resources,
    [API_ADD_PARTITIONS_TO_TXN] = &wire_add_partitions_to_txn,
    [API_ADD_OFFSETS_TO_TXN] = &wire_add_offsets_to_txn,
    [API_END_TXN] = &wire_end_txn,
    [API_WRITE_TXN_MARKERS] = &wire_write_txn_markers,
    [API_TXN_OFFSET_COMMIT] = &wire_txn_offset_commit,
    [API_DESCRIBE_PRODUCERS] = &wire_describe_producers,
    [API_DESCRIBE_TRANSACTIONS] = &wire_describe_transactions,
    [API_LIST_TRANSACTIONS] = &wire_list_transactions,
};

const struct wire_api *wire_api_find(int key)
{
    return key >= 0 && (size_t)key < count_of(APIS) ? APIS[key] : NULL;
}
