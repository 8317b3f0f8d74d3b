#include "dataplane/frames.h"

#include "common/bytes.h"
#include "common/memory.h"

enum {
    SIZE_BYTES = 4,
    SMALLEST_BLOCK = KIB,
    LARGEST_FREE_BLOCK = 16 * KIB, /* needs no budget */
    LARGEST_SHARED_BLOCK = 256 * KIB,
    /* From this size a frame gets a block to itself, and little is read beyond it, since whatever
     * is read of the next frame has to be moved. */
    LARGE_FRAME = 64 * KIB,
    READ_BEYOND_FRAME = 64,
};

struct frame_block {
    struct budget *budget; /* NULL for a free block */
    uint32_t references;
    uint32_t capacity;
    uint8_t bytes[];
};

static void block_release(struct frame_block *block)
{
    if (!block || --block->references > 0)
        return;
    if (block->budget)
        budget_return(block->budget, sizeof *block + block->capacity);
    free(block);
}

void frames_init(struct frames *frames, struct budget *budget, struct task *reader,
                 uint32_t max_frame_bytes)
{
    *frames = (struct frames){.budget = budget,
                              .claim.task = reader,
                              .next_block_bytes = SMALLEST_BLOCK,
                              .max_frame_bytes = max_frame_bytes};
    list_init(&frames->claim.link);
}

static void drop_block(struct frames *frames)
{
    block_release(frames->block);
    frames->block = NULL;
    frames->start = frames->end = 0;
}

void frames_release(struct frames *frames)
{
    budget_withdraw(frames->budget, &frames->claim);
    drop_block(frames);
}

enum frame_state frames_peek(const struct frames *frames, struct frame *frame)
{
    uint32_t held = frames->end - frames->start;
    if (held < SIZE_BYTES)
        return FRAME_INCOMPLETE;
    uint8_t *size = frames->block->bytes + frames->start;
    *frame = (struct frame){frames->block, size + SIZE_BYTES, load_be32(size)};
    if (frame->length > frames->max_frame_bytes)
        return FRAME_BAD_SIZE;
    return held - SIZE_BYTES >= frame->length ? FRAME_READY : FRAME_INCOMPLETE;
}

void frames_take(struct frames *frames, const struct frame *frame)
{
    frames->start += SIZE_BYTES + frame->length;
    frames->block->references++;
}

void frame_release(struct frame *frame)
{
    block_release(frame->block);
    frame->block = NULL;
}

/* The size of a block for a frame of `needed` bytes, taken from the budget; 0 to wait for it. */
static size_t reserve(struct frames *frames, size_t needed)
{
    if (needed >= LARGE_FRAME)
        frames->next_block_bytes = SMALLEST_BLOCK;
    size_t minimum = sizeof(struct frame_block) + needed + READ_BEYOND_FRAME;
    size_t wanted = greatest(minimum, frames->next_block_bytes);
    if (wanted <= LARGEST_FREE_BLOCK)
        return wanted;
    if (budget_try(frames->budget, wanted))
        return wanted;
    if (minimum <= LARGEST_FREE_BLOCK)
        return LARGEST_FREE_BLOCK;
    return budget_claim(frames->budget, &frames->claim, minimum) ? minimum : 0;
}

/* Makes sure that the block can hold all of the incomplete frame. */
static bool make_room(struct frames *frames)
{
    struct frame_block *old = frames->block;
    uint32_t held = frames->end - frames->start;
    size_t needed = SIZE_BYTES;
    if (held >= SIZE_BYTES)
        needed += load_be32(old->bytes + frames->start);
    if (old && frames->start + needed <= old->capacity)
        return true;

    size_t size = reserve(frames, needed);
    /* Whoever waits must hold nothing that others wait for, so the start moves to a free block. */
    bool waits = size == 0;
    if (waits && !frames_budget_bytes(frames))
        return false;
    if (waits)
        size = sizeof *old + held;

    struct frame_block *block = memory_alloc(size);
    *block =
        (struct frame_block){.budget = size > LARGEST_FREE_BLOCK && !waits ? frames->budget : NULL,
                             .references = 1,
                             .capacity = size - sizeof *block};
    if (old)
        memcpy(block->bytes, old->bytes + frames->start, held);
    drop_block(frames);
    frames->block = block;
    frames->end = held;
    return !waits;
}

/* Blocks grow while reads fill them, and shrink when bursts leave them mostly empty. */
static void adapt(struct frames *frames, ssize_t count)
{
    uint32_t *size = &frames->next_block_bytes;
    if (count > 0) {
        frames->burst_bytes += count;
        if (frames->end == frames->block->capacity && *size < LARGEST_SHARED_BLOCK)
            *size *= 2;
    } else if (frames->burst_bytes > 0) {
        if (frames->burst_bytes < *size / 4 && *size > SMALLEST_BLOCK)
            *size /= 2;
        frames->burst_bytes = 0;
    }
}

ssize_t frames_fill(struct frames *frames, struct stream *stream)
{
    if (!make_room(frames))
        return 0;
    struct frame_block *block = frames->block;
    ssize_t count = stream_read(stream, block->bytes + frames->end, block->capacity - frames->end);
    frames->end += greatest(count, 0);
    adapt(frames, count);
    if (frames->start == frames->end)
        drop_block(frames);
    return count;
}

size_t frames_budget_bytes(const struct frames *frames)
{
    return frames->block && frames->block->budget ? frames->block->capacity : 0;
}

size_t frames_free_bytes(const struct frames *frames)
{
    return frames->block && !frames->block->budget ? frames->block->capacity : 0;
}

size_t frame_free_bytes(const struct frame *frame)
{
    return frame->block && !frame->block->budget ? frame->length : 0;
}
