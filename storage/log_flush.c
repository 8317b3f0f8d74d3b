/* Group commit. A log has one flush under way at most, which covers all that was written when it
 * started: in every segment, with the folder's new entries. What asks meanwhile rides the next. */
#include "storage/log_private.h"

#include <errno.h>

#include "common/memory.h"

static struct log_mark earlier(struct log_mark a, struct log_mark b)
{
    return a.offset <= b.offset ? a : b;
}

static struct log_mark written_mark(const struct log *log)
{
    return (struct log_mark){.offset = log->offsets.written, .bytes = log->written_bytes};
}

void log_update_high_watermark(struct log *log)
{
    struct log_mark mark = earlier(earlier(log->flushing_hold, log->hold), written_mark(log));
    log->offsets.high_watermark = mark.offset;
    log->offsets.readable_bytes = mark.bytes;
    log_update_stable(log);
}

static void prepare_flush(struct log *log)
{
    struct log_flush *flush = &log->flush;
    uint32_t first = log_segment_after(log, log->offsets.durable);
    if (log->segment_count - first > flush->file_capacity) {
        flush->file_capacity = log->segment_count - first;
        flush->files =
            memory_resize(flush->files, flush->file_capacity, sizeof(struct segment_file *));
    }
    flush->file_count = 0;
    for (uint32_t i = first; i < log->segment_count; i++) {
        const struct segment *segment = log->segments[i];
        if (log_is_unflushed(log, segment)) {
            shared_retain(&segment->file->shared);
            flush->files[flush->file_count++] = segment->file;
        }
    }
    flush->covers = written_mark(log);
    flush->with_folder = log->folder_unflushed;
    log->folder_unflushed = false;
    log->flushing_hold = log->hold;
    log->hold = LOG_NO_MARK;
}

static int flush_files(const struct log_flush *flush, const char *folder)
{
    for (uint32_t i = 0; i < flush->file_count; i++)
        if (disk_flush(flush->files[i]->fd) < 0)
            return -1;
    return flush->with_folder ? disk_flush_folder_of(folder, flush->files[0]->fd) : 0;
}

static void run_flush(struct job *job)
{
    struct log *log = container_of(job, struct log, flush.job);
    log->flush.failure = flush_files(&log->flush, log->path) < 0 ? errno : 0;
}

static int conclude_flush(struct log *log, struct error *error)
{
    const struct log_flush *flush = &log->flush;
    for (uint32_t i = 0; i < flush->file_count; i++)
        shared_release(&flush->files[i]->shared);
    errno = flush->failure;
    if (errno)
        return error_from_errno(error, "cannot flush %s", log->path);
    log->offsets.durable = flush->covers.offset;
    log->durable_bytes = flush->covers.bytes;
    log->flushing_hold = LOG_NO_MARK;
    log_update_high_watermark(log);
    return 0;
}

static void end_flush(struct job *job)
{
    struct log *log = container_of(job, struct log, flush.job);
    uint32_t first = log_segment_after(log, log->offsets.durable);
    struct error error;
    log->flushing = false;
    if (conclude_flush(log, &error) < 0)
        log_go_offline(log, &error);
    log_flush_to(log, log->flush_wanted);
    for (uint32_t i = first; i < log->segment_count; i++) {
        struct segment *segment = log->segments[i];
        if (segment->leaving && !log_is_unflushed(log, segment))
            log_host_dismiss(log->host, segment);
    }
    log_checkpoint_resume(log);
    log_end_job(log, NULL);
}

void log_flush_to(struct log *log, int64_t offset)
{
    log->flush_wanted = greatest(log->flush_wanted, offset);
    if (log->flush_wanted <= log->offsets.durable || log->flushing || log->queued > 0 ||
        log->offline)
        return;
    prepare_flush(log);
    log->flush.job = (struct job){.run = run_flush, .done = end_flush};
    log->flushing = true;
    log->jobs++;
    job_submit(log->host->options.flushes, &log->flush.job);
}

int log_flush_now(struct log *log, struct error *error)
{
    if (log->offsets.durable == log->offsets.written)
        return 0;
    prepare_flush(log);
    run_flush(&log->flush.job);
    return conclude_flush(log, error);
}
