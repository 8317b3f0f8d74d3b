/* A stream: one TCP connection, over kernel sockets or over a DPDK port.
 *
 * It belongs to the thread whose transport made it. Nothing here blocks.
 */
#pragma once

#include <sys/types.h>

#include "common/output.h"
#include "dataplane/net/address.h"

/* What a read or a write returns in place of a count. */
enum {
    STREAM_ENDED = -1,  /* reads only: the peer has sent everything, and may still be listening */
    STREAM_BROKEN = -2, /* refused, reset or timed out */
};

struct stream {
    const struct stream_operations *operations;
    struct address peer;

    /* Set by the stream's user. Called when a read or write that came up short is worth repeating,
     * and not again until there is further news. It is called from the transport's poll or timers,
     * so it only takes note: the user reads, writes and closes later in the turn. */
    void (*ready)(void *context);
    void *context;
};

struct stream_operations {
    ssize_t (*read)(struct stream *stream, void *into, size_t room);
    ssize_t (*write)(struct stream *stream, const struct slice *slices, int count);
    void (*close)(struct stream *stream);
    bool (*peer_has_closed)(struct stream *stream);
    /* A server's transports have these too. */
    const struct output *(*undelivered)(struct stream *stream);
    void (*abandon)(struct stream *stream);
};

/* Copies up to `room` bytes, which is not 0, and returns how many. 0 means none yet, and is
 * cheap to ask for. */
static inline ssize_t stream_read(struct stream *stream, void *into, size_t room)
{
    return stream->operations->read(stream, into, room);
}

/* Whether the peer is known to have ended or broken the stream, though bytes may be left to read.
 */
static inline bool stream_peer_has_closed(struct stream *stream)
{
    return stream->operations->peer_has_closed(stream);
}

/* Takes bytes from the front of the slices, and returns how many. Fewer than all means that its
 * bounded queue is full, or that it is still connecting. It retains what it goes on needing. */
static inline ssize_t stream_write(struct stream *stream, const struct slice *slices, int count)
{
    return stream->operations->write(stream, slices, count);
}

/* Writes what it can of `output`, and consumes that. False when the stream is broken. */
static inline bool stream_send(struct stream *stream, struct output *output)
{
    int count;
    const struct slice *slices = output_slices(output, &count);
    ssize_t written = count ? stream_write(stream, slices, count) : 0;
    if (written > 0)
        output_consume(output, written);
    return written >= 0;
}

/* What it still holds, in this process, of what was written. */
static inline const struct output *stream_undelivered(struct stream *stream)
{
    return stream->operations->undelivered(stream);
}

/* Just before a close: makes that a reset, which drops what is not yet delivered. */
static inline void stream_abandon(struct stream *stream)
{
    stream->operations->abandon(stream);
}

/* Ends the user's hold on the stream. What was written is still delivered, for a bounded time. */
static inline void stream_close(struct stream *stream)
{
    stream->operations->close(stream);
}

/* Told of each new stream, on the thread that owns it. It sets `ready`, or closes the stream. The
 * stream may already have bytes to read. */
struct acceptor {
    void (*accepted)(struct acceptor *acceptor, struct stream *stream);
};
