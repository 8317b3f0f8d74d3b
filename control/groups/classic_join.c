/* JoinGroup in a classic group: new members, members that join again, and static members that come
 * back under a new id. */
#include "control/groups/classic_private.h"

enum {
    FIRST_VERSION_WITH_SKIP_ASSIGNMENT = 9,
    MOST_ID_PREFIX_BYTES = 255,
    /* A client that gives up on its first join leaves a member behind, which never hears its id. */
    NEW_MEMBER_TIMEOUT_MS = 5 * 60 * 1000,
    /* A readmission writes every member, so a larger group gathers them for longer. */
    MEMBERS_WRITTEN_IN_A_MS = 100,
};

struct join {
    struct classic_group *classic;
    struct request *request;
    const struct join_group_request *body;
    struct classic_profile profile;
};

static void refuse(const struct join *join, enum kafka_error error)
{
    join_group_refuse_member(join->request, error, join->body->member_id);
}

static struct wire_string new_id(struct request *request, struct wire_string prefix)
{
    g_autofree char *unique = g_uuid_string_random();
    prefix = classic_cut(prefix, MOST_ID_PREFIX_BYTES);
    return wire_string_from(
        arena_printf(&request->arena, "%.*s-%s", WIRE_STRING_ARGUMENTS(prefix), unique));
}

/* Refuses the join if not. */
static bool has_room(const struct join *join, size_t bytes, size_t freed_bytes)
{
    if (bytes <= freed_bytes || groups_have_room(join->classic->group->broker, bytes - freed_bytes))
        return true;
    refuse(join, ERR_COORDINATOR_NOT_AVAILABLE);
    return false;
}

static bool has_room_to_update(const struct join *join, const struct classic_member *member)
{
    return has_room(join, classic_member_bytes(&join->profile),
                    classic_member_bytes(&member->profile));
}

/* `deed` is what the member has done, should that start a rebalance. */
static void park_and_rebalance(const struct join *join, struct classic_member *member,
                               const char *deed)
{
    struct classic_reason reason = classic_reason(join->body->reason);
    classic_park_join(member, join->request);
    classic_rebalance(join->classic, "member %.*s %s%s", WIRE_STRING_ARGUMENTS(member->profile.id),
                      deed, reason.text);
}

static void promise_expired(struct timer *timer)
{
    struct classic_promise *promise = container_of(timer, struct classic_promise, expiry);
    struct classic_group *classic = promise->classic;
    classic_promise_drop(classic, promise->id);
    classic_check_joins(classic);
}

static void promise_id(const struct join *join)
{
    struct classic_group *classic = join->classic;
    struct wire_string id = join->profile.id;
    if (!has_room(join, classic_entry_bytes(sizeof(struct classic_promise), id), 0))
        return;
    struct classic_promise *promise =
        classic_entry_add(classic, classic->promised_ids, sizeof *promise, id);
    promise->classic = classic;
    promise->expiry.expired = promise_expired;
    group_timer_start(classic->group, &promise->expiry, join->profile.session_timeout_ms);
    join_group_refuse_member(join->request, ERR_MEMBER_ID_REQUIRED, id);
}

static void add_member(const struct join *join)
{
    struct classic_group *classic = join->classic;
    if (!has_room(join, classic_member_bytes(&join->profile), 0))
        return;
    classic_promise_drop(classic, join->profile.id);
    if (classic->member_count == 0)
        classic_set_text(classic, &classic->protocol_type, join->body->protocol_type);
    struct classic_member *member = classic_member_add(classic, &join->profile);
    member->is_new = true;
    group_timer_start(classic->group, &member->session, NEW_MEMBER_TIMEOUT_MS);
    classic->has_grown = true;
    park_and_rebalance(join, member, "joined");
}

/* The leader's lists the members. */
static struct join_group_response admission(const struct classic_member *member,
                                            struct arena *arena)
{
    const struct classic_group *classic = member->classic;
    struct join_group_response response = {.generation_id = classic->generation,
                                           .protocol_type = classic->protocol_type,
                                           .protocol_name = classic->protocol,
                                           .leader = classic->leader->profile.id,
                                           .member_id = member->profile.id};
    if (member != classic->leader)
        return response;
    response.members.items =
        arena_array(arena, struct join_group_response_member, classic->member_count);
    list_for_each(link, &classic->members) {
        const struct classic_profile *profile = &classic_member_at(link)->profile;
        response.members.items[response.members.count++] = (struct join_group_response_member){
            profile->id, profile->instance_id, classic_metadata(profile, classic->protocol)};
    }
    return response;
}

static void admit(struct classic_member *member, struct request *request)
{
    struct classic_group *classic = member->classic;
    struct join_group_response response = admission(member, &request->arena);
    /* A leader that comes back to a stable group must not assign, for nobody would hear of it. An
     * older client refrains only if it takes another for the leader. */
    if (classic->state == CLASSIC_STABLE && member == classic->leader) {
        response.skip_assignment = true;
        if (request->header.version < FIRST_VERSION_WITH_SKIP_ASSIGNMENT) {
            response.leader = classic->replaced_leader_id;
            response.members.count = 0;
        }
    }
    group_reply(classic->group, request, &response, join_group_refuse);
    classic_renew_session(member);
}

void classic_answer_join(struct classic_member *member)
{
    if (member->join)
        admit(member, classic_take_join(member));
}

void classic_readmit(struct timer *timer)
{
    struct classic_group *classic = container_of(timer, struct classic_group, readmission);
    if (!wire_string_equal(classic_vote(classic), classic->protocol)) {
        classic_rebalance(classic, "a static member came back, and changed the protocol");
        return;
    }
    classic_read_topics(classic);
    if (classic_save(classic))
        list_for_each(link, &classic->members)
            classic_answer_join(classic_member_at(link));
}

/* The new client takes over the place and the assignment, and the old one is fenced. */
static void replace_static(const struct join *join, struct classic_member *member)
{
    struct classic_group *classic = join->classic;
    if (!has_room_to_update(join, member))
        return;
    classic_refuse_parked(member, ERR_FENCED_INSTANCE_ID);
    if (member == classic->leader)
        classic_set_text(classic, &classic->replaced_leader_id, member->profile.id);
    classic_member_update(member, &join->profile);
    member->is_new = false;
    classic_renew_session(member);
    /* While the group completes, the leader may be assigning to the old id. */
    if (classic->state != CLASSIC_STABLE) {
        park_and_rebalance(join, member, "replaced a static member");
        return;
    }
    classic_park_join(member, join->request);
    if (!timer_is_running(&classic->readmission))
        group_timer_start(classic->group, &classic->readmission,
                          classic->member_count / MEMBERS_WRITTEN_IN_A_MS);
}

static bool same_protocols(struct join_group_request_protocol_array a,
                           struct join_group_request_protocol_array b)
{
    if (a.count != b.count)
        return false;
    for (int32_t i = 0; i < a.count; i++)
        if (!wire_string_equal(a.items[i].name, b.items[i].name) ||
            !wire_string_equal(a.items[i].metadata, b.items[i].metadata))
            return false;
    return true;
}

static void rejoin(struct join *join, struct classic_member *member)
{
    struct classic_group *classic = join->classic;
    bool changed = !same_protocols(member->profile.protocols, join->profile.protocols);
    /* A leader joins again to have the group assigned anew, as when a topic has grown. Any other
     * member that has not changed has only missed its answer. */
    bool asks = classic->state == CLASSIC_STABLE && member == classic->leader;
    if (classic->state != CLASSIC_PREPARING && !changed && !asks) {
        admit(member, join->request);
        return;
    }
    join->profile.instance_id = member->profile.instance_id;
    if (!has_room_to_update(join, member))
        return;
    classic_member_update(member, &join->profile);
    park_and_rebalance(join, member, changed ? "changed its metadata" : "joined again as leader");
}

/* During a rebalance the places go to those who join first, so a group that is too large shrinks.
 */
static bool has_place(const struct classic_group *classic, const struct classic_member *member)
{
    int32_t max_size = classic->group->broker->settings->classic_groups.max_size;
    if (classic->state == CLASSIC_PREPARING)
        return (member && member->join) || classic->joined_count < max_size;
    return member || classic->member_count < max_size;
}

static void turn_away(const struct join *join, struct classic_member *member)
{
    struct classic_group *classic = join->classic;
    if (member)
        classic_member_remove(member);
    classic_promise_drop(classic, join->body->member_id);
    join_group_refuse(join->request, ERR_GROUP_MAX_SIZE_REACHED);
    classic_check_joins(classic);
}

static bool fits_in(const struct classic_group *classic, const struct join_group_request *body)
{
    return (classic->state == CLASSIC_EMPTY
                ? body->protocol_type.length > 0
                : wire_string_equal(body->protocol_type, classic->protocol_type)) &&
           classic_supports(classic, body->protocols);
}

/* `member` is the static member that it replaces, or NULL. */
static void join_without_id(struct join *join, struct classic_member *member)
{
    struct classic_profile *profile = &join->profile;
    bool is_static = profile->instance_id.data != NULL;
    profile->id = new_id(join->request, is_static ? profile->instance_id : profile->client_id);
    if (member)
        replace_static(join, member);
    else if (join_group_needs_member_id(join->request))
        promise_id(join);
    else
        add_member(join);
}

void classic_join(struct group *group, struct request *request)
{
    struct classic_group *classic = group->state;
    const struct join_group_request *body = request->body;
    struct wire_string client_id = request->header.client_id;
    struct join join = {classic, request, body,
                        .profile = {.id = body->member_id,
                                    .instance_id = body->group_instance_id,
                                    .client_id = client_id.data ? client_id : wire_string_from(""),
                                    .client_host = request_client_host(request),
                                    .session_timeout_ms = body->session_timeout_ms,
                                    .rebalance_timeout_ms = body->rebalance_timeout_ms,
                                    .protocols = body->protocols}};
    struct classic_member *member;
    enum kafka_error error =
        classic_member_find(classic, body->member_id, body->group_instance_id, &member);
    if (!has_place(classic, member))
        turn_away(&join, error ? NULL : member);
    else if (!fits_in(classic, body))
        refuse(&join, ERR_INCONSISTENT_GROUP_PROTOCOL);
    else if (body->member_id.length == 0)
        join_without_id(&join, member);
    else if (error == ERR_NONE)
        rejoin(&join, member);
    else if (!body->group_instance_id.data &&
             g_tree_lookup(classic->promised_ids, &body->member_id))
        add_member(&join);
    else
        refuse(&join, error);
}
