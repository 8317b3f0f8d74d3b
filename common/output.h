/* Bytes waiting to be sent: a queue of slices. Small writes gather in blocks, and records join it
 * by reference.
 *
 * One thread uses it at a time. Zeroed, it is empty and ready.
 */
#pragma once

#include "common/slice.h"

struct output {
    struct slice *slices;
    uint32_t first, end, capacity; /* slices[first..end) are queued */
    uint64_t length;               /* of those slices */
    uint64_t file_length;          /* of those that are in files */
    struct output_block *block;    /* being filled */
    uint8_t *queued_to;            /* bytes from here to `cursor` are written but in no slice */
    uint8_t *cursor;
    size_t room;
};

void output_start_block(struct output *output, size_t size);

/* Adds `size` contiguous bytes, at least one, for the caller to fill. They never move, so a length
 * can be filled in later, at any time before output_slices. */
static inline uint8_t *output_extend(struct output *output, size_t size)
{
    if (size > output->room)
        output_start_block(output, size);
    uint8_t *bytes = output->cursor;
    output->cursor += size;
    output->room -= size;
    return bytes;
}

/* Adds bytes by reference, taking a reference of its own. */
void output_add_slice(struct output *output, const struct slice *slice);

/* Moves everything in `from` to the end of `output`, and releases `from`. */
void output_move(struct output *output, struct output *from);

static inline uint64_t output_length(const struct output *output)
{
    return output->length + ((uintptr_t)output->cursor - (uintptr_t)output->queued_to);
}

/* The memory that it takes for what waits. */
static inline size_t output_memory_bytes(const struct output *output)
{
    return output_length(output) - output->file_length +
           (output->end - output->first) * sizeof(struct slice);
}

/* What waits, in order; none is empty. Valid until the next call that changes the output. */
const struct slice *output_slices(struct output *output, int *count);

/* Copies all that waits, and returns `into`. */
void *output_copy(struct output *output, void *into);

/* Drops `count` bytes from the front of what output_slices gave. */
void output_consume(struct output *output, uint64_t count);

/* Drops everything, and leaves the output empty and ready. */
void output_release(struct output *output);
