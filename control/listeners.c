#include "control/listeners.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/socket.h>

#include "common/memory.h"

enum { ACCEPTS_IN_A_TURN = 64, PAUSE_MS = 100 };

struct listener {
    struct listeners *all;
    const struct listener_settings *settings;
    struct address address;
    int fd; /* -1 on the DPDK port */
    guint source;
};

struct listeners {
    const struct settings *settings;
    struct dataplane *dataplane;
    struct log_limit lines;
    struct listener each[SETTINGS_MAX_LISTENERS];
};

static int bind_socket(struct listener *listener, int backlog)
{
    struct address *address = &listener->address;
    int on = 1;
    int off = 0;
    socklen_t length = address_length(address);
    int fd = listener->fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        (address->any.sa_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) < 0) ||
        bind(fd, &address->any, length) < 0 || listen(fd, backlog) < 0)
        return -1;
    return getsockname(fd, &address->any, &length);
}

static const char *next_step(int cause)
{
    if (cause == EADDRINUSE)
        return "stop the program that has the port, or set \"listeners\" to another";
    if (cause == EACCES)
        return "set \"listeners\" to a port from 1024 up";
    return "set \"listeners\" to an address of this machine";
}

static int open_listener(struct listener *listener, int backlog, struct error *error)
{
    const struct listener_settings *settings = listener->settings;
    /* Every interface is IPv6's wildcard, which takes IPv4 too, on a kernel that has IPv6. */
    const char *host = *settings->host                           ? settings->host
                       : access("/proc/net/if_inet6", F_OK) == 0 ? "::"
                                                                 : "0.0.0.0";
    if (address_resolve(&listener->address, host, settings->port, error) < 0)
        return error_wrap(error, "listener %s", settings->name);
    if (!settings->on_dpdk_port && bind_socket(listener, backlog) < 0) {
        int cause = errno;
        return error_set(error, "cannot listen on %s: %s; %s",
                         address_format(&listener->address).text, strerror(cause),
                         next_step(cause));
    }
    if (address_is_wildcard(&listener->address))
        log_warning("listener %s is open on every interface, to anyone who can reach this machine",
                    settings->name);
    return 0;
}

struct listeners *listeners_bind(const struct settings *settings, struct error *error)
{
    struct listeners *listeners = memory_new(struct listeners);
    listeners->settings = settings;
    for (int i = 0; i < settings->listener_count; i++)
        listeners->each[i] =
            (struct listener){.all = listeners, .settings = &settings->listeners[i], .fd = -1};
    for (int i = 0; i < settings->listener_count; i++) {
        if (open_listener(&listeners->each[i], settings->listen_backlog, error) < 0) {
            listeners_free(listeners);
            return NULL;
        }
    }
    return listeners;
}

static gboolean watch(void *context);

static gboolean accept_clients(int fd, GIOCondition condition, void *context)
{
    (void)condition;
    struct listener *listener = context;
    struct listeners *all = listener->all;
    for (int i = 0; i < ACCEPTS_IN_A_TURN; i++) {
        struct address peer;
        socklen_t length = sizeof peer;
        int client = accept4(fd, &peer.any, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client < 0 && (errno == EAGAIN || errno == ECONNABORTED))
            break;
        if (client < 0) {
            /* Out of descriptors or memory, as a rule, and trying again at once would spin. */
            log_limited(&all->lines, "cannot accept a connection: %s", strerror(errno));
            listener->source = g_timeout_add(PAUSE_MS, watch, listener);
            return G_SOURCE_REMOVE;
        }
        if (dataplane_admits_connection(all->dataplane, listener->settings, &all->lines))
            dataplane_hand_over(all->dataplane, client, &peer, listener->settings);
        else
            close(client);
    }
    return G_SOURCE_CONTINUE;
}

static gboolean watch(void *context)
{
    struct listener *listener = context;
    listener->source = g_unix_fd_add(listener->fd, G_IO_IN, accept_clients, listener);
    return G_SOURCE_REMOVE;
}

void listeners_accept(struct listeners *listeners, struct dataplane *dataplane)
{
    listeners->dataplane = dataplane;
    for (int i = 0; i < listeners->settings->listener_count; i++)
        if (listeners->each[i].fd >= 0)
            watch(&listeners->each[i]);
}

void listeners_stop(struct listeners *listeners)
{
    for (int i = 0; i < listeners->settings->listener_count; i++) {
        struct listener *listener = &listeners->each[i];
        g_clear_handle_id(&listener->source, g_source_remove);
        if (listener->fd >= 0)
            close(listener->fd);
        listener->fd = -1;
    }
}

void listeners_free(struct listeners *listeners)
{
    listeners_stop(listeners);
    free(listeners);
}

char *listeners_describe(const struct listeners *listeners)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < listeners->settings->listener_count; i++)
        g_string_append_printf(text, "%s%s://%s", i ? ", " : "", listeners->each[i].settings->name,
                               address_format(&listeners->each[i].address).text);
    return g_string_free(text, FALSE);
}

struct endpoint listeners_advertised(const struct listeners *listeners,
                                     const struct listener_settings *settings)
{
    const struct listener *listener = &listeners->each[settings - listeners->settings->listeners];
    uint16_t port = settings->advertised_port;
    return (struct endpoint){wire_string_from(settings->advertised_host),
                             port ? port : address_port(&listener->address)};
}
