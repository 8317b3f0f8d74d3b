/* A classic group's way from one generation to the next, and the timeouts that drive it.
 *
 * Members are visited once when a rebalance starts and a few times when it ends. In between, counts
 * say whether anyone is missing.
 */
#include <stdio.h>

#include "control/groups/classic_private.h"

enum {
    MOST_REASON_BYTES = 255,
    /* Between looks at a group whose static members are all away. */
    SHORTEST_RETRY_MS = 100,
};

struct classic_reason classic_reason(struct wire_string reason)
{
    struct classic_reason result = {""};
    if (reason.length > 0)
        snprintf(result.text, sizeof result.text, "; client reason: %.*s",
                 WIRE_STRING_ARGUMENTS(classic_cut(reason, MOST_REASON_BYTES)));
    return result;
}

void classic_enter(struct classic_group *classic, enum classic_state state)
{
    classic->state = state;
    classic->state_since_ms = clock_wall_ms();
}

void classic_renew_session(struct classic_member *member)
{
    group_timer_start(member->classic->group, &member->session, member->profile.session_timeout_ms);
}

/* The group waits as long as its most patient member. */
static int32_t rebalance_timeout_ms(const struct classic_group *classic)
{
    int32_t longest_ms = 0;
    list_for_each(link, &classic->members)
        longest_ms = greatest(longest_ms, classic_member_at(link)->profile.rebalance_timeout_ms);
    return longest_ms;
}

static void set_deadline(struct classic_group *classic, int32_t delay_ms)
{
    group_timer_start(classic->group, &classic->deadline, delay_ms);
}

static void become_empty(struct classic_group *classic)
{
    classic_set_text(classic, &classic->protocol, wire_string_from(NULL));
    classic_forget_topics(classic);
    classic_enter(classic, CLASSIC_EMPTY);
    classic_save(classic);
}

static void admit_members(struct classic_group *classic)
{
    classic_set_text(classic, &classic->protocol, classic_vote(classic));
    classic_read_topics(classic);
    classic_enter(classic, CLASSIC_COMPLETING);
    /* The leader hears first, as all will wait for it. */
    classic_answer_join(classic->leader);
    list_for_each(link, &classic->members) {
        struct classic_member *member = classic_member_at(link);
        classic_answer_join(member);
        member->is_new = false;
        classic_set_owes_sync(member, true);
        classic_renew_session(member);
    }
    set_deadline(classic, rebalance_timeout_ms(classic));
}

/* A static member that has not joined keeps its place for as long as its session lasts. */
static void end_joins(struct classic_group *classic)
{
    classic->is_gathering = false;
    group_timer_stop(classic->group, &classic->deadline);
    list_for_each(link, &classic->members) {
        struct classic_member *member = classic_member_at(link);
        if (member->join && !classic->leader->join)
            classic->leader = member;
        else if (!member->join && !member->profile.instance_id.data)
            classic_member_remove(member);
    }
    if (classic->member_count > 0 && classic->joined_count == 0) {
        set_deadline(classic, greatest(rebalance_timeout_ms(classic), SHORTEST_RETRY_MS));
        return;
    }
    classic->generation = classic->generation == INT32_MAX ? 1 : classic->generation + 1;
    if (classic->member_count == 0)
        become_empty(classic);
    else
        admit_members(classic);
}

void classic_check_joins(struct classic_group *classic)
{
    if (classic->state == CLASSIC_PREPARING && !classic->is_gathering &&
        classic->joined_count == classic->member_count && g_tree_nnodes(classic->promised_ids) == 0)
        end_joins(classic);
}

/* Waits one more initial delay, as far as the rebalance timeout allows. */
static void gather(struct classic_group *classic, int32_t delay_ms)
{
    classic->is_gathering = true;
    classic->has_grown = false;
    classic->gathering_left_ms = greatest(classic->gathering_left_ms - delay_ms, 0);
    set_deadline(classic, delay_ms);
}

static int32_t initial_delay_ms(const struct classic_group *classic)
{
    return classic->group->broker->settings->classic_groups.initial_rebalance_delay_ms;
}

static void prepare(struct classic_group *classic)
{
    group_timer_stop(classic->group, &classic->readmission);
    list_for_each(link, &classic->members) {
        struct classic_member *member = classic_member_at(link);
        classic_set_owes_sync(member, false);
        if (classic->state == CLASSIC_COMPLETING)
            classic_set_text(classic, &member->assignment, wire_string_from(""));
        if (member->sync) {
            sync_group_refuse(classic_take_sync(member), ERR_REBALANCE_IN_PROGRESS);
            classic_renew_session(member);
        }
    }
    if (classic->state == CLASSIC_EMPTY) {
        classic->gathering_left_ms = rebalance_timeout_ms(classic);
        gather(classic, initial_delay_ms(classic));
    } else {
        set_deadline(classic, rebalance_timeout_ms(classic));
    }
    classic_enter(classic, CLASSIC_PREPARING);
}

void classic_rebalance(struct classic_group *classic, const char *format, ...)
{
    if (classic->state != CLASSIC_PREPARING) {
        va_list arguments;
        va_start(arguments, format);
        g_autofree char *cause = g_strdup_vprintf(format, arguments);
        va_end(arguments);
        group_note_rebalance(classic->group, "%s", cause);
        prepare(classic);
    }
    classic_check_joins(classic);
}

static void remove_unsynced(struct classic_group *classic)
{
    g_autofree char *first_id = NULL;
    int32_t count = classic->owed_sync_count;
    list_for_each(link, &classic->members) {
        struct classic_member *member = classic_member_at(link);
        if (!member->owes_sync)
            continue;
        if (!first_id)
            first_id = classic_name_of(member);
        classic_member_remove(member);
    }
    if (count == 1)
        classic_rebalance(classic, "member %s did not sync in time", first_id);
    else if (count > 1)
        classic_rebalance(classic, "member %s and %d more did not sync in time", first_id,
                          count - 1);
}

void classic_deadline_expired(struct timer *timer)
{
    struct classic_group *classic = container_of(timer, struct classic_group, deadline);
    if (classic->state != CLASSIC_PREPARING)
        remove_unsynced(classic);
    else if (classic->is_gathering && classic->has_grown && classic->gathering_left_ms > 0)
        gather(classic, least(initial_delay_ms(classic), classic->gathering_left_ms));
    else
        end_joins(classic);
}

void classic_session_expired(struct timer *timer)
{
    struct classic_member *member = container_of(timer, struct classic_member, session);
    struct classic_group *classic = member->classic;
    /* One that waits for an answer cannot send heartbeats. Its session restarts with the answer. */
    if (!member->is_new && (member->join || member->sync))
        return;
    g_autofree char *id = classic_name_of(member);
    classic_member_remove(member);
    classic_rebalance(classic, "the session of member %s timed out", id);
}
