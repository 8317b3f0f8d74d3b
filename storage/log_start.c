/* Moving a log's start, for retention and for DeleteRecords.
 *
 * The job of a checkpoint makes the new start durable. Only then does it show, and only then are
 * segments dropped. Those that a job is still using stay, unseen, until it has ended.
 */
#include "storage/log_private.h"

#include <errno.h>
#include <inttypes.h>

static int make_empty_file(const char *path)
{
    int fd = disk_open(path, DISK_OR_CREATE);
    if (fd < 0)
        return -1;
    disk_close(fd);
    return 0;
}

int log_save_start(const char *folder, int64_t old_start, int64_t start, struct error *error)
{
    struct disk_path old_path = segment_offset_path(folder, old_start, LOG_START_SUFFIX);
    struct disk_path path = segment_offset_path(folder, start, LOG_START_SUFFIX);
    if ((disk_rename(old_path.text, path.text) < 0 &&
         (errno != ENOENT || make_empty_file(path.text) < 0)) ||
        disk_flush_folder(folder) < 0)
        return error_from_errno(error, "cannot make %s", path.text);
    return 0;
}

/* Later records must not share a file with nothing but deleted ones, which they would keep. */
static void seal_if_below(struct log *log, int64_t offset)
{
    if (log->offsets.next <= offset)
        log_seal(log);
}

void log_drop_below_start(struct log *log)
{
    if (log->snapshot || log->pass || log->offline)
        return;
    seal_if_below(log, log->offsets.start);
    uint32_t count = log_segment_after(log, log->offsets.start);
    if (count > 0 && log->segments[count - 1] == log->active)
        count--;
    if (count == 0)
        return;
    log_replace_segments(log, 0, count, NULL);
    log_info("%s now starts at offset %" PRId64 "; segments dropped: %" PRIu32, log_name(log),
             log->offsets.start, count);
}

static void want_start(struct log *log, int64_t offset)
{
    if (offset <= log->wanted_start && log->snapshot)
        return;
    log->wanted_start = greatest(log->wanted_start, offset);
    seal_if_below(log, offset);
    log_checkpoint_begin(log);
}

int log_delete_below(struct log *log, int64_t offset)
{
    if (log->offline)
        return ERR_KAFKA_STORAGE_ERROR;
    if (offset < 0 || offset > log->offsets.high_watermark)
        return ERR_OFFSET_OUT_OF_RANGE;
    if (offset <= log->offsets.start)
        return ERR_NONE;
    if (log_meets_setback(&log->start_setback))
        return ERR_KAFKA_STORAGE_ERROR;
    want_start(log, offset);
    return LOG_WAIT;
}

/* `segment` is the oldest that is left. */
static bool has_expired(const struct log *log, const struct segment *segment, int64_t now_ms)
{
    const struct log_retention *retention = &log->config.retention;
    if (segment->summary.next_offset > log->offsets.high_watermark)
        return false;
    uint64_t later_bytes = log->written_bytes - segment_end(segment);
    return (retention->bytes >= 0 && later_bytes >= (uint64_t)retention->bytes) ||
           (retention->ms >= 0 && now_ms - segment_newest_ms(&segment->summary) > retention->ms);
}

static int64_t first_retained_offset(const struct log *log, int64_t now_ms)
{
    int64_t offset = log->offsets.start;
    for (uint32_t i = log_segment_after(log, offset);
         i < log->segment_count && has_expired(log, log->segments[i], now_ms); i++)
        offset = log->segments[i]->summary.next_offset;
    return offset;
}

void log_expire(struct log *log, int64_t now_ms)
{
    if (log->offline)
        return;
    log_drop_below_start(log);
    bool forgot = log_expire_producers(log, now_ms);
    int64_t offset = log->config.retention.enabled ? first_retained_offset(log, now_ms) : 0;
    if (offset > log->offsets.start)
        want_start(log, offset);
    else if (forgot)
        log_checkpoint_begin(log);
}
