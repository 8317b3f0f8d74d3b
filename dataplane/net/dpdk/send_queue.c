#include "dataplane/net/dpdk/send_queue.h"

#include "common/memory.h"
#include "dataplane/net/dpdk/stack.h"

/* One reference to a slice's owner, shared by a run of external mbufs. Every worker counts on a
 * file's owner, so a reference for each frame would have them fight over its cache line. */
struct loan {
    struct rte_mbuf_ext_shared_info info;
    struct shared *owner;
};

/* On whichever thread frees the last of its mbufs. */
static void loan_end(void *, void *context)
{
    struct loan *loan = context;
    shared_release(loan->owner);
    free(loan);
}

void send_queue_close_loan(struct stack *stack)
{
    if (stack->loan && rte_mbuf_ext_refcnt_update(&stack->loan->info, -1) == 0)
        loan_end(NULL, stack->loan);
    stack->loan = NULL;
}

/* A loan is closed in the flush that opened it, so its 16-bit count cannot overflow. */
static_assert((ETHERNET_OUTGOING_FRAMES + ETHERNET_UNRESOLVED_FRAMES) * STACK_LONGEST_CHAIN <
                  INT16_MAX,
              "too many mbufs for one loan");

static void attach(struct stack *stack, struct rte_mbuf *part, const struct slice *piece)
{
    if (!stack->loan || stack->loan->owner != piece->owner) {
        send_queue_close_loan(stack);
        struct loan *loan = memory_alloc(sizeof *loan);
        *loan = (struct loan){{.free_cb = loan_end, .fcb_opaque = loan, .refcnt = 1}, piece->owner};
        shared_retain(piece->owner);
        stack->loan = loan;
    }
    rte_mbuf_ext_refcnt_update(&stack->loan->info, 1);
    /* Only drivers that read with the CPU are given chains, so there is no address for DMA. */
    rte_pktmbuf_attach_extbuf(part, (void *)piece->data, RTE_BAD_IOVA, piece->length,
                              &stack->loan->info);
}

/* Returns the frame's new last mbuf, or NULL when the pool is empty. */
static struct rte_mbuf *append(struct stack *stack, struct rte_mbuf *frame, struct rte_mbuf *last,
                               const struct slice *piece, bool ends_frame)
{
    /* What follows a reference needs an mbuf of its own, even to be copied. */
    int mbufs_needed = frame->nb_segs + (ends_frame ? 1 : 2);
    bool by_reference = piece->fd >= 0 && mbufs_needed <= stack->options.longest_chain;
    if (by_reference || RTE_MBUF_HAS_EXTBUF(last)) {
        last = last->next = rte_pktmbuf_alloc(stack->options.pool);
        if (!last)
            return NULL;
        frame->nb_segs++;
    }
    if (by_reference) {
        attach(stack, last, piece);
        stack->counters.bytes_by_reference += piece->length;
    } else {
        memcpy(rte_pktmbuf_mtod_offset(last, void *, last->data_len), piece->data, piece->length);
        stack->counters.bytes_copied += piece->length;
    }
    last->data_len += piece->length;
    frame->pkt_len += piece->length;
    return last;
}

/* What is left of the slice that holds `offset`. */
static struct slice seek(struct send_queue *queue, uint32_t offset)
{
    int count;
    const struct slice *slices = output_slices(&queue->bytes, &count);
    while (offset < queue->cursor_offset)
        queue->cursor_offset -= slices[--queue->cursor_index].length;
    while (offset - queue->cursor_offset >= slices[queue->cursor_index].length)
        queue->cursor_offset += slices[queue->cursor_index++].length;
    struct slice rest = slices[queue->cursor_index];
    slice_advance(&rest, offset - queue->cursor_offset);
    return rest;
}

struct rte_mbuf *send_queue_frame(struct send_queue *queue, struct stack *stack, uint32_t offset,
                                  uint32_t length)
{
    require(offset + length <= send_queue_length(queue));
    struct rte_mbuf *frame = rte_pktmbuf_alloc(stack->options.pool);
    struct rte_mbuf *last = frame;
    while (last && length > 0) {
        struct slice piece = seek(queue, offset);
        piece.length = least(piece.length, length);
        offset += piece.length;
        length -= piece.length;
        last = append(stack, frame, last, &piece, length == 0);
    }
    if (last)
        return frame;
    rte_pktmbuf_free(frame);
    return NULL;
}

uint32_t send_queue_add(struct send_queue *queue, const struct slice *slice)
{
    struct slice part = *slice;
    part.length = least(part.length, SEND_QUEUE_BYTES - send_queue_length(queue));
    if (slice->length >= SEND_QUEUE_REFER_FROM_BYTES)
        output_add_slice(&queue->bytes, &part);
    else if (part.length > 0)
        memcpy(output_extend(&queue->bytes, part.length), part.data, part.length);
    return part.length;
}

void send_queue_acknowledge(struct send_queue *queue, uint32_t count)
{
    int before;
    int after;
    output_slices(&queue->bytes, &before);
    output_consume(&queue->bytes, count);
    output_slices(&queue->bytes, &after);
    if (count < queue->cursor_offset) {
        queue->cursor_index -= before - after;
        queue->cursor_offset -= count;
    } else {
        queue->cursor_index = queue->cursor_offset = 0;
    }
}

void send_queue_release(struct send_queue *queue)
{
    output_release(&queue->bytes);
    *queue = (struct send_queue){};
}
