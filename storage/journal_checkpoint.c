/* Reclaiming the ring, and growing it.
 *
 * A checkpoint flushes the files that the ring has bytes of, and then records a new tail together
 * with every log's mark. It asks nothing of the logs' owners, so an idle log cannot hold it up. Nor
 * can one whose file cannot be flushed: its entries are copied to a file of their own, for the next
 * start.
 */
#include "storage/journal_private.h"

#include <errno.h>

#include "common/clock.h"
#include "common/memory.h"

#define DRAFT_NAME JOURNAL_CHECKPOINT_NAME ".new"

enum { GROWTH_FACTOR = 4, MOST_GROWTH_BYTES = 16 * MIB };

/* A flush of the ring waits for all that the disk has been given, so it is given little at once. */
enum { FILES_AT_ONCE = 16, ZEROS_BYTES = 256 * KIB };

/* The ring takes at most one part in so many of its disk. */
enum { DISK_DIVISOR = 32 };

int journal_write_zeros(int fd, uint32_t from, uint32_t to)
{
    g_autofree uint8_t *zeros = memset(journal_new_blocks(ZEROS_BYTES), 0, ZEROS_BYTES);
    for (uint32_t position = from; position < to; position += ZEROS_BYTES)
        if (disk_write(fd, zeros, least(to - position, (uint32_t)ZEROS_BYTES), position) < 0 ||
            disk_flush(fd) < 0)
            return -1;
    return 0;
}

static GByteArray *new_frame(void)
{
    return g_byte_array_set_size(g_byte_array_new(), JOURNAL_HEADER_BYTES);
}

static uint8_t *extend(GByteArray *frame, uint32_t bytes)
{
    g_byte_array_set_size(frame, frame->len + bytes);
    return frame->data + frame->len - bytes;
}

static int write_durably(const struct journal *journal, const char *name, enum disk_opening opening,
                         const GByteArray *bytes, uint64_t position, struct error *error)
{
    struct disk_path path = journal_path(journal, name);
    int fd = disk_open(path.text, opening);
    if (fd < 0)
        return error_from_errno(error, "cannot open %s", path.text);
    bool failed = disk_write(fd, bytes->data, bytes->len, position) < 0 || disk_flush(fd) < 0;
    disk_close(fd);
    return failed ? error_from_errno(error, "cannot write %s", path.text) : 0;
}

static int flush_names(const struct journal *journal, struct error *error)
{
    if (disk_flush_folder_of(journal->path, journal->ring_fd) < 0)
        return error_from_errno(error, "cannot flush %s", journal->path);
    return 0;
}

static void add_marks(struct journal *journal, GByteArray *frame)
{
    pthread_mutex_lock(&journal->state);
    list_for_each(link, &journal->members) {
        const struct journal_member *member = container_of(link, struct journal_member, link);
        struct journal_entry mark = {.key = member->key, .next_offset = member->acknowledged};
        if (mark.next_offset > 0)
            journal_entry_store(extend(frame, JOURNAL_ENTRY_BYTES), &mark);
    }
    pthread_mutex_unlock(&journal->state);
}

int journal_save_checkpoint(struct journal *journal, struct journal_bounds bounds,
                            struct error *error)
{
    g_autoptr(GByteArray) frame = new_frame();
    journal_bounds_store(extend(frame, JOURNAL_BOUNDS_BYTES), &bounds);
    add_marks(journal, frame);
    journal_frame_finish(frame->data, journal->id, bounds.tail.sequence,
                         frame->len - JOURNAL_HEADER_BYTES);
    if (write_durably(journal, DRAFT_NAME, DISK_EMPTIED, frame, 0, error) < 0)
        return -1;
    struct disk_path draft = journal_path(journal, DRAFT_NAME);
    if (disk_rename(draft.text, journal_path(journal, JOURNAL_CHECKPOINT_NAME).text) < 0)
        return error_from_errno(error, "cannot rename %s", draft.text);
    if (flush_names(journal, error) < 0)
        return -1;
    pthread_mutex_lock(&journal->state);
    journal->bounds = bounds;
    pthread_mutex_unlock(&journal->state);
    return 0;
}

struct debt {
    struct journal_member *member;
    struct segment_file *file;
};

/* Takes over the files that the frames before the head have bytes of, and gives that head. */
static struct journal_place collect_debts(struct journal *journal, GArray *debts)
{
    pthread_mutex_lock(&journal->state);
    list_for_each(link, &journal->members) {
        struct journal_member *member = container_of(link, struct journal_member, link);
        if (!member->file)
            continue;
        shared_retain(&member->shared);
        g_array_append_vals(debts, &(struct debt){member, g_steal_pointer(&member->file)}, 1);
    }
    struct journal_place head = journal->head;
    pthread_mutex_unlock(&journal->state);
    return head;
}

static void pay_debt(const struct journal *journal, struct debt debt)
{
    struct journal_member *member = debt.member;
    if (!member->failure && journal_flush_file(member, debt.file) < 0 && errno != ECANCELED)
        log_error("cannot flush partition %d of the topic with id %s: %s; it goes offline, and %s "
                  "keeps what it acknowledged: check the disk, then restart the broker",
                  member->key.partition, uuid_format(member->key.topic_id).text, g_strerror(errno),
                  journal->path);
    segment_file_release_now(debt.file);
    shared_release(&member->shared);
}

static struct journal_place flush_segments(struct journal *journal)
{
    g_autoptr(GArray) debts = g_array_new(false, false, sizeof(struct debt));
    struct journal_place head = collect_debts(journal, debts);
    for (guint first = 0; first < debts->len; first += FILES_AT_ONCE) {
        guint end = least(first + FILES_AT_ONCE, debts->len);
        for (guint i = first; i < end; i++)
            disk_start_writeback(g_array_index(debts, struct debt, i).file->fd, 0, 0);
        for (guint i = first; i < end; i++)
            pay_debt(journal, g_array_index(debts, struct debt, i));
    }
    return head;
}

/* The keys of the members that have failed, and have bytes in the ring. */
static GHashTable *find_stranded(struct journal *journal)
{
    GHashTable *keys = g_hash_table_new_full(journal_key_hash, journal_key_equal, g_free, NULL);
    pthread_mutex_lock(&journal->state);
    list_for_each(link, &journal->members) {
        const struct journal_member *member = container_of(link, struct journal_member, link);
        if (member->failure && member->last_sequence >= journal->bounds.tail.sequence)
            g_hash_table_add(keys, g_memdup2(&member->key, sizeof member->key));
    }
    pthread_mutex_unlock(&journal->state);
    return keys;
}

static void copy_entries(const struct journal_reader *reader, GHashTable *keys, GByteArray *frame)
{
    const uint8_t *end = reader->body + reader->header.body_bytes;
    struct journal_entry entry;
    for (const uint8_t *at = reader->body; journal_entry_load(at, end, &entry);
         at += JOURNAL_ENTRY_BYTES + entry.length)
        if (g_hash_table_contains(keys, &entry.key))
            g_byte_array_append(frame, at, JOURNAL_ENTRY_BYTES + entry.length);
}

static int append_kept(const struct journal *journal, GByteArray *frame,
                       struct journal_bounds *bounds, struct error *error)
{
    journal_frame_finish(frame->data, journal->id, 0, frame->len - JOURNAL_HEADER_BYTES);
    uint32_t padding = journal_padded_bytes(frame->len - JOURNAL_HEADER_BYTES) - frame->len;
    memset(extend(frame, padding), 0, padding);
    if (write_durably(journal, JOURNAL_KEPT_NAME, DISK_OR_CREATE, frame, bounds->kept_bytes,
                      error) < 0)
        return -1;
    bounds->kept_bytes += frame->len;
    g_byte_array_set_size(frame, JOURNAL_HEADER_BYTES);
    return 0;
}

/* Keeps the entries with these keys, from the old tail to that of `bounds`. */
static int keep_entries(const struct journal *journal, struct journal_reader *reader,
                        GHashTable *keys, struct journal_bounds *bounds, struct error *error)
{
    g_autoptr(GByteArray) frame = new_frame();
    for (struct journal_place place = journal->bounds.tail;
         place.sequence < bounds->tail.sequence;) {
        if (!journal_read_next(reader, &place)) {
            errno = reader->failure ?: EIO;
            return error_from_errno(error, "cannot read %s",
                                    journal_path(journal, JOURNAL_RING_NAME).text);
        }
        copy_entries(reader, keys, frame);
        if ((frame->len >= MIB || place.sequence == bounds->tail.sequence) &&
            append_kept(journal, frame, bounds, error) < 0)
            return -1;
    }
    return flush_names(journal, error);
}

static int keep_stranded(struct journal *journal, struct journal_bounds *bounds,
                         struct error *error)
{
    g_autoptr(GHashTable) keys = find_stranded(journal);
    if (g_hash_table_size(keys) == 0)
        return 0;
    struct disk_path path = journal_path(journal, JOURNAL_RING_NAME);
    struct journal_reader reader = {
        .id = journal->id, .fd = disk_open(path.text, DISK_EXISTING), .end = bounds->ring_bytes};
    if (reader.fd < 0)
        return error_from_errno(error, "cannot open %s", path.text);
    int result = keep_entries(journal, &reader, keys, bounds, error);
    free(reader.body);
    disk_close(reader.fd);
    return result;
}

int journal_reclaim(struct journal *journal, struct error *error)
{
    struct journal_bounds bounds = journal->bounds;
    bounds.tail = flush_segments(journal);
    if (keep_stranded(journal, &bounds, error) < 0)
        return -1;
    return journal_save_checkpoint(journal, bounds, error);
}

void journal_note_setback(struct journal *journal, const struct error *cause)
{
    if (disk_is_shortage(errno))
        log_limited(&journal->complaints,
                    "%s; until that is put right, partitions may have to be flushed one by one",
                    cause->text);
    else
        journal_fail(journal, cause);
}

/* Gives the new size, which is the old one on a disk that has no room to spare. */
static int64_t add_zeros(const struct journal *journal, int fd, const char *path)
{
    uint64_t size = journal->bounds.ring_bytes;
    uint64_t most = least(disk_capacity(fd) / DISK_DIVISOR, (uint64_t)journal->options.most_bytes);
    uint64_t grown = least(size * GROWTH_FACTOR, size + MOST_GROWTH_BYTES);
    uint64_t wanted = least(grown, most - most % JOURNAL_BLOCK_BYTES);
    if (wanted <= size)
        return (int64_t)size;
    disk_bypass_cache(fd);
    if (disk_allocate(fd, size, wanted, false) == 0 && journal_write_zeros(fd, size, wanted) == 0)
        return (int64_t)wanted;
    if (!disk_is_shortage(errno))
        return -1;
    disk_truncate(path, size);
    return (int64_t)size;
}

/* It has a descriptor of its own, so that it cannot take the writer's report of a failure. */
static int grow(struct journal *journal, struct error *error)
{
    struct disk_path path = journal_path(journal, JOURNAL_RING_NAME);
    int fd = disk_open(path.text, DISK_EXISTING);
    if (fd < 0)
        return error_from_errno(error, "cannot open %s", path.text);
    int64_t size = add_zeros(journal, fd, path.text);
    disk_close(fd);
    if (size < 0)
        return error_from_errno(error, "cannot extend %s", path.text);
    struct journal_bounds bounds = journal->bounds;
    bounds.ring_bytes = size;
    return size > journal->bounds.ring_bytes ? journal_save_checkpoint(journal, bounds, error) : 0;
}

static bool is_half_full(struct journal *journal)
{
    pthread_mutex_lock(&journal->state);
    uint32_t size = journal->bounds.ring_bytes;
    uint32_t used = (size + journal->head.position - journal->bounds.tail.position) % size;
    pthread_mutex_unlock(&journal->state);
    return used >= size / 2;
}

static int tend(struct journal *journal, struct error *error)
{
    bool is_busy =
        clock_now_ns() - journal->tended_ns < journal->options.growth_ms * (uint64_t)MILLISECOND_NS;
    if (is_busy && grow(journal, error) < 0)
        return -1;
    return is_half_full(journal) ? journal_reclaim(journal, error) : 0;
}

static void run_upkeep(struct job *job)
{
    struct journal *journal = container_of(job, struct journal, upkeep);
    pthread_mutex_lock(&journal->tending);
    struct error error;
    if (!journal->closed && !journal->failure && tend(journal, &error) < 0)
        journal_note_setback(journal, &error);
    journal->tended_ns = clock_now_ns();
    pthread_mutex_unlock(&journal->tending);
    journal->upkeep_planned = false;
    shared_release(&journal->shared);
}

void journal_plan_upkeep(struct journal *journal, struct executor *executor)
{
    if (journal->upkeep_planned || journal->failure || !is_half_full(journal))
        return;
    journal->upkeep_planned = true;
    shared_retain(&journal->shared);
    journal->upkeep = (struct job){.run = run_upkeep};
    job_submit(executor, &journal->upkeep);
}
