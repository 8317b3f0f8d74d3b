/* Stands between the logs and the C library: counts reads, writes and flushes, fails them on
 * request, and tells the simulated disk of every change. For tests with one thread. */
#pragma once

#include "tests/unit/storage/sim_disk.h"

struct disk_spy {
    int reads, writes, allocations, file_flushes, folder_flushes;
    uint64_t written_bytes;
    /* An errno for each such call to fail with, or 0. */
    int read_failure, write_failure, flush_failure;
    uint64_t max_file_bytes; /* allocating beyond it is ENOSPC */
    size_t max_write_bytes;  /* when set, a write stops short after so many bytes */
    int folder_flush_failure;
    ino_t bad_file; /* whose sector at `bad_position` cannot be read */
    off_t bad_position;
    bool pages_are_pinned;       /* as by a mapping or a socket: none can be evicted */
    void (*before_change)(void); /* of bytes, a size or a name, and before a flush */
    /* 0 to flush the file or folder, an errno to fail with, or DISK_SPY_PRETEND. */
    int (*judge_flush)(const char *path, bool is_folder);
};

enum { DISK_SPY_PRETEND = -1 };

extern struct disk_spy disk_spy;

/* Starts afresh. From then on flushes are only noted. */
void disk_spy_reset(void);
