/* SyncGroup in a classic group. Members wait for the leader's assignments, and then for the disk.
 */
#include "control/groups/classic_private.h"

static void answer(struct classic_member *member, struct request *request)
{
    const struct classic_group *classic = member->classic;
    struct sync_group_response response = {.protocol_type = classic->protocol_type,
                                           .protocol_name = classic->protocol,
                                           .assignment = member->assignment};
    group_reply(classic->group, request, &response, sync_group_refuse);
    classic_renew_session(member);
}

/* Members that the leader leaves out get an empty assignment, and strangers are passed over. */
static void assign(struct classic_group *classic,
                   struct sync_group_request_assignment_array assignments)
{
    list_for_each(link, &classic->members)
        classic_set_text(classic, &classic_member_at(link)->assignment, wire_string_from(""));
    for (int32_t i = 0; i < assignments.count; i++) {
        struct classic_member *member =
            g_tree_lookup(classic->by_id, &assignments.items[i].member_id);
        if (member)
            classic_set_text(classic, &member->assignment, assignments.items[i].assignment);
    }
}

static bool has_room(const struct classic_group *classic,
                     struct sync_group_request_assignment_array assignments)
{
    ptrdiff_t growth = 0;
    for (int32_t i = 0; i < assignments.count; i++)
        growth += assignments.items[i].assignment.length;
    list_for_each(link, &classic->members)
        growth -= classic_member_at(link)->assignment.length;
    return growth <= 0 || groups_have_room(classic->group->broker, growth);
}

static void sync_leader(struct classic_group *classic, struct request *request)
{
    const struct sync_group_request *body = request->body;
    if (!has_room(classic, body->assignments)) {
        sync_group_refuse(request, ERR_COORDINATOR_NOT_AVAILABLE);
        classic_rebalance(classic, "its assignments do not fit in memory.limit.bytes");
        return;
    }
    assign(classic, body->assignments);
    if (!classic_save(classic)) {
        sync_group_refuse(request, ERR_UNKNOWN_SERVER_ERROR);
        return;
    }
    classic_enter(classic, CLASSIC_STABLE);
    answer(classic->leader, request);
    list_for_each(link, &classic->members) {
        struct classic_member *member = classic_member_at(link);
        if (member->sync)
            answer(member, classic_take_sync(member));
    }
}

void classic_sync(struct group *group, struct request *request)
{
    struct classic_group *classic = group->state;
    const struct sync_group_request *body = request->body;
    struct group_caller caller = {body->member_id, body->group_instance_id, body->generation_id,
                                  request->header.version, .is_transactional = false};
    struct classic_member *member;
    enum kafka_error error = classic_find_caller(classic, &caller, &member);
    if (!error && !sync_group_agrees(body, classic->protocol_type, classic->protocol))
        error = ERR_INCONSISTENT_GROUP_PROTOCOL;
    if (!error && classic->state == CLASSIC_PREPARING)
        error = ERR_REBALANCE_IN_PROGRESS;
    if (error) {
        sync_group_refuse(request, error);
        return;
    }

    classic_set_owes_sync(member, false);
    if (classic->owed_sync_count == 0)
        group_timer_stop(group, &classic->deadline);
    if (classic->state == CLASSIC_STABLE)
        answer(member, request);
    else if (member == classic->leader)
        sync_leader(classic, request);
    else
        classic_park_sync(member, request);
}
