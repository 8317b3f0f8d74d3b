/* The insides of a log, shared by the files that implement storage/log.h.
 *
 *     log.c             life cycle, attaching, going offline
 *     log_host.c        the cache of open files
 *     log_append.c      appending and writing
 *     log_lag.c         writing on a helper while the disk lags
 *     log_backlog.c     write-back, and pushing back on producers
 *     log_space.c       preallocating and rolling
 *     log_flush.c       group commit and the high watermark
 *     log_journal.c     sharing a journal's flushes among a host's logs
 *     log_checkpoint.c  checkpoints, and archiving sealed segments
 *     log_read.c        reading by offset
 *     log_cold.c        bringing in, and checking, what is not in the page cache
 *     log_producers.c   what idempotent and transactional producers may append
 *     log_idle_producers.c  forgetting them, in time or for want of memory
 *     log_transactions.c    the last stable offset, and aborts
 *     log_time.c        looking up times
 *     log_search.c      looking for a time inside a batch
 *     log_start.c       moving the start: retention and DeleteRecords
 *     log_compaction.c  choosing what to compact, and swapping in the result
 *     log_drop.c        disposing of segments and their files
 *     log_recovery.c    opening what a stop or a crash left
 *
 * A job's `run` reads nothing of the log but its path.
 */
#pragma once

#include "common/logger.h"
#include "storage/abort_files.h"
#include "storage/checkpoint.h"
#include "storage/epochs.h"
#include "storage/journal_member.h"
#include "storage/log.h"
#include "storage/log_backlog.h"
#include "storage/producers.h"
#include "storage/records.h"
#include "storage/segment.h"
#include "storage/segment_reader.h"

struct log_host {
    struct log_host_options options;
    struct list cache; /* open segments, least recently used first */
    uint32_t cached;
    uint32_t in_transit; /* files being opened, and evicted ones that wait for a flush */
    struct list waiting_opens;
    struct segment_reader headers;
    struct records_reader *records;
    struct log_limit complaints;
    uint32_t log_count;
    struct producers_account producer_memory;
    struct timers idle_logs;      /* by the last append of each one's idlest producer, in ms */
    struct log_refusal *refusals; /* NULL until the first */
    struct log_backlog backlog;
    uint64_t lags_until_ns;           /* 0 unless a write has stalled */
    uint64_t writing_bytes;           /* by helpers */
    struct log_committer *committers; /* one for each journal */
};

/* Where the count of a log's bytes begins. Compaction may make early segments larger, and they then
 * reach further back. */
#define LOG_FIRST_ORIGIN (UINT64_C(1) << 60)

/* A boundary between batches: an offset, and the bytes of the log that precede it. */
struct log_mark {
    int64_t offset;
    uint64_t bytes;
};

#define LOG_NO_MARK ((struct log_mark){.offset = INT64_MAX})

/* A boundary within the active segment. */
struct log_boundary {
    uint32_t relative_offset;
    uint32_t position;
};

enum { LOG_RECENT_BOUNDARIES = 64 };

struct log_flush {
    struct job job;
    struct segment_file **files;
    uint32_t file_count, file_capacity;
    bool with_folder;
    bool in_place;    /* the files have had their turn */
    bool leaves_room; /* the active segment is allocated beyond what it covers */
    struct log_mark covers;
    int failure;      /* an errno */
    struct list link; /* among those that wait for the journal */
    struct journal_request request;
};

/* How far ahead of the writer the active segment is allocated. */
struct log_space {
    uint32_t step_bytes;
    bool busy;    /* with an extension or a roll */
    bool rolling; /* the next append goes into a new segment, however many tries that takes */
    bool scarce;  /* the last job failed, so none starts until an append needs it */
    enum setback setback;
    struct space_job *rolled; /* a roll that ends after the write that a helper is making */
    int64_t roll_age_ms;      /* segment_ms less this segment's jitter */
    int64_t stepped_ms;
    uint64_t stepped_bytes;
};

/* The greatest timestamp among the records from `start` on, in a segment's first `end` bytes. */
struct log_head_time {
    const struct segment *segment;
    int64_t start;
    uint32_t end;
    int64_t max_timestamp;
};

/* All of the log from `bytes` on was written after `ns`. */
struct log_fresh {
    uint64_t bytes;
    uint64_t ns;
};

/* A look for a time inside the batch at `position`. */
struct log_search {
    bool is_set;
    struct segment_name segment;
    uint32_t position;
    struct records_query query;
    bool failed;
    struct log_found found;
};

struct log_transaction {
    struct list link;
    struct transaction_start start;
    int64_t marker_offset; /* once it has ended */
};

struct log_transactions {
    struct list open; /* oldest first */
    /* Those that ended as the oldest, until the high watermark has passed their markers. */
    struct list ending;
    uint32_t open_count;
    struct aborts aborts;
    uint64_t swept_number;   /* of the first block when needless files were last removed */
    uint64_t hurried_number; /* of the blocks that last brought a checkpoint forward */
};

struct log {
    /* What every append and write touches comes first. */
    struct log_offsets offsets;
    uint64_t written_bytes;
    struct segment *active; /* the last, or NULL when the next append has to make one */
    struct iovec *queue;
    uint32_t queued, queue_capacity;
    struct log_host *host;
    void (*changed)(void *context);
    void *context;
    int64_t flush_wanted;          /* the offset that is to become durable */
    struct log_mark hold;          /* the first batch that waits for a flush yet to start */
    struct log_mark flushing_hold; /* the first that waits for the one under way */
    int32_t leader_epoch;
    bool offline;
    bool flushing;
    bool writing; /* a helper has the queue */
    struct log_debt unflushed, unrecorded_debt;
    struct log_fresh fresh[2]; /* the later first */
    uint64_t boundary_count;   /* ever put in `recent` for this segment */
    struct log_config config;
    struct log_space space;
    struct log_transactions transactions;
    struct producers producers;
    struct timer idlest;                               /* in the host's `idle_logs` */
    struct log_boundary recent[LOG_RECENT_BOUNDARIES]; /* a ring */

    uint64_t durable_bytes;
    /* Durable in place. What is durable above this is so in the journal. */
    int64_t flushed_offset;
    uint64_t flushed_bytes;
    int64_t in_place_wanted;
    struct journal *journal; /* or NULL */
    bool folder_unflushed;
    bool flushed_with_room; /* only then may the journal be used; see journal_may_be_needed */
    struct log_flush flush;

    struct segment **segments;
    uint32_t segment_count;
    struct epochs epochs;

    struct log_snapshot *snapshot; /* the checkpoint under way */
    int64_t recorded_offset;       /* by the last snapshot */
    bool unrecorded;               /* something other than that offset has changed since */
    uint64_t recorded_bytes;       /* by the last snapshot that has ended, well or not */
    struct list backlog_link;
    bool has_checkpoint;
    bool checkpoint_wanted; /* when the one under way has ended */
    int64_t wanted_start;   /* which the next snapshot makes durable */
    enum setback start_setback;
    struct log_head_time head_time;
    struct log_search search; /* the last that a helper made */
    enum setback search_setback;
    bool searching;
    struct list removals; /* of dropped files, whose time has not come */

    struct log_pass *pass;         /* the compaction under way */
    int64_t clean_offset;          /* compaction has seen the keys of all below it */
    int64_t recorded_clean_offset; /* by the checkpoint that is on disk */
    int64_t clean_goal;            /* where it was to get, if the keys had fitted in memory */
    int64_t compact_after_ms;      /* following a failure */

    uint32_t jobs;
    void (*detached)(void *context); /* set while detaching */
    char *path;
};

/* log.c */

struct log *log_new(const char *path, const struct log_config *config, struct error *error);

/* Makes `segment` the active one. */
void log_add_segment(struct log *log, struct segment *segment);

/* Puts `replacement`, or nothing if that is NULL, in the place of `count` sealed segments. */
void log_replace_segments(struct log *log, uint32_t place, uint32_t count,
                          struct segment *replacement);

/* "topic-0". */
const char *log_name(const struct log *log);

/* The place of the first segment that ends after `offset`; segment_count when none does. */
uint32_t log_segment_after(const struct log *log, int64_t offset);

/* Every job is counted in `jobs`, and its `done` ends with this, after which the log may be gone.
 * Calls `changed`, during which all who meet `setback` (NULL after a success) are told of it. */
void log_end_job(struct log *log, enum setback *setback);

/* Whether to answer with an error. A setback that nobody met in `changed` is told once. */
bool log_meets_setback(enum setback *setback);

void log_go_offline(struct log *log, const struct error *cause);

static inline void log_note_boundary(struct log *log)
{
    const struct segment_summary *summary = &log->active->summary;
    log->recent[log->boundary_count++ % LOG_RECENT_BOUNDARIES] = (struct log_boundary){
        .relative_offset = summary->next_offset - summary->base_offset, .position = summary->bytes};
}

/* The bytes of the log that precede its next offset. */
static inline uint64_t log_next_bytes(const struct log *log)
{
    return log->active ? segment_end(log->active) : log->written_bytes;
}

static inline bool log_is_unflushed(const struct log *log, const struct segment *segment)
{
    return !log->offline && segment->summary.bytes > 0 && segment_end(segment) > log->flushed_bytes;
}

/* log_host.c */

/* A job that opens a file. Its `done` calls log_host_open_ended, after any log_host_admit. */
struct log_open_job {
    struct job job;
    struct list link;
};

void log_host_submit_open(struct log_host *host, struct log_open_job *open);
void log_host_open_ended(struct log_host *host);

/* Puts a segment whose file is open in the cache, which may evict another. */
void log_host_admit(struct log_host *host, struct segment *segment);

/* Takes it out again, and closes its file unless that has unflushed data. */
void log_host_dismiss(struct log_host *host, struct segment *segment);

/* ERR_NONE when the segment's file is open; else LOG_WAIT, or the error that opening met. */
int log_use_file(struct log *log, struct segment *segment);

/* log_append.c */

/* The write alone: no flush is started and nobody is told. */
void log_write_queue(struct log *log);

/* The queue has been written, or `failure` is an errno. */
void log_conclude_write(struct log *log, int failure);

/* log_lag.c */

bool log_write_may_stall(const struct log *log, uint32_t position, uint64_t now_ns);
void log_write_on_helper(struct log *log, uint32_t position);
void log_note_write_time(struct log *log, uint64_t began_ns, uint64_t ended_ns, uint32_t bytes);

/* log_space.c */

/* ERR_NONE when the active segment is open and has allocated space for the batch. */
int log_make_room(struct log *log, const uint8_t *batch, int64_t now_ms);

/* Ends the roll, if any, that waited for a helper's write. */
void log_resume_roll(struct log *log);

/* Sets what depends on which segment is active. */
void log_space_reset(struct log *log);

/* Leaves the log without an active segment, unless that is empty or in use. Says whether it did. */
bool log_seal(struct log *log);

/* log_flush.c */

void log_update_high_watermark(struct log *log);

/* Asks for all below `offset` to become durable. With batches queued, log_write starts the flush.
 */
void log_flush_to(struct log *log, int64_t offset);

/* Likewise, but in the segments themselves, whatever the journal has. */
void log_flush_in_place(struct log *log, int64_t offset);

/* Whether a flush up to `end_bytes` would go through the journal. */
bool log_suits_journal(const struct log *log, uint64_t end_bytes);

/* The log's turn at the journal has come. Fills in its request, unless it no longer has one. */
bool log_flush_begin_request(struct log *log);

/* The request has its outcome. Afterwards the log may be gone. */
void log_flush_end_request(struct log *log);

/* Flushes all that is written, in a log that is not attached. Blocks. */
int log_flush_now(struct log *log, struct error *error);

/* log_journal.c */

/* Has log_flush_begin_request called when the host's next commit starts, perhaps at once. */
void log_await_journal(struct log *log);

void log_host_free_committers(struct log_host *host);

/* log_checkpoint.c */

/* Starts a checkpoint, now or after the one under way, unless there is nothing new. */
void log_checkpoint_begin(struct log *log);

/* After a flush, or going offline: saves or drops the snapshot that waited for it. */
void log_checkpoint_resume(struct log *log);

/* Checkpoints a log that is flushed and not attached. Blocks. */
int log_checkpoint_now(struct log *log, struct error *error);

/* log_read.c */

/* log_read, but up to the last stable offset. If there are records, it sets `end_offset` to one
 * that follows them and precedes the next. */
int log_read_stable(struct log *log, int64_t offset, uint32_t max_bytes, struct log_read *read,
                    int64_t *end_offset);

/* log_cold.c */

/* Before a write. */
static inline void log_note_fresh(struct log *log, uint64_t now_ns)
{
    if (now_ns - log->fresh[0].ns < SEGMENT_TRUST_NS / 2)
        return;
    log->fresh[1] = log->fresh[0];
    log->fresh[0] = (struct log_fresh){.bytes = log->written_bytes, .ns = now_ns};
}

/* Whether all from `bytes` on has only just been written, so that nobody need ask the kernel. */
static inline bool log_is_fresh(const struct log *log, uint64_t bytes, uint64_t now_ns)
{
    for (size_t i = 0; i < count_of(log->fresh); i++)
        if (bytes >= log->fresh[i].bytes && now_ns - log->fresh[i].ns < SEGMENT_TRUST_NS)
            return true;
    return false;
}

/* log_use_file for a reader, who needs the index in memory too. */
int log_use_pages(struct log *log, struct segment *segment, uint64_t now_ns);

/* NULL when it has left the log. */
struct segment *log_segment_named(const struct log *log, struct segment_name name);

void log_submit_read(struct log *log, struct job *job);

/* log_producers.c */

/* Whether a batch that has a producer id may be appended. For a retry it sets `first_copy`. */
int log_check_producer(struct log *log, const uint8_t *batch, int64_t now_ms,
                       const struct producer_batch **first_copy);

/* Notes a whole batch, appended or replayed, that has just been added to the active segment. */
void log_note_producer(struct log *log, const uint8_t *batch, int64_t now_ms);

/* For such a batch that the checkpoint knows of. A repair may have moved it, or put it in the place
 * of the first batch of an open transaction. */
void log_relocate_transactions(struct log *log, const uint8_t *batch);

/* The producers' part of a checkpoint: filling it in, hearing that it is on disk, and taking it
 * over at a start. */
void log_snapshot_producers(struct log *log, struct checkpoint *checkpoint);
void log_note_recorded(struct log *log, const struct checkpoint *checkpoint);
void log_restore_producers(struct log *log, struct checkpoint *checkpoint);

/* Forgets them all, with their transactions, in a log that is not attached. */
void log_forget_producers(struct log *log);

/* log_idle_producers.c */

/* Brings their memory into the host's account, and takes it out again. */
void log_attach_producers(struct log *log);
void log_detach_producers(struct log *log);

/* Tells the host how long the log's idlest producer has been so. */
void log_watch_idlest(struct log *log);

bool log_producers_are_full(const struct log *log);

/* Whether no producer may change until the checkpoint under way has ended. */
bool log_must_await_snapshot(const struct log *log);

/* Whether the batch of an unknown producer may be appended. It may forget others to make room. */
enum kafka_error log_admit_producer(struct log *log, const uint8_t *batch, int64_t now_ms);

/* Returns whether it forgot any. */
bool log_expire_producers(struct log *log, int64_t now_ms);

/* log_transactions.c */

struct log_transaction *log_begin_transaction(struct log *log, struct transaction_start start);
void log_end_transaction(struct log *log, struct log_transaction *transaction,
                         int64_t marker_offset, bool commit);
void log_forget_transactions(struct log *log);

/* After the high watermark or the start has moved. */
void log_update_stable(struct log *log);

/* An abort whose marker is below this has no records left, and must not be told of: its marker may
 * be gone too, and a consumer would then skip the producer's later records. */
static inline int64_t log_first_live_abort(const struct log *log)
{
    return greatest(log->offsets.start, log->clean_offset);
}

/* Starts a checkpoint if too many aborts are in memory. */
void log_limit_unfiled_aborts(struct log *log);

struct abort_search log_plan_abort_search(const struct log *log, struct offset_range range);

/* log_start.c */

#define LOG_START_SUFFIX ".start"

/* Records the start in the name of an empty file, which a full disk has room for. Blocks. */
int log_save_start(const char *folder, int64_t old_start, int64_t start, struct error *error);

/* Drops the segments that lie below the start, unless a job is using them. */
void log_drop_below_start(struct log *log);

/* log_compaction.c */

/* Makes the pass under way, if any, end soon. */
void log_cancel_compaction(struct log *log);

/* log_drop.c */

/* Frees a segment that has left the log, and has its files removed. */
void log_drop_segment(struct log *log, struct segment *segment);

/* Removes now the files that were waiting for their time. */
void log_hurry_removals(struct log *log);
