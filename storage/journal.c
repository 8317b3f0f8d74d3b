/* A journal's life cycle, and its members. */
#include "storage/journal_private.h"

#include <errno.h>

#include "common/clock.h"
#include "common/memory.h"

enum {
    DEFAULT_FIRST_BYTES = 256 * KIB,
    DEFAULT_MOST_BYTES = 128 * MIB,
    DEFAULT_GROWTH_MS = 2000,
    DEFAULT_IN_PLACE_BYTES = 128 * KIB,
};

static struct journal_options with_defaults(struct journal_options options)
{
    options.first_bytes = options.first_bytes ?: DEFAULT_FIRST_BYTES;
    options.most_bytes = options.most_bytes ?: DEFAULT_MOST_BYTES;
    options.growth_ms = options.growth_ms ?: DEFAULT_GROWTH_MS;
    options.in_place_bytes = options.in_place_bytes ?: DEFAULT_IN_PLACE_BYTES;
    require(options.first_bytes >= JOURNAL_LEAST_BYTES && options.most_bytes <= GIB &&
            (options.first_bytes | options.most_bytes) % JOURNAL_BLOCK_BYTES == 0);
    return options;
}

static void free_journal(struct shared *shared)
{
    struct journal *journal = container_of(shared, struct journal, shared);
    pthread_mutex_destroy(&journal->writing);
    pthread_mutex_destroy(&journal->tending);
    pthread_mutex_destroy(&journal->state);
    free(journal->buffer);
    g_free(journal->damage);
    g_free(journal->path);
    free(journal);
}

struct journal *journal_open(const char *folder, const struct journal_options *options,
                             struct error *error)
{
    struct journal *journal = memory_isolated(sizeof *journal);
    shared_init(&journal->shared, free_journal);
    journal->options = with_defaults(*options);
    journal->path = g_build_filename(folder, JOURNAL_NAME, NULL);
    journal->ring_fd = journal->witness_fd = -1;
    pthread_mutex_init(&journal->writing, NULL);
    pthread_mutex_init(&journal->tending, NULL);
    pthread_mutex_init(&journal->state, NULL);
    list_init(&journal->members);
    if (journal_load(journal, error) == 0)
        return journal;
    journal_abandon(journal);
    return NULL;
}

const struct journal_options *journal_options(const struct journal *journal)
{
    return &journal->options;
}

const char *journal_damage(const struct journal *journal)
{
    return journal->damage;
}

uint8_t *journal_new_blocks(size_t bytes)
{
    uint8_t *blocks = aligned_alloc(JOURNAL_BLOCK_BYTES, bytes);
    require(blocks);
    return blocks;
}

static int flush_folder(const char *path, struct error *error)
{
    return disk_flush_folder(path) < 0 ? error_from_errno(error, "cannot flush %s", path) : 0;
}

static int write_empty_frame(const struct journal *journal, int fd, uint64_t sequence)
{
    uint8_t frame[JOURNAL_HEADER_BYTES];
    journal_frame_finish(frame, journal->id, sequence, 0);
    return disk_write(fd, frame, sizeof frame, 0);
}

/* A journal exists once it has a checkpoint, so that goes first and comes last. */
static int make_ring(struct journal *journal, struct error *error)
{
    if (disk_make_folder(journal->path) < 0 && errno != EEXIST)
        return error_from_errno(error, "cannot make the folder %s", journal->path);
    struct disk_path path = journal_path(journal, JOURNAL_CHECKPOINT_NAME);
    if (disk_remove(path.text) < 0 && errno != ENOENT)
        return error_from_errno(error, "cannot remove %s", path.text);
    if (flush_folder(journal->path, error) < 0)
        return -1;

    journal->id = uuid_random();
    journal->head = (struct journal_place){1, JOURNAL_RING_START};
    journal->bounds.ring_bytes = journal->options.first_bytes;
    path = journal_path(journal, JOURNAL_RING_NAME);
    int fd = journal->ring_fd = disk_open(path.text, DISK_EMPTIED);
    if (fd < 0 || write_empty_frame(journal, fd, 0) < 0 ||
        journal_write_zeros(fd, JOURNAL_HEADER_BYTES, journal->bounds.ring_bytes) < 0)
        return error_from_errno(error, "cannot write %s", path.text);
    return 0;
}

/* What a killed broker left may be in the cache alone. */
static int resume_ring(struct journal *journal, struct error *error)
{
    struct disk_path path = journal_path(journal, JOURNAL_RING_NAME);
    journal->ring_fd = disk_open(path.text, DISK_EXISTING);
    if (journal->ring_fd < 0 || disk_flush(journal->ring_fd) < 0)
        return error_from_errno(error, "cannot flush %s", path.text);
    return 0;
}

static int open_witness(struct journal *journal, struct error *error)
{
    struct disk_path path = journal_path(journal, JOURNAL_WITNESS_NAME);
    int fd = journal->witness_fd = disk_open(path.text, DISK_OR_CREATE);
    if (fd < 0 || write_empty_frame(journal, fd, journal->head.sequence - 1) < 0)
        return error_from_errno(error, "cannot write %s", path.text);
    return 0;
}

int journal_start(struct journal *journal, struct error *error)
{
    journal_release_backlogs(journal);
    bool is_new = uuid_is_zero(journal->id);
    g_autofree char *parent = g_path_get_dirname(journal->path);
    if ((is_new ? make_ring(journal, error) : resume_ring(journal, error)) < 0 ||
        open_witness(journal, error) < 0 || flush_folder(journal->path, error) < 0 ||
        flush_folder(parent, error) < 0)
        return -1;
    disk_bypass_cache(journal->ring_fd);
    journal->tended_ns = clock_now_ns();

    struct journal_bounds emptied = {journal->head, journal->bounds.ring_bytes, 0};
    if (journal_save_checkpoint(journal, emptied, error) == 0) {
        disk_remove(journal_path(journal, JOURNAL_KEPT_NAME).text);
        return 0;
    }
    /* The old entries do no harm, since the logs go on in a new generation. */
    if (!is_new)
        journal_note_setback(journal, error);
    return is_new || journal->failure ? -1 : 0;
}

static int put_away(struct journal *journal, struct error *error)
{
    if (journal->failure)
        return error_set(error, "%s has failed; the next start replays it", journal->path);
    if (journal_reclaim(journal, error) < 0)
        return -1;
    struct journal_bounds shrunk = journal->bounds;
    if (shrunk.ring_bytes <= journal->options.first_bytes)
        return 0;
    shrunk.ring_bytes = journal->options.first_bytes;
    shrunk.tail.position = JOURNAL_RING_START;
    if (journal_save_checkpoint(journal, shrunk, error) < 0)
        return -1;
    disk_truncate(journal_path(journal, JOURNAL_RING_NAME).text, shrunk.ring_bytes);
    return 0;
}

int journal_close(struct journal *journal, struct error *error)
{
    require(journal->ring_fd >= 0);
    pthread_mutex_lock(&journal->tending);
    int result = put_away(journal, error);
    journal->closed = true;
    pthread_mutex_unlock(&journal->tending);
    journal_abandon(journal);
    return result;
}

void journal_abandon(struct journal *journal)
{
    pthread_mutex_lock(&journal->tending);
    journal->closed = true;
    pthread_mutex_unlock(&journal->tending);
    list_for_each(link, &journal->members)
        journal_member_forget(container_of(link, struct journal_member, link));
    journal_release_backlogs(journal);
    if (journal->ring_fd >= 0)
        disk_close(journal->ring_fd);
    if (journal->witness_fd >= 0)
        disk_close(journal->witness_fd);
    shared_release(&journal->shared);
}

void journal_fail(struct journal *journal, const struct error *cause)
{
    if (atomic_exchange(&journal->failure, errno ?: EIO) == 0)
        log_error("%s; the journal is offline, and so is each partition of its data folder that "
                  "needs a flush: check the disk, then restart the broker",
                  cause->text);
}

static void free_member(struct shared *shared)
{
    struct journal_member *member = container_of(shared, struct journal_member, shared);
    pthread_mutex_destroy(&member->flushing);
    free(member);
}

struct journal_member *journal_member_new(struct journal *journal, struct journal_key key,
                                          int64_t acknowledged)
{
    struct journal_member *member = memory_new(struct journal_member);
    shared_init(&member->shared, free_member);
    member->journal = journal;
    member->key = key;
    member->acknowledged = acknowledged;
    pthread_mutex_init(&member->flushing, NULL);
    pthread_mutex_lock(&journal->state);
    list_append(&journal->members, &member->link);
    pthread_mutex_unlock(&journal->state);
    return member;
}

/* Lets go of the member's file if it is `file`, or in any case if that is NULL. */
static void release_file(struct journal_member *member, const struct segment_file *file)
{
    pthread_mutex_lock(&member->journal->state);
    struct segment_file *held =
        !file || file == member->file ? g_steal_pointer(&member->file) : NULL;
    pthread_mutex_unlock(&member->journal->state);
    if (held)
        segment_file_release_now(held);
}

void journal_member_forget(struct journal_member *member)
{
    pthread_mutex_lock(&member->journal->state);
    list_remove(&member->link);
    pthread_mutex_unlock(&member->journal->state);
    release_file(member, NULL);
    shared_release(&member->shared);
}

void journal_member_close(struct journal_member *member, int64_t end_offset)
{
    pthread_mutex_lock(&member->journal->state);
    require(!member->file);
    member->acknowledged = end_offset;
    pthread_mutex_unlock(&member->journal->state);
}

void journal_member_abandon(struct journal_member *member)
{
    journal_member_fail(member);
    release_file(member, NULL);
}

void journal_member_fail(struct journal_member *member)
{
    atomic_compare_exchange_strong(&member->failure, &(int){}, ECANCELED);
}

bool journal_member_has_failed(const struct journal_member *member)
{
    return member->failure != 0;
}

int journal_flush_file(struct journal_member *member, const struct segment_file *file)
{
    pthread_mutex_lock(&member->flushing);
    int failure = member->failure;
    if (!failure && disk_flush(file->fd) < 0)
        member->failure = failure = errno;
    pthread_mutex_unlock(&member->flushing);
    errno = failure;
    return failure ? -1 : 0;
}

int journal_member_flush(struct journal_member *member, struct segment_file *file)
{
    if (journal_flush_file(member, file) < 0)
        return -1;
    release_file(member, file);
    return 0;
}
