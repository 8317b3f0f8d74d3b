/* A partition at its owner: the log, and the operations that wait on it.
 *
 * An operation is one partition's share of a request. It goes to the owner, by a plain call when
 * that is the same worker, does its work there, and comes back. While it is away the requester
 * leaves it, and all that it points to, alone.
 */
#pragma once

#include "dataplane/catalog.h"
#include "storage/log.h"

struct operation {
    /* At the owner. Returns a Kafka error or ERR_NONE to go back, LOG_WAIT to be run again when the
     * log has changed, or OPERATION_KEPT after one of the calls below has taken it. */
    int (*run)(struct operation *operation);
    /* Back at the requester, with `error` set. It may come before operation_submit returns. */
    void (*returned)(struct operation *operation);
    int32_t leader_epoch; /* as the client knows it, or -1 */
    bool ordered;         /* it must not overtake another ordered operation */

    enum kafka_error error;
    struct partition *partition;
    int requester;
    struct message message;
    struct list link;
    int64_t until_offset; /* for an append */
    bool durable;
    bool watching;
};

enum { OPERATION_KEPT = -3 };

void operation_submit(struct operation *operation, struct worker *from,
                      const struct placement *placement);

/* The same for the control thread, which holds the topic with topic_retain until `returned`. Its
 * operations for one partition arrive in the order of the calls, and never return at once. */
void operation_submit_from_control(struct operation *operation, struct dataplane *dataplane,
                                   const struct placement *placement);

struct partition {
    int references;  /* from the versions of its topic; the control thread counts them */
    struct log *log; /* the control thread's to set and to close while it is not attached */
    struct worker *worker;
    atomic_bool offline; /* as its log is; any thread may read this */
    /* Any thread may read these two as well. No client has seen an offset past the first. The
     * second is as the log was when it was attached, or empty if it was offline then. */
    _Atomic int64_t appended_offset;
    struct epochs first_epochs;
    bool serving;
    bool held; /* by one of `paused` */
    int32_t leader_epoch;

    struct list paused;    /* ordered operations, the first of which waits for the log */
    struct list retrying;  /* others that wait for it */
    struct list unwritten; /* appends */
    struct list unflushed;
    struct list watchers;
    GHashTable *verifications; /* under way, by producer id; NULL until the first */
    uint64_t watched_bytes;
    size_t queued_bytes;
    struct task write_task;

    struct upkeep_links upkeep;
    struct worker_call *detaching;
};

struct partition *partition_new(struct log *log);
void partition_free(struct partition *partition);

/* What the logs of a topic follow. Any thread. */
struct log_config partition_log_config(const struct topic *topic, const struct settings *settings);

/* For an operation's `run`. Appends a checked batch, and keeps the operation until the batch is in
 * the page cache, or on disk if `durable`. */
int partition_append(struct operation *operation, uint8_t *batch, bool durable,
                     struct log_appended *appended);

/* For an ordered operation's `run`. It and the ordered ones behind it neither run nor go back,
 * whatever becomes of the log, until the owner calls partition_release. */
int partition_hold(struct operation *operation);
void partition_release(struct partition *partition);

/* For an operation's `run`. Keeps it until more can be read, and then runs it again. */
int partition_watch(struct operation *operation);

/* At the owner: runs an operation again now, if it is watching. */
void partition_stop_watching(struct operation *operation);

/* For dataplane_broadcast, with a GPtrArray of topics. Each worker takes its partitions of them, or
 * gives them up: what waits on those is answered, and their logs are left for the caller to close.
 * A partition that is attached already takes the settings of this version of its topic. */
void partitions_attach(struct worker_call *call);
void partitions_detach(struct worker_call *call);
