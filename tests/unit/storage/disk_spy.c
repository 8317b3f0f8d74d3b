/* Replaces a few calls of the C library in the test programs that use it. */
#include "tests/unit/storage/disk_spy.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct watched_file {
    uint64_t written_bytes;
    struct spared spared;
};

struct disk_spy disk_spy = {.max_file_bytes = UINT64_MAX};
static GHashTable *files_by_inode;

void disk_spy_reset(void)
{
    disk_spy = (struct disk_spy){.max_file_bytes = UINT64_MAX};
    if (files_by_inode)
        g_hash_table_unref(files_by_inode);
    files_by_inode = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static struct watched_file *watch(const struct stat *status)
{
    void *key = GSIZE_TO_POINTER(status->st_ino);
    struct watched_file *file = g_hash_table_lookup(files_by_inode, key);
    if (!file) {
        file = g_new(struct watched_file, 1);
        *file = (struct watched_file){status->st_size, {status->st_size, true}};
        g_hash_table_insert(files_by_inode, key, file);
    }
    return file;
}

static struct watched_file *watch_open(int fd)
{
    struct stat status;
    require(fstat(fd, &status) == 0);
    return watch(&status);
}

struct spared disk_spy_spared(const char *path)
{
    struct stat status;
    require(stat(path, &status) == 0);
    return watch(&status)->spared;
}

static int fail_with(int number)
{
    errno = number;
    return -1;
}

static void announce_change(void)
{
    if (disk_spy.before_change)
        disk_spy.before_change();
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */

ssize_t pread(int fd, void *into, size_t length, off_t position)
{
    disk_spy.reads++;
    if (disk_spy.read_failure)
        return fail_with(disk_spy.read_failure);
    return syscall(SYS_pread64, fd, into, length, position);
}

ssize_t pwritev(int fd, const struct iovec *pieces, int count, off_t position)
{
    announce_change();
    disk_spy.writes++;
    if (disk_spy.write_failure)
        return fail_with(disk_spy.write_failure);
    ssize_t written = disk_spy.max_write_bytes
                          ? pwrite(fd, pieces->iov_base,
                                   least(pieces->iov_len, disk_spy.max_write_bytes), position)
                          : syscall(SYS_pwritev, fd, pieces, count, position, 0);
    disk_spy.written_bytes += greatest(written, 0);
    if (files_by_inode && written > 0) {
        struct watched_file *file = watch_open(fd);
        file->written_bytes = position + written;
        file->spared.bytes = least(file->spared.bytes, (uint64_t)position);
    }
    return written;
}

int posix_fallocate(int fd, off_t from, off_t length)
{
    disk_spy.allocations++;
    if ((uint64_t)(from + length) > disk_spy.max_file_bytes)
        return ENOSPC;
    if (files_by_inode) {
        struct watched_file *file = watch_open(fd);
        if (from == 0)
            *file = (struct watched_file){0};
    }
    return fallocate(fd, 0, from, length) < 0 ? errno : 0;
}

int fdatasync(int fd)
{
    announce_change();
    disk_spy.file_flushes++;
    if (disk_spy.flush_failure)
        return fail_with(disk_spy.flush_failure);
    if (!files_by_inode)
        return (int)syscall(SYS_fdatasync, fd);
    struct watched_file *file = watch_open(fd);
    file->spared.bytes = file->written_bytes;
    return 0;
}

/* The logs call it on folders alone. */
int fsync(int fd)
{
    announce_change();
    disk_spy.folder_flushes++;
    if (disk_spy.folder_flush_failure)
        return fail_with(disk_spy.folder_flush_failure);
    if (disk_spy.after_folder_flush)
        disk_spy.after_folder_flush();
    if (!files_by_inode)
        return (int)syscall(SYS_fsync, fd);
    GHashTableIter iterator;
    void *file;
    for (g_hash_table_iter_init(&iterator, files_by_inode);
         g_hash_table_iter_next(&iterator, NULL, &file);)
        ((struct watched_file *)file)->spared.entry = true;
    return 0;
}

int rename(const char *from, const char *to)
{
    announce_change();
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path)
{
    announce_change();
    return unlinkat(AT_FDCWD, path, 0);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
