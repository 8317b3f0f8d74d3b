/* The listeners. The control thread accepts on those that are kernel sockets, and deals the
 * connections out to the workers; a listener on the DPDK port is the workers' own.
 */
#pragma once

#include "common/wire/message.h"
#include "dataplane/dataplane.h"

struct listeners;

struct listeners *listeners_bind(const struct settings *settings, struct error *error);
void listeners_accept(struct listeners *listeners, struct dataplane *dataplane);

/* Closes the sockets. */
void listeners_stop(struct listeners *listeners);
void listeners_free(struct listeners *listeners);

/* "PLAINTEXT://127.0.0.1:9092, ...", for g_free. */
char *listeners_describe(const struct listeners *listeners);

struct endpoint {
    struct wire_string host;
    int32_t port;
};

/* Where the clients of a listener are told to find this node. */
struct endpoint listeners_advertised(const struct listeners *listeners,
                                     const struct listener_settings *settings);
