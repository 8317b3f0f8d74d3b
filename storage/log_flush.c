/* Group commit. A log has one flush under way at most, which covers all that was written when it
 * started. What asks meanwhile rides the next. It takes one of two ways:
 *
 * - Through the journal, which copies the bytes, when they are few and all that is not yet in place
 *   lies in the active segment.
 * - In place: every segment, with the folder's new entries. A mark in the journal follows, so that
 *   recovery knows of it.
 */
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
    uint32_t first = log_segment_after(log, log->flushed_offset);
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
    flush->in_place = false;
    flush->leaves_room =
        log->active && log->active->origin + log->active->allocated_bytes > log->written_bytes;
    flush->failure = 0;
    log->folder_unflushed = false;
    log->flushing_hold = log->hold;
    /* What a helper is still writing waits for the next. */
    if (log->hold.offset < log->offsets.written)
        log->hold = log->flush_wanted > log->offsets.written ? written_mark(log) : LOG_NO_MARK;
}

static int flush_files(const struct log_flush *flush, const char *folder)
{
    struct journal_member *member = flush->request.member;
    for (uint32_t i = 0; i < flush->file_count; i++) {
        struct segment_file *file = flush->files[i];
        if ((member ? journal_member_flush(member, file) : disk_flush(file->fd)) < 0)
            return -1;
    }
    return flush->with_folder ? disk_flush_folder_of(folder, flush->files[0]->fd) : 0;
}

static void run_in_place(struct job *job)
{
    struct log *log = container_of(job, struct log, flush.job);
    log->flush.in_place = true;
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
    if (flush->in_place) {
        log->flushed_offset = flush->covers.offset;
        log->flushed_bytes = flush->covers.bytes;
        log->flushed_with_room = flush->leaves_room;
    }
    log->offsets.durable = flush->covers.offset;
    log->durable_bytes = flush->covers.bytes;
    log->flushing_hold = LOG_NO_MARK;
    log_update_high_watermark(log);
    return 0;
}

static void start_flush(struct log *log);

static void dismiss_leavers(struct log *log, uint32_t first)
{
    for (uint32_t i = first; i < log->segment_count; i++) {
        struct segment *segment = log->segments[i];
        if (segment->leaving && !log_is_unflushed(log, segment))
            log_host_dismiss(log->host, segment);
    }
}

static void end_flush(struct log *log)
{
    uint32_t first = log_segment_after(log, log->flushed_offset);
    struct error error;
    log->flushing = false;
    if (conclude_flush(log, &error) < 0)
        log_go_offline(log, &error);
    start_flush(log);
    dismiss_leavers(log, first);
    log_checkpoint_resume(log);
    log_end_job(log, NULL);
}

static void end_in_place(struct job *job)
{
    struct log *log = container_of(job, struct log, flush.job);
    const struct log_flush *flush = &log->flush;
    if (log->journal && !flush->failure && flush->covers.offset > log->offsets.durable)
        log_await_journal(log);
    else
        end_flush(log);
}

static void submit_in_place(struct log *log)
{
    log->flush.job = (struct job){.run = run_in_place, .done = end_in_place};
    job_submit(log->host->options.flushes, &log->flush.job);
}

static void begin_flush(struct log *log)
{
    list_remove(&log->flush.link);
    prepare_flush(log);
    log->flushing = true;
    log->jobs++;
}

static bool is_due(const struct log *log)
{
    int64_t written = log->offsets.written;
    return (least(log->flush_wanted, written) > log->offsets.durable ||
            least(log->in_place_wanted, written) > log->flushed_offset) &&
           !log->flushing && (log->queued == 0 || log->writing) && !log->offline;
}

bool log_suits_journal(const struct log *log, uint64_t end_bytes)
{
    return log->journal && log->in_place_wanted <= log->flushed_offset && log->active &&
           !log->folder_unflushed && log->flushed_with_room &&
           log->flushed_bytes >= log->active->origin &&
           end_bytes - log->durable_bytes < journal_options(log->journal)->in_place_bytes;
}

static void start_flush(struct log *log)
{
    if (!is_due(log))
        return;
    if (log_suits_journal(log, log->written_bytes)) {
        log_await_journal(log);
        return;
    }
    begin_flush(log);
    submit_in_place(log);
}

bool log_flush_begin_request(struct log *log)
{
    struct journal_request *request = &log->flush.request;
    if (log->flushing) {
        request->entry = (struct journal_entry){.next_offset = log->flush.covers.offset};
        return true;
    }
    if (!is_due(log) || !log_suits_journal(log, log->written_bytes)) {
        start_flush(log);
        return false;
    }
    begin_flush(log);
    request->file = log->active->file;
    request->entry = (struct journal_entry){.next_offset = log->offsets.written,
                                            .segment_offset = log->active->summary.base_offset,
                                            .position = log->durable_bytes - log->active->origin,
                                            .length = log->written_bytes - log->durable_bytes};
    return true;
}

/* When the journal has no room even for a mark, the flush in place stands without one. */
void log_flush_end_request(struct log *log)
{
    struct log_flush *flush = &log->flush;
    if (flush->request.outcome == JOURNAL_DECLINED && !flush->in_place) {
        submit_in_place(log);
        return;
    }
    if (flush->request.outcome == JOURNAL_FAILED)
        flush->failure = flush->request.failure;
    end_flush(log);
}

void log_flush_to(struct log *log, int64_t offset)
{
    log->flush_wanted = greatest(log->flush_wanted, offset);
    start_flush(log);
}

void log_flush_in_place(struct log *log, int64_t offset)
{
    log->in_place_wanted = greatest(log->in_place_wanted, offset);
    start_flush(log);
}

int log_flush_now(struct log *log, struct error *error)
{
    if (log->flushed_offset == log->offsets.written)
        return 0;
    prepare_flush(log);
    run_in_place(&log->flush.job);
    return conclude_flush(log, error);
}
