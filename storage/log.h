/* A partition's log: its segments, offsets, leader epochs and producers.
 *
 * After log_attach only the owner's thread touches it, and no call waits for the disk, except that
 * log_write copies into the page cache. What blocks goes to the host's executors. A call that needs
 * such a job first returns LOG_WAIT having changed nothing; repeat it after the next `changed`.
 *
 *     start <= last_stable <= high_watermark <= written <= next        start <= durable <= written
 *
 * The high watermark stops at the first batch that asked to be durable and is not yet. A failed
 * write or flush takes the log offline until a restart: every call then gives KAFKA_STORAGE_ERROR.
 * So does, without harm, the repeat of a call whose job failed; later calls try again.
 */
#pragma once

#include "common/error.h"
#include "common/job.h"
#include "common/kafka_error.h"
#include "common/slice.h"
#include "common/timer.h"
#include "storage/epochs.h"
#include "storage/journal.h"
#include "storage/marker.h"

struct log;

/* What the logs of one owner share: executors, the cache of open files, and scratch space. */
struct log_host;

/* Where compactions run, and what each may use. */
struct log_cleaner {
    struct executor *executor;
    uint64_t key_memory_bytes;
    double bytes_per_second; /* read and written */
};

struct log_host_options {
    struct executor *flushes;    /* an acknowledgement waits for these */
    struct executor *files;      /* making, extending and opening: a request waits for these */
    struct executor *background; /* checkpoints and closing: nobody waits */
    /* Beyond it, the least recently used are flushed and closed. Up to a quarter as many again are
     * being opened or flushed. Each is one descriptor and at most two mappings. */
    uint32_t max_open_files;
    struct timers *timers; /* the owner's, on the monotonic clock */
    struct log_cleaner cleaner;
    /* For all of its logs' producers; 0 for no limit. When it is used up the longest idle are
     * forgotten, but none that wrote within the time, and else a new one is NOT_ENOUGH_REPLICAS. */
    size_t producer_bytes;
    int64_t producer_protection_ms;
    struct executor *reads;  /* of what is not in the page cache; NULL to use `files` */
    struct executor *writes; /* while the disk lags; NULL to write inline even then */
    /* By the journal's number, where its commits run, one at a time; NULL to use `flushes`. */
    struct executor *const *commits;
    /* Asks for a log_host_commit once the turn's writes are made; NULL to commit at once. */
    void (*plan_commits)(void *context);
    void *context;
};

struct log_host *log_host_new(const struct log_host_options *options);

/* After its logs have been detached. */
void log_host_free(struct log_host *host);

/* Hands each journal what the host's logs have for it, unless it is busy with the last. */
void log_host_commit(struct log_host *host);

/* What a host's logs may have between them; at first, anything. See storage/log_backlog.c. */
struct log_limits {
    uint64_t unflushed_bytes;
    uint64_t unrecorded_bytes; /* by checkpoints */
    bool writes_may_stall;     /* so helpers are to make them */
};

/* It may call any log's `changed`. */
void log_host_set_limits(struct log_host *host, struct log_limits limits);

enum { LOG_CODECS = 5 };

struct log_retention {
    bool enabled;
    int64_t ms, bytes; /* negative: no limit */
};

struct log_compaction {
    bool enabled;
    int64_t tombstone_ms;
    int64_t min_lag_ms, max_lag_ms;
    double min_dirty_ratio;
    int32_t codec_levels[LOG_CODECS];
};

struct log_config {
    uint32_t segment_bytes; /* at most INT32_MAX */
    int64_t segment_ms;
    int64_t segment_jitter_ms;
    uint32_t index_interval_bytes;
    uint32_t max_index_bytes;
    bool preallocate; /* a whole segment at once */
    bool urgent;      /* it may write on when the disk is full for others */
    int64_t producer_expiry_ms;
    int64_t file_delete_delay_ms;
    struct log_retention retention;
    struct log_compaction compaction;
};

/* Life cycle. These block, and run on any thread while the log is not attached. */

/* Makes the folder `path`, durably but for its own entry: the caller flushes the parent once. */
struct log *log_create(const char *path, const struct log_config *config, struct error *error);

/* Recovers: cuts a torn tail, rebuilds derived data, and flushes, so that all of it is durable.
 * Damage below the checkpoint is an error that names file and offset, with nothing changed. */
struct log *log_open(const char *path, const struct log_config *config, struct error *error);

/* log_open after journal_replay, which gives `acknowledged`: damage below that is an error too. */
struct log *log_recover(const char *path, const struct log_config *config, int64_t acknowledged,
                        struct error *error);

/* Has the log's flushes go through the journal from now on. Without one they are all in place, and
 * only checkpoints tell recovery what was flushed. */
void log_join_journal(struct log *log, struct journal *journal, struct journal_key key);

/* Flushes, trims the unused end and checkpoints. Frees the log even when that fails. */
int log_close(struct log *log, struct error *error);

/* These free the log without writing anything. Its journal keeps an abandoned log's entries for the
 * next start, and drops those of a discarded one. */
void log_abandon(struct log *log);
void log_discard(struct log *log);

/* Gives the log to the calling thread, as the leader in `leader_epoch`. `changed` runs on that
 * thread whenever offsets have moved, a LOG_WAIT is worth repeating or the log has gone offline:
 * from a log_write, a log_detach or a job's end, perhaps another log's. It may call back into the
 * log. */
void log_attach(struct log *log, struct log_host *host, int32_t leader_epoch,
                void (*changed)(void *context), void *context);

/* Takes it back once its jobs have ended, and then calls `detached`, perhaps at once. Nothing may
 * be waiting for log_write. `changed` is not called again. Slices stay good. */
void log_detach(struct log *log, void (*detached)(void *context));

/* Follows `config` from now on. Its owner calls this, or anybody while it is not attached. */
void log_reconfigure(struct log *log, const struct log_config *config);

struct log_offsets {
    int64_t start;
    int64_t high_watermark;
    int64_t durable; /* everything below is on disk */
    int64_t written; /* the log end offset: everything below is in the page cache */
    int64_t next;    /* what the next append gets */
    /* Grows by the bytes that the high watermark passes, from an arbitrary origin. */
    uint64_t readable_bytes;
    /* The first offset of the oldest transaction whose marker the high watermark has not passed,
     * or else the high watermark; and where that is on the same scale. */
    int64_t last_stable;
    uint64_t stable_bytes;
};

const struct log_offsets *log_offsets(const struct log *log);
bool log_is_offline(const struct log *log);

/* The leader epoch that `offset` was, or would be, written in; -1 when unknown. */
int32_t log_epoch_at(const struct log *log, int64_t offset);

const struct epochs *log_epochs(const struct log *log);

/* The bytes written to the segments that it has, without the space allocated ahead. */
uint64_t log_size(const struct log *log);

struct log_epoch_end {
    int32_t epoch;
    int64_t offset;
};

/* The answer to OffsetForLeaderEpoch: the latest epoch up to `epoch`, and the offset that follows
 * it. Both are -1 for an epoch that is negative or yet to come. */
struct log_epoch_end log_epoch_end(const struct log *log, int32_t epoch);

/* The calls below return this, ERR_NONE, or the Kafka error to send. */
enum { LOG_WAIT = -2 };

struct log_appended {
    int64_t base_offset;
    int64_t next_offset;
    int64_t max_timestamp;
    bool duplicate; /* a producer's retry: these describe the first copy, and nothing was added */
};

/* Checks a sound batch against its producer's sequence, stamps offset and epoch into it, and queues
 * it. The bytes must stay until the next log_write has returned. `durable` asks for a flush, for
 * the first copy of a duplicate too. An error adds nothing. Each append that adds a batch must be
 * followed by a log_write, though the end of a job may write the queue sooner. */
int log_append(struct log *log, uint8_t *batch, bool durable, int64_t now_ms,
               struct log_appended *appended);

/* Whether Kafka's rules for epochs let the marker be appended now. log_append does not ask. A
 * marker must be appended as durable. */
enum kafka_error log_check_marker(const struct log *log, const struct marker *marker,
                                  int transaction_version);

/* Whether producers should wait for the disk to catch up. `changed` follows when it has. */
bool log_pushes_back(struct log *log);

/* Writes what is queued with one pwritev, and starts the flush that was asked for unless one is
 * under way, whose end starts the next. While the disk lags, a helper writes a copy: `written` then
 * moves later, and appends give LOG_WAIT until it has. */
void log_write(struct log *log);

/* Starts a flush of all that has been appended, now or after the write or flush under way. */
void log_flush(struct log *log);

struct log_read {
    struct slice records;
    uint32_t first_batch_bytes;
    /* Where `records` starts, on the scale of log_offsets.readable_bytes. */
    uint64_t readable_from;
};

/* Whole batches of one segment, from the first that has records and ends after `offset` up to the
 * high watermark, within `max_bytes` but at least one. Empty from the high watermark to `written`;
 * OFFSET_OUT_OF_RANGE outside the log. It may stop a sixteenth of `max_bytes` early, where that
 * saves a file access, and sooner at pages that are not resident or at damage. Release the slice on
 * any thread. */
int log_read(struct log *log, int64_t offset, uint32_t max_bytes, struct log_read *read);

/* All -1 when there is no such record between the start and the high watermark. */
struct log_found {
    int64_t offset;
    int64_t timestamp;
    int32_t leader_epoch;
};

/* The lowest offset whose timestamp is at or after `timestamp`. */
int log_find_time(struct log *log, int64_t timestamp, struct log_found *found);

/* The greatest timestamp, or -1. */
int log_max_time(struct log *log, int64_t *timestamp);

/* Moves the start up to `offset`, and gives LOG_WAIT until that is durable; only then does
 * log_offsets show it. OFFSET_OUT_OF_RANGE for a negative one, and above the high watermark. */
int log_delete_below(struct log *log, int64_t offset);

/* In the background: flushes what is written, records the durable offset with the producers and
 * epochs, and forgets expired producers. Does nothing when there is nothing new to record. */
void log_checkpoint(struct log *log, int64_t now_ms);

/* Whether there is something to record, as there is again after a checkpoint has failed. */
bool log_needs_checkpoint(const struct log *log);

/* In the background: drops the segments that are past retention, and forgets expired producers. */
void log_expire(struct log *log, int64_t now_ms);

/* Starts a pass of compaction if one is due and none is under way, and says whether it did. `ended`
 * is then called once, with the context of log_attach, and perhaps from log_detach. Detaching or
 * reconfiguring the log cuts the pass short. */
bool log_compact(struct log *log, int64_t now_ms, void (*ended)(void *context));
