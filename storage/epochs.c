/* Where each leader epoch of a log starts. */
#include "storage/epochs.h"

#include <string.h>

#include "common/memory.h"

bool epochs_begin(struct epochs *epochs, int32_t epoch, int64_t offset)
{
    for (; epochs->count > 0; epochs->count--) {
        struct epoch_start last = epochs->starts[epochs->count - 1];
        if (last.epoch == epoch && last.offset <= offset)
            return false;
        if (last.epoch < epoch && last.offset < offset)
            break;
    }
    epochs->starts = memory_resize(epochs->starts, epochs->count + 1, sizeof *epochs->starts);
    epochs->starts[epochs->count++] = (struct epoch_start){.epoch = epoch, .offset = offset};
    return true;
}

void epochs_trim(struct epochs *epochs, int64_t offset)
{
    if (epochs->count == 0)
        return;
    uint32_t first = 0;
    while (first + 1 < epochs->count && epochs->starts[first + 1].offset <= offset)
        first++;
    epochs->count -= first;
    memmove(epochs->starts, epochs->starts + first, epochs->count * sizeof *epochs->starts);
    epochs->starts[0].offset = greatest(epochs->starts[0].offset, offset);
}

int32_t epochs_at(const struct epochs *epochs, int64_t offset)
{
    for (uint32_t i = epochs->count; i > 0; i--)
        if (epochs->starts[i - 1].offset <= offset)
            return epochs->starts[i - 1].epoch;
    return -1;
}

struct epochs epochs_copy(const struct epochs *epochs)
{
    struct epochs copy = {memory_zeroed(epochs->count, sizeof *copy.starts), epochs->count};
    for (uint32_t i = 0; i < epochs->count; i++)
        copy.starts[i] = epochs->starts[i];
    return copy;
}

void epochs_release(struct epochs *epochs)
{
    free(epochs->starts);
    *epochs = (struct epochs){};
}
