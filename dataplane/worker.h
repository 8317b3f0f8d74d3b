/* A worker: a DPDK lcore that runs a loop over its own connections and its own partitions.
 *
 * Only its own thread touches it, but for `connection_count`.
 */
#pragma once

#include <stdatomic.h>

#include "common/logger.h"
#include "common/settings/settings.h"
#include "dataplane/budget.h"
#include "dataplane/helpers.h"
#include "dataplane/holdings.h"
#include "dataplane/net/stream.h"
#include "dataplane/upkeep.h"

enum lane {
    LANE_FLUSHES,
    LANE_FILES,
    LANE_BACKGROUND,
    LANE_CLEANER,
    LANE_CODECS,
    LANE_CHECKS,
    LANE_READS,
    LANE_WRITES,
    LANE_COUNT
};

struct worker {
    struct loop loop;
    int index;
    struct dataplane *dataplane;
    const struct settings *settings;
    struct catalog_view *catalog;

    struct list connections;
    uint64_t connections_served;
    struct budget frame_budget;
    struct budget session_budget;
    struct holdings holdings;
    size_t orphan_bytes; /* the sum of its connections' */
    uint64_t sessions_opened;
    struct records_reader *records_reader;
    struct {
        uint64_t turn_ns, bytes; /* decompressed in that turn */
        int checks_at_helpers;
    } inflation;
    struct log_limit bad_client_lines;
    struct port_listener *port_listeners;
    bool draining; /* it takes no more connections */

    int partition_count;
    struct log_host *log_host;
    uint32_t max_open_files;
    struct task commit_task;
    struct helper_lane journal_lanes[SETTINGS_MAX_DATA_FOLDERS];
    struct executor *journal_executors[SETTINGS_MAX_DATA_FOLDERS];
    struct upkeep upkeep;

    /* Other threads read these. */
    alignas(CACHE_LINE) struct helper_lane lanes[LANE_COUNT];
    atomic_int connection_count; /* with those on their way here */
};

/* Hands a message to another thread, or delivers it at once if `to` is this worker. */
static inline void worker_send(struct worker *worker, int to, struct message *message)
{
    if (to == worker->index)
        message->deliver(message);
    else
        mailbox_send(worker->loop.mailbox, to, message);
}

/* These two are for dataplane.c, on the control thread. */
struct worker *worker_new(struct dataplane *dataplane, int index, struct error *error);
void worker_free(struct worker *worker);

/* The lcore's whole life. */
int worker_run(void *argument);
