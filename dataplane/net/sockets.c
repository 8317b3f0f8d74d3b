/* Sockets are edge-triggered, and each remembers whether a call could succeed, so that a drained
 * socket costs no system call. The process must ignore SIGPIPE: sendfile has no flag against it.
 */
#include "dataplane/net/sockets.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/memory.h"

enum {
    EVENTS_IN_A_POLL = 128,
    SLICES_IN_A_SEND = 256,
    /* A shorter slice of a file costs less to copy along with its neighbours than to sendfile. */
    SENDFILE_FROM_BYTES = 8 * KIB,
};

struct sockets {
    int epoll_fd;
    int wake_fd;
};

struct socket {
    struct stream stream;
    struct sockets *sockets;
    int fd;
    bool may_read;
    bool may_write;
    bool peer_closed;
};

/* Also has epoll report the socket's present state. */
static int watch(struct socket *socket, int operation)
{
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.ptr = socket}};
    return epoll_ctl(socket->sockets->epoll_fd, operation, socket->fd, &event);
}

static ssize_t socket_read(struct stream *stream, void *into, size_t room)
{
    struct socket *socket = container_of(stream, struct socket, stream);
    if (!socket->may_read)
        return 0;
    ssize_t count = recv(socket->fd, into, room, 0);
    if (count == 0)
        return STREAM_ENDED;
    if (count < 0 && errno != EAGAIN)
        return STREAM_BROKEN;
    /* A short read has drained the socket, but for an end that has had its event already. */
    socket->may_read = (size_t)count == room || (count > 0 && socket->peer_closed);
    return count < 0 ? 0 : count;
}

static bool suits_sendfile(const struct slice *slice)
{
    return slice->fd >= 0 && slice->length >= SENDFILE_FROM_BYTES;
}

/* What one system call was given, and what it made of it. */
struct attempt {
    int slices;
    size_t offered;
    ssize_t sent;
};

static struct attempt send_file(int fd, const struct slice *slice)
{
    off_t position = (off_t)slice->position;
    ssize_t sent = sendfile(fd, slice->fd, &position, slice->length);
    if (sent == 0) { /* someone has shortened the file */
        errno = EIO;
        sent = -1;
    }
    return (struct attempt){.slices = 1, .offered = slice->length, .sent = sent};
}

static struct attempt send_gathered(int fd, const struct slice *slices, int count)
{
    struct iovec parts[SLICES_IN_A_SEND];
    struct attempt attempt = {};
    do {
        const struct slice *slice = &slices[attempt.slices];
        parts[attempt.slices++] = (struct iovec){(void *)slice->data, slice->length};
        attempt.offered += slice->length;
    } while (attempt.slices < least(count, SLICES_IN_A_SEND) &&
             !suits_sendfile(&slices[attempt.slices]));

    int flags = MSG_NOSIGNAL | (attempt.slices < count ? MSG_MORE : 0);
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = attempt.slices};
    attempt.sent = attempt.slices == 1 ? send(fd, parts[0].iov_base, parts[0].iov_len, flags)
                                       : sendmsg(fd, &message, flags);
    return attempt;
}

static ssize_t send_slices(struct socket *socket, const struct slice *slices, int count)
{
    ssize_t total = 0;
    while (count > 0 && socket->may_write) {
        struct attempt attempt = suits_sendfile(slices) ? send_file(socket->fd, slices)
                                                        : send_gathered(socket->fd, slices, count);
        if (attempt.sent < 0 && errno != EAGAIN)
            return STREAM_BROKEN;
        socket->may_write = (size_t)attempt.sent == attempt.offered;
        /* A signal can cut sendfile short with the socket not full, and no event would follow. */
        if (!socket->may_write && attempt.sent > 0 && watch(socket, EPOLL_CTL_MOD) < 0)
            return STREAM_BROKEN;
        total += greatest(attempt.sent, 0);
        slices += attempt.slices;
        count -= attempt.slices;
    }
    return total;
}

/* sendfile has no MSG_MORE, so without a cork the few bytes after it cost a packet of their own. */
static ssize_t socket_write(struct stream *stream, const struct slice *slices, int count)
{
    struct socket *socket = container_of(stream, struct socket, stream);
    bool corked = false;
    for (int i = 0; i < count - 1 && socket->may_write && !corked; i++)
        corked = suits_sendfile(&slices[i]);
    if (corked)
        setsockopt(socket->fd, IPPROTO_TCP, TCP_CORK, &(int){1}, sizeof(int));
    ssize_t total = send_slices(socket, slices, count);
    if (corked)
        setsockopt(socket->fd, IPPROTO_TCP, TCP_CORK, &(int){}, sizeof(int));
    return total;
}

static void socket_close(struct stream *stream)
{
    struct socket *socket = container_of(stream, struct socket, stream);
    close(socket->fd);
    free(socket);
}

static bool socket_peer_has_closed(struct stream *stream)
{
    return container_of(stream, struct socket, stream)->peer_closed;
}

/* What waits is in the kernel, within net.ipv4.tcp_mem. */
static const struct output *socket_undelivered([[maybe_unused]] struct stream *stream)
{
    static const struct output nothing;
    return &nothing;
}

static void socket_abandon(struct stream *stream)
{
    struct linger none = {.l_onoff = true};
    setsockopt(container_of(stream, struct socket, stream)->fd, SOL_SOCKET, SO_LINGER, &none,
               sizeof none);
}

struct stream *sockets_adopt(struct sockets *sockets, int fd, const struct address *peer,
                             struct error *error)
{
    static const struct stream_operations operations = {socket_read,        socket_write,
                                                        socket_close,       socket_peer_has_closed,
                                                        socket_undelivered, socket_abandon};
    struct socket *socket = memory_new(struct socket);
    socket->stream = (struct stream){.operations = &operations, .peer = *peer};
    socket->sockets = sockets;
    socket->fd = fd;

    int on = 1;
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) < 0 ||
        watch(socket, EPOLL_CTL_ADD) < 0) {
        error_from_errno(error, "cannot set up the socket to %s", address_format(peer).text);
        socket_close(&socket->stream);
        return NULL;
    }
    return &socket->stream;
}

struct stream *sockets_connect(struct sockets *sockets, const struct address *peer,
                               struct error *error)
{
    int fd = socket(peer->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (connect(fd, &peer->any, address_length(peer)) == 0 || errno == EINPROGRESS))
        return sockets_adopt(sockets, fd, peer, error);
    error_from_errno(error, "cannot connect to %s", address_format(peer).text);
    if (fd >= 0)
        close(fd);
    return NULL;
}

int sockets_poll(struct sockets *sockets, int timeout_ms)
{
    struct epoll_event events[EVENTS_IN_A_POLL];
    int count = epoll_wait(sockets->epoll_fd, events, EVENTS_IN_A_POLL, timeout_ms);
    require(count >= 0 || errno == EINTR);
    for (int i = 0; i < count; i++) {
        struct socket *socket = events[i].data.ptr;
        if (!socket) {
            eventfd_t rings;
            eventfd_read(sockets->wake_fd, &rings);
            continue;
        }
        uint32_t news = events[i].events;
        socket->peer_closed |= (news & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
        socket->may_read |= (news & EPOLLIN) || socket->peer_closed;
        socket->may_write |= (news & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0;
        socket->stream.ready(socket->stream.context);
    }
    return greatest(count, 0);
}

struct sockets *sockets_new(int wake_fd, struct error *error)
{
    struct sockets *sockets = memory_new(struct sockets);
    sockets->wake_fd = wake_fd;
    sockets->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN};
    if (sockets->epoll_fd < 0 ||
        (wake_fd >= 0 && epoll_ctl(sockets->epoll_fd, EPOLL_CTL_ADD, wake_fd, &event) < 0)) {
        error_from_errno(error, "cannot set up epoll");
        sockets_free(sockets);
        return NULL;
    }
    return sockets;
}

void sockets_free(struct sockets *sockets)
{
    if (sockets->epoll_fd >= 0)
        close(sockets->epoll_fd);
    free(sockets);
}
