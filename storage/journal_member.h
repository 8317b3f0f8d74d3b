/* A journal as its logs see it. */
#pragma once

#include "storage/journal_format.h"
#include "storage/segment_file.h"

/* What the journal keeps for one log. */
struct journal_member;

/* `acknowledged` is the offset to vouch for from the first. Blocks. */
struct journal_member *journal_member_new(struct journal *journal, struct journal_key key,
                                          int64_t acknowledged);

/* One of these ends it, and all block. Of a log that is forgotten the journal keeps nothing; of one
 * that is closed, having been flushed in place, only its end; of an abandoned one, its entries. */
void journal_member_forget(struct journal_member *member);
void journal_member_close(struct journal_member *member, int64_t end_offset);
void journal_member_abandon(struct journal_member *member);

/* Says that the log's files can no longer be trusted, so that its entries are kept. Any thread. */
void journal_member_fail(struct journal_member *member);
bool journal_member_has_failed(const struct journal_member *member);

/* Flushes one of the log's files, while none of its requests is under way. The journal flushes them
 * too, and Linux reports a failure only once, so this is how both learn of it. Blocks. */
int journal_member_flush(struct journal_member *member, struct segment_file *file);

const struct journal_options *journal_options(const struct journal *journal);

enum journal_outcome {
    JOURNAL_WRITTEN,
    JOURNAL_DECLINED, /* there is no room, and nothing has been harmed */
    JOURNAL_FAILED,
};

/* One entry to be made durable. A log has one at a time, and its entries with bytes are all of one
 * file until it has flushed that. */
struct journal_request {
    struct journal_member *member;
    struct journal_entry entry; /* but for its key */
    struct segment_file *file;  /* where its bytes are, which are whole batches */
    struct journal_request *next;
    enum journal_outcome outcome;
    int failure; /* an errno */
};

/* What one thread asks of a journal at a time. */
struct journal_commit {
    struct journal *journal;
    struct journal_request *requests;
    struct executor *upkeep; /* for the journal's checkpoints and growth */

    /* The journal's own. */
    struct journal_commit *next;
    bool served;
};

/* Lets the commit ride the next flush, whoever starts that. It takes no lock. */
void journal_commit_announce(struct journal_commit *commit);

/* Must follow, and returns when every request has its outcome. Unless that is so already, it writes
 * all the commits that have been announced. Blocks. */
void journal_commit_await(struct journal_commit *commit);
