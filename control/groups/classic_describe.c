/* DescribeGroups. */
#include "common/wire/describe_groups.h"
#include "control/apis.h"
#include "control/groups/classic_private.h"
#include "control/tally.h"

enum { FIRST_VERSION_WITH_NOT_FOUND = 6 };

/* During a rebalance no protocol is settled, so none has its metadata told. */
static void describe_members(const struct classic_group *classic, struct arena *arena,
                             struct describe_groups_response_group *answer)
{
    bool is_stable = classic->state == CLASSIC_STABLE;
    if (is_stable)
        answer->protocol_data = classic->protocol;
    answer->members.items =
        arena_array(arena, struct describe_groups_response_member, classic->member_count);
    list_for_each(link, &classic->members) {
        const struct classic_member *member = classic_member_at(link);
        const struct classic_profile *profile = &member->profile;
        struct describe_groups_response_member *told =
            &answer->members.items[answer->members.count++];
        *told = (struct describe_groups_response_member){.member_id = profile->id,
                                                         .group_instance_id = profile->instance_id,
                                                         .client_id = profile->client_id,
                                                         .client_host = profile->client_host};
        told->member_assignment = member->assignment;
        if (is_stable)
            told->member_metadata = classic_metadata(profile, classic->protocol);
    }
}

static void describe(struct request *request, struct describe_groups_response_group *answer)
{
    struct group *group;
    answer->error_code = group_find(broker_of(request), answer->group_id, &group);
    if (answer->error_code)
        return;
    if (!group || (group->kind != &classic_kind && group->kind != &simple_kind)) {
        answer->group_state = wire_string_from("Dead");
        if (request->header.version >= FIRST_VERSION_WITH_NOT_FOUND)
            answer->error_code = ERR_GROUP_ID_NOT_FOUND;
        answer->error_message = wire_string_from(
            arena_printf(&request->arena, "Group %.*s %s.", WIRE_STRING_ARGUMENTS(answer->group_id),
                         group ? "is not a classic group" : "not found"));
        return;
    }
    struct group_summary summary = group->kind->summarize(group);
    answer->group_state = wire_string_from(summary.state);
    answer->protocol_type = summary.protocol_type;
    if (group->kind == &classic_kind)
        describe_members(group->state, &request->arena, answer);
}

/* A group that is named twice is answered once, or a short request could ask for any amount. */
static struct describe_groups_response blank_response(struct request *request,
                                                      enum kafka_error error)
{
    const struct describe_groups_request *body = request->body;
    struct describe_groups_response response = {
        .groups.items = arena_array(&request->arena, struct describe_groups_response_group,
                                    body->groups.count)};
    g_autoptr(GHashTable) named = tally_new();
    for (int32_t i = 0; i < body->groups.count; i++) {
        if (tally_add(named, &body->groups.items[i]) > 1)
            continue;
        struct describe_groups_response_group answer = describe_groups_response_group_defaults();
        answer.error_code = error;
        answer.group_id = body->groups.items[i];
        response.groups.items[response.groups.count++] = answer;
    }
    return response;
}

static void refuse(struct request *request, enum kafka_error error)
{
    struct describe_groups_response response = blank_response(request, error);
    request_reply(request, &response);
}

void describe_groups_handle(struct request *request)
{
    const struct describe_groups_request *body = request->body;
    struct describe_groups_response response = blank_response(request, ERR_NONE);
    for (int32_t i = 0; i < response.groups.count; i++) {
        struct describe_groups_response_group *answer = &response.groups.items[i];
        describe(request, answer);
        if (body->include_authorized_operations && answer->error_code == ERR_NONE)
            answer->authorized_operations = ALL_GROUP_OPERATIONS;
    }
    groups_reply(broker_of(request), request, &response, refuse);
}
