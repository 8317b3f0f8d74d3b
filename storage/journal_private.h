/* The insides of a journal, shared by the files that implement it.
 *
 *     journal.c             life cycle, members, failing
 *     journal_commit.c      writing frames to the ring
 *     journal_checkpoint.c  reclaiming the ring, and growing it
 *     journal_load.c        reading and checking what a stop or a crash left
 *     journal_replay.c      putting that back into segments
 *
 * The ring holds the frames from the tail to the head. Each is flushed before the next is written,
 * so a frame vouches for all before it. Only helpers take the locks, and in the order `writing`,
 * `tending`, a member's `flushing`, `state`.
 */
#pragma once

#include <glib.h>
#include <pthread.h>

#include "common/list.h"
#include "common/logger.h"
#include "storage/journal_member.h"

struct journal_member {
    struct shared shared;
    struct journal *journal;
    struct journal_key key;
    pthread_mutex_t flushing;
    atomic_int failure; /* an errno */

    /* Under the journal's `state`. */
    struct list link;
    int64_t acknowledged;
    uint64_t last_sequence;    /* of the last frame with bytes of it, or 0 */
    struct segment_file *file; /* which has such bytes, and has not been flushed since */
};

/* An entry that was found at the start. */
struct journal_piece {
    const uint8_t *bytes; /* in a mapping */
    int64_t segment_offset;
    uint32_t position, length;
};

/* All that was found for one log, of the latest generation that it has here. */
struct journal_backlog {
    struct journal_key key;
    int64_t acknowledged;
    GArray *pieces;
};

struct journal_mapping {
    const uint8_t *bytes;
    size_t length;
};

struct journal {
    struct shared shared; /* its opener, and `upkeep` */
    struct journal_options options;
    char *path;
    struct uuid id;     /* zero while there is no sound journal on disk */
    atomic_int failure; /* an errno */
    _Atomic(struct journal_commit *) announced;
    atomic_bool upkeep_planned;
    struct job upkeep;

    /* Until the start. */
    char *damage;
    GHashTable *backlogs;
    struct journal_mapping ring_mapping, kept_mapping;

    pthread_mutex_t writing;
    int ring_fd, witness_fd;
    uint8_t *buffer;
    uint32_t buffer_bytes;

    pthread_mutex_t tending;
    uint64_t tended_ns;
    struct log_limit complaints;
    bool closed;

    pthread_mutex_t state;
    struct journal_bounds bounds; /* changed under `tending` too */
    struct journal_place head;    /* changed under `writing` too */
    struct list members;
};

/* journal.c */

static inline struct disk_path journal_path(const struct journal *journal, const char *name)
{
    return disk_path(journal->path, name);
}

/* Memory that a file which bypasses the cache can be written from. */
uint8_t *journal_new_blocks(size_t bytes);

/* Nothing is written from now on. It takes errno for the cause. */
void journal_fail(struct journal *journal, const struct error *cause);

/* Flushes a member's file unless it has failed, and notes when it does. */
int journal_flush_file(struct journal_member *member, const struct segment_file *file);

/* journal_checkpoint.c */

/* Makes a part of the ring's file zeros, durably. */
int journal_write_zeros(int fd, uint32_t from, uint32_t to);

/* Records new bounds with every member's mark, and adopts them. The caller holds `tending`. */
int journal_save_checkpoint(struct journal *journal, struct journal_bounds bounds,
                            struct error *error);

/* Moves the tail up to where the head is now. The caller holds `tending`. */
int journal_reclaim(struct journal *journal, struct error *error);

/* After a checkpoint has failed: a want of space or descriptors passes, and anything else ends the
 * journal. */
void journal_note_setback(struct journal *journal, const struct error *cause);

/* Has the ring reclaimed or grown in the background, if it is half full. */
void journal_plan_upkeep(struct journal *journal, struct executor *executor);

/* journal_load.c */

/* Reads frames from one file. */
struct journal_reader {
    struct uuid id; /* zero: any */
    int fd;
    uint64_t end;
    int failure; /* the errno of a read */
    bool newer;  /* it has met a frame of another format */

    /* The last frame that was sound. */
    uint64_t position;
    struct journal_header header;
    uint8_t *body;
    size_t body_capacity;
};

/* Reads the ring's frame at `place` and moves that on; false when it is not there and sound. */
bool journal_read_next(struct journal_reader *reader, struct journal_place *place);

/* Sets the id, the bounds, the head and the backlogs. */
int journal_load(struct journal *journal, struct error *error);

void journal_release_backlogs(struct journal *journal);
