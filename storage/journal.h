/* A data folder's journal: one flush of it makes small writes to many logs durable, and it knows
 * how far each log has been acknowledged as durable.
 *
 * A start goes through these steps, and a crash between or within them is harmless:
 *
 *     journal_open        for each data folder
 *     journal_replay      for each partition and each journal, since partitions can be moved
 *     log_recover         for each partition, with the offset that its replays gave
 *     log_join_journal    for each partition; later, for each that log_create makes
 *     journal_start       for each journal, before any log is attached
 *
 * At a stop the logs are closed first, and then the journals. All of these calls block. The journal
 * has no thread of its own: its work is done in jobs on the executors of its logs' hosts.
 */
#pragma once

#include "common/error.h"
#include "common/uuid.h"

/* A folder in the data folder, and the files in that. */
#define JOURNAL_NAME "journal"
#define JOURNAL_RING_NAME "ring"
#define JOURNAL_CHECKPOINT_NAME "checkpoint"
#define JOURNAL_WITNESS_NAME "flushed"
#define JOURNAL_KEPT_NAME "kept"

/* The ring is written in whole blocks, and is at least eight of them. */
enum { JOURNAL_BLOCK_BYTES = 4 * KIB };

struct journal;

/* Sizes and times that are left 0 get their defaults. */
struct journal_options {
    int number;    /* which of a host's `commits` executors serves it */
    bool expected; /* the folder has had partitions, so a missing journal is an error */
    /* For repairs: what is missing, damaged or unreadable is passed over, and journal_start then
     * makes a new journal. */
    bool salvage;
    uint32_t first_bytes;    /* the ring's size when it is new, and after a clean stop */
    uint32_t most_bytes;     /* what it may grow to under load */
    uint32_t growth_ms;      /* it grows when half of it fills in less than this */
    uint32_t in_place_bytes; /* a log with so much to make durable flushes its own files */
};

/* Whose an entry is. */
struct journal_key {
    struct uuid topic_id;
    int32_t partition;
    /* It rises whenever the log may have been cut, as it does with every start. */
    int32_t generation;
};

/* Reads and checks the journal of the data folder `folder`, and changes nothing. Damage to what was
 * flushed is an error that names file and position. */
struct journal *journal_open(const char *folder, const struct journal_options *options,
                             struct error *error);

/* Writes what the journal has for a log, of `key`'s generation or a later one, into the segments in
 * `path`; it is log_recover that flushes them. Raises `acknowledged` to the offset below which the
 * log must be whole. Threads may call it side by side for different logs. */
int journal_replay(const struct journal *journal, struct journal_key key, const char *path,
                   int64_t *acknowledged, struct error *error);

/* Shows `visit` what journal_replay would write, and writes nothing. */
void journal_visit(const struct journal *journal, struct journal_key key,
                   void (*visit)(void *context, int64_t segment_offset, uint32_t position,
                                 const uint8_t *bytes, uint32_t length),
                   void *context, int64_t *acknowledged);

/* Whether the log in `path` was written to and not closed, so that a journal may have records that
 * it lacks. It goes by the unused end of the last segment, which closing trims. A log has no
 * entry written until such an end has been flushed. */
bool journal_may_be_needed(const char *path);

/* What `salvage` has passed over, or NULL. */
const char *journal_damage(const struct journal *journal);

/* Makes the journal if it is missing, and forgets all but the offsets of the logs that have joined.
 * Works on a full disk, unless the journal is missing. */
int journal_start(struct journal *journal, struct error *error);

/* Leaves nothing to replay, except for logs that were abandoned or failed to close. Frees the
 * journal even when that fails. */
int journal_close(struct journal *journal, struct error *error);

/* Frees it without writing anything. Its logs must be gone. A job of its own that has yet to run
 * must still be run, and does nothing. */
void journal_abandon(struct journal *journal);
