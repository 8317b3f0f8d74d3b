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
    size_t output_charge_bytes;
    struct fetch_session *fetch_session;

    struct timer watchdog;
    uint64_t active_at_ns;
    uint64_t progress_bytes; /* read since the watchdog last looked; a whole frame is plenty */
    bool watched_for_stall;
    struct list link;
    struct worker_call *drain;
};

/* The stream has been counted in the worker's connection_count. */
void connection_open(struct worker *worker, struct stream *stream,
                     const struct listener_settings *listener);

void connection_request_ended(struct connection *connection);

/* Closes the worker's connections once their running requests are answered, then ends the call. */
void connections_drain(struct worker_call *call);
