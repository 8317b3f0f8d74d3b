#include "common/output.h"

#include <string.h>

#include "common/memory.h"

enum { BLOCK_BYTES = 4 * KIB, FIRST_CAPACITY = 8 };

struct output_block {
    struct shared shared;
    uint8_t bytes[];
};

static void block_destroy(struct shared *shared)
{
    free(container_of(shared, struct output_block, shared));
}

/* Takes over the caller's reference. */
static void push(struct output *output, struct slice slice)
{
    if (output->end == output->capacity) {
        if (output->first > output->capacity / 2) {
            output->end -= output->first;
            memmove(output->slices, output->slices + output->first, output->end * sizeof slice);
            output->first = 0;
        } else {
            output->capacity = output->capacity ? 2 * output->capacity : FIRST_CAPACITY;
            output->slices = memory_resize(output->slices, output->capacity, sizeof slice);
        }
    }
    output->slices[output->end++] = slice;
    output->length += slice.length;
    output->file_length += slice.fd >= 0 ? slice.length : 0;
}

static void queue_written_bytes(struct output *output)
{
    if (output->cursor == output->queued_to)
        return;
    struct slice written = {.owner = &output->block->shared,
                            .data = output->queued_to,
                            .length = output->cursor - output->queued_to,
                            .fd = -1};
    output->queued_to = output->cursor;

    if (output->end > output->first) {
        struct slice *last = &output->slices[output->end - 1];
        if (last->owner == written.owner && last->data + last->length == written.data) {
            last->length += written.length;
            output->length += written.length;
            return;
        }
    }
    push(output, slice_retain(written));
}

void output_start_block(struct output *output, size_t size)
{
    queue_written_bytes(output);
    if (output->block)
        shared_release(&output->block->shared);
    output->room = greatest(size, BLOCK_BYTES - sizeof(struct output_block));
    output->block = memory_alloc(sizeof(struct output_block) + output->room);
    shared_init(&output->block->shared, block_destroy);
    output->cursor = output->queued_to = output->block->bytes;
}

void output_add_slice(struct output *output, const struct slice *slice)
{
    if (slice->length == 0)
        return;
    queue_written_bytes(output);
    push(output, slice_retain(*slice));
}

void output_move(struct output *output, struct output *from)
{
    queue_written_bytes(output);
    queue_written_bytes(from);
    while (from->first < from->end)
        push(output, from->slices[from->first++]);
    output_release(from);
}

const struct slice *output_slices(struct output *output, int *count)
{
    queue_written_bytes(output);
    *count = (int)(output->end - output->first);
    return *count ? output->slices + output->first : NULL;
}

void *output_copy(struct output *output, void *into)
{
    int count;
    const struct slice *slices = output_slices(output, &count);
    uint8_t *end = into;
    for (int i = 0; i < count; i++)
        end = mempcpy(end, slices[i].data, slices[i].length);
    return into;
}

void output_consume(struct output *output, uint64_t count)
{
    require(count <= output->length);
    output->length -= count;
    while (count > 0) {
        struct slice *slice = &output->slices[output->first];
        output->file_length -= slice->fd >= 0 ? least(count, slice->length) : 0;
        if (count < slice->length) {
            slice_advance(slice, count);
            return;
        }
        count -= slice->length;
        slice_release(slice);
        output->first++;
    }
    if (output->first == output->end)
        output->first = output->end = 0;
}

void output_release(struct output *output)
{
    while (output->first < output->end)
        slice_release(&output->slices[output->first++]);
    if (output->block)
        shared_release(&output->block->shared);
    free(output->slices);
    *output = (struct output){};
}
