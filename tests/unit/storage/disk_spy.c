/* Replaces a few calls of the C library in the test programs that use it. */
#include "tests/unit/storage/disk_spy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct disk_spy disk_spy = {.max_file_bytes = UINT64_MAX};
static bool only_notes_flushes;

void disk_spy_reset(void)
{
    disk_spy = (struct disk_spy){.max_file_bytes = UINT64_MAX};
    only_notes_flushes = true;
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

static int noting_name(int result, const char *from, const char *to)
{
    if (result == 0)
        sim_disk_note_name(from, to);
    return result;
}

static int noting_size(int result, int fd)
{
    struct stat status;
    if (result == 0 && sim_disk_is_in_use() && fstat(fd, &status) == 0)
        sim_disk_note_size(fd, status.st_size);
    return result;
}

static int judge_flush(int fd, bool is_folder)
{
    if (!disk_spy.judge_flush)
        return is_folder ? disk_spy.folder_flush_failure : disk_spy.flush_failure;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    return disk_spy.judge_flush(path, is_folder);
}

static int flush(int fd, long system_call)
{
    announce_change();
    struct stat status;
    bool is_folder = fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
    ++*(is_folder ? &disk_spy.folder_flushes : &disk_spy.file_flushes);
    int verdict = judge_flush(fd, is_folder);
    if (verdict > 0) {
        sim_disk_note_failed_flush(fd);
        return fail_with(verdict);
    }
    if (verdict != DISK_SPY_PRETEND)
        sim_disk_note_flush(fd);
    return only_notes_flushes ? 0 : (int)syscall(system_call, fd);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    bool is_new = flags & O_CREAT && sim_disk_is_in_use() && access(path, F_OK) < 0;
    if (is_new || flags & O_TRUNC)
        announce_change();
    int fd = openat(AT_FDCWD, path, flags, mode);
    if (fd >= 0 && is_new)
        sim_disk_note_name(NULL, path);
    if (fd >= 0 && flags & O_TRUNC)
        sim_disk_note_size(fd, 0);
    return fd;
}

ssize_t pread(int fd, void *into, size_t length, off_t position)
{
    disk_spy.reads++;
    if (disk_spy.read_failure)
        return fail_with(disk_spy.read_failure);
    struct stat status;
    if (disk_spy.bad_file && fstat(fd, &status) == 0 && status.st_ino == disk_spy.bad_file &&
        position <= disk_spy.bad_position && disk_spy.bad_position < position + (off_t)length)
        return fail_with(EIO);
    return syscall(SYS_pread64, fd, into, length, position);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t position)
{
    announce_change();
    ssize_t written = syscall(SYS_pwrite64, fd, bytes, length, position);
    if (written > 0)
        sim_disk_note_write(fd, bytes, written, position);
    return written;
}

ssize_t pwritev(int fd, const struct iovec *pieces, int count, off_t position)
{
    announce_change();
    disk_spy.writes++;
    if (disk_spy.write_failure)
        return fail_with(disk_spy.write_failure);
    ssize_t written = disk_spy.max_write_bytes
                          ? syscall(SYS_pwrite64, fd, pieces->iov_base,
                                    least(pieces->iov_len, disk_spy.max_write_bytes), position)
                          : syscall(SYS_pwritev, fd, pieces, count, position, 0);
    disk_spy.written_bytes += greatest(written, 0);
    for (ssize_t done = 0; done < written; done += (ssize_t)pieces++->iov_len)
        sim_disk_note_write(fd, pieces->iov_base, least(pieces->iov_len, (size_t)(written - done)),
                            position + done);
    return written;
}

int posix_fallocate(int fd, off_t from, off_t length)
{
    announce_change();
    disk_spy.allocations++;
    if ((uint64_t)(from + length) > disk_spy.max_file_bytes)
        return ENOSPC;
    return noting_size(fallocate(fd, 0, from, length), fd) < 0 ? errno : 0;
}

int ftruncate(int fd, off_t size)
{
    announce_change();
    return noting_size((int)syscall(SYS_ftruncate, fd, size), fd);
}

int truncate(const char *path, off_t size)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    int failure = ftruncate(fd, size) < 0 ? errno : 0;
    close(fd);
    return failure ? fail_with(failure) : 0;
}

int posix_fadvise(int fd, off_t from, off_t length, int advice)
{
    if (advice == POSIX_FADV_DONTNEED && !disk_spy.pages_are_pinned)
        sim_disk_note_eviction(fd);
    return syscall(SYS_fadvise64, fd, from, length, advice) < 0 ? errno : 0;
}

int fchmod(int fd, mode_t mode)
{
    sim_disk_note_mode(fd, mode);
    return (int)syscall(SYS_fchmod, fd, mode);
}

int fdatasync(int fd)
{
    return flush(fd, SYS_fdatasync);
}

int fsync(int fd)
{
    return flush(fd, SYS_fsync);
}

int syncfs(int fd)
{
    announce_change();
    sim_disk_note_flush_of_all(fd);
    return only_notes_flushes ? 0 : (int)syscall(SYS_syncfs, fd);
}

int mkdir(const char *path, mode_t mode)
{
    announce_change();
    return noting_name(mkdirat(AT_FDCWD, path, mode), NULL, path);
}

int link(const char *from, const char *to)
{
    announce_change();
    return noting_name(linkat(AT_FDCWD, from, AT_FDCWD, to, 0), NULL, to);
}

int rename(const char *from, const char *to)
{
    announce_change();
    return noting_name(renameat(AT_FDCWD, from, AT_FDCWD, to), from, to);
}

int unlink(const char *path)
{
    announce_change();
    return noting_name(unlinkat(AT_FDCWD, path, 0), path, NULL);
}

int rmdir(const char *path)
{
    announce_change();
    return noting_name(unlinkat(AT_FDCWD, path, AT_REMOVEDIR), path, NULL);
}

/* SQLite calls them by these names. */
int open64(const char *path, int flags, ...) __attribute__((alias("open")));
ssize_t pwrite64(int fd, const void *bytes, size_t length, off64_t position)
    __attribute__((alias("pwrite")));
int ftruncate64(int fd, off64_t size) __attribute__((alias("ftruncate")));

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
