/* Cuts a connection's bytes into frames, each a 32-bit size and that many bytes.
 *
 * Frames stay where they were read, in blocks that they share. A large frame reserves its whole
 * size from the budget before it is read; a small one needs no budget, so it is never locked out.
 * Everything here stays on the connection's worker.
 */
#pragma once

#include "dataplane/budget.h"
#include "dataplane/net/stream.h"

struct frame {
    struct frame_block *block;
    uint8_t *bytes; /* after the size */
    uint32_t length;
};

struct frames {
    struct budget *budget;
    struct budget_claim claim;
    struct frame_block *block;
    uint32_t start, end; /* the bytes of `block` that are read and not yet taken */
    uint32_t next_block_bytes;
    uint32_t max_frame_bytes;
    uint64_t burst_bytes; /* read since the stream was last found empty */
};

/* `reader` is run when there is room for a frame that had to wait. */
void frames_init(struct frames *frames, struct budget *budget, struct task *reader,
                 uint32_t max_frame_bytes);
void frames_release(struct frames *frames);

enum frame_state { FRAME_INCOMPLETE, FRAME_READY, FRAME_BAD_SIZE };

/* Looks at the next frame. For a bad size, `length` alone is set. */
enum frame_state frames_peek(const struct frames *frames, struct frame *frame);

/* Moves past the frame just seen, which is the caller's until frame_release. */
void frames_take(struct frames *frames, const struct frame *frame);

/* Harmless when repeated. */
void frame_release(struct frame *frame);

/* Reads once, when the next frame is incomplete. Returns what stream_read does, and 0 too while it
 * waits for the budget. */
ssize_t frames_fill(struct frames *frames, struct stream *stream);

/* How much of the budget is held by bytes that are not yet taken. */
size_t frames_budget_bytes(const struct frames *frames);

/* The memory that they hold outside the budget. */
size_t frames_free_bytes(const struct frames *frames);

/* Likewise for a frame that has been taken, and perhaps released. */
size_t frame_free_bytes(const struct frame *frame);
