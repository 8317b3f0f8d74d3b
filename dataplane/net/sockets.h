/* Streams over kernel sockets: epoll, and sendfile for large slices of files. */
#pragma once

#include "dataplane/net/stream.h"

/* The sockets of one thread. */
struct sockets;

/* `wake_fd` is an eventfd that ends a poll's sleep and is then emptied, or -1. */
struct sockets *sockets_new(int wake_fd, struct error *error);

/* After its streams have been closed. */
void sockets_free(struct sockets *sockets);

/* Calls `ready` on streams with news, sleeping up to `timeout_ms` (-1: for ever) for some.
 * Returns how many. */
int sockets_poll(struct sockets *sockets, int timeout_ms);

/* Takes over a connected non-blocking socket, and closes it on failure. */
struct stream *sockets_adopt(struct sockets *sockets, int fd, const struct address *peer,
                             struct error *error);

/* Starts to connect. A refusal shows later, as STREAM_BROKEN. */
struct stream *sockets_connect(struct sockets *sockets, const struct address *peer,
                               struct error *error);
