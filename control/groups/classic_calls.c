/* The handlers of JoinGroup, SyncGroup, Heartbeat and LeaveGroup, for groups of every kind. */
#include "common/wire/heartbeat.h"
#include "control/apis.h"
#include "control/groups/classic_private.h"

enum {
    FIRST_JOIN_WITH_REBALANCE_TIMEOUT = 1,
    FIRST_JOIN_WITH_MEMBER_ID_REQUIRED = 4,
    FIRST_SYNC_WITH_PROTOCOL = 5,
    FIRST_LEAVE_WITH_MEMBERS = 3,
    /* Clients offer a few. */
    MOST_PROTOCOLS = 100,
};

void join_group_refuse_member(struct request *request, enum kafka_error error,
                              struct wire_string member_id)
{
    request_reply(request, &(struct join_group_response){
                               .error_code = error, .generation_id = -1, .member_id = member_id});
}

void join_group_refuse(struct request *request, enum kafka_error error)
{
    join_group_refuse_member(request, error, wire_string_from(""));
}

void sync_group_refuse(struct request *request, enum kafka_error error)
{
    request_reply(request, &(struct sync_group_response){.error_code = error});
}

static void leave_group_refuse(struct request *request, enum kafka_error error)
{
    request_reply(request, &(struct leave_group_response){.error_code = error});
}

bool join_group_needs_member_id(const struct request *request)
{
    const struct join_group_request *body = request->body;
    return body->member_id.length == 0 && !body->group_instance_id.data &&
           request->header.version >= FIRST_JOIN_WITH_MEMBER_ID_REQUIRED;
}

bool sync_group_agrees(const struct sync_group_request *body, struct wire_string protocol_type,
                       struct wire_string protocol)
{
    return (!body->protocol_type.data || !protocol_type.data ||
            wire_string_equal(body->protocol_type, protocol_type)) &&
           (!body->protocol_name.data || !protocol.data ||
            wire_string_equal(body->protocol_name, protocol));
}

static bool has_members(const struct group *group)
{
    return group && !group->kind->summarize(group).is_empty;
}

static enum kafka_error find(const struct request *request, struct wire_string id,
                             struct group **group)
{
    return id.length == 0 ? ERR_INVALID_GROUP_ID : group_find(broker_of(request), id, group);
}

static enum kafka_error find_with_members(const struct request *request, struct wire_string id,
                                          struct group **group)
{
    enum kafka_error error = find(request, id, group);
    if (error)
        return error;
    return has_members(*group) && (*group)->kind->classic_calls ? ERR_NONE : ERR_UNKNOWN_MEMBER_ID;
}

static enum kafka_error check_join(const struct request *request)
{
    const struct join_group_request *body = request->body;
    const struct classic_group_settings *settings = &broker_of(request)->settings->classic_groups;
    if (body->group_id.length == 0)
        return ERR_INVALID_GROUP_ID;
    if (body->session_timeout_ms < settings->min_session_timeout_ms ||
        body->session_timeout_ms > settings->max_session_timeout_ms)
        return ERR_INVALID_SESSION_TIMEOUT;
    if (body->protocols.count > MOST_PROTOCOLS)
        return ERR_INVALID_REQUEST;
    /* Each write of a group's members follows a join. */
    return groups_are_behind(broker_of(request)) ? ERR_COORDINATOR_NOT_AVAILABLE : ERR_NONE;
}

/* A group that has no members takes the kind of the first to join. */
static enum kafka_error find_to_join(const struct request *request, struct group **group)
{
    struct broker *broker = broker_of(request);
    const struct join_group_request *body = request->body;
    enum kafka_error error = group_find(broker, body->group_id, group);
    if (error || (*group && (*group)->kind == &classic_kind))
        return error;
    if (has_members(*group))
        return (*group)->kind->classic_calls ? ERR_NONE : ERR_INCONSISTENT_GROUP_PROTOCOL;
    if (!*group && body->member_id.length > 0)
        return ERR_UNKNOWN_MEMBER_ID;
    if (!groups_have_room(broker, CLASSIC_EMPTY_BYTES + body->group_id.length))
        return ERR_COORDINATOR_NOT_AVAILABLE;
    if (*group)
        (*group)->kind->write_tombstones(*group);
    else
        *group = group_create(broker, body->group_id);
    classic_install(classic_new(*group));
    return ERR_NONE;
}

void join_group_handle(struct request *request)
{
    struct join_group_request *body = request->body;
    if (request->header.version < FIRST_JOIN_WITH_REBALANCE_TIMEOUT)
        body->rebalance_timeout_ms = body->session_timeout_ms;
    struct group *group;
    enum kafka_error error = check_join(request);
    if (!error)
        error = find_to_join(request, &group);
    if (error)
        join_group_refuse_member(request, error, body->member_id);
    else
        group->kind->classic_calls->join(group, request);
}

void sync_group_handle(struct request *request)
{
    const struct sync_group_request *body = request->body;
    bool lacks_names = request->header.version >= FIRST_SYNC_WITH_PROTOCOL &&
                       !(body->protocol_type.data && body->protocol_name.data);
    struct group *group;
    enum kafka_error error = lacks_names ? ERR_INCONSISTENT_GROUP_PROTOCOL
                                         : find_with_members(request, body->group_id, &group);
    /* Older clients do not expect this error here, and all know to join again. */
    if (error == ERR_COORDINATOR_LOAD_IN_PROGRESS)
        error = ERR_REBALANCE_IN_PROGRESS;
    if (error)
        sync_group_refuse(request, error);
    else
        group->kind->classic_calls->sync(group, request);
}

void heartbeat_handle(struct request *request)
{
    const struct heartbeat_request *body = request->body;
    struct group_caller caller = {body->member_id, body->group_instance_id, body->generation_id,
                                  request->header.version, .is_transactional = false};
    struct group *group;
    enum kafka_error error = find_with_members(request, body->group_id, &group);
    if (!error)
        error = group->kind->classic_calls->heartbeat(group, &caller);
    /* Sessions start afresh after the load, so the member may carry on. */
    if (error == ERR_COORDINATOR_LOAD_IN_PROGRESS)
        error = ERR_NONE;
    request_reply(request, &(struct heartbeat_response){.error_code = error});
}

void leave_group_handle(struct request *request)
{
    const struct leave_group_request *body = request->body;
    struct group *group;
    enum kafka_error error = find(request, body->group_id, &group);
    if (error) {
        leave_group_refuse(request, error);
        return;
    }

    bool is_single = request->header.version < FIRST_LEAVE_WITH_MEMBERS;
    struct leave_group_request_member single = {.member_id = body->member_id};
    struct leave_group_request_member_array leavers =
        is_single ? (struct leave_group_request_member_array){&single, 1} : body->members;
    const struct classic_calls *calls = group ? group->kind->classic_calls : NULL;
    struct leave_group_response_member *answers =
        arena_array(&request->arena, struct leave_group_response_member, leavers.count);
    for (int32_t i = 0; i < leavers.count; i++)
        answers[i] = (struct leave_group_response_member){leavers.items[i].member_id,
                                                          leavers.items[i].group_instance_id,
                                                          calls ? ERR_NONE : ERR_UNKNOWN_MEMBER_ID};
    if (calls)
        calls->leave(group, leavers, answers);

    struct leave_group_response response = {.members = {answers, leavers.count}};
    if (is_single)
        response.error_code = answers[0].error_code;
    if (group)
        group_reply(group, request, &response, leave_group_refuse);
    else
        request_reply(request, &response);
}
