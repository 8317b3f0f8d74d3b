/* The classic kind of group: heartbeats, leaving, and what the core asks about offsets. */
#include "control/groups/classic_private.h"

enum kafka_error classic_find_caller(const struct classic_group *classic,
                                     const struct group_caller *caller,
                                     struct classic_member **member)
{
    enum kafka_error error =
        classic_member_find(classic, caller->member_id, caller->instance_id, member);
    if (error)
        return error;
    return caller->epoch == classic->generation ? ERR_NONE : ERR_ILLEGAL_GENERATION;
}

static enum kafka_error heartbeat(struct group *group, const struct group_caller *caller)
{
    struct classic_group *classic = group->state;
    struct classic_member *member;
    enum kafka_error error = classic_find_caller(classic, caller, &member);
    if (error)
        return error;
    classic_renew_session(member);
    return classic->state == CLASSIC_PREPARING ? ERR_REBALANCE_IN_PROGRESS : ERR_NONE;
}

static void leave(struct group *group, struct leave_group_request_member_array leavers,
                  struct leave_group_response_member *answers)
{
    struct classic_group *classic = group->state;
    g_autofree char *cause = NULL;
    for (int32_t i = 0; i < leavers.count; i++) {
        const struct leave_group_request_member *leaver = &leavers.items[i];
        if (classic_promise_drop(classic, leaver->member_id))
            continue;
        struct classic_member *member;
        enum kafka_error error =
            classic_member_find(classic, leaver->member_id, leaver->group_instance_id, &member);
        /* An administrator names a static member by its instance id alone. */
        bool is_removal = member && leaver->member_id.length == 0;
        if (!member || (error && !is_removal)) {
            answers[i].error_code = error;
            continue;
        }
        if (!cause)
            cause = g_strdup_printf("member %.*s %s%s", WIRE_STRING_ARGUMENTS(member->profile.id),
                                    is_removal ? "was removed" : "left",
                                    classic_reason(leaver->reason).text);
        classic_member_remove(member);
    }
    if (cause)
        classic_rebalance(classic, "%s", cause);
    else
        classic_check_joins(classic);
}

static enum kafka_error check_commit(struct group *group, const struct group_caller *caller)
{
    struct classic_group *classic = group->state;
    /* An administrator, or a consumer that chooses its own partitions. */
    if ((caller->epoch < 0 && classic->state == CLASSIC_EMPTY) ||
        group_caller_is_bare_producer(caller))
        return ERR_NONE;
    struct classic_member *member;
    enum kafka_error error = classic_find_caller(classic, caller, &member);
    if (error || caller->is_transactional)
        return error;
    /* While the group prepares, members commit what they have read. After that they own nothing
     * until they have synced. */
    if (classic->state == CLASSIC_COMPLETING)
        return ERR_REBALANCE_IN_PROGRESS;
    classic_renew_session(member);
    return ERR_NONE;
}

static enum kafka_error check_offset_delete(const struct group *group)
{
    const struct classic_group *classic = group->state;
    return classic->state == CLASSIC_EMPTY || classic_is_of_consumers(classic)
               ? ERR_NONE
               : ERR_NON_EMPTY_GROUP;
}

static bool is_subscribed(const struct group *group, struct wire_string topic)
{
    const struct classic_group *classic = group->state;
    if (classic->state == CLASSIC_EMPTY)
        return false;
    /* Those who are joining may bring any topic. */
    return classic->state == CLASSIC_PREPARING || !classic->topics ||
           g_tree_lookup(classic->topics, &topic);
}

static struct group_summary summarize(const struct group *group)
{
    static const char *const STATES[] = {[CLASSIC_EMPTY] = "Empty",
                                         [CLASSIC_PREPARING] = "PreparingRebalance",
                                         [CLASSIC_COMPLETING] = "CompletingRebalance",
                                         [CLASSIC_STABLE] = "Stable"};
    const struct classic_group *classic = group->state;
    bool is_empty = classic->state == CLASSIC_EMPTY;
    bool has_had_members = classic->protocol_type.data != NULL;
    return (struct group_summary){
        .state = STATES[classic->state],
        .protocol_type = has_had_members ? classic->protocol_type : wire_string_from(""),
        .is_empty = is_empty,
        .empty_since_ms = is_empty && has_had_members ? classic->state_since_ms : -1};
}

static void unload(struct group *group, enum kafka_error error)
{
    classic_free(group->state, error);
}

static const struct classic_calls CALLS = {classic_join, classic_sync, heartbeat, leave};

const struct group_kind classic_kind = {
    .type = "classic",
    .records = classic_records,
    .replay = classic_replay,
    .loaded = classic_loaded,
    .unload = unload,
    .summarize = summarize,
    .is_subscribed = is_subscribed,
    .write_tombstones = classic_write_tombstones,
    .check_commit = check_commit,
    .classic_calls = &CALLS,
    .check_offset_delete = check_offset_delete,
};
