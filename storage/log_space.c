/* Room for appends: extending the active segment ahead of the writer, and rolling to a new one.
 *
 * One such job runs at a time. Appends go on beside an extension, but wait for a roll, because the
 * new file is named after the next offset. A failure changes nothing and a later append tries
 * again.
 */
#include "storage/log_private.h"

#include <errno.h>

#include "common/checksum.h"
#include "common/memory.h"
#include "storage/checkpoint.h"

/* A step is a second's writes, but at most a few times what was written since the last, so that a
 * short burst claims little. */
enum { MIN_STEP_BYTES = 32 * KIB, MAX_STEP_BYTES = 128 * MIB, STEP_MS = 1000, STEP_GROWTH = 4 };

/* The records' own timestamps roll no segment that is younger by the broker's clock. */
enum { MIN_TIMESTAMP_ROLL_AGE_MS = 60 * 1000 };

struct space_job {
    struct log_open_job open;
    struct log *log;
    int64_t base_offset;
    uint32_t allocated_bytes; /* before the job, and then after it */
    uint32_t needed_bytes;    /* by the append that started it */
    uint32_t wanted_bytes;
    bool urgent;
    bool failed;
    bool met_fault; /* in a write or a flush */
    struct error error;

    /* For a roll. */
    uint32_t mapped_bytes;
    bool first_checkpoint;
    struct executor *closer;
    struct segment_file *file;
};

static int allocate(struct space_job *job, int fd, const char *path)
{
    const uint32_t sizes[] = {job->wanted_bytes, job->needed_bytes};
    for (size_t i = 0; i < count_of(sizes) && sizes[i] > job->allocated_bytes; i++) {
        bool urgent = job->urgent && sizes[i] == job->needed_bytes;
        if (disk_allocate(fd, job->allocated_bytes, sizes[i], urgent) == 0) {
            job->allocated_bytes = sizes[i];
            return 0;
        }
        error_from_errno(&job->error, "cannot allocate space for %s", path);
        /* A failure keeps the blocks that it did get, which may be the last on the disk. */
        disk_truncate(path, job->allocated_bytes);
    }
    return -1;
}

static void run_extension(struct job *base)
{
    struct space_job *job = container_of(base, struct space_job, open.job);
    struct disk_path path = segment_offset_path(job->log->path, job->base_offset, SEGMENT_DATA);
    int fd = disk_open(path.text, DISK_EXISTING);
    if (fd < 0) {
        error_from_errno(&job->error, "cannot open %s", path.text);
        job->failed = true;
        return;
    }
    job->failed = allocate(job, fd, path.text) < 0;
    disk_close(fd);
}

static void run_roll(struct job *base)
{
    struct space_job *job = container_of(base, struct space_job, open.job);
    const struct log *log = job->log;
    job->failed = true;
    /* Recovery cuts whole segments only on a checkpoint's word, so one precedes the second. */
    if (job->first_checkpoint && checkpoint_save_first(log->path, &job->error) < 0) {
        job->met_fault = !disk_is_shortage(errno);
        return;
    }
    struct disk_path path = segment_offset_path(log->path, job->base_offset, SEGMENT_DATA);
    job->file =
        segment_file_open(path.text, DISK_EMPTIED, job->mapped_bytes, job->closer, &job->error);
    if (job->file && allocate(job, job->file->fd, path.text) == 0) {
        job->failed = false;
        return;
    }
    if (job->file)
        segment_file_release_now(job->file);
    disk_remove(path.text);
}

static void end_space_job(struct space_job *job)
{
    struct log *log = job->log;
    bool was_needed = job->failed && job->needed_bytes > job->allocated_bytes;
    if (job->met_fault)
        log_go_offline(log, &job->error);
    else if (was_needed)
        log_limited(&log->host->complaints, "%s; appends fail until that is put right",
                    job->error.text);
    log->space.busy = false;
    log->space.scarce = job->failed || job->allocated_bytes < job->wanted_bytes;
    free(job);
    log_end_job(log, was_needed ? &log->space.setback : NULL);
}

static void end_extension(struct job *base)
{
    struct space_job *job = container_of(base, struct space_job, open.job);
    job->log->active->allocated_bytes = job->allocated_bytes;
    end_space_job(job);
}

static void switch_segment(struct log *log, const struct space_job *job)
{
    bool seals = log->segment_count > 0;
    struct segment *segment = segment_new(segment_summary_empty(job->base_offset));
    segment->file = job->file;
    segment->allocated_bytes = job->allocated_bytes;
    log_add_segment(log, segment);
    log_host_admit(log->host, segment);
    log->space.rolling = false;
    log->has_checkpoint |= job->first_checkpoint;
    log_flush_to(log, log->flush_wanted);
    if (seals) {
        log->unrecorded = true;
        log_checkpoint_begin(log);
    }
}

void log_resume_roll(struct log *log)
{
    if (!log->space.rolled || log->writing)
        return;
    struct space_job *job = log->space.rolled;
    log->space.rolled = NULL;
    if (!job->failed)
        switch_segment(log, job);
    log_host_open_ended(log->host);
    end_space_job(job);
}

static void end_roll(struct job *base)
{
    struct space_job *job = container_of(base, struct space_job, open.job);
    struct log *log = job->log;
    if (!job->failed)
        log_write_queue(log);
    log->space.rolled = job;
    log_resume_roll(log);
}

static void adapt_step(struct log *log, int64_t now_ms)
{
    struct log_space *space = &log->space;
    uint64_t total_bytes = log_next_bytes(log);
    uint64_t bytes = total_bytes - space->stepped_bytes;
    uint64_t elapsed_ms = greatest(now_ms - space->stepped_ms, (int64_t)1);
    uint64_t step = least(bytes * STEP_MS / elapsed_ms, bytes * STEP_GROWTH);
    step = greatest(step, (uint64_t)MIN_STEP_BYTES);
    space->step_bytes = least(step, (uint64_t)MAX_STEP_BYTES);
    space->stepped_bytes = total_bytes;
    space->stepped_ms = now_ms;
}

static struct space_job *new_space_job(struct log *log, uint32_t allocated_bytes,
                                       uint32_t needed_bytes, int64_t now_ms)
{
    adapt_step(log, now_ms);
    uint32_t wanted_bytes = greatest(allocated_bytes, needed_bytes) + log->space.step_bytes;
    struct space_job *job = memory_new(struct space_job);
    job->log = log;
    job->allocated_bytes = allocated_bytes;
    job->needed_bytes = needed_bytes;
    job->urgent = log->config.urgent;
    job->wanted_bytes = log->config.preallocate ? log->config.segment_bytes
                                                : least(wanted_bytes, log->config.segment_bytes);
    log->space.busy = true;
    log->jobs++;
    return job;
}

static int roll(struct log *log, uint32_t batch_bytes, int64_t now_ms)
{
    log->space.rolling = true;
    if (log_meets_setback(&log->space.setback))
        return ERR_KAFKA_STORAGE_ERROR;
    if (!log->space.busy) {
        struct space_job *job = new_space_job(log, 0, batch_bytes, now_ms);
        job->open.job = (struct job){.run = run_roll, .done = end_roll};
        job->base_offset = log->offsets.next;
        job->mapped_bytes = log->config.segment_bytes;
        job->first_checkpoint = log->segment_count > 0 && !log->has_checkpoint;
        job->closer = log->host->options.background;
        log_host_submit_open(log->host, &job->open);
    }
    return LOG_WAIT;
}

static int extend(struct log *log, uint32_t needed_bytes, int64_t now_ms)
{
    const struct segment *active = log->active;
    bool is_short = needed_bytes > active->allocated_bytes;
    if (is_short && log_meets_setback(&log->space.setback))
        return ERR_KAFKA_STORAGE_ERROR;
    if (!log->space.busy && (is_short || !log->space.scarce)) {
        struct space_job *job = new_space_job(log, active->allocated_bytes, needed_bytes, now_ms);
        job->open.job = (struct job){.run = run_extension, .done = end_extension};
        job->base_offset = active->summary.base_offset;
        job_submit(log->host->options.files, &job->open.job);
    }
    return is_short ? LOG_WAIT : ERR_NONE;
}

/* Kafka goes by the records' timestamps alone. Here the broker's clock rolls too, and timestamps
 * count only up to the present, so that bad ones neither prevent rolls nor cause a storm. */
static bool is_too_old(const struct log *log, const uint8_t *batch, int64_t now_ms)
{
    const struct segment_summary *summary = &log->active->summary;
    int64_t age_ms = now_ms - summary->first_append_ms;
    if (age_ms > log->space.roll_age_ms)
        return true;
    int64_t timestamp = least(batch_max_timestamp(batch), now_ms);
    return age_ms >= MIN_TIMESTAMP_ROLL_AGE_MS && summary->first_timestamp >= 0 &&
           timestamp > summary->first_timestamp &&
           timestamp - summary->first_timestamp > log->space.roll_age_ms;
}

static bool index_is_full(const struct log *log)
{
    const struct segment *active = log->active;
    return (uint64_t)(active->index.count + 1) * SEGMENT_INDEX_ENTRY_BYTES >
               log->config.max_index_bytes &&
           segment_indexes_next(active, log->config.index_interval_bytes);
}

static bool must_roll(const struct log *log, const uint8_t *batch, int64_t now_ms)
{
    const struct segment *active = log->active;
    if (!active || log->space.rolling)
        return true;
    if (active->summary.bytes == 0)
        return false;
    return active->summary.bytes + batch_size(batch) > log->config.segment_bytes ||
           !segment_reaches(active, log->offsets.next + batch_last_offset_delta(batch) + 1) ||
           is_too_old(log, batch, now_ms) || index_is_full(log);
}

int log_make_room(struct log *log, const uint8_t *batch, int64_t now_ms)
{
    if (must_roll(log, batch, now_ms))
        return roll(log, batch_size(batch), now_ms);
    struct segment *active = log->active;
    uint32_t needed_bytes = active->summary.bytes + batch_size(batch);
    if (needed_bytes + log->space.step_bytes / 2 > active->allocated_bytes &&
        active->allocated_bytes < log->config.segment_bytes) {
        int result = extend(log, needed_bytes, now_ms);
        if (result != ERR_NONE)
            return result;
    }
    int result = active->leaving ? LOG_WAIT : log_use_file(log, active);
    if (result != ERR_NONE || needed_bytes <= active->file->mapped_bytes)
        return result;

    /* segment.bytes has grown since the file was mapped. */
    if (active->summary.bytes > 0)
        return roll(log, batch_size(batch), now_ms);
    log_host_dismiss(log->host, active);
    return log_use_file(log, active);
}

void log_space_reset(struct log *log)
{
    /* The jitter comes from the file's name, so it differs between logs and outlives a restart. */
    struct disk_path path = segment_path(log->path, &log->active->summary, SEGMENT_DATA);
    int64_t age_ms = log->config.segment_ms;
    if (log->config.compaction.enabled)
        age_ms = least(age_ms, log->config.compaction.max_lag_ms);
    int64_t range_ms = least(log->config.segment_jitter_ms, age_ms);
    int64_t jitter_ms = range_ms > 0 ? checksum_crc32c(path.text, strlen(path.text)) % range_ms : 0;
    log->space.roll_age_ms = age_ms - jitter_ms;
}

bool log_seal(struct log *log)
{
    if (!log->active || log->active->summary.bytes == 0 || log->space.busy || log->queued > 0)
        return false;
    log->active = NULL;
    log->unrecorded = true;
    return true;
}
