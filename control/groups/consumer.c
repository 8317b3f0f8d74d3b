/* The consumer kind of group, as the core sees it: its state, and who may commit and fetch. */
#include "control/groups/classic.h"
#include "control/groups/consumer_private.h"
#include "control/groups/migration.h"

enum { FIRST_COMMIT_WITH_MEMBER_EPOCH = 9 };

static void unload(struct group *group, enum kafka_error error)
{
    consumer_free(group->state, error);
}

static const char *state_name(const struct consumer_group *consumer)
{
    if (consumer->member_count == 0)
        return "Empty";
    if (consumer->epoch > consumer->assignment_epoch)
        return "Assigning";
    return consumer->settled_count < consumer->member_count ? "Reconciling" : "Stable";
}

static struct group_summary summarize(const struct group *group)
{
    const struct consumer_group *consumer = group->state;
    return (struct group_summary){.state = state_name(consumer),
                                  .protocol_type = wire_string_from(CONSUMER_PROTOCOL_TYPE),
                                  .is_empty = consumer->member_count == 0,
                                  .empty_since_ms = -1};
}

/* While a plan is to come, a pattern may turn out to match anything. */
static bool is_subscribed(const struct group *group, struct wire_string topic)
{
    const struct consumer_group *consumer = group->state;
    bool is_unsure = g_hash_table_size(consumer->patterns) > 0 &&
                     (consumer->plan || timer_is_running(&consumer->next_plan));
    return is_unsure || name_counts_get(consumer->topic_counts, topic) > 0;
}

static struct consumer_member *member_of(const struct group *group,
                                         const struct group_caller *caller)
{
    const struct consumer_group *consumer = group->state;
    return caller->member_id.data ? g_hash_table_lookup(consumer->by_id, &caller->member_id) : NULL;
}

static enum kafka_error wrong_epoch(const struct consumer_member *member)
{
    return member->profile.classic ? ERR_ILLEGAL_GENERATION : ERR_STALE_MEMBER_EPOCH;
}

static enum kafka_error check_commit(struct group *group, const struct group_caller *caller)
{
    const struct consumer_group *consumer = group->state;
    if ((caller->epoch < 0 && consumer->member_count == 0) ||
        (caller->epoch == -1 && group_caller_is_bare_producer(caller)))
        return ERR_NONE;
    const struct consumer_member *member = member_of(group, caller);
    if (!member)
        return ERR_UNKNOWN_MEMBER_ID;
    if (!member->profile.classic && !caller->is_transactional &&
        caller->version < FIRST_COMMIT_WITH_MEMBER_EPOCH)
        return ERR_UNSUPPORTED_VERSION;
    return caller->epoch > member->progress.epoch ? wrong_epoch(member) : ERR_NONE;
}

/* A commit may cross the heartbeat that raises the epoch. It is still good for a partition that the
 * member has had ever since (KIP-1251). */
static enum kafka_error check_partition_commit(const struct group *group,
                                               const struct group_caller *caller,
                                               const struct topic *topic, int32_t partition)
{
    const struct consumer_member *member = member_of(group, caller);
    if (!member || caller->epoch == member->progress.epoch)
        return ERR_NONE;
    struct held_partition key = {.topic_id = topic->id, .index = partition};
    const struct held_partition *held = partition_set_find(member->progress.assigned, &key);
    if (!held)
        held = partition_set_find(member->progress.revoking, &key);
    return held && held->epoch <= caller->epoch ? ERR_NONE : wrong_epoch(member);
}

static enum kafka_error check_fetch(const struct group *group, const struct group_caller *caller)
{
    if (!caller->member_id.data && caller->epoch < 0)
        return ERR_NONE;
    const struct consumer_member *member = member_of(group, caller);
    if (!member)
        return ERR_UNKNOWN_MEMBER_ID;
    return caller->epoch == member->progress.epoch ? ERR_NONE : wrong_epoch(member);
}

static void topics_changed(struct group *group)
{
    struct consumer_group *consumer = group->state;
    consumer->topics_version++;
    if (consumer->member_count > 0)
        consumer_want_plan(consumer);
}

const struct group_kind consumer_kind = {
    .type = "consumer",
    .records = consumer_records,
    .replay = consumer_replay,
    .loaded = consumer_loaded,
    .unload = unload,
    .summarize = summarize,
    .is_subscribed = is_subscribed,
    .write_tombstones = consumer_write_tombstones,
    .check_commit = check_commit,
    .classic_calls = &migration_calls,
    .check_partition_commit = check_partition_commit,
    .check_fetch = check_fetch,
    .topics_changed = topics_changed,
};
