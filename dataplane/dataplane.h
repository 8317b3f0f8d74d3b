/* The workers and their helpers, as the control thread drives them.
 *
 * The thread that starts the dataplane is the control thread, and makes these calls unless said.
 */
#pragma once

#include "common/settings/settings.h"
#include "dataplane/descriptors.h"
#include "dataplane/worker.h"

struct dataplane {
    /* None of these changes while workers run. */
    const struct settings *settings;
    const struct handlers *handlers;
    struct descriptors descriptors;
    struct port *port;
    struct helpers *helpers[LANE_COUNT];
    struct helpers *journal_helpers[SETTINGS_MAX_DATA_FOLDERS]; /* a thread for each folder */
    int worker_count; /* and the index of the control thread's mailbox */
    struct worker *workers[SETTINGS_MAX_WORKERS];
    struct mailbox *mailboxes[SETTINGS_MAX_WORKERS + 1];

    atomic_int socket_count; /* of the connections, those on kernel sockets */

    /* By their place in log.dirs. Any thread may set and read these. */
    atomic_bool failed_folders[SETTINGS_MAX_DATA_FOLDERS];
};

static inline int dataplane_control_index(const struct dataplane *dataplane)
{
    return dataplane->worker_count;
}

/* The control thread's mailbox, which it must keep serving. */
static inline struct mailbox *dataplane_mailbox(const struct dataplane *dataplane)
{
    return dataplane->mailboxes[dataplane->worker_count];
}

/* Starts DPDK and its port, and the helpers, and moves the caller off the workers' CPUs. */
struct dataplane *dataplane_new(const struct settings *settings, const struct handlers *handlers,
                                struct error *error);

/* Sets the workers turning. */
void dataplane_launch(struct dataplane *dataplane);

/* Gives a connected socket to the worker that has the fewest connections. */
void dataplane_hand_over(struct dataplane *dataplane, int fd, const struct address *peer,
                         const struct listener_settings *listener);

/* Whether there is room under max.connections, and a descriptor to spare if it needs one, and a log
 * line if not. Any thread. */
bool dataplane_admits_connection(struct dataplane *dataplane,
                                 const struct listener_settings *listener, struct log_limit *lines);

/* A call of one function on every worker. */
struct worker_call {
    struct message message;
    struct worker *worker;
    void *argument;
    struct broadcast *broadcast;
    int extensions;
};

/* `run` calls worker_call_end, then or later. When every worker has, `done` runs here. */
void dataplane_broadcast(struct dataplane *dataplane, void (*run)(struct worker_call *call),
                         void *argument, void (*done)(void *context), void *context);
void worker_call_end(struct worker_call *call);

/* Makes the call last until one more worker_call_end. */
static inline struct worker_call *worker_call_extend(struct worker_call *call)
{
    call->extensions++;
    return call;
}

/* Broadcast this once requests can be served: the listeners on the DPDK port begin to accept. */
void worker_listen(struct worker_call *call);

/* To stop: broadcast this, which ends when the last request is answered and every connection is
 * closed; detach the partitions; broadcast worker_stop; and call dataplane_free. */
void worker_drain(struct worker_call *call);
void worker_stop(struct worker_call *call);
void dataplane_free(struct dataplane *dataplane);
