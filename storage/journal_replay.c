/* Putting a log's entries back into its segments.
 *
 * Within a generation the bytes at a place in a segment never change, so writing them again is
 * always right. A segment's name is durable before the journal has an entry for it. So one that is
 * not there has been dropped or compacted, or else lost, which the log's recovery then finds; a
 * replay never makes a file.
 */
#include "storage/journal_private.h"

#include <errno.h>

#include "storage/log_files.h"

/* Writes pieces of one segment, with one call for each run of neighbours. */
static int write_pieces(int fd, const struct journal_piece *pieces, guint count)
{
    struct iovec run[IOV_MAX];
    for (guint i = 0; i < count;) {
        uint32_t position = pieces[i].position;
        size_t length = 0;
        for (uint32_t end = position;
             i < count && length < count_of(run) && pieces[i].position == end;
             end += pieces[i++].length)
            run[length++] = (struct iovec){(void *)pieces[i].bytes, pieces[i].length};
        if (disk_write_many(fd, run, length, position) < 0)
            return -1;
    }
    return 0;
}

static int restore_segment(const char *folder, const struct journal_piece *pieces, guint count,
                           struct error *error)
{
    struct disk_path path = segment_offset_path(folder, pieces->segment_offset, SEGMENT_DATA);
    int fd = disk_open(path.text, DISK_EXISTING);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_from_errno(error, "cannot open %s", path.text);
    disk_forget_unwritten(fd);
    bool failed = write_pieces(fd, pieces, count) < 0;
    disk_close(fd);
    return failed ? error_from_errno(error, "cannot replay the journal into %s", path.text) : 0;
}

/* Sets `pieces`, and gives their number. */
static guint find_pieces(const struct journal *journal, struct journal_key key,
                         const struct journal_piece **pieces, int64_t *acknowledged)
{
    const struct journal_backlog *backlog = g_hash_table_lookup(journal->backlogs, &key);
    if (!backlog || backlog->key.generation < key.generation)
        return 0;
    *acknowledged = greatest(*acknowledged, backlog->acknowledged);
    *pieces = (const void *)backlog->pieces->data;
    return backlog->pieces->len;
}

int journal_replay(const struct journal *journal, struct journal_key key, const char *path,
                   int64_t *acknowledged, struct error *error)
{
    const struct journal_piece *pieces = NULL;
    guint count = find_pieces(journal, key, &pieces, acknowledged);
    for (guint first = 0, end = 0; first < count; first = end) {
        while (end < count && pieces[end].segment_offset == pieces[first].segment_offset)
            end++;
        if (restore_segment(path, pieces + first, end - first, error) < 0)
            return -1;
    }
    return 0;
}

void journal_visit(const struct journal *journal, struct journal_key key,
                   void (*visit)(void *context, int64_t segment_offset, uint32_t position,
                                 const uint8_t *bytes, uint32_t length),
                   void *context, int64_t *acknowledged)
{
    const struct journal_piece *pieces = NULL;
    guint count = find_pieces(journal, key, &pieces, acknowledged);
    for (guint i = 0; i < count; i++)
        visit(context, pieces[i].segment_offset, pieces[i].position, pieces[i].bytes,
              pieces[i].length);
}

static bool is_recorded(const struct found_file *file, const struct checkpoint *checkpoint)
{
    if (file->bytes == 0 || file->name.generation > 0)
        return true;
    if (checkpoint->segment_count == 0)
        return false;
    const struct segment_summary *last = &checkpoint->segments[checkpoint->segment_count - 1];
    return last->base_offset == file->name.base_offset && last->bytes == file->bytes;
}

/* What cannot be read is left for recovery to report. */
bool journal_may_be_needed(const char *path)
{
    struct checkpoint checkpoint;
    struct log_files files;
    struct error error;
    checkpoint_load(&checkpoint, path, &error);
    bool needed =
        log_files_list(&files, path, &checkpoint, &error) == 0 && files.segments->len > 0 &&
        !is_recorded(&g_array_index(files.segments, struct found_file, files.segments->len - 1),
                     &checkpoint);
    log_files_release(&files);
    checkpoint_release(&checkpoint);
    return needed;
}
