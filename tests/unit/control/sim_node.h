/* All that a broker keeps on disk, without its threads or its network: two data folders, the store,
 * the journals and the logs. Its jobs wait in the rig's queue. */
#pragma once

#include "control/topic_files.h"
#include "tests/unit/storage/log_rig.h"

enum { SIM_NODE_FOLDERS = 2, SIM_NODE_TOPICS = 3 };

struct sim_node {
    struct broker broker;
    struct settings settings;
    char **paths;
    struct executor jobs;
    struct timers timers;
    struct log_host *host;
    struct topic *topics[SIM_NODE_TOPICS]; /* by their number; NULL when there is none */
};

/* One topic has its old segments deleted, one is compacted, and one keeps everything. */
enum { SIM_EXPIRING, SIM_COMPACTED, SIM_KEEPING };

/* The paths of the data folders under `root`, for g_strfreev. */
char **sim_node_folders(const char *root);

/* Starts on the data folders under `root`, which are made if they are missing. */
struct sim_node *sim_node_start(const char *root, struct error *error);

/* Both free it. Killing runs the jobs that are left, so the disk is no image of a crash. */
int sim_node_stop(struct sim_node *node, struct error *error);
void sim_node_kill(struct sim_node *node);

/* Makes the topic, adds partitions to it or, with a count of 0, deletes it. */
int sim_node_resize_topic(struct sim_node *node, int number, int32_t partition_count,
                          struct error *error);

/* NULL when there is no such partition. */
struct log *sim_node_log(const struct sim_node *node, int number, int32_t index);
