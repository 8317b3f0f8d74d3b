/* The bytes that a connection has received and its user has not read, in order or not.
 *
 * While the user keeps up, they stay in their mbufs and are copied once, by the read. Anything else
 * goes to pages on the heap, so that neither a slow user nor a gap can drain the pool.
 */
#pragma once

#include "dataplane/net/dpdk/frame.h"
#include "dataplane/net/dpdk/sequence.h"

enum {
    RECEIVE_WINDOW_BYTES = MIB,
    RECEIVE_MOST_GAPS = 64,
    RECEIVE_FRAMES_OF_A_STACK = 1024,
    /* Once a stack's pages come to this much, each connection is held to the tight window. */
    RECEIVE_BYTES_OF_A_STACK = 64 * MIB,
    RECEIVE_TIGHT_WINDOW_BYTES = 16 * KIB,
};

/* What the buffers of one stack hold between them. */
struct receive_usage {
    uint32_t frames;
    uint64_t page_bytes;
};

/* Zeroed, with `usage` set and both sequence numbers the same, it is empty and ready. */
struct receive_buffer {
    struct receive_usage *usage;
    uint32_t start;                  /* of what is unread */
    uint32_t end;                    /* of what has come in order */
    struct rte_mbuf *first, *last;   /* the front of what is unread */
    uint32_t frames;                 /* in that list */
    struct receive_backlog *backlog; /* the rest, or NULL */
};

/* The sequence number up to which it takes bytes. */
uint32_t receive_buffer_limit(const struct receive_buffer *buffer);

/* Stores what is new and fits. `data` lies in `*frame`; if it keeps that, it leaves NULL there. */
void receive_buffer_add(struct receive_buffer *buffer, uint32_t sequence, const uint8_t *data,
                        uint32_t length, struct rte_mbuf **frame);

/* What has come beyond a gap, latest first. Returns how many ranges. */
int receive_buffer_islands(const struct receive_buffer *buffer,
                           const struct sequence_range **islands);

/* Takes up to `room` bytes and returns how many. With `into` NULL, they are thrown away. */
uint32_t receive_buffer_read(struct receive_buffer *buffer, uint8_t *into, size_t room);

/* Drops everything. */
void receive_buffer_release(struct receive_buffer *buffer);
