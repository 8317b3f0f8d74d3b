/* A DPDK port, served by our own TCP: one stack for each worker.
 *
 * A connection lives on one worker, chosen by a hash of its addresses. Where the driver has fewer
 * queues than there are workers, or hashes otherwise, frames are passed between them.
 */
#pragma once

#include "common/timer.h"
#include "dataplane/net/stream.h"

struct port;

/* One worker's share of the port. Only that worker touches it. */
struct port_queue;

struct port_options {
    const char *device; /* a PCI address, or a virtual device with its arguments */
    struct in_addr address;
    int prefix_length;
    struct in_addr gateway; /* zero: none */
    uint16_t mtu;
    int worker_count;
};

/* How much memory the EAL needs for such a port. */
size_t port_memory_bytes(const struct port_options *options);

/* Configures and starts the device, once the EAL is up and before workers run. Do not give the EAL
 * a --vdev: this attaches the device itself, with a larger ring, and can then say why that fails.
 */
struct port *port_open(const struct port_options *options, struct error *error);

/* After every queue has been left. Lets go of the slices that the driver and the rings still hold.
 */
void port_close(struct port *port);

/* Starts worker `index`'s stack, on that worker. Its timers run in `timers`. */
struct port_queue *port_join(struct port *port, int index, struct timers *timers);

/* Resets the connections that remain and lets go of every slice. Streams must be closed first. */
void port_leave(struct port_queue *queue);

/* Accepts connections to `tcp_port`. Every worker listens on the same ones. */
void port_listen(struct port_queue *queue, uint16_t tcp_port, struct acceptor *acceptor);

/* Starts to connect. A refusal shows later, as STREAM_BROKEN. */
struct stream *port_connect(struct port_queue *queue, const struct address *peer,
                            struct error *error);

/* At the start of a turn: takes in a bounded number of frames, and returns how many. */
int port_poll(struct port_queue *queue, uint64_t now_ns);

/* At the end of a turn: sends what streams and timers have made ready. Returns how many frames. */
int port_flush(struct port_queue *queue, uint64_t now_ns);
