/* An open segment file. */
#include "storage/segment_file.h"

#include "common/memory.h"
#include "storage/mapping_guard.h"

enum { STRETCH_BYTES = 256 * KIB, STRETCHES_IN_A_WORD = 64 };

static atomic_int open_count;

int segment_files_open(void)
{
    return open_count;
}

static void close_file(struct job *job)
{
    struct segment_file *file = container_of(job, struct segment_file, closing);
    segment_index_release(&file->index);
    disk_unmap(file->mapping, file->mapped_bytes);
    disk_close(file->fd);
    open_count--;
    free(file->resident);
    free(file);
}

static void close_later(struct shared *shared)
{
    struct segment_file *file = container_of(shared, struct segment_file, shared);
    job_submit(file->closer, &file->closing);
}

struct segment_file *segment_file_open(const char *path, enum disk_opening opening,
                                       uint32_t mapped_bytes, struct executor *closer,
                                       struct error *error)
{
    int fd = disk_open(path, opening);
    if (fd < 0) {
        error_from_errno(error, "cannot open %s", path);
        return NULL;
    }
    const uint8_t *mapping = disk_map(fd, mapped_bytes);
    if (!mapping) {
        error_from_errno(error, "cannot map %s (see vm.max_map_count and ulimit -v)", path);
        disk_close(fd);
        return NULL;
    }
    disk_read_only_as_asked(fd);
    open_count++;
    struct segment_file *file = memory_isolated(sizeof *file);
    file->fd = fd;
    file->mapped_bytes = mapped_bytes;
    file->mapping = mapping;
    file->closer = closer;
    file->closing.run = close_file;
    shared_init(&file->shared, close_later);
    return file;
}

void segment_file_release_now(struct segment_file *file)
{
    if (atomic_fetch_sub_explicit(&file->shared.references, 1, memory_order_acq_rel) == 1)
        close_file(&file->closing);
}

static void forget_stretches(struct segment_file *file, uint64_t now_ns)
{
    free(file->resident);
    file->resident = memory_zeroed(file->mapped_bytes / STRETCH_BYTES / STRETCHES_IN_A_WORD + 1,
                                   sizeof *file->resident);
    file->resident_until_ns = now_ns + SEGMENT_TRUST_NS;
}

/* What is written to it later is in the page cache too. */
static bool stretch_is_resident(struct segment_file *file, uint32_t stretch, uint32_t written)
{
    uint64_t *word = &file->resident[stretch / STRETCHES_IN_A_WORD];
    uint64_t bit = UINT64_C(1) << stretch % STRETCHES_IN_A_WORD;
    uint32_t start = stretch * STRETCH_BYTES;
    if (!(*word & bit) &&
        disk_is_resident(file->mapping + start, least(written - start, (uint32_t)STRETCH_BYTES)))
        *word |= bit;
    return *word & bit;
}

bool segment_file_is_resident(struct segment_file *file, uint32_t from, uint32_t to,
                              uint32_t written, uint64_t now_ns)
{
    if (now_ns >= file->resident_until_ns)
        forget_stretches(file, now_ns);
    while (from < to) {
        uint32_t stretch = from / STRETCH_BYTES;
        uint32_t end = least((stretch + 1) * STRETCH_BYTES, to);
        if (!stretch_is_resident(file, stretch, written) &&
            !disk_is_resident(file->mapping + from, end - from))
            return false;
        from = end;
    }
    return true;
}

static bool index_is_mapped(const struct segment_file *file)
{
    return file->index.entries && file->index.capacity == 0;
}

bool segment_file_index_has_fault(const struct segment_file *file)
{
    return index_is_mapped(file) && mapping_has_fault(file->index.entries);
}

bool segment_file_index_is_usable(struct segment_file *file, uint64_t now_ns)
{
    if (segment_file_index_has_fault(file))
        return false;
    if (now_ns < file->index_resident_until_ns || !index_is_mapped(file))
        return true;
    /* Before its first use, opening the file has just read it. */
    if (file->index_resident_until_ns > 0 &&
        !disk_is_resident(file->index.entries,
                          (size_t)file->index.count * SEGMENT_INDEX_ENTRY_BYTES))
        return false;
    file->index_resident_until_ns = now_ns + SEGMENT_TRUST_NS;
    return true;
}
