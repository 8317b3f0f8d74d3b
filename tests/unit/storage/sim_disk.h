/* A simulated disk: knows, for a tree of real files, what is durable and what only the page cache
 * has.
 *
 * disk_spy.c reports every change, whether storage/disk.c or SQLite makes it. It promises what
 * POSIX does and no more: a flush of a file covers its bytes and size but not its name, and a flush
 * of a folder covers that folder's entries alone. For tests with one thread.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "common/base.h"

enum { SIM_SECTOR_BYTES = 512 };

struct sim_disk;

/* A new, empty folder, in memory if the system has such a place. For g_free. */
char *sim_disk_scratch_folder(void);

/* Follows the tree under `root`, which it takes for durable as it is. */
struct sim_disk *sim_disk_new(const char *root);

/* Leaves the files. */
void sim_disk_free(struct sim_disk *disk);

/* Makes the folder `root` with what a crash at this moment would leave, and follows that too.
 *
 * Without `dice` it is a kill -9: all is there, and what was not durable still is not. With them it
 * is a power cut. Each sector holds any of its versions since the last flush, a file has any of its
 * sizes, a sector beyond the flushed size may hold rubbish, and each change to a folder is kept or
 * lost on its own, unless it builds on one that was lost. */
struct sim_disk *sim_disk_crash(const struct sim_disk *disk, const char *root, GRand *dice);

/* Whether the real files are as it thinks, which shows that no change has gone past it. */
bool sim_disk_matches(const struct sim_disk *disk, const char *root);

/* Removes a tree behind the back of any disk. */
void sim_disk_remove_tree(const char *root);

struct spared {
    uint64_t bytes; /* the end of the furthest write that has been flushed */
    bool entry;     /* in its folder */
};

/* What no power cut would take from a file that is followed. */
struct spared sim_disk_spared(const char *path);

/* For disk_spy.c, after each call. They ignore what no disk follows. */
bool sim_disk_is_in_use(void);
void sim_disk_note_write(int fd, const void *bytes, size_t length, uint64_t position);
void sim_disk_note_size(int fd, uint64_t size);
void sim_disk_note_mode(int fd, mode_t mode);
/* A name has come, gone or moved. Without `from` it is a new file, a new folder or a link. */
void sim_disk_note_name(const char *from, const char *to);
void sim_disk_note_flush(int fd);
void sim_disk_note_flush_of_all(int fd);
/* As in Linux, the writes stay in the cache, and no later flush brings them to the disk. */
void sim_disk_note_failed_flush(int fd);
/* The real file then loses such writes too. */
void sim_disk_note_eviction(int fd);
