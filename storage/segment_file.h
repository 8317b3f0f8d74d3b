/* An open segment file: the descriptor and mapping that slices keep alive.
 *
 * It knows nothing of its log, which it may outlive. The last shared_release, on any thread, hands
 * the closing to an executor.
 */
#pragma once

#include "common/clock.h"
#include "common/error.h"
#include "common/job.h"
#include "common/slice.h"
#include "storage/disk.h"
#include "storage/segment_index.h"

/* Pages that have just been written, read or seen in the page cache are taken to be there for so
 * long. */
#define SEGMENT_TRUST_NS SECOND_NS

struct segment_file {
    int fd;
    uint32_t mapped_bytes;
    const uint8_t *mapping;
    struct segment_index index; /* of an archived segment */
    struct executor *closer;
    struct job closing;

    /* What the log's owner has seen in the page cache: a bit for each stretch, and the index. */
    uint64_t *resident;
    uint64_t resident_until_ns, index_resident_until_ns;

    /* Other cores write the count, so it keeps off the line that every append reads. */
    _Alignas(CACHE_LINE) struct shared shared;
};

/* `mapped_bytes` is all that the file can grow to. Blocks. */
struct segment_file *segment_file_open(const char *path, enum disk_opening opening,
                                       uint32_t mapped_bytes, struct executor *closer,
                                       struct error *error);

/* In the whole process, with those that only slices keep open. */
int segment_files_open(void);

/* Releases a reference on a thread that may block: the last closes the file there and then. */
void segment_file_release_now(struct segment_file *file);

/* Whether the bytes from `from` to `to`, of the `written` that the file has, can be read without
 * the disk. This and the next are for the log's owner, and do not block. */
bool segment_file_is_resident(struct segment_file *file, uint32_t from, uint32_t to,
                              uint32_t written, uint64_t now_ns);

/* Whether the index is in memory and, as far as is known, could be read. */
bool segment_file_index_is_usable(struct segment_file *file, uint64_t now_ns);
bool segment_file_index_has_fault(const struct segment_file *file);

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
