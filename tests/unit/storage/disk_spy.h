/* Stands between the logs and the C library: counts reads, writes and flushes, fails them on
 * request, and knows what a power cut would spare. For tests with one thread. */
#pragma once

#include "common/base.h"

struct disk_spy {
    int reads, writes, allocations, file_flushes, folder_flushes;
    uint64_t written_bytes;
    /* An errno for each such call to fail with, or 0. */
    int read_failure, write_failure, flush_failure;
    uint64_t max_file_bytes; /* allocating beyond it is ENOSPC */
    size_t max_write_bytes;  /* when set, a write stops short after so many bytes */
    int folder_flush_failure;
    void (*before_change)(void); /* of a write, flush, rename or removal */
    void (*after_folder_flush)(void);
};

extern struct disk_spy disk_spy;

/* Starts afresh, taking every file that exists for durable. From then on flushes are only noted. */
void disk_spy_reset(void);

struct spared {
    uint64_t bytes; /* from the file's start */
    bool entry;     /* in its folder */
};

struct spared disk_spy_spared(const char *path);
