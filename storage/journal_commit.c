/* Writing the ring. All the commits that have been announced go into one frame, or into as few as
 * hold them, and those that come meanwhile ride the next: there is no delay to wait out.
 *
 * When the ring is full the writer reclaims it itself. That needs no other thread's help, so it
 * holds commits up but cannot deadlock.
 */
#include "storage/journal_private.h"

#include <errno.h>

#include "storage/batch.h"

/* A frame is at most a quarter of the ring, so there is room for one while half is reclaimed. */
enum { MOST_FRAME_BYTES = 2 * MIB, FRAMES_IN_A_RING = 4 };

/* So few bytes mostly lie in a page that the last entry has mapped, which saves a system call. */
enum { MOST_MAPPED_BYTES = 512 };

/* The frame that is being filled in the journal's buffer. */
struct draft {
    struct journal *journal;
    uint32_t body_bytes;
    GPtrArray *requests;
};

static void size_buffer(struct journal *journal)
{
    pthread_mutex_lock(&journal->state);
    uint32_t blocks = journal->bounds.ring_bytes / JOURNAL_BLOCK_BYTES / FRAMES_IN_A_RING;
    pthread_mutex_unlock(&journal->state);
    uint32_t bytes = least(blocks * JOURNAL_BLOCK_BYTES, (uint32_t)MOST_FRAME_BYTES);
    if (bytes == journal->buffer_bytes)
        return;
    free(journal->buffer);
    journal->buffer = journal_new_blocks(bytes);
    journal->buffer_bytes = bytes;
}

/* 0 when there is no room. The head never catches up with the tail, which would look empty. */
static uint32_t find_room(struct journal *journal, uint32_t bytes)
{
    pthread_mutex_lock(&journal->state);
    struct journal_bounds bounds = journal->bounds;
    pthread_mutex_unlock(&journal->state);
    uint32_t position = journal->head.position;
    if (position >= bounds.tail.position) {
        if (position + bytes <= bounds.ring_bytes)
            return position;
        position = JOURNAL_RING_START;
    }
    return position + bytes < bounds.tail.position ? position : 0;
}

static uint32_t make_room(struct journal *journal, uint32_t bytes)
{
    uint32_t position = find_room(journal, bytes);
    if (position)
        return position;
    pthread_mutex_lock(&journal->tending);
    struct error error;
    if (!journal->failure && !find_room(journal, bytes) && journal_reclaim(journal, &error) < 0)
        journal_note_setback(journal, &error);
    pthread_mutex_unlock(&journal->tending);
    return find_room(journal, bytes);
}

static int fail_at(struct journal *journal, const char *verb, const char *name)
{
    struct error error;
    error_from_errno(&error, "cannot %s %s", verb, journal_path(journal, name).text);
    journal_fail(journal, &error);
    return -1;
}

/* The witness vouches for the last frame, which no later one does. It is never flushed. */
static int write_frame(struct journal *journal, uint32_t body_bytes, uint32_t position)
{
    uint8_t *frame = journal->buffer;
    uint32_t bytes = journal_padded_bytes(body_bytes), used = JOURNAL_HEADER_BYTES + body_bytes;
    memset(frame + used, 0, bytes - used);
    journal_frame_finish(frame, journal->id, journal->head.sequence, body_bytes);
    if (disk_write(journal->ring_fd, frame, bytes, position) < 0)
        return fail_at(journal, "write to", JOURNAL_RING_NAME);
    if (disk_flush(journal->ring_fd) < 0)
        return fail_at(journal, "flush", JOURNAL_RING_NAME);
    journal_frame_finish(frame, journal->id, journal->head.sequence, 0);
    if (disk_write(journal->witness_fd, frame, JOURNAL_HEADER_BYTES, 0) < 0)
        return fail_at(journal, "write to", JOURNAL_WITNESS_NAME);
    return 0;
}

static void note_written(const struct draft *draft, uint32_t end)
{
    struct journal *journal = draft->journal;
    pthread_mutex_lock(&journal->state);
    for (guint i = 0; i < draft->requests->len; i++) {
        const struct journal_request *request = draft->requests->pdata[i];
        struct journal_member *member = request->member;
        member->acknowledged = request->entry.next_offset;
        if (request->entry.length == 0)
            continue;
        member->last_sequence = journal->head.sequence;
        require(!member->file || member->file == request->file);
        if (!member->file)
            shared_retain(&request->file->shared);
        member->file = request->file;
    }
    journal->head = (struct journal_place){journal->head.sequence + 1, end};
    pthread_mutex_unlock(&journal->state);
}

static void finish_draft(struct draft *draft)
{
    if (draft->requests->len == 0)
        return;
    struct journal *journal = draft->journal;
    uint32_t bytes = journal_padded_bytes(draft->body_bytes);
    uint32_t position = make_room(journal, bytes);
    bool written =
        position && !journal->failure && write_frame(journal, draft->body_bytes, position) == 0;
    if (written)
        note_written(draft, position + bytes);
    int failure = written ? 0 : journal->failure;
    for (guint i = 0; i < draft->requests->len; i++) {
        struct journal_request *request = draft->requests->pdata[i];
        request->outcome = written ? JOURNAL_WRITTEN : failure ? JOURNAL_FAILED : JOURNAL_DECLINED;
        request->failure = failure;
    }
    g_ptr_array_set_size(draft->requests, 0);
    draft->body_bytes = 0;
}

static bool are_sound_batches(const uint8_t *bytes, uint32_t length)
{
    for (const uint8_t *end = bytes + length; bytes < end; bytes += batch_size(bytes))
        if (end - bytes < BATCH_HEADER_BYTES || batch_size(bytes) < BATCH_HEADER_BYTES ||
            batch_size(bytes) > (uint64_t)(end - bytes) || !batch_crc_matches(bytes))
            return false;
    return true;
}

/* An errno, or 0. Linux may drop pages that it failed to write back, so the bytes are checked. */
static int copy_bytes(const struct journal_request *request, uint8_t *into)
{
    const struct journal_entry *entry = &request->entry;
    if (entry->length == 0)
        return request->member->failure;
    if (entry->length <= MOST_MAPPED_BYTES)
        memcpy(into, request->file->mapping + entry->position, entry->length);
    else if (disk_read(request->file->fd, into, entry->length, entry->position) < 0)
        return errno;
    return are_sound_batches(into, entry->length) ? request->member->failure : EIO;
}

static void add_request(struct draft *draft, struct journal_request *request)
{
    struct journal *journal = draft->journal;
    uint32_t room = journal->buffer_bytes - JOURNAL_HEADER_BYTES;
    uint32_t bytes = JOURNAL_ENTRY_BYTES + request->entry.length;
    if (bytes > room) {
        request->outcome = JOURNAL_DECLINED;
        return;
    }
    if (draft->body_bytes + bytes > room)
        finish_draft(draft);
    uint8_t *into = journal->buffer + JOURNAL_HEADER_BYTES + draft->body_bytes;
    request->failure = copy_bytes(request, into + JOURNAL_ENTRY_BYTES);
    if (request->failure) {
        request->outcome = JOURNAL_FAILED;
        return;
    }
    request->entry.key = request->member->key;
    journal_entry_store(into, &request->entry);
    draft->body_bytes += bytes;
    g_ptr_array_add(draft->requests, request);
}

static void serve_announced(struct journal *journal)
{
    size_buffer(journal);
    g_autoptr(GPtrArray) requests = g_ptr_array_new();
    struct draft draft = {.journal = journal, .requests = requests};
    for (struct journal_commit *commit = atomic_exchange(&journal->announced, NULL); commit;
         commit = commit->next) {
        for (struct journal_request *request = commit->requests; request; request = request->next)
            add_request(&draft, request);
        commit->served = true;
    }
    finish_draft(&draft);
}

void journal_commit_announce(struct journal_commit *commit)
{
    struct journal *journal = commit->journal;
    commit->served = false;
    struct journal_commit *top = atomic_load_explicit(&journal->announced, memory_order_relaxed);
    do
        commit->next = top;
    while (!atomic_compare_exchange_weak(&journal->announced, &top, commit));
}

void journal_commit_await(struct journal_commit *commit)
{
    struct journal *journal = commit->journal;
    pthread_mutex_lock(&journal->writing);
    require(journal->ring_fd >= 0);
    if (!commit->served) {
        serve_announced(journal);
        journal_plan_upkeep(journal, commit->upkeep);
    }
    pthread_mutex_unlock(&journal->writing);
}
