/* Opening a log, after a clean stop or a crash.
 *
 * The first half only looks: it checks the files against the checkpoint, and replays the batches
 * above it until one is not sound. The second half cuts what follows and flushes what stays. It
 * removes only what the first half would reject again, so a crash at any point of it is harmless.
 *
 * A checkpoint may be older than a compaction or a move of the start. The files' names then
 * prevail.
 */
#include "storage/log_private.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/progress.h"
#include "storage/log_files.h"

/* The batches from the last index entry to the checkpoint are read whole when they are this few
 * bytes, and otherwise only their headers. */
enum { END_CHECK_BYTES = 64 * KIB };

/* files[i] is the file of the log's segment i, and those beyond the last segment are to go. */
struct recovery {
    struct log *log;
    struct error *error;
    struct log_files found;
    struct found_file *files;
    uint32_t file_count;
    struct checkpoint checkpoint;
    enum checkpoint_state state;
    struct segment_reader reader;
    int64_t acknowledged;
    int64_t now_ms;
};

static struct disk_path data_path(const struct recovery *recovery, struct segment_name name)
{
    return segment_named_path(recovery->log->path, name, SEGMENT_DATA);
}

static int report_missing(struct recovery *recovery, struct segment_name name)
{
    return error_set(recovery->error,
                     "%s is missing, and with it the records from offset %" PRId64
                     "; " SEGMENT_DAMAGE_ADVICE,
                     data_path(recovery, name).text, name.base_offset);
}

/* Starts the reader on a file, whose descriptor the caller closes. */
static int start_reading(struct recovery *recovery, const struct found_file *file)
{
    struct disk_path path = data_path(recovery, file->name);
    int fd = disk_open(path.text, DISK_EXISTING);
    if (fd < 0)
        return error_from_errno(recovery->error, "cannot open %s", path.text);
    disk_forget_unwritten(fd);
    /* Read-ahead would fill the page cache with the zeros of the space allocated ahead. */
    disk_read_only_as_asked(fd);
    segment_reader_start(&recovery->reader, fd, file->bytes, SEGMENT_READER_SCAN_BYTES);
    return fd;
}

static int report_damage(struct recovery *recovery, struct segment_name name, uint32_t position,
                         int64_t offset)
{
    return segment_reader_explain(&recovery->reader, data_path(recovery, name).text, position,
                                  offset, recovery->error);
}

/* Checks that the data ends where and how the checkpoint says. */
static int check_end(struct recovery *recovery, int fd, struct segment_index_entry last)
{
    const struct segment_summary *summary = &recovery->log->active->summary;
    struct segment_reader *reader = &recovery->reader;
    bool whole = summary->bytes - last.position <= END_CHECK_BYTES;
    segment_reader_start(reader, fd, summary->bytes, whole ? END_CHECK_BYTES : BATCH_HEADER_BYTES);
    int64_t offset = summary->base_offset + last.relative_offset;
    for (uint32_t position = last.position; position < summary->bytes;) {
        const uint8_t *batch = whole ? segment_reader_batch(reader, position)
                                     : segment_reader_header(reader, position);
        bool is_last = batch && position + batch_size(batch) == summary->bytes;
        if (!batch || batch_base_offset(batch) < offset ||
            (is_last && batch_next_offset(batch) != summary->next_offset))
            return report_damage(recovery, segment_name_of(summary), position, offset);
        offset = batch_next_offset(batch);
        position += batch_size(batch);
    }
    return 0;
}

/* Readies the checkpoint's last segment for more batches. */
static int resume_segment(struct recovery *recovery)
{
    struct log *log = recovery->log;
    struct segment *segment = log->active;
    int fd = start_reading(recovery, &recovery->files[log->segment_count - 1]);
    if (fd < 0)
        return -1;
    struct segment_index index;
    int result = segment_load_index(log->path, &segment->summary, fd,
                                    log->config.index_interval_bytes, &index, recovery->error);
    if (result == 0) {
        segment->index = segment_index_copy(&index, 0);
        struct segment_index_entry last = segment_index_at(&index, index.count - 1);
        segment_index_release(&index);
        segment->indexed_position = last.position;
        log->unrecorded |= segment->summary.saved_index.count == 0;
        result = check_end(recovery, fd, last);
    }
    disk_close(fd);
    return result;
}

/* The CRC leaves out the base offset, so only the expected one shows that it is sound. Compaction
 * leaves gaps, but its files were flushed before they got their names. */
static void replay_batches(struct recovery *recovery)
{
    struct log *log = recovery->log;
    struct segment *segment = log->active;
    for (;;) {
        const uint8_t *batch = segment_reader_batch(&recovery->reader, segment->summary.bytes);
        if (!batch || !segment_reaches(segment, batch_next_offset(batch)))
            return;
        int64_t offset = batch_base_offset(batch);
        if (offset < log->offsets.next ||
            (offset > log->offsets.next && segment->summary.generation == 0))
            return;
        segment_add(segment, batch, log->config.index_interval_bytes, recovery->now_ms);
        log_note_boundary(log);
        log->offsets.next = batch_next_offset(batch);
        if (offset < log->recorded_offset) {
            log_relocate_transactions(log, batch);
            continue;
        }
        epochs_begin(&log->epochs, batch_leader_epoch(batch), offset);
        log_note_producer(log, batch, recovery->now_ms);
    }
}

/* The indexes of a whole log may not fit in memory. Their files are checked on use. */
static void archive_replayed(struct segment *segment)
{
    segment->summary.saved_index =
        segment_index_stamp(segment->summary.saved_index, &segment->index);
    segment_index_release(&segment->index);
    segment->archived = true;
}

static void begin_segment(struct recovery *recovery, struct segment_name name)
{
    struct log *log = recovery->log;
    if (log->active && !log->has_checkpoint)
        archive_replayed(log->active);
    log->unrecorded |= log->segment_count > 0;
    struct segment_summary summary = segment_summary_empty(name.base_offset);
    summary.generation = name.generation;
    log_add_segment(log, segment_new(summary));
}

/* Adds a cleaned segment that the checkpoint does not know. It must be sound to its end. */
static int replay_cleaned(struct recovery *recovery, const struct found_file *file)
{
    struct log *log = recovery->log;
    int fd = start_reading(recovery, file);
    if (fd < 0)
        return -1;
    begin_segment(recovery, file->name);
    replay_batches(recovery);
    disk_close(fd);
    struct segment *segment = g_steal_pointer(&log->active);
    if (segment->summary.bytes != file->bytes || log->offsets.next != file->name.next_offset)
        return report_damage(recovery, file->name, segment->summary.bytes, log->offsets.next);
    archive_replayed(segment);
    log->unrecorded = true;
    return 0;
}

static int adopt_segment(struct recovery *recovery, const struct segment_summary *summary)
{
    struct log *log = recovery->log;
    struct segment_name name = segment_name_of(summary);
    if (log->segment_count == recovery->file_count)
        return report_missing(recovery, name);
    const struct found_file *file = &recovery->files[log->segment_count];
    if (file->name.base_offset < name.base_offset)
        return error_set(recovery->error, "%s is no segment of this log; move it away",
                         data_path(recovery, file->name).text);
    if (file->name.base_offset > name.base_offset || file->name.generation < name.generation)
        return report_missing(recovery, name);
    if (log->active)
        log->active->archived = true;
    log->offsets.next = name.base_offset;
    if (file->name.generation > name.generation)
        return replay_cleaned(recovery, file);
    if (file->bytes < summary->bytes)
        return error_set(recovery->error,
                         "%s has %" PRIu32 " bytes, but %" PRIu32
                         " were flushed, up to offset %" PRId64 "; " SEGMENT_DAMAGE_ADVICE,
                         data_path(recovery, file->name).text, file->bytes, summary->bytes,
                         summary->next_offset);
    log_add_segment(log, segment_new(*summary));
    log->offsets.next = summary->next_offset;
    if (name.generation > 0)
        g_steal_pointer(&log->active)->archived = true;
    return 0;
}

static int adopt_segments(struct recovery *recovery)
{
    struct log *log = recovery->log;
    const struct checkpoint *checkpoint = &recovery->checkpoint;
    for (uint32_t i = 0; i < checkpoint->segment_count; i++) {
        const struct segment_summary *summary = &checkpoint->segments[i];
        if (summary->next_offset > log->offsets.next && adopt_segment(recovery, summary) < 0)
            return -1;
        if (log->segment_count == 0)
            continue;
        /* A cleaned segment has the times of those that it replaced. */
        struct segment_summary *adopted = &log->segments[log->segment_count - 1]->summary;
        adopted->first_append_ms = least(adopted->first_append_ms, summary->first_append_ms);
        adopted->last_append_ms = summary->last_append_ms;
    }
    return 0;
}

static int adopt_checkpoint(struct recovery *recovery)
{
    struct log *log = recovery->log;
    struct checkpoint *checkpoint = &recovery->checkpoint;
    if (recovery->state == CHECKPOINT_DAMAGED)
        log_warning("%s/" CHECKPOINT_NAME " is damaged; reading the whole log", log->path);
    log->has_checkpoint = recovery->state == CHECKPOINT_SOUND;
    log->recorded_offset = checkpoint->segment_count > 0
                               ? checkpoint->segments[checkpoint->segment_count - 1].next_offset
                               : checkpoint->start_offset;
    log->clean_offset = checkpoint->clean_offset;
    log->offsets.start = log->offsets.next = recovery->found.start_offset;
    if (recovery->file_count > 0)
        log->offsets.next = least(log->offsets.next, recovery->files[0].name.base_offset);

    log->epochs = checkpoint->epochs;
    log_restore_producers(log, checkpoint);
    /* Batches that it never saw are gone, so its sequences would refuse the right ones. */
    if (log->offsets.next > log->recorded_offset)
        log_forget_producers(log);
    checkpoint->epochs = (struct epochs){};
    return adopt_segments(recovery);
}

/* Replays the rest of the active segment's file; for that and any other, sees what would be cut. */
static int examine_file(struct recovery *recovery, uint32_t place)
{
    struct log *log = recovery->log;
    struct found_file *file = &recovery->files[place];
    struct segment_summary nothing = segment_summary_empty(file->name.base_offset);
    const struct segment_summary *kept =
        place < log->segment_count ? &log->segments[place]->summary : &nothing;
    if (kept->bytes == file->bytes)
        return 0;
    int fd = start_reading(recovery, file);
    if (fd < 0)
        return -1;
    if (place + 1 == log->segment_count && log->active)
        replay_batches(recovery);
    file->torn = !segment_reader_is_blank(&recovery->reader, kept->bytes);
    disk_close(fd);
    if (recovery->reader.failure)
        return report_damage(recovery, file->name, kept->bytes, kept->next_offset);
    return 0;
}

/* The batches stop short of a later segment, in a way that no crash explains. */
static int report_break(struct recovery *recovery)
{
    const struct log *log = recovery->log;
    struct segment_name next = {.base_offset = log->offsets.next};
    if (!log->active)
        return report_missing(recovery, next);
    const struct segment_summary *summary = &log->active->summary;
    if (summary->bytes > 0 && summary->bytes == recovery->files[log->segment_count - 1].bytes)
        return report_missing(recovery, next);
    return report_damage(recovery, segment_name_of(summary), summary->bytes, log->offsets.next);
}

/* An index is written only once its segment has been flushed. */
static bool has_index_beyond_end(const struct recovery *recovery)
{
    const struct log *log = recovery->log;
    int64_t end = greatest(log->offsets.next, log->offsets.start);
    for (guint i = 0; i < recovery->found.indexes->len; i++) {
        int64_t offset = g_array_index(recovery->found.indexes, struct segment_name, i).base_offset;
        if (offset >= end && !(log->active && offset == log->active->summary.base_offset))
            return true;
    }
    return false;
}

static int examine_files(struct recovery *recovery)
{
    struct log *log = recovery->log;
    struct progress progress;
    progress_start(&progress);
    for (uint32_t place = 0; place < recovery->file_count; place++) {
        const struct found_file *file = &recovery->files[place];
        bool follows = place == log->segment_count && file->name.base_offset == log->offsets.next;
        bool is_cleaned = file->name.generation > 0;
        /* A crash never leaves a second segment without a checkpoint, nor tears a cleaned one. */
        if (place >= log->segment_count && !follows && (!log->has_checkpoint || is_cleaned))
            return report_break(recovery);
        if (follows && !is_cleaned)
            begin_segment(recovery, file->name);
        if ((follows && is_cleaned ? replay_cleaned(recovery, file)
                                   : examine_file(recovery, place)) < 0)
            return -1;
        if (progress_is_due(&progress))
            log_info("recovering %s: read %" PRIu32 " of %" PRIu32 " segments", log_name(log),
                     place + 1, recovery->file_count);
    }
    bool is_short = greatest(log->offsets.next, log->offsets.start) < recovery->acknowledged;
    return is_short || has_index_beyond_end(recovery) ? report_break(recovery) : 0;
}

static int remove_later_files(struct recovery *recovery)
{
    const struct log *log = recovery->log;
    for (uint32_t place = recovery->file_count; place > log->segment_count; place--) {
        const struct found_file *file = &recovery->files[place - 1];
        struct disk_path path = data_path(recovery, file->name);
        if (file->torn)
            log_warning("removing %s, which follows a torn tail at offset %" PRId64, path.text,
                        log->offsets.next);
        if (disk_remove(path.text) < 0)
            return error_from_errno(recovery->error, "cannot remove %s", path.text);
    }
    return 0;
}

static int flush_file(struct recovery *recovery, const struct found_file *file)
{
    int fd = start_reading(recovery, file);
    if (fd < 0)
        return -1;
    int result = disk_flush(fd);
    disk_close(fd);
    if (result < 0)
        error_from_errno(recovery->error, "cannot flush %s", data_path(recovery, file->name).text);
    return result;
}

static int settle_segment(struct recovery *recovery, uint32_t place)
{
    const struct found_file *file = &recovery->files[place];
    struct segment *segment = recovery->log->segments[place];
    const struct segment_summary *summary = &segment->summary;
    struct disk_path path = data_path(recovery, file->name);
    if (file->torn)
        log_warning("cutting a torn tail off %s at offset %" PRId64 " (byte %" PRIu32 ")",
                    path.text, summary->next_offset, summary->bytes);
    /* Trimming zeros need not be durable, and a flush after it would wait for the file system's
     * journal. */
    bool is_replayed = summary->next_offset > recovery->log->recorded_offset;
    if (is_replayed && !file->torn && flush_file(recovery, file) < 0)
        return -1;
    if (file->bytes > summary->bytes && disk_truncate(path.text, summary->bytes) < 0)
        return error_from_errno(recovery->error, "cannot trim %s", path.text);
    segment->allocated_bytes = summary->bytes;
    return file->torn ? flush_file(recovery, file) : 0;
}

/* Whether records lie in a file that the checkpoint does not list. */
static bool has_new_segment(const struct log *log)
{
    return log->offsets.next > log->recorded_offset &&
           (log->unrecorded || !log->active ||
            log->active->summary.base_offset >= log->recorded_offset);
}

/* What is left ends below the start, so the log begins afresh there. */
static void skip_to_start(struct recovery *recovery)
{
    struct log *log = recovery->log;
    log->active = NULL;
    log->offsets.next = log->offsets.start;
    log_forget_producers(log);
    for (; log->segment_count > 0; log->segment_count--) {
        recovery->files[log->segment_count - 1].torn = false;
        segment_free(log->segments[log->segment_count - 1]);
    }
}

static int settle(struct recovery *recovery)
{
    struct log *log = recovery->log;
    if (log->offsets.next < log->offsets.start)
        skip_to_start(recovery);
    if (remove_later_files(recovery) < 0)
        return -1;
    for (uint32_t place = 0; place < log->segment_count; place++)
        if (settle_segment(recovery, place) < 0)
            return -1;
    /* A name that is believed here, or that makes another file a leftover, must be durable. */
    bool names_are_new = recovery->file_count > log->segment_count || has_new_segment(log) ||
                         log->offsets.start > recovery->checkpoint.start_offset ||
                         recovery->found.leftovers->len > 0;
    if (names_are_new && disk_flush_folder(log->path) < 0)
        return error_from_errno(recovery->error, "cannot flush %s", log->path);
    if (log_files_tidy(&recovery->found, recovery->error) < 0)
        return -1;

    epochs_trim(&log->epochs, log->offsets.start);
    log->offsets.written = log->offsets.durable = log->flushed_offset = log->offsets.next;
    if (log->segment_count > 0)
        log->written_bytes = segment_end(log->segments[log->segment_count - 1]);
    log->space.stepped_bytes = log->durable_bytes = log->flushed_bytes = log->written_bytes;
    log_update_high_watermark(log);

    /* Batches replayed within one segment can wait for the next checkpoint. A full disk must not
     * stop the start. */
    log->unrecorded |= recovery->state == CHECKPOINT_DAMAGED;
    struct error error;
    if (log->unrecorded && log_checkpoint_now(log, &error) < 0)
        log_warning("%s; the next checkpoint tries again", error.text);
    return 0;
}

static int recover(struct recovery *recovery)
{
    struct log *log = recovery->log;
    if (log_files_list(&recovery->found, log->path, &recovery->checkpoint, recovery->error) < 0)
        return -1;
    recovery->files = (struct found_file *)recovery->found.segments->data;
    recovery->file_count = recovery->found.segments->len;
    if (adopt_checkpoint(recovery) < 0 || (log->active && resume_segment(recovery) < 0) ||
        examine_files(recovery) < 0)
        return -1;
    return settle(recovery);
}

struct log *log_recover(const char *path, const struct log_config *config, int64_t acknowledged,
                        struct error *error)
{
    struct log *log = log_new(path, config, error);
    if (!log)
        return NULL;
    struct recovery recovery = {
        .log = log, .error = error, .acknowledged = acknowledged, .now_ms = clock_wall_ms()};
    recovery.state = checkpoint_load(&recovery.checkpoint, path, error);
    bool failed = recovery.state == CHECKPOINT_UNREADABLE;
    if (!failed) {
        failed = recover(&recovery) < 0;
        log_files_release(&recovery.found);
    }
    checkpoint_release(&recovery.checkpoint);
    segment_reader_release(&recovery.reader);
    if (!failed)
        return log;
    log_abandon(log);
    return NULL;
}

struct log *log_open(const char *path, const struct log_config *config, struct error *error)
{
    return log_recover(path, config, 0, error);
}
