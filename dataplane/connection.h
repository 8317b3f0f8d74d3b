/* A client's connection: frames in, requests run, replies out in the same order.
 *
 * Only its worker touches it. It starts no request while too many are running or too much is
 * unsent, so a client that stops reading soon stops being read, and holds little.
 */
#pragma once

#include "dataplane/request.h"

enum connection_state {
    CONNECTION_OPEN,
    CONNECTION_FINISHING, /* reads no more, and closes when what it has started is answered */
    CONNECTION_CLOSED,    /* waits for requests that are still running */
};

struct connection {
    struct worker *worker;
    struct stream *stream;
    struct address peer; /* never changes, so a running request may read it on any thread */
    const struct listener_settings *listener;
    enum connection_state state;

    struct frames frames;
    struct task read_task;
    size_t turn_bytes; /* read or decompressed in this turn */
    bool held_back;    /* a whole frame waits for its turn */

    struct list requests; /* oldest first */
    int request_count;
    struct output output;
    struct task send_task;
    bool refused; /* a request was, so later ones get no reply */

    struct holder holder;
    size_t buffers_charge_bytes;
    size_t orphan_bytes; /* what its overlapping requests held when it closed */
    struct fetch_session *fetch_session;

    struct timer watchdog;
    uint64_t active_at_ns, sent_at_ns;
    uint64_t progress_at_ns; /* when it last did enough to keep its part of the budget */
    uint64_t progress_bytes; /* read since then */
    bool watched_closely;
    struct list link;
    struct worker_call *drain;
};

/* For the worker's holdings. */
extern const struct holder_operations connection_holder_operations;

/* The stream has been counted in the worker's connection_count. */
void connection_open(struct worker *worker, struct stream *stream,
                     const struct listener_settings *listener);

/* One of its requests has ended, or no longer holds back others. */
void connection_reconsider(struct connection *connection);

/* Closes the worker's connections once their running requests are answered, then ends the call. */
void connections_drain(struct worker_call *call);
