/* Checking every batch of a partition.
 *
 * What is unsound above all that is known to have been flushed is a torn tail, which is left for
 * the start to cut. Below that it is damage, and from there on every sound batch is kept.
 */
#include "tools/repair_plan.h"

#include <errno.h>

#include "storage/abort_files.h"

struct scan {
    struct repair_partition *partition;
    struct checkpoint checkpoint;
    enum checkpoint_state state;
    struct log_files files;
    int64_t flushed_offset;
    bool end_is_unknown;
    bool has_damage, has_torn_tail;
    int64_t offset; /* all below it is accounted for */
    int32_t leader_epoch;
    int64_t timestamp;             /* of the last sound batch */
    GHashTable *open_transactions; /* from a producer's id to its epoch */
};

/* The walk through one file. */
struct walk {
    struct scan *scan;
    struct repair_source source;
    struct repair_segment segment;
    uint32_t data_end;
    int64_t limit; /* no batch of it ends above this offset */
};

static struct found_file *file_at(const struct scan *scan, guint place)
{
    return &g_array_index(scan->files.segments, struct found_file, place);
}

static const struct found_file *file_with_base(const struct scan *scan, int64_t base_offset)
{
    for (guint i = 0; i < scan->files.segments->len; i++)
        if (file_at(scan, i)->name.base_offset == base_offset)
            return file_at(scan, i);
    return NULL;
}

/* What the checkpoint says of the segment that has `offset`, or NULL. */
static const struct segment_summary *summary_over(const struct scan *scan, int64_t offset)
{
    const struct segment_summary *summary = scan->checkpoint.segments;
    for (uint32_t i = 0; i < scan->checkpoint.segment_count; i++)
        if (summary[i].base_offset <= offset && offset < summary[i].next_offset)
            return &summary[i];
    return NULL;
}

/* How far a segment that starts at `base_offset` can reach. The checkpoint's last may have grown.
 */
static int64_t reach_of(const struct scan *scan, int64_t base_offset)
{
    const struct segment_summary *summary = summary_over(scan, base_offset);
    if (summary && summary_over(scan, summary->next_offset))
        return summary->next_offset;
    return base_offset + least(INT64_MAX - base_offset, (int64_t)INT32_MAX);
}

static bool is_torn_here(struct scan *scan)
{
    scan->has_torn_tail = !scan->has_damage && scan->offset >= scan->flushed_offset;
    return scan->has_torn_tail;
}

static int compare_markers(const void *left, const void *right)
{
    const struct repair_marker *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Where the index of aborts cannot be read either, they stay lost. */
static void restore_markers(struct scan *scan, struct repair_segment *segment,
                            struct offset_range range)
{
    struct abort_search search = {
        .folder = scan->partition->path, .aborts = scan->checkpoint.aborts, .only_reads = true};
    struct abort_list found = {};
    abort_search_run(&search, range, &found, &(struct error){});
    for (uint32_t i = 0; i < found.count; i++) {
        struct aborted aborted = found.all[i];
        void *epoch =
            g_hash_table_lookup(scan->open_transactions, GSIZE_TO_POINTER(aborted.producer_id));
        struct repair_marker marker = {
            aborted.marker_offset,
            scan->timestamp,
            {.producer_id = aborted.producer_id, .producer_epoch = GPOINTER_TO_INT(epoch)}};
        if (marker.offset < range.to)
            g_array_append_val(segment->markers, marker);
    }
    g_array_sort(segment->markers, compare_markers);
    abort_list_release(&found);
}

/* Gives up the segment's bytes up to `position`, and the offsets up to `next_offset`. */
static void lose(struct scan *scan, struct repair_segment *segment, uint32_t position,
                 int64_t next_offset)
{
    int32_t epoch = greatest(scan->leader_epoch, epochs_at(&scan->checkpoint.epochs, scan->offset));
    struct repair_loss loss = {segment->end, position - segment->end, scan->offset, next_offset,
                               epoch};
    g_array_append_val(segment->losses, loss);
    if (next_offset > scan->offset && g_hash_table_size(scan->open_transactions) > 0)
        scan->partition->cuts_transaction = true;
    if (next_offset > scan->offset)
        restore_markers(scan, segment, (struct offset_range){scan->offset, next_offset});
    scan->has_damage = true;
    scan->offset = segment->next_offset = next_offset;
    segment->end = position;
}

static struct repair_segment new_segment(struct found_file file)
{
    return (struct repair_segment){.file = file,
                                   .losses = g_array_new(false, false, sizeof(struct repair_loss)),
                                   .markers =
                                       g_array_new(false, false, sizeof(struct repair_marker))};
}

static void clear_segment(void *segment)
{
    g_array_unref(((struct repair_segment *)segment)->losses);
    g_array_unref(((struct repair_segment *)segment)->markers);
}

static void fill_up_to(struct scan *scan, int64_t offset)
{
    while (scan->offset < offset) {
        const struct segment_summary *summary = summary_over(scan, scan->offset);
        bool is_listed = summary && summary->base_offset == scan->offset;
        struct repair_segment segment = new_segment((struct found_file){
            .name = is_listed ? segment_name_of(summary)
                              : (struct segment_name){.base_offset = scan->offset}});
        segment.is_missing = true;
        lose(scan, &segment, 0, least(offset, reach_of(scan, scan->offset)));
        g_array_append_val(scan->partition->segments, segment);
    }
}

/* Where the log is to end, once its last sound batch has been seen. */
static int64_t settle_end(struct scan *scan)
{
    int64_t end = greatest(scan->offset, scan->flushed_offset);
    if (scan->end_is_unknown) {
        scan->partition->skipped_from = end;
        end += least(INT64_MAX - end, (int64_t)REPAIR_SKIPPED_OFFSETS);
    }
    scan->end_is_unknown = false;
    return scan->flushed_offset = end;
}

/* The CRC leaves out the base offset. After a gap only the next batch can vouch for that. */
static bool is_contradicted(struct walk *walk, uint32_t next_position, int64_t next_offset)
{
    const uint8_t *follower = segment_reader_batch(&walk->source.reader, next_position);
    if (!follower || batch_base_offset(follower) < walk->scan->offset ||
        batch_next_offset(follower) > walk->limit)
        return false;
    return walk->segment.file.name.generation > 0 ? batch_base_offset(follower) < next_offset
                                                  : batch_base_offset(follower) != next_offset;
}

/* The header of a sound batch that may come next, or NULL. */
static const uint8_t *sound_header(struct walk *walk, uint32_t position)
{
    struct segment_reader *reader = &walk->source.reader;
    const uint8_t *header = segment_reader_header(reader, position);
    if (!header)
        return NULL;
    int64_t offset = batch_base_offset(header), next_offset = batch_next_offset(header);
    uint32_t next_position = position + batch_size(header);
    bool may_skip = position > walk->segment.end || walk->segment.file.name.generation > 0;
    bool skips = offset > walk->scan->offset;
    if (offset < walk->scan->offset || next_offset > walk->limit || (skips && !may_skip) ||
        !segment_reader_batch(reader, position) ||
        (skips && is_contradicted(walk, next_position, next_offset)))
        return NULL;
    return segment_reader_header(reader, position);
}

/* A record may hold what looks like a batch, so the damaged batch's own length is tried first. */
static uint32_t next_sound_position(struct walk *walk)
{
    uint32_t position = walk->segment.end;
    const uint8_t *header = segment_reader_header(&walk->source.reader, position);
    uint32_t claimed_end = header ? position + batch_size(header) : 0;
    if (header && sound_header(walk, claimed_end))
        return claimed_end;
    do
        position++;
    while (position < walk->data_end && !walk->source.reader.failure &&
           !sound_header(walk, position));
    return position;
}

static void keep(struct walk *walk, const uint8_t *header)
{
    struct scan *scan = walk->scan;
    void *producer = GSIZE_TO_POINTER(batch_producer_id(header));
    if (batch_is_control(header))
        g_hash_table_remove(scan->open_transactions, producer);
    else if (batch_is_transactional(header) && batch_record_count(header) > 0)
        g_hash_table_insert(scan->open_transactions, producer,
                            GINT_TO_POINTER(batch_producer_epoch(header)));
    scan->timestamp = batch_max_timestamp(header);
    scan->leader_epoch = batch_leader_epoch(header);
    scan->offset = walk->segment.next_offset = batch_next_offset(header);
    walk->segment.end += batch_size(header);
    scan->partition->sound_batches++;
    scan->partition->sound_bytes += batch_size(header);
}

/* Up to the last sound batch. */
static void walk_batches(struct walk *walk)
{
    struct repair_segment *segment = &walk->segment;
    while (segment->end < walk->data_end) {
        const uint8_t *header = sound_header(walk, segment->end);
        if (header) {
            keep(walk, header);
            continue;
        }
        walk->scan->has_damage |= walk->source.has_bad_sectors || segment->file.name.generation > 0;
        if (is_torn_here(walk->scan))
            return;
        uint32_t position = next_sound_position(walk);
        header = sound_header(walk, position);
        if (!header)
            return;
        lose(walk->scan, segment, position, batch_base_offset(header));
    }
}

/* Accounts for what follows the last sound batch, and for what should. */
static void walk_tail(struct walk *walk, bool is_last)
{
    struct scan *scan = walk->scan;
    struct repair_segment *segment = &walk->segment;
    struct segment_name name = segment->file.name;
    const struct segment_summary *summary = summary_over(scan, name.base_offset);
    bool has_rubbish = segment->end < walk->data_end;
    int64_t end = summary ? summary->next_offset : scan->offset;
    if (name.generation > 0 || has_rubbish || (is_last && segment->losses->len > 0))
        end = is_last && name.generation == 0 ? settle_end(scan) : walk->limit;
    end = greatest(least(end, walk->limit), scan->offset);
    if (walk->source.has_bad_sectors)
        end = greatest(end, name.base_offset + 1);
    bool is_rewritten =
        segment->losses->len > 0 || name.generation > 0 || walk->source.has_bad_sectors;
    if (end > scan->offset || (has_rubbish && is_rewritten))
        lose(scan, segment, greatest(segment->end, walk->data_end), end);
}

static int walk_source(struct walk *walk, bool is_last, struct error *error)
{
    struct repair_source *source = &walk->source;
    int64_t data_end =
        source->file.name.generation > 0 ? source->file.bytes : repair_source_data_end(source);
    if (data_end < 0)
        return error_from_errno(error, "cannot read %s", source->path.text);
    walk->data_end = data_end;
    walk_batches(walk);
    if (!walk->scan->has_torn_tail)
        walk_tail(walk, is_last);
    errno = source->reader.failure;
    return errno ? error_from_errno(error, "cannot read %s", source->path.text) : 0;
}

static int scan_file(struct scan *scan, guint place, struct error *error)
{
    struct found_file file = *file_at(scan, place);
    bool is_last = place + 1 == scan->files.segments->len;
    struct walk walk = {.scan = scan, .limit = file.name.next_offset};
    if (file.name.generation == 0)
        walk.limit = least(reach_of(scan, file.name.base_offset),
                           is_last ? INT64_MAX : file_at(scan, place + 1)->name.base_offset);
    if (repair_source_open(&walk.source, scan->partition, file, error) < 0)
        return -1;
    walk.segment = new_segment(file);
    int result = walk_source(&walk, is_last, error);
    repair_source_close(&walk.source);
    if (walk.segment.losses->len > 0)
        g_array_append_val(scan->partition->segments, walk.segment);
    else
        clear_segment(&walk.segment);
    return result;
}

static int scan_files(struct scan *scan, struct error *error)
{
    const struct segment_summary *first = summary_over(scan, scan->files.start_offset);
    scan->offset = first ? first->base_offset : scan->files.start_offset;
    for (guint place = 0; place < scan->files.segments->len && !scan->has_torn_tail; place++) {
        int64_t base_offset = file_at(scan, place)->name.base_offset;
        if (base_offset > scan->offset && is_torn_here(scan))
            return 0;
        fill_up_to(scan, base_offset);
        scan->offset = base_offset;
        if (scan_file(scan, place, error) < 0)
            return -1;
    }
    if (scan->end_is_unknown ||
        scan->flushed_offset > greatest(scan->offset, scan->files.start_offset))
        fill_up_to(scan, settle_end(scan));
    return 0;
}

static void set_aside(struct scan *scan, const char *path)
{
    g_ptr_array_add(scan->partition->set_aside, g_path_get_basename(path));
}

/* Takes out the files that start in the middle of a segment that is there. */
static void find_strangers(struct scan *scan)
{
    for (guint place = scan->files.segments->len; place-- > 0;) {
        struct segment_name name = file_at(scan, place)->name;
        const struct segment_summary *summary = summary_over(scan, name.base_offset);
        if (summary && summary->base_offset < name.base_offset &&
            file_with_base(scan, summary->base_offset)) {
            set_aside(scan, segment_named_path(scan->files.folder, name, SEGMENT_DATA).text);
            g_array_remove_index(scan->files.segments, place);
        }
    }
}

/* As it is when a cleaned segment is lost, and those that it replaced are still there. */
static bool checkpoint_is_ahead(const struct scan *scan)
{
    for (guint place = 0; place < scan->files.segments->len; place++) {
        struct segment_name name = file_at(scan, place)->name;
        const struct segment_summary *summary = summary_over(scan, name.base_offset);
        if (summary && summary->generation > name.generation)
            return true;
    }
    return false;
}

static void note_flushed(struct scan *scan, int64_t offset, uint32_t generation)
{
    scan->flushed_offset = greatest(scan->flushed_offset, offset);
    scan->partition->generation = greatest(scan->partition->generation, generation + 1);
}

static void ignore_piece(void *, int64_t, uint32_t, const uint8_t *, uint32_t)
{
}

/* Asks the same witnesses as a start does. */
static void find_flushed_offset(struct scan *scan)
{
    const struct repair_partition *partition = scan->partition;
    note_flushed(scan, scan->files.start_offset, 0);
    for (int i = 0; partition->journals[i]; i++)
        journal_visit(partition->journals[i], partition->key, ignore_piece, NULL,
                      &scan->flushed_offset);
    for (uint32_t i = 0; i < scan->checkpoint.segment_count; i++)
        note_flushed(scan, scan->checkpoint.segments[i].next_offset,
                     scan->checkpoint.segments[i].generation);
    for (guint i = 0; i < scan->files.segments->len; i++) {
        struct segment_name name = file_at(scan, i)->name;
        if (name.generation > 0 || scan->state != CHECKPOINT_SOUND)
            note_flushed(scan, greatest(name.base_offset, name.next_offset), name.generation);
    }
    const struct segment_name *indexes = (const void *)scan->files.indexes->data;
    for (guint i = 0; i < scan->files.indexes->len; i++) {
        int64_t base_offset = indexes[i].base_offset;
        bool has_segment = file_with_base(scan, base_offset);
        scan->end_is_unknown |= !has_segment && base_offset >= scan->flushed_offset;
        note_flushed(scan, has_segment ? base_offset : base_offset + 1, 0);
    }
}

static int scan_listed(struct scan *scan, struct error *error)
{
    find_flushed_offset(scan);
    if (scan->state == CHECKPOINT_DAMAGED || checkpoint_is_ahead(scan)) {
        set_aside(scan, CHECKPOINT_NAME);
        checkpoint_release(&scan->checkpoint);
    }
    find_strangers(scan);
    scan->has_damage = scan->end_is_unknown;
    return scan_files(scan, error);
}

int repair_scan(struct repair_partition *partition, struct error *error)
{
    partition->segments = g_array_new(false, false, sizeof(struct repair_segment));
    g_array_set_clear_func(partition->segments, clear_segment);
    partition->set_aside = g_ptr_array_new_with_free_func(g_free);
    partition->skipped_from = -1;
    g_autoptr(GHashTable) open_transactions = g_hash_table_new(NULL, NULL);
    struct scan scan = {.partition = partition,
                        .end_is_unknown = partition->end_is_unknown,
                        .open_transactions = open_transactions};
    scan.state = checkpoint_load(&scan.checkpoint, partition->path, error);
    if (scan.state == CHECKPOINT_UNREADABLE)
        return -1;
    int result = log_files_list(&scan.files, partition->path, &scan.checkpoint, error) < 0
                     ? -1
                     : scan_listed(&scan, error);
    log_files_release(&scan.files);
    checkpoint_release(&scan.checkpoint);
    return result;
}

void repair_release(struct repair_partition *partition)
{
    g_clear_pointer(&partition->segments, g_array_unref);
    g_clear_pointer(&partition->set_aside, g_ptr_array_unref);
}
