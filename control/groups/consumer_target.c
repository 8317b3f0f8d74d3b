/* Sends a consumer group's plan to the helpers, and adopts the targets that come back.
 *
 * A group has one plan out at a time, so all that changes meanwhile costs only one more. Patterns
 * are matched on a thread of their own, so that a costly one delays no group that has none.
 */
#include "common/logger.h"
#include "common/memory.h"
#include "control/groups/consumer_private.h"
#include "control/topics.h"

enum { RETRY_WITHOUT_ROOM_MS = 1000 };

struct planners {
    struct helper_lane matching, assigning;
    int plans_out;
    struct log_limit lines;
    void (*settled)(void *context); /* or NULL */
    void *context;
};

struct planners *planners_start(struct broker *broker)
{
    struct planners *planners = memory_new(struct planners);
    struct mailbox *home = dataplane_mailbox(broker->dataplane);
    helper_lane_init(&planners->matching, helpers_start("match", 1), home);
    helper_lane_init(&planners->assigning, helpers_start("assign", 2), home);
    return planners;
}

void planners_settle(struct planners *planners, void (*done)(void *context), void *context)
{
    planners->settled = done;
    planners->context = context;
    if (planners->plans_out == 0)
        done(context);
}

void planners_free(struct planners *planners)
{
    helpers_stop(planners->matching.pool);
    helpers_stop(planners->assigning.pool);
    free(planners);
}

static struct wire_string copy_text(struct plan *plan, struct wire_string text)
{
    if (text.data)
        text.data = arena_copy(&plan->arena, text.data, text.length);
    return text;
}

/* Returns whether any is stale. */
static bool snapshot_patterns(struct plan *plan, const struct consumer_group *consumer)
{
    plan->patterns =
        arena_array(&plan->arena, struct plan_pattern, g_hash_table_size(consumer->patterns));
    bool any_stale = false;
    hash_for_each(struct pattern, pattern, consumer->patterns) {
        bool is_stale = pattern->topics_version != consumer->topics_version;
        any_stale |= is_stale;
        pattern->place = plan->pattern_count++;
        plan->patterns[pattern->place] =
            (struct plan_pattern){.text = copy_text(plan, pattern->text),
                                  .matches = name_set_retain(pattern->matches),
                                  .is_stale = is_stale};
    }
    return any_stale;
}

static void snapshot_members(struct plan *plan, struct consumer_group *consumer)
{
    plan->subscriptions = arena_array(&plan->arena, struct plan_subscription,
                                      g_hash_table_size(consumer->subscriptions));
    hash_for_each(struct subscription, subscription, consumer->subscriptions) {
        subscription->place = plan->subscription_count++;
        plan->subscriptions[subscription->place] = (struct plan_subscription){
            name_set_retain(subscription->topics),
            subscription->pattern ? &plan->patterns[subscription->pattern->place] : NULL};
    }
    plan->seats = arena_array(&plan->arena, struct seat, consumer->member_count);
    list_for_each(link, &consumer->members) {
        struct consumer_member *member = consumer_member_at(link);
        member->seat = &plan->seats[plan->seat_count++];
        *member->seat = (struct seat){.member = member,
                                      .id = copy_text(plan, member->id),
                                      .instance_id = copy_text(plan, member->profile.instance_id),
                                      .subscription = member->subscription->place,
                                      .old_target = partition_set_retain(member->target)};
    }
}

static void plan_free(struct plan *plan)
{
    for (int32_t i = 0; i < plan->pattern_count; i++) {
        name_set_release(&plan->patterns[i].matches);
        name_set_release(&plan->patterns[i].new_matches);
    }
    for (int32_t i = 0; i < plan->subscription_count; i++)
        name_set_release(&plan->subscriptions[i].topics);
    for (int32_t i = 0; i < plan->seat_count; i++) {
        struct seat *seat = &plan->seats[i];
        if (seat->member)
            seat->member->seat = NULL;
        partition_set_release(&seat->old_target);
        partition_set_release(&seat->target);
    }
    catalog_release(plan->catalog);
    arena_release(&plan->arena);
    free(plan);
}

static bool has_room_for(const struct plan *plan)
{
    ptrdiff_t growth = 0;
    for (int32_t i = 0; plan->is_due && i < plan->seat_count; i++)
        growth += (ptrdiff_t)(plan->seats[i].target.count - plan->seats[i].old_target.count) *
                  CONSUMER_PARTITION_BYTES;
    for (int32_t i = 0; i < plan->pattern_count; i++)
        if (plan->patterns[i].has_changed)
            growth += (ptrdiff_t)names_bytes(plan->patterns[i].new_matches) -
                      (ptrdiff_t)names_bytes(plan->patterns[i].matches);
    struct broker *broker = plan->consumer->group->broker;
    return !groups_are_behind(broker) && (growth <= 0 || groups_have_room(broker, growth));
}

static void adopt_matches(const struct plan *plan, const struct plan_pattern *planned)
{
    struct consumer_group *consumer = plan->consumer;
    struct pattern *pattern = g_hash_table_lookup(consumer->patterns, &planned->text);
    if (!pattern)
        return;
    consumer->wants_plan |= planned->is_stale;
    if (planned->is_stale)
        return;
    if (planned->is_cut_short)
        log_limited(&plan->planners->lines,
                    "group %s may miss topics, as its pattern is too costly to match against them "
                    "all; simplify %.*s",
                    consumer->group->id.data, WIRE_STRING_ARGUMENTS(planned->text));
    pattern->topics_version = plan->topics_version;
    struct string_array matches = planned->has_changed ? planned->new_matches : planned->matches;
    if (pattern->is_written && name_set_equal(pattern->matches, matches))
        return;
    consumer_pattern_set_matches(consumer, pattern, name_set_retain(matches));
    consumer_write_matches(consumer, pattern);
}

/* The epoch is written last, so a crash that leaves only some targets leaves them due. */
static void adopt_targets(const struct plan *plan, int32_t epoch)
{
    struct consumer_group *consumer = plan->consumer;
    for (int32_t i = 0; i < plan->seat_count; i++) {
        const struct seat *seat = &plan->seats[i];
        struct consumer_member *member = seat->member;
        if (member && !(member->has_target && partition_set_equal(member->target, seat->target))) {
            consumer_member_set_target(member, partition_set_retain(seat->target));
            consumer_write_target(member);
        }
    }
    consumer_set_assignment_epoch(consumer, epoch);
    consumer_write_assignment_epoch(consumer);
    list_for_each(link, &consumer->members)
        if (consumer_member_at(link)->subscribed_epoch <= epoch)
            consumer_unpark(consumer_member_at(link));
}

static void adopt(const struct plan *plan)
{
    struct consumer_group *consumer = plan->consumer;
    for (int32_t i = 0; i < plan->pattern_count; i++)
        adopt_matches(plan, &plan->patterns[i]);
    if (!plan->is_due)
        return;
    /* When only the topics have changed, the targets need an epoch of their own. If the group has
     * moved on meanwhile that is taken, and the next plan is due anyway. */
    bool has_epoch = plan->epoch > consumer->assignment_epoch;
    if (!has_epoch && consumer->epoch != plan->epoch)
        return;
    if (!has_epoch) {
        group_note_rebalance(consumer->group, "its topics changed");
        consumer->epoch++;
    }
    if (!has_epoch || consumer->topics_hash != plan->topics_hash) {
        consumer->topics_hash = plan->topics_hash;
        consumer_write_epoch(consumer);
    }
    adopt_targets(plan, has_epoch ? plan->epoch : consumer->epoch);
}

static void plan_returned(struct job *job)
{
    struct plan *plan = container_of(job, struct plan, job);
    struct consumer_group *consumer = plan->consumer;
    if (consumer) {
        bool has_room = has_room_for(plan);
        if (has_room)
            adopt(plan);
        consumer->plan = NULL;
        if (!has_room || consumer->wants_plan)
            group_timer_start(consumer->group, &consumer->next_plan,
                              has_room ? 0 : RETRY_WITHOUT_ROOM_MS);
    }
    struct planners *planners = plan->planners;
    plan_free(plan);
    if (--planners->plans_out == 0 && planners->settled)
        planners->settled(planners->context);
}

static void send_to_assign(struct job *job)
{
    struct plan *plan = container_of(job, struct plan, job);
    *job = (struct job){.run = plan_assign, .done = plan_returned};
    job_submit(&plan->planners->assigning.executor, job);
}

void consumer_start_plan(struct timer *timer)
{
    struct consumer_group *consumer = container_of(timer, struct consumer_group, next_plan);
    consumer->wants_plan = false;
    if (consumer->member_count == 0)
        return;
    struct broker *broker = consumer->group->broker;
    struct plan *plan = consumer->plan = memory_new(struct plan);
    *plan = (struct plan){.job = {.run = plan_match, .done = send_to_assign},
                          .planners = broker->planners,
                          .consumer = consumer,
                          .catalog = catalog_retain(topics_catalog(broker->topics)),
                          .topics_version = consumer->topics_version,
                          .epoch = consumer->epoch,
                          .assignor = consumer_assignor(consumer),
                          .topics_hash = consumer->topics_hash,
                          .is_due = consumer->epoch > consumer->assignment_epoch};
    bool must_match = snapshot_patterns(plan, consumer);
    snapshot_members(plan, consumer);
    plan->planners->plans_out++;
    if (must_match)
        job_submit(&plan->planners->matching.executor, &plan->job);
    else
        send_to_assign(&plan->job);
}

/* The timer lets the caller finish its change, and the requests of this turn share the plan. */
void consumer_want_plan(struct consumer_group *consumer)
{
    consumer->wants_plan = true;
    if (!consumer->plan && !timer_is_running(&consumer->next_plan))
        group_timer_start(consumer->group, &consumer->next_plan, 0);
}
