/* A pass of compaction: two walks through the inputs, one to note keys and one to write. */
#include "storage/cleaner.h"

#include <sched.h>

#include "storage/cleaner_filter.h"
#include "storage/cleaner_output.h"
#include "storage/cleaner_transactions.h"
#include "storage/segment_reader.h"

/* The longest that a throttled pass takes to see that it is cancelled. */
#define NAP_NS (20 * MILLISECOND_NS)

/* Batches this large are read one at a time, so that those of which nothing stays are not. */
enum { LARGE_BATCH_BYTES = 8 * KIB };

enum { YIELD_BYTES = 32 * KIB };

enum { SECOND_MS = 1000 };

struct walk {
    struct cleaner *cleaner;
    struct cleaner_filter filter;
    struct cleaner_output output;
    struct cleaner_transactions transactions;

    const struct segment_summary *input;
    struct segment_reader reader;
    uint32_t position;
    int64_t offset; /* that the batch there may not be below */
    uint8_t header[BATCH_HEADER_BYTES];
};

int cleaner_spend(struct cleaner *cleaner, uint64_t bytes)
{
    /* On a worker's core, this lets the worker in every so often, and not once a time slice. */
    if ((cleaner->moved_bytes + bytes) / YIELD_BYTES > cleaner->moved_bytes / YIELD_BYTES)
        sched_yield();
    cleaner->moved_bytes += bytes;
    double due_ns = (double)cleaner->moved_bytes / cleaner->limits.bytes_per_second * SECOND_NS;
    while (!atomic_load_explicit(&cleaner->cancelled, memory_order_relaxed)) {
        double early_ns = due_ns < 1 ? 0 : due_ns - (double)(clock_now_ns() - cleaner->started_ns);
        if (early_ns < MILLISECOND_NS)
            return 0;
        nanosleep(&(struct timespec){.tv_nsec = (long)least(early_ns, (double)NAP_NS)}, NULL);
    }
    cleaner->outcome = CLEANER_CANCELLED;
    return -1;
}

int cleaner_fail(struct cleaner *cleaner, const char *action, const char *path)
{
    cleaner->outcome = CLEANER_FAILED;
    return error_from_errno(&cleaner->error, "cannot %s %s", action, path);
}

static int report_damage(struct walk *walk)
{
    struct cleaner *cleaner = walk->cleaner;
    cleaner->outcome = walk->reader.failure ? CLEANER_FAILED : CLEANER_DAMAGED;
    return segment_reader_explain(&walk->reader,
                                  segment_path(cleaner->folder, walk->input, SEGMENT_DATA).text,
                                  walk->position, walk->offset, &cleaner->error);
}

/* The whole batch whose header is at hand; NULL when the pass is to stop. */
static const uint8_t *read_batch(struct walk *walk)
{
    const uint8_t *batch = segment_reader_batch(&walk->reader, walk->position);
    if (!batch)
        report_damage(walk);
    return batch && cleaner_spend(walk->cleaner, batch_size(batch) - BATCH_HEADER_BYTES) == 0
               ? batch
               : NULL;
}

/* The CRC leaves out the base offset, and where offsets have gaps only their order vouches. */
static bool is_in_place(const struct walk *walk, const uint8_t *header)
{
    const struct segment_summary *input = walk->input;
    int64_t offset = batch_base_offset(header), next_offset = batch_next_offset(header);
    bool is_last = walk->position + batch_size(header) == input->bytes;
    return (input->generation > 0 ? offset >= walk->offset : offset == walk->offset) &&
           (is_last ? next_offset == input->next_offset : next_offset < input->next_offset);
}

/* `visit` returns 0 to go on, 1 to stop early, or -1 to stop the pass. */
static int walk_input(struct walk *walk, const struct segment_summary *input,
                      int (*visit)(struct walk *walk))
{
    struct disk_path path = segment_path(walk->cleaner->folder, input, SEGMENT_DATA);
    int fd = disk_open(path.text, DISK_EXISTING);
    if (fd < 0)
        return cleaner_fail(walk->cleaner, "open", path.text);
    segment_reader_start(&walk->reader, fd, input->bytes, SEGMENT_READER_SCAN_BYTES);
    walk->input = input;
    walk->position = 0;
    walk->offset = input->base_offset;
    int result = 0;
    while (result == 0 && walk->position < input->bytes) {
        const uint8_t *header = segment_reader_header(&walk->reader, walk->position);
        if (!header || !is_in_place(walk, header)) {
            result = report_damage(walk);
            break;
        }
        memcpy(walk->header, header, sizeof walk->header);
        result = cleaner_spend(walk->cleaner, sizeof walk->header) < 0 ? -1 : visit(walk);
        walk->position += batch_size(walk->header);
        walk->offset = batch_next_offset(walk->header);
    }
    disk_close(fd);
    return result < 0 ? -1 : 0;
}

static int note_batch(struct walk *walk)
{
    if (batch_base_offset(walk->header) >= walk->filter.keys.end_offset)
        return 1;
    if (batch_next_offset(walk->header) <= walk->filter.keys.first_offset ||
        batch_is_control(walk->header))
        return 0;
    int aborted = cleaner_transactions_is_aborted(&walk->transactions, walk->header);
    if (aborted != 0)
        return least(aborted, 0);
    const uint8_t *batch = read_batch(walk);
    if (!batch)
        return -1;
    return cleaner_filter_note(&walk->filter, batch) ? 0 : report_damage(walk);
}

static int compare_offsets(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Its header stays if a producer's state depends on it, and may have to end the segment. */
static int drop_batch(struct walk *walk)
{
    const struct cleaner *cleaner = walk->cleaner;
    const uint8_t *header = walk->header;
    int64_t offset = batch_base_offset(header);
    bool stays = batch_producer_id(header) >= 0 &&
                 bsearch(&offset, cleaner->producer_batches, cleaner->producer_batch_count,
                         sizeof offset, compare_offsets);
    if (stays || batch_next_offset(header) == walk->input->next_offset)
        cleaner_filter_make_empty(header, walk->output.last_batch);
    if (!stays)
        return 0;
    bool was_empty = batch_size(header) == BATCH_HEADER_BYTES;
    return cleaner_output_add(&walk->output, walk->output.last_batch,
                              was_empty ? (int64_t)walk->position : -1);
}

static bool filter_batch(struct walk *walk, const uint8_t *batch, const uint8_t **result)
{
    if (!batch_is_control(batch))
        return cleaner_filter_apply(&walk->filter, batch, result);
    bool is_alone = cleaner_transactions_end(&walk->transactions, batch);
    return cleaner_filter_apply_to_marker(&walk->filter, batch, is_alone, result);
}

static int clean_batch(struct walk *walk)
{
    int aborted = cleaner_transactions_is_aborted(&walk->transactions, walk->header);
    if (aborted < 0)
        return -1;
    bool is_dead = aborted || cleaner_filter_is_dead(&walk->filter, walk->header);
    bool is_large = batch_size(walk->header) >= LARGE_BATCH_BYTES;
    walk->reader.read_bytes = is_large ? BATCH_HEADER_BYTES : SEGMENT_READER_SCAN_BYTES;
    if (is_dead)
        return drop_batch(walk);
    const uint8_t *batch = read_batch(walk), *result;
    if (!batch)
        return -1;
    if (!filter_batch(walk, batch, &result))
        return report_damage(walk);
    if (!result)
        return drop_batch(walk);
    cleaner_transactions_keep(&walk->transactions, result);
    return cleaner_output_add(&walk->output, result,
                              result == batch ? (int64_t)walk->position : -1);
}

/* Takes its records to be of one size. Of a segment that was cleaned before, all may stay. */
static uint64_t expected_bytes(const struct key_map *keys, const struct segment_summary *input)
{
    if (input->generation > 0 || input->base_offset < keys->first_offset ||
        input->next_offset > keys->end_offset)
        return input->bytes;
    uint64_t staying = offset_set_count(&keys->latest, input->base_offset, input->next_offset);
    uint64_t offsets = input->next_offset - input->base_offset;
    require(offsets > 0);
    return input->bytes * staying / offsets;
}

static int clean_input(struct walk *walk, const struct segment_summary *input)
{
    const struct cleaner *cleaner = walk->cleaner;
    const struct key_map *keys = &walk->filter.keys;
    if (!cleaner_output_has_room(&walk->output, input, expected_bytes(keys, input)) &&
        cleaner_output_finish(&walk->output, keys->end_offset) < 0)
        return -1;
    cleaner_output_take(&walk->output, input);
    /* A long wait or a long pass must not come out of the tombstones' time. */
    int64_t seconds = (int64_t)((clock_now_ns() - cleaner->planned_ns) / SECOND_NS);
    walk->filter.now_ms = cleaner->planned_ms + seconds * SECOND_MS;
    return walk_input(walk, input, clean_batch);
}

static int clean(struct walk *walk)
{
    const struct cleaner *cleaner = walk->cleaner;
    const struct key_map *keys = &walk->filter.keys;
    const struct segment_summary *input, *end = cleaner->inputs + cleaner->input_count;
    for (input = cleaner->inputs; input < end && input->base_offset < keys->end_offset; input++)
        if (input->next_offset > keys->first_offset && walk_input(walk, input, note_batch) < 0)
            return -1;
    for (input = cleaner->inputs; input < end && input->base_offset < keys->end_offset; input++)
        if (clean_input(walk, input) < 0)
            return -1;
    return cleaner_output_finish(&walk->output, keys->end_offset);
}

void cleaner_run(struct cleaner *cleaner)
{
    cleaner->started_ns = clock_now_ns();
    qsort(cleaner->producer_batches, cleaner->producer_batch_count, sizeof(int64_t),
          compare_offsets);
    struct walk walk = {.cleaner = cleaner};
    cleaner_filter_init(&walk.filter, cleaner);
    cleaner_output_init(&walk.output, cleaner);
    cleaner_transactions_init(&walk.transactions, cleaner);
    clean(&walk);
    cleaner_transactions_release(&walk.transactions);
    cleaner_output_release(&walk.output);
    cleaner_filter_release(&walk.filter);
    segment_reader_release(&walk.reader);
    cleaner->ended_ns = clock_now_ns();
}
