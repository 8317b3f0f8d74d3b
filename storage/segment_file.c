/* An open segment file. */
#include "storage/segment_file.h"

#include "common/memory.h"

static void close_file(struct job *job)
{
    struct segment_file *file = container_of(job, struct segment_file, closing);
    segment_index_release(&file->index);
    disk_unmap(file->mapping, file->mapped_bytes);
    disk_close(file->fd);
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
