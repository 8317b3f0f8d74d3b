/* Carrying out a partition's plan. Nothing is replaced before its copy is durable, and what a start
 * would still refuse after an interruption, the next repair finds again. */
#include "tools/repair_plan.h"

#include <errno.h>
#include <inttypes.h>

#include "storage/cleaner.h"

enum { COPY_BYTES = 64 * KIB };

struct output {
    struct disk_path path;
    int fd;
    uint64_t bytes;
};

static int flush_folder(const char *path, struct error *error)
{
    return disk_flush_folder(path) < 0 ? error_from_errno(error, "cannot flush %s", path) : 0;
}

int repair_move_aside(const char *folder, const char *name, const char *aside, struct error *error)
{
    struct disk_path path = disk_path(folder, name);
    if (disk_size(path.text) < 0 && errno == ENOENT)
        return 0;
    if (folder_make_missing(aside, error) < 0)
        return -1;
    if (disk_rename(path.text, disk_path(aside, name).text) < 0)
        return error_from_errno(error, "cannot move %s to %s", path.text, aside);
    return flush_folder(aside, error) < 0 ? -1 : flush_folder(folder, error);
}

static int output_open(struct output *output, const char *folder, const char *name,
                       struct error *error)
{
    *output = (struct output){.path = disk_path(folder, name)};
    output->fd = disk_open(output->path.text, DISK_EMPTIED);
    return output->fd < 0 ? error_from_errno(error, "cannot make %s", output->path.text) : 0;
}

static int output_add(struct output *output, const void *bytes, size_t length, struct error *error)
{
    errno = EFBIG;
    if (output->bytes + length > SEGMENT_MAX_BYTES ||
        disk_write(output->fd, bytes, length, output->bytes) < 0)
        return error_from_errno(error, "cannot write to %s", output->path.text);
    output->bytes += length;
    return 0;
}

static int output_copy(struct output *output, struct repair_source *source, uint32_t from,
                       uint32_t to, struct error *error)
{
    uint8_t bytes[COPY_BYTES];
    for (uint32_t length; from < to; from += length) {
        length = least(to - from, (uint32_t)COPY_BYTES);
        if (repair_source_read(source, bytes, length, from) < 0)
            return error_from_errno(error, "cannot read %s", source->path.text);
        if (output_add(output, bytes, length, error) < 0)
            return -1;
    }
    return 0;
}

/* Flushes the file if the `result` so far is good, and otherwise removes it. */
static int output_close(struct output *output, int result, struct error *error)
{
    if (result == 0 && disk_flush(output->fd) < 0)
        result = error_from_errno(error, "cannot flush %s", output->path.text);
    disk_close(output->fd);
    if (result < 0)
        disk_remove(output->path.text);
    return result;
}

static int save_losses(const struct repair_segment *segment, struct repair_source *source,
                       const char *aside, struct error *error)
{
    if (folder_make_missing(aside, error) < 0)
        return -1;
    for (guint i = 0; i < segment->losses->len; i++) {
        struct repair_loss loss = g_array_index(segment->losses, struct repair_loss, i);
        g_autofree char *name =
            g_strdup_printf("%s.%" PRIu32, basename(source->path.text), loss.position);
        struct output output;
        if (loss.bytes == 0)
            continue;
        if (output_open(&output, aside, name, error) < 0)
            return -1;
        int result = output_copy(&output, source, loss.position, loss.position + loss.bytes, error);
        if (output_close(&output, result, error) < 0)
            return -1;
    }
    return flush_folder(aside, error);
}

/* A batch without records, producer or time. */
static int add_empty_batch(struct output *output, int64_t from, int64_t to, int32_t leader_epoch,
                           struct error *error)
{
    if (from == to)
        return 0;
    uint8_t batch[BATCH_HEADER_BYTES] = {[BATCH_MAGIC] = BATCH_FORMAT};
    store_be64(batch + BATCH_BASE_OFFSET, from);
    store_be32(batch + BATCH_LENGTH, BATCH_HEADER_BYTES - BATCH_LEADER_EPOCH);
    store_be32(batch + BATCH_LEADER_EPOCH, leader_epoch);
    store_be32(batch + BATCH_LAST_OFFSET_DELTA, to - from - 1);
    memset(batch + BATCH_BASE_TIMESTAMP, -1, BATCH_RECORD_COUNT - BATCH_BASE_TIMESTAMP);
    batch_update_crc(batch);
    return output_add(output, batch, sizeof batch, error);
}

static int add_stand_ins(struct output *output, struct repair_loss loss, const GArray *markers,
                         struct error *error)
{
    int64_t offset = loss.first_offset;
    for (guint i = 0; i < markers->len; i++) {
        struct repair_marker lost = g_array_index(markers, struct repair_marker, i);
        if (lost.offset < offset || lost.offset >= loss.next_offset)
            continue;
        uint8_t batch[MARKER_BYTES];
        marker_build(&lost.marker, lost.timestamp, batch);
        store_be64(batch + BATCH_BASE_OFFSET, lost.offset);
        store_be32(batch + BATCH_LEADER_EPOCH, loss.leader_epoch);
        if (add_empty_batch(output, offset, lost.offset, loss.leader_epoch, error) < 0 ||
            output_add(output, batch, sizeof batch, error) < 0)
            return -1;
        offset = lost.offset + 1;
    }
    return add_empty_batch(output, offset, loss.next_offset, loss.leader_epoch, error);
}

static int add_batches(struct output *output, const struct repair_segment *segment,
                       struct repair_source *source, struct error *error)
{
    uint32_t position = 0;
    for (guint i = 0; i < segment->losses->len; i++) {
        struct repair_loss loss = g_array_index(segment->losses, struct repair_loss, i);
        if (output_copy(output, source, position, loss.position, error) < 0 ||
            add_stand_ins(output, loss, segment->markers, error) < 0)
            return -1;
        position = loss.position + loss.bytes;
    }
    return output_copy(output, source, position, segment->end, error);
}

/* `source` is NULL for a segment that is missing. */
static int write_segment(const struct repair_partition *partition,
                         const struct repair_segment *segment, struct repair_source *source,
                         struct error *error)
{
    struct output output;
    if (output_open(&output, partition->path, CLEANER_DRAFT_NAME, error) < 0 ||
        output_close(&output, add_batches(&output, segment, source, error), error) < 0)
        return -1;
    struct segment_name name = {segment->file.name.base_offset, segment->next_offset,
                                partition->generation};
    struct disk_path path = segment_named_path(partition->path, name, SEGMENT_DATA);
    if (disk_rename(output.path.text, path.text) < 0)
        return error_from_errno(error, "cannot make %s", path.text);
    return flush_folder(partition->path, error);
}

static int replace_segment(const struct repair_partition *partition,
                           const struct repair_segment *segment, const char *aside,
                           struct error *error)
{
    if (segment->is_missing)
        return write_segment(partition, segment, NULL, error);
    struct repair_source source;
    if (repair_source_open(&source, partition, segment->file, error) < 0)
        return -1;
    bool failed = save_losses(segment, &source, aside, error) < 0 ||
                  write_segment(partition, segment, &source, error) < 0;
    repair_source_close(&source);
    /* A start would remove it too, but the next segment may need the room. */
    if (!failed)
        disk_remove(source.path.text);
    return failed ? -1 : 0;
}

/* A cleaned segment vouches for all before it, which a killed broker may have left unflushed. */
static int replay_and_flush(const struct repair_partition *partition, struct error *error)
{
    for (int i = 0; partition->journals[i]; i++)
        if (journal_replay(partition->journals[i], partition->key, partition->path, &(int64_t){},
                           error) < 0)
            return -1;
    if (disk_flush_all(partition->path) < 0)
        return error_from_errno(error, "cannot flush %s", partition->path);
    return 0;
}

int repair_apply(const struct repair_partition *partition, const char *aside, struct error *error)
{
    if (replay_and_flush(partition, error) < 0)
        return -1;
    for (guint i = 0; i < partition->segments->len; i++)
        if (replace_segment(partition,
                            &g_array_index(partition->segments, struct repair_segment, i), aside,
                            error) < 0)
            return -1;
    for (guint i = 0; i < partition->set_aside->len; i++)
        if (repair_move_aside(partition->path, partition->set_aside->pdata[i], aside, error) < 0)
            return -1;
    return 0;
}
