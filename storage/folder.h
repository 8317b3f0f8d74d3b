/* A data folder: its format version, ids and lock, the partition folders in it, and its trash.
 *
 * Calls block, except folder_partition_path. Once it is committed, any thread may make them.
 *
 * One that folder_open finds `is_new` is taken into use by folder_begin; the embedded store, if the
 * caller makes it here; and folder_commit. If that is cut short, the folder is new again next time.
 */
#pragma once

#include <stdatomic.h>

#include "common/arena.h"
#include "common/error.h"
#include "common/uuid.h"

/* The embedded store. Its helper files have names that start the same. */
#define FOLDER_STORE_NAME "metadata.db"

struct folder {
    char *path; /* absolute */
    bool is_new;
    bool holds_store;           /* the caller sets it before the commit */
    struct uuid id, cluster_id; /* zero until it is begun */
    int32_t node_id;
    int lock_fd;
    struct journal *journal; /* the caller's, between its start and its stop */
    atomic_bool failed;      /* a flush has, so nobody knows which of its entries are durable */
};

/* The absolute path without links, as far as the folder and its parents exist. For g_free. */
char *folder_resolve(const char *path);

/* Makes any folder and its missing parents, durably and for their owner alone. */
int folder_make_missing(const char *path, struct error *error);

/* False when it has certainly never been committed. */
bool folder_has_identity(const char *path);

enum { FOLDER_ANY_NODE = -1 };

/* Locks the folder if it is there, and changes nothing. A missing or empty one is new. */
struct folder *folder_open(const char *path, int32_t node_id, struct error *error);

/* Makes a new folder if it is missing, and removes what an earlier beginning left in it. */
int folder_begin(struct folder *folder, struct uuid cluster_id, struct error *error);

/* Flushes the entries that the caller made, and then records the ids. It is no longer new. */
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

bool folder_partition_is_empty(const struct folder *folder, const char *topic, int32_t partition);

/* These two do nothing if there is no such partition folder, and are durable after folder_flush.
 * The first fails if there is anything in it. The second moves it to the trash, however large it
 * is, or on a disk too full for that removes it there and then. */
int folder_remove_empty_partition(const struct folder *folder, const char *topic, int32_t partition,
                                  struct error *error);
int folder_discard_partition(const struct folder *folder, const char *topic, int32_t partition,
                             struct error *error);

/* Removes what is in the trash, which may take long. One thread at a time. */
int folder_empty_trash(const struct folder *folder, struct error *error);

/* Makes the folder's entries durable: the partition folders made and removed so far. Once it
 * has `failed`, so does every later call. */
int folder_flush(struct folder *folder, struct error *error);
