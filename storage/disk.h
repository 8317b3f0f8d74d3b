/* Every file-system call that the logs make, and nothing else.
 *
 * Any thread may call these, and all may block. Those that return a number fail with -1 and errno.
 */
#pragma once

#include <limits.h>
#include <sys/uio.h>

#include "common/base.h"

struct disk_path {
    char text[PATH_MAX];
};

/* The two must fit together. */
struct disk_path disk_path(const char *folder, const char *name);

/* Whether an errno is a want of space or descriptors, which may pass, rather than a fault. */
bool disk_is_shortage(int number);

int disk_make_folder(const char *path);
int disk_list(const char *folder, void (*visit)(const char *name, void *context), void *context);

/* Makes the folder's entries durable. */
int disk_flush_folder(const char *path);

int64_t disk_size(const char *path);
int disk_truncate(const char *path, uint64_t size);
int disk_remove(const char *path);
int disk_rename(const char *from, const char *to);

/* Gives a file a second name, unless that is taken (EEXIST). */
int disk_link(const char *from, const char *to);

enum disk_opening { DISK_EXISTING, DISK_OR_CREATE, DISK_EMPTIED };

/* For reading and writing. */
int disk_open(const char *path, enum disk_opening opening);

/* Has writes go straight to the device, if the file system can do that. Their memory, positions and
 * lengths must be multiples of 4 KiB from then on. They still need a flush. */
void disk_bypass_cache(int fd);

/* The size of the file's file system, or 0. */
uint64_t disk_capacity(int fd);

/* Leaves errno as it was. */
void disk_close(int fd);

/* Reserves the blocks from `from` to `to`, which read as zeros, and grows the file to hold them.
 * Taking the end of the disk, which deletions and starts need for metadata, is ENOSPC too; what
 * is urgent may take half of that. After a failure the caller truncates the file again. */
int disk_allocate(int fd, uint64_t from, uint64_t to, bool urgent);

/* All of `length`; ENODATA when the file ends first. */
int disk_read(int fd, void *into, size_t length, uint64_t position);

/* Both write everything or fail. disk_write_many uses up its `pieces`. */
int disk_write(int fd, const void *bytes, size_t length, uint64_t position);
int disk_write_many(int fd, struct iovec *pieces, size_t count, uint64_t position);

/* Makes the file's bytes and size durable. */
int disk_flush(int fd);

/* Before a start reads a file: drops what a failed flush has left in the page cache alone. */
void disk_forget_unwritten(int fd);

/* Flushes the whole file system that `path` is on. */
int disk_flush_all(const char *path);

/* Makes the folder's entries durable, also when there is no descriptor to spare. `fd` is one of its
 * files. */
int disk_flush_folder_of(const char *path, int fd);

/* Starts to write a part of the file out, so that a later flush has little to do. */
void disk_start_writeback(int fd, uint64_t position, uint64_t length);

/* The first position from `from` on that is not in a hole; ENXIO when there is none. */
int64_t disk_skip_holes(int fd, uint64_t from);

/* Turns the kernel's read-ahead off for this descriptor, and asks for a part of the file in its
 * place without waiting for it. */
void disk_read_only_as_asked(int fd);
void disk_start_reading(int fd, uint64_t position, uint64_t length);

/* Whether this part of a mapping is all in the page cache. It does not block. */
bool disk_is_resident(const uint8_t *bytes, size_t length);

/* Read-only and shared, and may reach beyond the file's end. NULL and errno on failure. It is under
 * storage/mapping_guard.h. */
const uint8_t *disk_map(int fd, size_t length);
void disk_unmap(const uint8_t *mapping, size_t length);
