/* An open segment file: the descriptor and mapping that slices keep alive.
 *
 * It knows nothing of its log, which it may outlive. The last shared_release, on any thread, hands
 * the closing to an executor.
 */
#pragma once

#include "common/error.h"
#include "common/job.h"
#include "common/slice.h"
#include "storage/disk.h"
#include "storage/segment_index.h"

struct segment_file {
    int fd;
    uint32_t mapped_bytes;
    const uint8_t *mapping;
    struct segment_index index; /* of an archived segment */
    struct executor *closer;
    struct job closing;
    /* Other cores write the count, so it keeps off the line that every append reads. */
    _Alignas(CACHE_LINE) struct shared shared;
};

/* `mapped_bytes` is all that the file can grow to. Blocks. */
struct segment_file *segment_file_open(const char *path, enum disk_opening opening,
                                       uint32_t mapped_bytes, struct executor *closer,
                                       struct error *error);

/* Releases a reference on a thread that may block: the last closes the file there and then. */
void segment_file_release_now(struct segment_file *file);

/* Takes a reference for the slice. */
static inline struct slice segment_file_slice(struct segment_file *file, uint32_t position,
                                              uint32_t length)
{
    return slice_retain((struct slice){.owner = &file->shared,
                                       .data = file->mapping + position,
                                       .length = length,
                                       .fd = file->fd,
                                       .position = position});
}
