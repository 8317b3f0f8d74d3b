/* Every file-system call that the logs make. */
#include "storage/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "storage/mapping_guard.h"

enum { FILE_MODE = 0666, FOLDER_MODE = 0777 };

struct disk_path disk_path(const char *folder, const char *name)
{
    struct disk_path path;
    int length = snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    require(length < (int)sizeof path.text);
    return path;
}

bool disk_is_shortage(int number)
{
    return number == ENOSPC || number == EDQUOT || number == EFBIG || number == EMFILE ||
           number == ENFILE || number == ENOMEM;
}

int disk_make_folder(const char *path)
{
    return mkdir(path, FOLDER_MODE);
}

int disk_list(const char *folder, void (*visit)(const char *name, void *context), void *context)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return -1;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry)
            break;
        visit(entry->d_name, context);
    }
    int failure = errno;
    closedir(listing);
    errno = failure;
    return failure ? -1 : 0;
}

int disk_flush_folder(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    int result = fsync(fd);
    disk_close(fd);
    return result;
}

int64_t disk_size(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0 ? -1 : status.st_size;
}

int disk_truncate(const char *path, uint64_t size)
{
    return truncate(path, (off_t)size);
}

int disk_remove(const char *path)
{
    return unlink(path);
}

int disk_rename(const char *from, const char *to)
{
    return rename(from, to);
}

int disk_link(const char *from, const char *to)
{
    return link(from, to);
}

int disk_open(const char *path, enum disk_opening opening)
{
    static const int flags[] = {[DISK_OR_CREATE] = O_CREAT, [DISK_EMPTIED] = O_CREAT | O_TRUNC};
    /* Otherwise each read that follows a write changes the inode. Only the owner may ask. */
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOATIME | flags[opening], FILE_MODE);
    return fd < 0 && errno == EPERM ? open(path, O_RDWR | O_CLOEXEC | flags[opening], FILE_MODE)
                                    : fd;
}

void disk_bypass_cache(int fd)
{
    if (fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_DIRECT) == 0)
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}

uint64_t disk_capacity(int fd)
{
    struct statvfs disk;
    return fstatvfs(fd, &disk) < 0 ? 0 : disk.f_blocks * disk.f_frsize;
}

void disk_close(int fd)
{
    int number = errno;
    close(fd);
    errno = number;
}

enum { RESERVE_BYTES = 64 * MIB, RESERVE_DIVISOR = 16 };

int disk_allocate(int fd, uint64_t from, uint64_t to, bool urgent)
{
    do
        errno = posix_fallocate(fd, (off_t)from, (off_t)(to - from));
    while (errno == EINTR);
    /* Checked afterwards, so that two allocations cannot each count on the same room. */
    struct statvfs disk;
    if (errno || fstatvfs(fd, &disk) < 0)
        return -1;
    uint64_t reserve_bytes =
        least(disk.f_blocks * disk.f_frsize / RESERVE_DIVISOR, (uint64_t)RESERVE_BYTES);
    errno = disk.f_bavail * disk.f_frsize < reserve_bytes / (urgent ? 2 : 1) ? ENOSPC : 0;
    return errno ? -1 : 0;
}

int disk_read(int fd, void *into, size_t length, uint64_t position)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = pread(fd, (uint8_t *)into + done, length - done, (off_t)(position + done));
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return -1;
        done += count;
    }
    return 0;
}

int disk_write(int fd, const void *bytes, size_t length, uint64_t position)
{
    struct iovec piece = {.iov_base = (void *)bytes, .iov_len = length};
    return disk_write_many(fd, &piece, 1, position);
}

int disk_write_many(int fd, struct iovec *pieces, size_t count, uint64_t position)
{
    while (count > 0) {
        ssize_t written = pwritev(fd, pieces, (int)least(count, (size_t)IOV_MAX), (off_t)position);
        if (written < 0)
            return -1;
        position += written;
        for (; count > 0 && (size_t)written >= pieces->iov_len; pieces++, count--)
            written -= (ssize_t)pieces->iov_len;
        if (count > 0) {
            pieces->iov_base = (uint8_t *)pieces->iov_base + written;
            pieces->iov_len -= written;
        }
    }
    return 0;
}

int disk_flush(int fd)
{
    if (fdatasync(fd) == 0)
        return 0;
    /* Linux marks the pages that it could not write as clean. Left in the cache, they would pass
     * for data on disk at the next start. Those that are mapped now cannot go yet, so the file gets
     * the sticky bit, which takes no room and means nothing else. */
    int failure = errno;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    struct stat status;
    if (fstat(fd, &status) == 0)
        fchmod(fd, status.st_mode | S_ISVTX);
    errno = failure;
    return -1;
}

void disk_forget_unwritten(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !(status.st_mode & S_ISVTX))
        return;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    fchmod(fd, status.st_mode & ~S_ISVTX);
}

int disk_flush_all(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    int result = syncfs(fd);
    disk_close(fd);
    return result;
}

int disk_flush_folder_of(const char *path, int fd)
{
    if (disk_flush_folder(path) == 0)
        return 0;
    return errno == EMFILE || errno == ENFILE ? syncfs(fd) : -1;
}

void disk_start_writeback(int fd, uint64_t position, uint64_t length)
{
    sync_file_range(fd, (off_t)position, (off_t)length, SYNC_FILE_RANGE_WRITE);
}

int64_t disk_skip_holes(int fd, uint64_t from)
{
    return lseek(fd, (off_t)from, SEEK_DATA);
}

void disk_read_only_as_asked(int fd)
{
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
}

void disk_start_reading(int fd, uint64_t position, uint64_t length)
{
    /* The kernel cuts a longer request short, to what suits the device. */
    constexpr uint64_t step = 256 * KIB;
    for (uint64_t done = 0; done < length; done += step)
        posix_fadvise(fd, (off_t)(position + done), (off_t)least(step, length - done),
                      POSIX_FADV_WILLNEED);
}

bool disk_is_resident(const uint8_t *bytes, size_t length)
{
    unsigned char pages[512];
    size_t page_bytes = getpagesize();
    const uint8_t *end = bytes + length;
    for (bytes -= (uintptr_t)bytes % page_bytes; bytes < end; bytes += sizeof pages * page_bytes) {
        size_t span = least((size_t)(end - bytes), sizeof pages * page_bytes);
        if (mincore((void *)bytes, span, pages) < 0)
            return false;
        for (size_t page = 0; page * page_bytes < span; page++)
            if (!(pages[page] & 1))
                return false;
    }
    return true;
}

const uint8_t *disk_map(int fd, size_t length)
{
    void *mapping = mmap(NULL, length, PROT_READ, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    if (mapping_guard_add(mapping, length))
        return mapping;
    munmap(mapping, length);
    errno = ENOMEM;
    return NULL;
}

void disk_unmap(const uint8_t *mapping, size_t length)
{
    mapping_guard_remove(mapping);
    munmap((void *)mapping, length);
}
