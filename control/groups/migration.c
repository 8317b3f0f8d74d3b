/* Turns a classic group into a consumer group, and back. */
#include "control/groups/migration.h"

#include "control/topics.h"

/* Those of them that no member has yet. A leader may have given a partition twice. */
static struct partition_set unclaimed(const struct consumer_group *consumer,
                                      struct partition_set partitions)
{
    GArray *draft = partition_draft_new();
    for (int32_t i = 0; i < partitions.count; i++)
        if (!g_hash_table_contains(consumer->owners, &partitions.items[i]))
            g_array_append_vals(draft, &partitions.items[i], 1);
    partition_set_release(&partitions);
    return partition_draft_finish(draft);
}

static bool add_member(struct consumer_group *consumer, const struct classic_member *old)
{
    const struct catalog *catalog = topics_catalog(consumer->group->broker->topics);
    int32_t generation = old->classic->generation;
    struct arena arena = {};
    struct consumer_profile_value profile;
    struct partition_set assigned;
    bool is_readable = migration_read_profile(&old->profile, &arena, &profile) &&
                       profile.topics.count <= MOST_PARTITIONS &&
                       migration_read_assignment(old->assignment, catalog, generation, &assigned);
    if (is_readable) {
        struct consumer_member *member = consumer_member_add(consumer, old->profile.id);
        profile.topics = name_set_from(profile.topics);
        consumer_member_set_profile(member, &profile);
        name_set_release(&profile.topics);
        assigned = unclaimed(consumer, assigned);
        consumer_member_set_target(member, partition_set_retain(assigned));
        consumer_member_set_progress(member, (struct progress){.epoch = generation,
                                                               .previous_epoch = generation,
                                                               .assigned = assigned});
    }
    arena_release(&arena);
    return is_readable;
}

/* In the middle of a cooperative rebalance a member has more than the leader last gave it. */
static void note_unrevoked(struct consumer_member *member)
{
    struct progress progress = member->progress;
    progress.revoking = unclaimed(member->consumer, migration_owned(member));
    if (progress.revoking.count == 0)
        return;
    progress.state = PROGRESS_UNREVOKED;
    partition_set_retain(progress.assigned);
    consumer_member_set_progress(member, progress);
}

static bool add_members(struct consumer_group *consumer, struct classic_group *classic)
{
    consumer->epoch = consumer->assignment_epoch = greatest(classic->generation, 1);
    list_for_each(link, &classic->members) {
        /* One that has been in no generation may not know its id. It joins again, as any other. */
        const struct classic_member *old = classic_member_at(link);
        if (!old->is_new && !add_member(consumer, old))
            return false;
    }
    list_for_each(link, &consumer->members)
        note_unrevoked(consumer_member_at(link));
    return true;
}

static struct verdict upgrade_live(struct group *group)
{
    if (group->kind != &classic_kind || !classic_is_of_consumers(group->state))
        return (struct verdict){ERR_GROUP_ID_NOT_FOUND,
                                "The group has members, and they are not consumers."};
    if (!group->broker->settings->consumer_groups.may_upgrade)
        return (struct verdict){
            ERR_GROUP_ID_NOT_FOUND,
            "The group has classic members, and group.consumer.migration.policy "
            "does not allow an upgrade. Stop them first."};
    struct consumer_group *consumer = consumer_new(group);
    if (!add_members(consumer, group->state)) {
        consumer_free(consumer, ERR_NONE);
        return (struct verdict){ERR_GROUP_ID_NOT_FOUND,
                                "The group has classic members with an assignor of their own, or "
                                "with malformed metadata. Stop them first."};
    }
    bool was_stable = ((const struct classic_group *)group->state)->state == CLASSIC_STABLE;
    consumer_take_over(consumer);
    if (!was_stable)
        consumer_rebalance(consumer, "it became a consumer group in the middle of a rebalance");
    consumer_want_plan(consumer);
    return (struct verdict){ERR_NONE, NULL};
}

struct verdict migration_upgrade(struct group *group)
{
    if (!group->kind->summarize(group).is_empty)
        return upgrade_live(group);
    consumer_take_over(consumer_new(group));
    return (struct verdict){ERR_NONE, NULL};
}

static struct classic_profile classic_profile_of(const struct consumer_member *member,
                                                 struct arena *arena)
{
    const struct consumer_profile_value *profile = &member->profile;
    struct classic_offer_array offers = profile->classic->protocols;
    struct join_group_request_protocol *protocols =
        arena_array(arena, struct join_group_request_protocol, offers.count);
    for (int32_t i = 0; i < offers.count; i++)
        protocols[i] =
            (struct join_group_request_protocol){offers.items[i].name, offers.items[i].metadata};
    return (struct classic_profile){.id = member->id,
                                    .instance_id = profile->instance_id,
                                    .client_id = profile->client_id,
                                    .client_host = profile->client_host,
                                    .session_timeout_ms = profile->classic->session_timeout_ms,
                                    .rebalance_timeout_ms = profile->rebalance_timeout_ms,
                                    .protocols = {protocols, offers.count}};
}

void migration_downgrade_if_due(struct consumer_group *consumer)
{
    struct group *group = consumer->group;
    int32_t count = consumer->member_count;
    if (count == 0 || consumer->classic_count < count ||
        !consumer_settings(consumer)->may_downgrade ||
        count > group->broker->settings->classic_groups.max_size)
        return;
    bool is_stable = consumer->epoch == consumer->assignment_epoch &&
                     consumer->settled_count == count && !consumer->plan && !consumer->wants_plan;
    struct arena arena = {};
    struct classic_profile *profiles = arena_array(&arena, struct classic_profile, count);
    struct wire_string *assignments = arena_array(&arena, struct wire_string, count);
    int32_t i = 0;
    list_for_each(link, &consumer->members) {
        profiles[i] = classic_profile_of(consumer_member_at(link), &arena);
        assignments[i++] = migration_assignment(consumer_member_at(link), &arena);
    }
    /* Members that have kept up know the assignment epoch, so their commits stay good. */
    consumer_write_tombstones(group);
    classic_adopt(group, consumer->assignment_epoch, profiles, assignments, count);
    arena_release(&arena);
    if (!is_stable)
        classic_rebalance(group->state, "its last member of the consumer protocol is gone");
}
