/* Checkpoints. The owner takes a snapshot of the log as of its next offset, and asks for a flush.
 * Once that is done in place, a job trims the sealed segments, brings the index files up to date
 * and saves the snapshot. A want of room loses nothing: the old checkpoint stands, and the next
 * tries again. The same job then saves a new start, so that the checkpoint knows the producers of
 * what goes; it does so even when the checkpoint has failed, since that is how a full disk gets
 * room.
 */
#include "storage/log_private.h"

#include <errno.h>

#include "common/memory.h"
#include "storage/checkpoint.h"

/* What there is to do for one segment that is not archived. */
struct chore {
    struct segment *segment;
    struct segment_summary *summary; /* the snapshot's */
    struct segment_index new_entries;
    bool sealed;
};

struct log_snapshot {
    struct job job;
    struct log *log;
    int64_t offset;
    uint64_t bytes; /* of the log, before that offset */
    struct checkpoint checkpoint;
    struct chore *chores;
    uint32_t chore_count;
    bool submitted;
    bool failed;
    struct error error;
    int64_t new_start;
    bool start_failed;
    bool met_fault; /* rather than a shortage, so it is not tried again */
};

bool log_needs_checkpoint(const struct log *log)
{
    return !log->offline && (log->unrecorded || log->wanted_start > log->offsets.start ||
                             log->recorded_offset != log->offsets.next);
}

static struct log_snapshot *take_snapshot(struct log *log)
{
    /* An empty segment is left out: no flush vouches for its entry in the folder. */
    uint32_t count = log->segment_count;
    if (log->active && log->active->summary.bytes == 0)
        count--;
    uint32_t unarchived = 0;
    for (uint32_t i = 0; i < count; i++)
        unarchived += !log->segments[i]->archived;

    struct log_snapshot *snapshot = memory_new(struct log_snapshot);
    snapshot->log = log;
    snapshot->offset = log->offsets.next;
    snapshot->bytes = log_next_bytes(log);
    snapshot->new_start = greatest(log->offsets.start, log->wanted_start);
    snapshot->chores = memory_zeroed(unarchived, sizeof *snapshot->chores);
    snapshot->checkpoint = (struct checkpoint){
        .start_offset = log->offsets.start,
        .clean_offset = log->clean_offset,
        .segments = memory_zeroed(count, sizeof(struct segment_summary)),
        .segment_count = count,
        .epochs = epochs_copy(&log->epochs),
    };
    log_snapshot_producers(log, &snapshot->checkpoint);
    for (uint32_t i = 0; i < count; i++) {
        struct segment *segment = log->segments[i];
        snapshot->checkpoint.segments[i] = segment->summary;
        if (segment->archived)
            continue;
        snapshot->chores[snapshot->chore_count++] = (struct chore){
            .segment = segment,
            .summary = &snapshot->checkpoint.segments[i],
            .new_entries = segment_index_copy(&segment->index, segment->summary.saved_index.count),
            .sealed = segment != log->active,
        };
    }
    log->recorded_offset = snapshot->offset;
    log->unrecorded = false;
    return snapshot;
}

static int do_chore(const struct chore *chore, const char *folder, struct error *error)
{
    struct segment_summary *summary = chore->summary;
    struct disk_path path = segment_path(folder, summary, SEGMENT_DATA);
    if (chore->sealed && disk_truncate(path.text, summary->bytes) < 0)
        return error_from_errno(error, "cannot trim %s", path.text);
    path = segment_path(folder, summary, SEGMENT_INDEX);
    if (segment_index_save(path.text, summary->saved_index.count, &chore->new_entries) < 0)
        return error_from_errno(error, "cannot write %s", path.text);
    summary->saved_index = segment_index_stamp(summary->saved_index, &chore->new_entries);
    return 0;
}

static void save_snapshot(struct job *job)
{
    struct log_snapshot *snapshot = container_of(job, struct log_snapshot, job);
    const char *folder = snapshot->log->path;
    for (uint32_t i = 0; i < snapshot->chore_count && !snapshot->failed; i++)
        snapshot->failed = do_chore(&snapshot->chores[i], folder, &snapshot->error) < 0;
    if (!snapshot->failed)
        snapshot->failed = checkpoint_save(&snapshot->checkpoint, folder, &snapshot->error) < 0;
    snapshot->met_fault = snapshot->failed && !disk_is_shortage(errno);
    int64_t old_start = snapshot->checkpoint.start_offset;
    if (snapshot->new_start <= old_start)
        return;
    snapshot->start_failed =
        snapshot->met_fault ||
        log_save_start(folder, old_start, snapshot->new_start, &snapshot->error) < 0;
    snapshot->met_fault |= snapshot->start_failed && !disk_is_shortage(errno);
}

static void note_chore_done(struct log *log, const struct chore *chore)
{
    struct segment *segment = chore->segment;
    segment->summary.saved_index = chore->summary->saved_index;
    if (!chore->sealed)
        return;
    segment->archived = true;
    segment_index_release(&segment->index);
    /* The next reader opens it anew, with its index. */
    if (log->host)
        log_host_dismiss(log->host, segment);
}

/* Tells the log what was saved, and frees the snapshot. */
static int conclude_snapshot(struct log_snapshot *snapshot, struct error *error)
{
    struct log *log = snapshot->log;
    bool failed = snapshot->failed;
    int result = failed || snapshot->start_failed ? -1 : 0;
    *error = snapshot->error;
    log->snapshot = NULL;
    log->recorded_bytes = snapshot->bytes;
    log->unrecorded |= failed;
    log->has_checkpoint |= !failed;
    if (snapshot->start_failed)
        log->wanted_start = log->offsets.start;
    else
        log->offsets.start = snapshot->new_start;
    epochs_trim(&log->epochs, log->offsets.start);
    log_update_stable(log);
    if (!failed)
        log_note_recorded(log, &snapshot->checkpoint);
    for (uint32_t i = 0; i < snapshot->chore_count; i++) {
        if (!failed)
            note_chore_done(log, &snapshot->chores[i]);
        segment_index_release(&snapshot->chores[i].new_entries);
    }
    checkpoint_release(&snapshot->checkpoint);
    free(snapshot->chores);
    free(snapshot);
    return result;
}

static void end_snapshot(struct job *job)
{
    struct log_snapshot *snapshot = container_of(job, struct log_snapshot, job);
    struct log *log = snapshot->log;
    struct error error;
    bool refused = snapshot->start_failed, met_fault = snapshot->met_fault;
    int result = conclude_snapshot(snapshot, &error);
    if (met_fault)
        log_go_offline(log, &error);
    else if (result < 0)
        log_limited(&log->host->complaints, "%s; the next checkpoint tries again", error.text);
    log_drop_below_start(log);
    if (log->checkpoint_wanted)
        log_checkpoint_begin(log);
    log_end_job(log, refused ? &log->start_setback : NULL);
}

void log_checkpoint_resume(struct log *log)
{
    struct log_snapshot *snapshot = log->snapshot;
    if (!snapshot || snapshot->submitted)
        return;
    if (log->offline) {
        snapshot->failed = snapshot->start_failed = true;
        conclude_snapshot(snapshot, &(struct error){});
    } else if (log->flushed_offset >= snapshot->offset) {
        snapshot->submitted = true;
        snapshot->job = (struct job){.run = save_snapshot, .done = end_snapshot};
        log->jobs++;
        job_submit(log->host->options.background, &snapshot->job);
    }
}

void log_checkpoint_begin(struct log *log)
{
    log->checkpoint_wanted = log->snapshot;
    if (log->snapshot || log->detached || !log_needs_checkpoint(log))
        return;
    log->snapshot = take_snapshot(log);
    log_flush_in_place(log, log->snapshot->offset);
    log_checkpoint_resume(log);
}

void log_checkpoint(struct log *log, int64_t now_ms)
{
    log_expire_producers(log, now_ms);
    log_checkpoint_begin(log);
}

int log_checkpoint_now(struct log *log, struct error *error)
{
    if (!log_needs_checkpoint(log))
        return 0;
    struct log_snapshot *snapshot = take_snapshot(log);
    save_snapshot(&snapshot->job);
    return conclude_snapshot(snapshot, error);
}
