/* The bytes that a connection has been given and its peer has not acknowledged.
 *
 * It holds slices, never mbufs: each transmission, first or repeated, is built from them. So a peer
 * that stalls costs the pool nothing. Zeroed, it is empty and ready.
 */
#pragma once

#include "common/output.h"
#include "dataplane/net/dpdk/frame.h"

struct stack;

enum {
    SEND_QUEUE_BYTES = 2 * MIB,
    /* A shorter slice costs less to copy than to track, and may keep a large buffer alive. */
    SEND_QUEUE_REFER_FROM_BYTES = 512,
};

struct send_queue {
    struct output bytes;
    uint32_t cursor_index, cursor_offset; /* the slice last sent from, and where it starts */
};

static inline uint32_t send_queue_length(const struct send_queue *queue)
{
    return output_length(&queue->bytes);
}

/* Takes as much of the slice as fits, and returns how much that is. */
uint32_t send_queue_add(struct send_queue *queue, const struct slice *slice);

/* A frame that holds `length` bytes from `offset` on, or NULL when the pool is empty. Where the
 * driver allows, bytes of files are in it by reference, and stay alive until it is freed. */
struct rte_mbuf *send_queue_frame(struct send_queue *queue, struct stack *stack, uint32_t offset,
                                  uint32_t length);

/* Before frames are transmitted: from then on, they alone keep their bytes alive. */
void send_queue_close_loan(struct stack *stack);

/* Drops bytes from the front. */
void send_queue_acknowledge(struct send_queue *queue, uint32_t count);

void send_queue_release(struct send_queue *queue);
