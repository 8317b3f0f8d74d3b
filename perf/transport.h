/* Where the load engine's streams come from. Nothing else in perf/ knows what carries them. */
#pragma once

#include "dataplane/net/stream.h"

struct transport {
    /* Starts to connect. A refusal shows later, as STREAM_BROKEN. */
    struct stream *(*connect)(struct transport *transport, const struct address *peer,
                              struct error *error);
    /* Sends what is pending and calls `ready` on streams with news, for which it may sleep up to
     * `timeout_ms`. */
    void (*poll)(struct transport *transport, int timeout_ms);
    /* After its streams have been closed. */
    void (*destroy)(struct transport *transport);
};

/* Kernel sockets. The process must ignore SIGPIPE. */
struct transport *transport_on_sockets(struct error *error);
