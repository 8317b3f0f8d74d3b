/* Opening a log, after a clean stop or a crash.
 *
 * The first half only looks: it checks the files against the checkpoint, and replays the batches
 * above it until one is not sound. The second half cuts what follows and flushes what stays. It
 * removes only what the first half would reject again, so a crash at any point of it is harmless.
 */
#include "storage/log_private.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/memory.h"
#include "storage/checkpoint.h"

/* The batches from the last index entry to the checkpoint are read whole when they are this few
 * bytes, and otherwise only their headers. */
enum { END_CHECK_BYTES = 64 * KIB };

struct found_file {
    int64_t base_offset;
    uint32_t bytes;
    bool torn; /* what is to be cut off is not all zeros */
};

/* files[i] is the file of the log's segment i, and those beyond the last segment are to go. */
struct recovery {
    struct log *log;
    struct error *error;
    struct found_file *files;
    uint32_t file_count;
    int64_t last_indexed; /* the greatest base offset that has an index file, or -1 */
    enum checkpoint_state state;
    struct segment_reader reader;
    int64_t now_ms;
};

static struct disk_path data_path(const struct recovery *recovery, int64_t base_offset)
{
    return segment_path(recovery->log->path, base_offset, SEGMENT_DATA);
}

static void note_file(const char *name, void *context)
{
    struct recovery *recovery = context;
    recovery->last_indexed =
        greatest(recovery->last_indexed, segment_parse_name(name, SEGMENT_INDEX));
    int64_t base_offset = segment_parse_name(name, SEGMENT_DATA);
    if (base_offset < 0)
        return;
    recovery->files =
        memory_resize(recovery->files, recovery->file_count + 1, sizeof *recovery->files);
    recovery->files[recovery->file_count++] = (struct found_file){.base_offset = base_offset};
}

static int compare_files(const void *left, const void *right)
{
    const struct found_file *a = left, *b = right;
    return (a->base_offset > b->base_offset) - (a->base_offset < b->base_offset);
}

static int list_files(struct recovery *recovery)
{
    if (disk_list(recovery->log->path, note_file, recovery) < 0)
        return error_from_errno(recovery->error, "cannot list %s", recovery->log->path);
    if (recovery->file_count > 1)
        qsort(recovery->files, recovery->file_count, sizeof *recovery->files, compare_files);
    for (uint32_t i = 0; i < recovery->file_count; i++) {
        struct disk_path path = data_path(recovery, recovery->files[i].base_offset);
        int64_t size = disk_size(path.text);
        if (size < 0)
            return error_from_errno(recovery->error, "cannot examine %s", path.text);
        if (size > SEGMENT_MAX_BYTES)
            return error_set(recovery->error, "%s is too large to be a segment; move it away",
                             path.text);
        recovery->files[i].bytes = size;
    }
    return 0;
}

static int report_missing(struct recovery *recovery, int64_t offset)
{
    return error_set(recovery->error,
                     "%s is missing, and with it the records from offset %" PRId64
                     "; restore the partition from a backup",
                     data_path(recovery, offset).text, offset);
}

static int adopt_segment(struct recovery *recovery, const struct segment_summary *summary)
{
    struct log *log = recovery->log;
    if (log->segment_count == recovery->file_count)
        return report_missing(recovery, summary->base_offset);
    const struct found_file *file = &recovery->files[log->segment_count];
    if (file->base_offset > summary->base_offset)
        return report_missing(recovery, summary->base_offset);
    if (file->base_offset < summary->base_offset)
        return error_set(recovery->error, "%s is no segment of this log; move it away",
                         data_path(recovery, file->base_offset).text);
    if (file->bytes < summary->bytes)
        return error_set(recovery->error,
                         "%s has %" PRIu32 " bytes, but %" PRIu32
                         " were flushed, up to offset %" PRId64
                         "; restore the partition from a backup",
                         data_path(recovery, file->base_offset).text, file->bytes, summary->bytes,
                         summary->next_offset);
    if (log->active)
        log->active->archived = true;
    log_add_segment(log, segment_new(*summary));
    return 0;
}

static int adopt_checkpoint(struct recovery *recovery)
{
    struct log *log = recovery->log;
    struct checkpoint checkpoint;
    recovery->state = checkpoint_load(&checkpoint, log->path, recovery->error);
    if (recovery->state == CHECKPOINT_UNREADABLE)
        return -1;
    if (recovery->state == CHECKPOINT_DAMAGED)
        log_warning("%s/" CHECKPOINT_NAME " is damaged; reading the whole log", log->path);
    log->has_checkpoint = recovery->state == CHECKPOINT_SOUND;
    log->offsets.start = checkpoint.start_offset;
    log->epochs = checkpoint.epochs;
    log->producers = checkpoint.producers;
    int result = 0;
    for (uint32_t i = 0; i < checkpoint.segment_count && result == 0; i++)
        result = adopt_segment(recovery, &checkpoint.segments[i]);
    free(checkpoint.segments);
    log->recorded_offset = log->active ? log->active->summary.next_offset : log->offsets.start;
    log->offsets.next = log->recorded_offset;
    return result;
}

/* Starts the reader on a file, whose descriptor the caller closes. */
static int start_reading(struct recovery *recovery, const struct found_file *file)
{
    struct disk_path path = data_path(recovery, file->base_offset);
    int fd = disk_open(path.text, DISK_EXISTING);
    if (fd < 0)
        return error_from_errno(recovery->error, "cannot open %s", path.text);
    segment_reader_start(&recovery->reader, fd, file->bytes, SEGMENT_READER_SCAN_BYTES);
    return fd;
}

static int report_damage(struct recovery *recovery, int64_t base_offset, uint32_t position,
                         int64_t offset)
{
    return segment_reader_explain(&recovery->reader, data_path(recovery, base_offset).text,
                                  position, offset, recovery->error);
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
            return report_damage(recovery, summary->base_offset, position, offset);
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

/* The CRC leaves out the base offset, so only the expected one shows that it is sound. */
static void replay_batches(struct recovery *recovery)
{
    struct log *log = recovery->log;
    struct segment *segment = log->active;
    for (;;) {
        const uint8_t *batch = segment_reader_batch(&recovery->reader, segment->summary.bytes);
        if (!batch || batch_base_offset(batch) != log->offsets.next ||
            !segment_reaches(segment, batch_next_offset(batch)))
            return;
        segment_add(segment, batch, log->config.index_interval_bytes, recovery->now_ms);
        log_note_boundary(log);
        epochs_begin(&log->epochs, batch_leader_epoch(batch), log->offsets.next);
        producers_record(&log->producers, producers_find(&log->producers, batch_producer_id(batch)),
                         batch, recovery->now_ms);
        log->offsets.next = batch_next_offset(batch);
    }
}

/* Replays the rest of the active segment's file; for that and any other, sees what would be cut. */
static int examine_file(struct recovery *recovery, uint32_t place)
{
    struct log *log = recovery->log;
    struct found_file *file = &recovery->files[place];
    struct segment_summary nothing = segment_summary_empty(file->base_offset);
    const struct segment_summary *kept =
        place < log->segment_count ? &log->segments[place]->summary : &nothing;
    if (kept->bytes == file->bytes)
        return 0;
    int fd = start_reading(recovery, file);
    if (fd < 0)
        return -1;
    if (place + 1 == log->segment_count)
        replay_batches(recovery);
    file->torn = !segment_reader_is_blank(&recovery->reader, kept->bytes);
    disk_close(fd);
    if (recovery->reader.failure)
        return report_damage(recovery, file->base_offset, kept->bytes, kept->next_offset);
    return 0;
}

/* The batches stop short of a later segment, in a way that no crash explains. */
static int report_break(struct recovery *recovery)
{
    const struct log *log = recovery->log;
    if (!log->active)
        return report_missing(recovery, log->offsets.next);
    const struct segment_summary *summary = &log->active->summary;
    if (summary->bytes > 0 && summary->bytes == recovery->files[log->segment_count - 1].bytes)
        return report_missing(recovery, log->offsets.next);
    return report_damage(recovery, summary->base_offset, summary->bytes, log->offsets.next);
}

static void begin_segment(struct recovery *recovery)
{
    struct log *log = recovery->log;
    struct segment *sealed = log->active;
    if (sealed && !log->has_checkpoint) {
        /* The indexes of a whole log may not fit in memory. Their files are checked on use. */
        sealed->summary.saved_index =
            segment_index_stamp(sealed->summary.saved_index, &sealed->index);
        segment_index_release(&sealed->index);
        sealed->archived = true;
    }
    log->unrecorded |= sealed != NULL;
    log_add_segment(log, segment_new(segment_summary_empty(log->offsets.next)));
}

static int examine_files(struct recovery *recovery)
{
    struct log *log = recovery->log;
    for (uint32_t place = 0; place < recovery->file_count; place++) {
        if (place == log->segment_count) {
            /* A crash never leaves a second segment without a checkpoint. */
            if (recovery->files[place].base_offset == log->offsets.next)
                begin_segment(recovery);
            else if (!log->has_checkpoint)
                return report_break(recovery);
        }
        if (examine_file(recovery, place) < 0)
            return -1;
    }
    /* An index is written only once its segment has been flushed. */
    if (recovery->last_indexed > (log->active ? log->active->summary.base_offset : -1))
        return report_break(recovery);
    return 0;
}

static int remove_later_files(struct recovery *recovery)
{
    const struct log *log = recovery->log;
    for (uint32_t place = recovery->file_count; place > log->segment_count; place--) {
        const struct found_file *file = &recovery->files[place - 1];
        struct disk_path path = data_path(recovery, file->base_offset);
        if (file->torn)
            log_warning("removing %s, which follows a torn tail at offset %" PRId64, path.text,
                        log->offsets.next);
        if (disk_remove(path.text) < 0)
            return error_from_errno(recovery->error, "cannot remove %s", path.text);
    }
    return 0;
}

static int settle_segment(struct recovery *recovery, uint32_t place)
{
    const struct found_file *file = &recovery->files[place];
    struct segment *segment = recovery->log->segments[place];
    const struct segment_summary *summary = &segment->summary;
    struct disk_path path = data_path(recovery, file->base_offset);
    if (file->torn)
        log_warning("cutting a torn tail off %s at offset %" PRId64 " (byte %" PRIu32 ")",
                    path.text, summary->next_offset, summary->bytes);
    if (file->bytes > summary->bytes && disk_truncate(path.text, summary->bytes) < 0)
        return error_from_errno(recovery->error, "cannot trim %s", path.text);
    segment->allocated_bytes = summary->bytes;
    if (!file->torn && summary->next_offset <= recovery->log->recorded_offset)
        return 0;
    int fd = start_reading(recovery, file);
    if (fd < 0)
        return -1;
    int result = disk_flush(fd);
    disk_close(fd);
    return result < 0 ? error_from_errno(recovery->error, "cannot flush %s", path.text) : 0;
}

static int settle(struct recovery *recovery)
{
    struct log *log = recovery->log;
    if (remove_later_files(recovery) < 0)
        return -1;
    for (uint32_t place = 0; place < log->segment_count; place++)
        if (settle_segment(recovery, place) < 0)
            return -1;
    if ((recovery->file_count > log->segment_count || log->offsets.next > log->recorded_offset) &&
        disk_flush_folder(log->path) < 0)
        return error_from_errno(recovery->error, "cannot flush %s", log->path);

    log->offsets.written = log->offsets.durable = log->offsets.next;
    log->written_bytes = log->durable_bytes = log->active ? segment_end(log->active) : 0;
    log->space.stepped_bytes = log->written_bytes;
    log_update_high_watermark(log);

    /* Batches replayed within one segment can wait for the next checkpoint. A full disk must not
     * stop the start. */
    log->unrecorded |= recovery->state == CHECKPOINT_DAMAGED;
    struct error error;
    if (log->unrecorded && log_checkpoint_now(log, &error) < 0)
        log_warning("%s; the next checkpoint tries again", error.text);
    return 0;
}

struct log *log_open(const char *path, const struct log_config *config, struct error *error)
{
    struct log *log = log_new(path, config, error);
    if (!log)
        return NULL;
    struct recovery recovery = {
        .log = log, .error = error, .last_indexed = -1, .now_ms = clock_wall_ms()};
    bool failed = list_files(&recovery) < 0 || adopt_checkpoint(&recovery) < 0 ||
                  (log->active && resume_segment(&recovery) < 0) || examine_files(&recovery) < 0 ||
                  settle(&recovery) < 0;
    segment_reader_release(&recovery.reader);
    free(recovery.files);
    if (!failed)
        return log;
    log_abandon(log);
    return NULL;
}
