/* A log's life cycle: making, attaching, detaching, going offline and closing. */
#include "storage/log_private.h"

#include <glib.h>

#include "common/memory.h"

/* Room for a slash and the longest name of a file in the folder. */
enum { FILE_NAME_BYTES = 80 };

struct log *log_new(const char *path, const struct log_config *config, struct error *error)
{
    size_t path_bytes = strlen(path) + 1;
    if (path_bytes > PATH_MAX - FILE_NAME_BYTES) {
        error_set(error, "the path %.100s... is too long; choose a shorter log.dirs", path);
        return NULL;
    }
    struct log *log = memory_isolated(sizeof *log);
    log->path = memcpy(memory_alloc(path_bytes), path, path_bytes);
    log_reconfigure(log, config);
    log->hold = log->flushing_hold = LOG_NO_MARK;
    log->written_bytes = log->durable_bytes = log->space.stepped_bytes = LOG_FIRST_ORIGIN;
    log->offsets.readable_bytes = log->offsets.stable_bytes = LOG_FIRST_ORIGIN;
    log->flushed_bytes = LOG_FIRST_ORIGIN;
    list_init(&log->flush.link);
    list_init(&log->removals);
    list_init(&log->transactions.open);
    list_init(&log->transactions.ending);
    list_init(&log->unflushed.link);
    list_init(&log->unrecorded_debt.link);
    list_init(&log->backlog_link);
    return log;
}

struct log *log_create(const char *path, const struct log_config *config, struct error *error)
{
    /* An empty folder is an empty log, so there is nothing in it to flush. */
    struct log *log = log_new(path, config, error);
    if (log && disk_make_folder(path) < 0) {
        error_from_errno(error, "cannot make the folder %s", path);
        log_abandon(log);
        return NULL;
    }
    return log;
}

static int put_away(struct log *log, struct error *error)
{
    if (log->offline)
        return error_set(error, "%s is offline; the next start recovers it", log->path);
    if (log_flush_now(log, error) < 0)
        return -1;
    const struct segment *active = log->active;
    if (active && active->allocated_bytes > active->summary.bytes) {
        struct disk_path path = segment_path(log->path, &active->summary, SEGMENT_DATA);
        if (disk_truncate(path.text, active->summary.bytes) < 0)
            return error_from_errno(error, "cannot trim %s", path.text);
    }
    return log_checkpoint_now(log, error);
}

int log_close(struct log *log, struct error *error)
{
    require(!log->host);
    int result = put_away(log, error);
    if (result == 0 && g_steal_pointer(&log->journal))
        journal_member_close(log->flush.request.member, log->offsets.durable);
    log_abandon(log);
    return result;
}

void log_discard(struct log *log)
{
    if (log->journal)
        journal_member_forget(log->flush.request.member);
    log->journal = NULL;
    log_abandon(log);
}

void log_abandon(struct log *log)
{
    require(!log->host);
    if (log->journal)
        journal_member_abandon(log->flush.request.member);
    for (uint32_t i = 0; i < log->segment_count; i++)
        segment_free(log->segments[i]);
    log_forget_producers(log);
    epochs_release(&log->epochs);
    free(log->segments);
    free(log->flush.files);
    free(log->queue);
    free(log->path);
    free(log);
}

void log_add_segment(struct log *log, struct segment *segment)
{
    segment->log = log;
    segment->origin = log->segment_count > 0 ? segment_end(log->segments[log->segment_count - 1])
                                             : log->written_bytes;
    log->segments = memory_resize(log->segments, log->segment_count + 1, sizeof(struct segment *));
    log->segments[log->segment_count++] = log->active = segment;
    log->folder_unflushed = true;
    log->boundary_count = 0;
    log_note_boundary(log);
    log_space_reset(log);
}

void log_replace_segments(struct log *log, uint32_t place, uint32_t count,
                          struct segment *replacement)
{
    require(count > 0 && place + count <= log->segment_count);
    struct segment **segments = log->segments;
    uint64_t end = segment_end(segments[place + count - 1]);
    for (uint32_t i = place; i < place + count; i++)
        log_drop_segment(log, segments[i]);
    uint32_t later = log->segment_count - place - count;
    uint32_t earlier = place;
    if (replacement) {
        replacement->log = log;
        segments[earlier++] = replacement;
    }
    memmove(segments + earlier, segments + place + count, later * sizeof(struct segment *));
    log->segment_count = earlier + later;

    /* Marks and waiting fetches count by the later bytes, so it is the earlier ones that move. */
    for (; earlier > 0; earlier--)
        end = segments[earlier - 1]->origin = end - segments[earlier - 1]->summary.bytes;
    log->head_time.segment = NULL;
    log->unrecorded = true;
}

const char *log_name(const struct log *log)
{
    return basename(log->path);
}

uint32_t log_segment_after(const struct log *log, int64_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = log->segment_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (log->segments[middle]->summary.next_offset > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void log_attach(struct log *log, struct log_host *host, int32_t leader_epoch,
                void (*changed)(void *context), void *context)
{
    require(!log->host);
    log->host = host;
    log->changed = changed;
    log->context = context;
    log->leader_epoch = leader_epoch;
    log_attach_producers(log);
    if (epochs_begin(&log->epochs, leader_epoch, log->offsets.next) && log->offsets.next > 0)
        log->unrecorded = true;
    for (uint32_t i = 0; i < log->segment_count; i++)
        if (log->segments[i]->file)
            log_host_admit(host, log->segments[i]);
}

static void dismiss_files(struct log *log)
{
    for (uint32_t i = 0; i < log->segment_count; i++)
        log_host_dismiss(log->host, log->segments[i]);
}

static void detach_if_idle(struct log *log)
{
    if (!log->detached || log->jobs > 0)
        return;
    list_remove(&log->flush.link);
    dismiss_files(log);
    log_detach_producers(log);
    void (*detached)(void *context) = log->detached;
    log->detached = NULL;
    log->host = NULL;
    detached(log->context);
}

void log_detach(struct log *log, void (*detached)(void *context))
{
    require(log->host && !log->detached && (log->queued == 0 || log->writing));
    log_cancel_compaction(log);
    log_hurry_removals(log);
    log->detached = detached;
    log_backlog_settle(log);
    detach_if_idle(log);
}

void log_end_job(struct log *log, enum setback *setback)
{
    log_backlog_settle(log);
    if (!log->detached) {
        if (setback)
            *setback = SETBACK_TELLING;
        log->changed(log->context);
        if (setback)
            *setback = *setback == SETBACK_TOLD ? SETBACK_NONE : SETBACK_UNTOLD;
    }
    log->jobs--;
    detach_if_idle(log);
}

bool log_meets_setback(enum setback *setback)
{
    if (*setback == SETBACK_NONE)
        return false;
    *setback = *setback == SETBACK_UNTOLD ? SETBACK_NONE : SETBACK_TOLD;
    return true;
}

void log_go_offline(struct log *log, const struct error *cause)
{
    log_error("%s; the partition is offline: check the disk, then restart the broker", cause->text);
    log->offline = true;
    if (log->journal)
        journal_member_fail(log->flush.request.member);
    log->queued = 0;
    log->offsets.next = log->offsets.written;
    dismiss_files(log);
    log_cancel_compaction(log);
    log_checkpoint_resume(log);
    if (log->host)
        log_backlog_settle(log);
}

void log_reconfigure(struct log *log, const struct log_config *config)
{
    require(config->segment_bytes > 0 && config->segment_bytes <= SEGMENT_MAX_BYTES);
    log->config = *config;
    log_cancel_compaction(log);
    if (log->active)
        log_space_reset(log);
}

const struct log_offsets *log_offsets(const struct log *log)
{
    return &log->offsets;
}

bool log_is_offline(const struct log *log)
{
    return log->offline;
}

int32_t log_epoch_at(const struct log *log, int64_t offset)
{
    return epochs_at(&log->epochs, offset);
}

uint64_t log_size(const struct log *log)
{
    return log->segment_count > 0 ? log->written_bytes - log->segments[0]->origin : 0;
}

const struct epochs *log_epochs(const struct log *log)
{
    return &log->epochs;
}

struct log_epoch_end log_epoch_end(const struct log *log, int32_t epoch)
{
    const struct epochs *epochs = &log->epochs;
    if (epoch < 0 || epochs->count == 0 || epoch > epochs->starts[epochs->count - 1].epoch)
        return (struct log_epoch_end){.epoch = -1, .offset = -1};
    struct log_epoch_end end = {.epoch = epoch, .offset = log->offsets.written};
    uint32_t later = epochs->count;
    for (; later > 0 && epochs->starts[later - 1].epoch > epoch; later--)
        end.offset = epochs->starts[later - 1].offset;
    if (later > 0)
        end.epoch = epochs->starts[later - 1].epoch;
    return end;
}
