/* Moves a member towards its target: first it lets go, and then it takes what others have let go.
 *
 * Its epoch stays behind until it has said that it let go, so it can still commit for what it is
 * giving up. Every step is written before the member hears of it.
 */
#include "control/groups/consumer_private.h"

static void advance(struct consumer_member *member, struct progress progress)
{
    consumer_member_set_progress(member, progress);
    consumer_write_progress(member);
}

static bool may_still_have(struct partition_set partitions, const struct partition_set *owned)
{
    return partitions.count > 0 && (!owned || partition_set_overlap(partitions, *owned) > 0);
}

static bool is_with_another(const struct consumer_member *member,
                            const struct held_partition *partition)
{
    const struct consumer_member *owner = g_hash_table_lookup(member->consumer->owners, partition);
    return owner && owner != member;
}

bool consumer_member_is_blocked(const struct consumer_member *member)
{
    for (int32_t i = 0; i < member->target.count; i++)
        if (is_with_another(member, &member->target.items[i]))
            return true;
    return false;
}

/* Those of its assigned partitions that are in its target, or those that are not. */
static struct partition_set sift(const struct consumer_member *member, bool in_target)
{
    struct partition_set assigned = member->progress.assigned;
    GArray *draft = partition_draft_new();
    for (int32_t i = 0; i < assigned.count; i++)
        if ((partition_set_find(member->target, &assigned.items[i]) != NULL) == in_target)
            g_array_append_vals(draft, &assigned.items[i], 1);
    return partition_draft_finish(draft);
}

/* As much of the target as it may have now. */
static struct progress take_target(const struct consumer_member *member)
{
    int32_t epoch = member->consumer->assignment_epoch;
    /* A target from before its subscription changed may have topics that it no longer wants. */
    bool may_take = member->subscribed_epoch <= epoch;
    GArray *draft = partition_draft_new();
    for (int32_t i = 0; i < member->target.count; i++) {
        struct held_partition wanted = member->target.items[i];
        const struct held_partition *held = partition_set_find(member->progress.assigned, &wanted);
        wanted.epoch = held ? held->epoch : epoch;
        if (held || (may_take && !is_with_another(member, &wanted)))
            g_array_append_vals(draft, &wanted, 1);
    }
    struct partition_set assigned = partition_draft_finish(draft);
    return (struct progress){.epoch = epoch,
                             .state = assigned.count < member->target.count ? PROGRESS_UNRELEASED
                                                                            : PROGRESS_STABLE,
                             .assigned = assigned};
}

static struct progress next_step(const struct consumer_member *member,
                                 const struct partition_set *owned)
{
    struct partition_set surplus = sift(member, false);
    if (may_still_have(surplus, owned))
        return (struct progress){.epoch = member->progress.epoch,
                                 .state = PROGRESS_UNREVOKED,
                                 .assigned = sift(member, true),
                                 .revoking = surplus};
    partition_set_release(&surplus);
    return take_target(member);
}

bool consumer_reconcile(struct consumer_member *member, const struct partition_set *owned)
{
    const struct progress *now = &member->progress;
    if (consumer_member_is_settled(member) || may_still_have(now->revoking, owned))
        return false;
    struct progress next = next_step(member, owned);
    bool changed = !partition_set_equal(next.assigned, now->assigned);
    if (!changed && next.epoch == now->epoch && next.state == now->state) {
        partition_set_release(&next.assigned);
        return false;
    }
    next.previous_epoch = now->epoch;
    advance(member, next);
    if (next.state == PROGRESS_UNREVOKED)
        consumer_start_deadline(member);
    else
        group_timer_stop(member->consumer->group, &member->deadline);
    return changed;
}

/* Its successor starts from epoch 0, and may commit for these partitions in any epoch. */
static void restart_from(struct consumer_member *member, int32_t epoch, int32_t previous_epoch)
{
    struct partition_set assigned = member->progress.assigned;
    GArray *draft = partition_draft_new();
    for (int32_t i = 0; i < assigned.count; i++)
        partition_draft_add(draft, assigned.items[i].topic_id,
                            (struct int32_array){&assigned.items[i].index, 1}, EPOCH_JOINING);
    advance(member, (struct progress){.epoch = epoch,
                                      .previous_epoch = previous_epoch,
                                      .assigned = partition_draft_finish(draft)});
    group_timer_stop(member->consumer->group, &member->deadline);
}

void consumer_member_step_away(struct consumer_member *member)
{
    restart_from(member, EPOCH_AWAY, member->progress.previous_epoch);
}

void consumer_member_start_over(struct consumer_member *member)
{
    restart_from(member, EPOCH_JOINING, EPOCH_JOINING);
}
