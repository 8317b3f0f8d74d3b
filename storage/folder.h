/* The data folder: its format version, ids and lock, and the partition folders in it.
 *
 * Calls block, except folder_partition_path. Once it is committed, any thread may make them.
 *
 * A first start is folder_open, which says `is_new`; the embedded store, made by the
 * caller; and folder_commit. One that is cut short is redone: the next folder_open removes the
 * files that it left, and says `is_new` again.
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/uuid.h"

/* The embedded store. Its helper files have names that start the same. */
#define FOLDER_STORE_NAME "metadata.db"

struct folder {
    char *path; /* absolute */
    bool is_new;
    struct uuid id;
    struct uuid cluster_id; /* random in a new folder; the caller may replace it before commit */
    int32_t node_id;
    int lock_fd;
};

/* Locks the folder, making it if it is missing or empty. A refusal touches nothing. */
struct folder *folder_open(const char *path, int32_t node_id, struct error *error);

/* Ends a first start: flushes the entries that the caller made, and then records the ids. */
int folder_commit(struct folder *folder, struct error *error);

/* Lets go of the lock. */
void folder_close(struct folder *folder);

/* "<folder>/<topic>-<partition>", which the caller frees. */
char *folder_partition_path(const struct folder *folder, const char *topic, int32_t partition);

struct folder_partition {
    const char *topic;
    int32_t partition;
};

/* The entries named like partition folders, by topic and then number. They live in `arena`. */
int folder_list_partitions(const struct folder *folder, struct arena *arena,
                           struct folder_partition **partitions, int *count, struct error *error);

/* Removes one with its files, or what is left of it, if anything. Durable after folder_flush. */
int folder_remove_partition(const struct folder *folder, const char *topic, int32_t partition,
                            struct error *error);

/* Makes the folder's entries durable: the partition folders made and removed so far. */
int folder_flush(const struct folder *folder, struct error *error);
