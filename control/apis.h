/* The APIs that the broker serves, and the handlers that run on the control thread. */
#pragma once

#include "control/broker.h"

struct handlers apis_handlers(struct broker *broker);

void metadata_handle(struct request *request);
void create_topics_handle(struct request *request);
void delete_topics_handle(struct request *request);
void offset_commit_handle(struct request *request);
void txn_offset_commit_handle(struct request *request);
void offset_fetch_handle(struct request *request);
void offset_delete_handle(struct request *request);
void list_groups_handle(struct request *request);
void delete_groups_handle(struct request *request);
void create_partitions_handle(struct request *request);
void describe_cluster_handle(struct request *request);
void describe_topic_partitions_handle(struct request *request);
void find_coordinator_handle(struct request *request);
void join_group_handle(struct request *request);
void heartbeat_handle(struct request *request);
void leave_group_handle(struct request *request);
void sync_group_handle(struct request *request);
void describe_groups_handle(struct request *request);
void consumer_group_heartbeat_handle(struct request *request);
void consumer_group_describe_handle(struct request *request);
void init_producer_id_handle(struct request *request);
void add_partitions_to_txn_handle(struct request *request);
void add_offsets_to_txn_handle(struct request *request);
void end_txn_handle(struct request *request);
void write_txn_markers_handle(struct request *request);
void describe_transactions_handle(struct request *request);
void list_transactions_handle(struct request *request);
void describe_configs_handle(struct request *request);
void alter_configs_handle(struct request *request);
void incremental_alter_configs_handle(struct request *request);
void list_config_resources_handle(struct request *request);
