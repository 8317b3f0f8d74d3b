/* The kind of a group that has only ever committed. It has no members, and no state of its own.
 * The records that it replays are the offsets, of groups of every kind. */
#include "common/wire/derive.h"

#include "control/groups/offset_record.h"
#include "control/groups/offsets.h"

static void replay(struct group *group, const struct wire_record *record, const void *key,
                   const void *value)
{
    (void)record;
    offsets_replay(group, NULL, key, value);
}

static void do_nothing(struct group *group)
{
    (void)group;
}

static void unload(struct group *group, enum kafka_error error)
{
    (void)group, (void)error;
}

static struct group_summary summarize(const struct group *group)
{
    (void)group;
    return (struct group_summary){"Empty", wire_string_from(""), .is_empty = true,
                                  .empty_since_ms = -1};
}

static bool is_subscribed(const struct group *group, struct wire_string topic)
{
    (void)group, (void)topic;
    return false;
}

static enum kafka_error check_commit(struct group *group, const struct group_caller *caller)
{
    (void)group;
    return caller->epoch < 0 ? ERR_NONE : ERR_UNKNOWN_MEMBER_ID;
}

const struct group_kind simple_kind = {
    .type = "classic",
    .records = (const struct wire_record *const[]){&record_committed_offset, NULL},
    .replay = replay,
    .loaded = do_nothing,
    .unload = unload,
    .summarize = summarize,
    .is_subscribed = is_subscribed,
    .write_tombstones = do_nothing,
    .check_commit = check_commit,
};
