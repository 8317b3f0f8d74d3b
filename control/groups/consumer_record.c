/* Writes a consumer group to the log, and builds one from the log.
 *
 * Compaction keeps the last record of each key and any of the older ones. So a replay takes each
 * record as one fact that stands alone, and joins the facts up only when all have been read.
 */
#include "control/groups/consumer_private.h"

const struct wire_record *const consumer_records[] = {&record_consumer_epoch,
                                                      &record_consumer_profile,
                                                      &record_consumer_target_epoch,
                                                      &record_consumer_target,
                                                      &record_consumer_progress,
                                                      &record_consumer_matches,
                                                      NULL};

/* Every key is the group's id, and perhaps one more string. */
static_assert(sizeof(struct consumer_matches_key) == sizeof(struct consumer_profile_key), "keys");

/* A value that is too large leaves no record, since its predecessor would tell a lie. */
static void write_record(struct consumer_group *consumer, const struct wire_record *record,
                         struct wire_string name, const void *value)
{
    struct consumer_profile_key key = {consumer->group->id, name};
    if (!group_write(consumer->group, record, &key, value))
        group_write(consumer->group, record, &key, NULL);
}

static void write_group_record(struct consumer_group *consumer, const struct wire_record *record,
                               const void *value)
{
    write_record(consumer, record, wire_string_from(NULL), value);
}

void consumer_write_epoch(struct consumer_group *consumer)
{
    write_group_record(consumer, &record_consumer_epoch,
                       &(struct consumer_epoch_value){consumer->epoch, consumer->topics_hash});
}

void consumer_write_assignment_epoch(struct consumer_group *consumer)
{
    struct consumer_target_epoch_value value = {consumer->assignment_epoch, clock_wall_ms()};
    write_group_record(consumer, &record_consumer_target_epoch, &value);
}

void consumer_write_matches(struct consumer_group *consumer, struct pattern *pattern)
{
    struct consumer_matches_value value = {pattern->matches, (int64_t)pattern->topics_version,
                                           clock_wall_ms()};
    write_record(consumer, &record_consumer_matches, pattern->text, &value);
    pattern->is_written = true;
}

void consumer_retire_pattern(struct consumer_group *consumer, struct pattern *pattern)
{
    if (!pattern || pattern->subscription_count > 0)
        return;
    if (pattern->is_written)
        write_record(consumer, &record_consumer_matches, pattern->text, NULL);
    consumer_pattern_remove(consumer, pattern);
}

void consumer_write_profile(struct consumer_member *member)
{
    write_record(member->consumer, &record_consumer_profile, member->id, &member->profile);
}

void consumer_write_target(struct consumer_member *member)
{
    struct arena arena = {};
    struct consumer_target_value value = {partition_set_topics(member->target, &arena)};
    for (int32_t i = 0; i < value.topics.count; i++)
        value.topics.items[i].assignment_epochs = held_topic_defaults().assignment_epochs;
    write_record(member->consumer, &record_consumer_target, member->id, &value);
    arena_release(&arena);
    member->has_target = true;
}

void consumer_write_progress(struct consumer_member *member)
{
    struct arena arena = {};
    const struct progress *progress = &member->progress;
    struct consumer_progress_value value = {
        .epoch = progress->epoch,
        .previous_epoch = progress->previous_epoch,
        .state = (int8_t)progress->state,
        .assigned = partition_set_topics(progress->assigned, &arena),
        .revoking = partition_set_topics(progress->revoking, &arena)};
    write_record(member->consumer, &record_consumer_progress, member->id, &value);
    arena_release(&arena);
    member->has_progress = true;
}

void consumer_write_member_tombstones(struct consumer_member *member)
{
    write_record(member->consumer, &record_consumer_progress, member->id, NULL);
    write_record(member->consumer, &record_consumer_target, member->id, NULL);
    write_record(member->consumer, &record_consumer_profile, member->id, NULL);
}

void consumer_write_tombstones(struct group *group)
{
    struct consumer_group *consumer = group->state;
    list_for_each(link, &consumer->members)
        consumer_write_member_tombstones(consumer_member_at(link));
    hash_for_each(struct pattern, pattern, consumer->patterns)
        if (pattern->is_written)
            write_record(consumer, &record_consumer_matches, pattern->text, NULL);
    write_group_record(consumer, &record_consumer_target_epoch, NULL);
    write_group_record(consumer, &record_consumer_epoch, NULL);
}

void consumer_take_over(struct consumer_group *consumer)
{
    consumer->group->kind->write_tombstones(consumer->group);
    consumer_install(consumer);
    consumer_write_epoch(consumer);
    list_for_each(link, &consumer->members) {
        struct consumer_member *member = consumer_member_at(link);
        consumer_write_profile(member);
        consumer_write_target(member);
        consumer_write_progress(member);
        consumer_renew_session(member);
    }
    consumer_write_assignment_epoch(consumer);
}

static void replay_profile(struct consumer_member *member,
                           const struct consumer_profile_value *value)
{
    if (!value) {
        consumer_member_set_profile(member, NULL);
        return;
    }
    struct consumer_profile_value profile = *value;
    profile.topics = name_set_from(value->topics);
    consumer_member_set_profile(member, &profile);
    name_set_release(&profile.topics);
}

static void replay_target(struct consumer_member *member, const struct consumer_target_value *value)
{
    consumer_member_set_target(member, value ? partition_set_from(value->topics, 0)
                                             : (struct partition_set){});
    member->has_target = value != NULL;
}

static void replay_progress(struct consumer_member *member,
                            const struct consumer_progress_value *value)
{
    struct progress progress = {};
    if (value)
        progress = (struct progress){value->epoch, value->previous_epoch, value->state,
                                     partition_set_from(value->assigned, value->epoch),
                                     partition_set_from(value->revoking, value->epoch)};
    consumer_member_set_progress(member, progress);
    member->has_progress = value != NULL;
}

static void replay_member(struct consumer_group *consumer, const struct wire_record *record,
                          struct wire_string id, const void *value)
{
    struct consumer_member *member = g_hash_table_lookup(consumer->by_id, &id);
    if (!member)
        member = consumer_member_add(consumer, id);
    if (record == &record_consumer_profile)
        replay_profile(member, value);
    else if (record == &record_consumer_target)
        replay_target(member, value);
    else
        replay_progress(member, value);
    if (!member->subscription && !member->has_target && !member->has_progress)
        consumer_member_remove(member);
}

static void replay_matches(struct consumer_group *consumer, struct wire_string text,
                           const struct consumer_matches_value *value)
{
    struct pattern *pattern = consumer_pattern_get(consumer, text);
    consumer_pattern_set_matches(consumer, pattern,
                                 value ? name_set_from(value->topics) : (struct string_array){});
    pattern->is_written = value != NULL;
    if (!value && pattern->subscription_count == 0)
        consumer_pattern_remove(consumer, pattern);
}

void consumer_replay(struct group *group, const struct wire_record *record, const void *key,
                     const void *value)
{
    if (group->kind != &consumer_kind) {
        if (!value)
            return;
        consumer_install(consumer_new(group));
    }
    struct consumer_group *consumer = group->state;
    if (record == &record_consumer_epoch && !value) {
        group_become(group, &simple_kind, NULL);
    } else if (record == &record_consumer_epoch) {
        const struct consumer_epoch_value *saved = value;
        consumer->epoch = saved->epoch;
        consumer->topics_hash = saved->metadata_hash;
    } else if (record == &record_consumer_target_epoch) {
        const struct consumer_target_epoch_value *saved = value;
        consumer->assignment_epoch = saved ? saved->epoch : 1;
    } else if (record == &record_consumer_matches) {
        replay_matches(consumer, ((const struct consumer_matches_key *)key)->pattern, value);
    } else {
        replay_member(consumer, record, ((const struct consumer_profile_key *)key)->member_id,
                      value);
    }
}

void consumer_loaded(struct group *group)
{
    struct consumer_group *consumer = group->state;
    bool is_whole = true;
    list_for_each(link, &consumer->members) {
        struct consumer_member *member = consumer_member_at(link);
        is_whole &= member->subscription && member->has_target;
        if (!member->subscription) {
            consumer_write_member_tombstones(member);
            consumer_member_remove(member);
            continue;
        }
        consumer_renew_session(member);
        if (member->progress.state == PROGRESS_UNREVOKED && member->progress.epoch != EPOCH_AWAY)
            consumer_start_deadline(member);
    }
    consumer_reindex(consumer);
    consumer_set_assignment_epoch(consumer, consumer->assignment_epoch);
    g_autoptr(GList) patterns = g_hash_table_get_values(consumer->patterns);
    for (GList *item = patterns; item; item = item->next)
        consumer_retire_pattern(consumer, item->data);

    if (!is_whole && consumer->epoch == consumer->assignment_epoch)
        consumer_rebalance(consumer, "a member's records were incomplete");
    consumer_want_plan(consumer);
}
