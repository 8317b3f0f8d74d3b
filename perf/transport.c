/* The load engine's transport over kernel sockets. */
#include "perf/transport.h"

#include "common/memory.h"
#include "dataplane/net/sockets.h"

struct socket_transport {
    struct transport transport;
    struct sockets *sockets;
};

static struct socket_transport *unwrap(struct transport *transport)
{
    return container_of(transport, struct socket_transport, transport);
}

static struct stream *connect_socket(struct transport *transport, const struct address *peer,
                                     struct error *error)
{
    return sockets_connect(unwrap(transport)->sockets, peer, error);
}

static void poll_sockets(struct transport *transport, int timeout_ms)
{
    sockets_poll(unwrap(transport)->sockets, timeout_ms);
}

static void destroy_sockets(struct transport *transport)
{
    sockets_free(unwrap(transport)->sockets);
    free(unwrap(transport));
}

struct transport *transport_on_sockets(struct error *error)
{
    struct sockets *sockets = sockets_new(-1, error);
    if (!sockets)
        return NULL;
    struct socket_transport *made = memory_new(struct socket_transport);
    *made = (struct socket_transport){{connect_socket, poll_sockets, destroy_sockets}, sockets};
    return &made->transport;
}
