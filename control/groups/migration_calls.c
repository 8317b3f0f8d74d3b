/* Classic members in a consumer group.
 *
 * A join takes the member a step towards its target, and the sync after it tells the result. Its
 * member epoch is its generation, and it is never the leader. Whenever there is another step to
 * take, its heartbeat is answered with REBALANCE_IN_PROGRESS, so that it joins again.
 */
#include "control/groups/migration.h"

static struct wire_string protocol_of(const struct consumer_member *member)
{
    struct classic_offer_array offers = member->profile.classic->protocols;
    return offers.count > 0 ? offers.items[0].name : wire_string_from("");
}

static void answer_join(struct consumer_member *member, struct request *request)
{
    struct partition_set owned = migration_owned(member);
    consumer_reconcile(member, &owned);
    partition_set_release(&owned);
    consumer_start_deadline(member); /* for its sync */
    struct join_group_response response = {.generation_id = member->progress.epoch,
                                           .protocol_type =
                                               wire_string_from(CONSUMER_PROTOCOL_TYPE),
                                           .protocol_name = protocol_of(member),
                                           .member_id = member->id};
    group_reply(member->consumer->group, request, &response, join_group_refuse);
}

static const struct member_dialect DIALECT = {answer_join, join_group_refuse};

/* Classic members keep a protocol in common, so that they can be a classic group again. */
static bool fits_in(const struct consumer_group *consumer, const struct join_group_request *body)
{
    const struct consumer_group_settings *settings = consumer_settings(consumer);
    if (!(settings->may_upgrade || settings->may_downgrade) ||
        !wire_string_equal(body->protocol_type, wire_string_from(CONSUMER_PROTOCOL_TYPE)))
        return false;
    for (int32_t i = 0; i < body->protocols.count; i++)
        if (name_counts_get(consumer->protocol_counts, body->protocols.items[i].name) ==
            consumer->classic_count)
            return true;
    return false;
}

/* Sets `member` to the one that the joiner is or replaces, or to NULL. */
static enum kafka_error find_place(const struct consumer_group *consumer,
                                   const struct join_group_request *body,
                                   struct consumer_member **member)
{
    enum kafka_error error =
        consumer_member_find(consumer, body->member_id, body->group_instance_id, member);
    if (error && body->group_instance_id.data && body->member_id.length > 0)
        return error;
    if (!*member && consumer->member_count >= consumer_settings(consumer)->max_size)
        return ERR_GROUP_MAX_SIZE_REACHED;
    return fits_in(consumer, body) ? ERR_NONE : ERR_INCONSISTENT_GROUP_PROTOCOL;
}

static void join(struct group *group, struct request *request)
{
    struct consumer_group *consumer = group->state;
    const struct join_group_request *body = request->body;
    struct uuid_text made_id = uuid_format(uuid_random());
    struct classic_profile classic = {
        .id = body->member_id.length > 0 ? body->member_id : wire_string_from(made_id.text),
        .instance_id = body->group_instance_id,
        .client_id = request->header.client_id,
        .client_host = request_client_host(request),
        .session_timeout_ms = body->session_timeout_ms,
        .rebalance_timeout_ms = body->rebalance_timeout_ms,
        .protocols = body->protocols};
    struct consumer_member *member;
    enum kafka_error error = find_place(consumer, body, &member);
    if (!error && join_group_needs_member_id(request)) {
        join_group_refuse_member(request, ERR_MEMBER_ID_REQUIRED, classic.id);
        return;
    }
    struct consumer_profile_value profile;
    if (!error)
        error = migration_read_profile(&classic, &request->arena, &profile)
                    ? consumer_check_profile(group->broker, member, classic.id, &profile)
                    : ERR_INCONSISTENT_GROUP_PROTOCOL;
    if (error) {
        join_group_refuse_member(request, error, body->member_id);
        return;
    }
    if (member) {
        consumer_unpark(member);
        group_timer_stop(group, &member->deadline);
    }
    bool takes_over = member && !member->profile.classic;
    member = consumer_admit(consumer, member, classic.id, &profile);
    consumer_answer_when_planned(member, request, &DIALECT);
    if (takes_over)
        migration_downgrade_if_due(consumer);
}

static enum kafka_error find_caller(const struct group *group, const struct group_caller *caller,
                                    struct consumer_member **member)
{
    enum kafka_error error =
        consumer_member_find(group->state, caller->member_id, caller->instance_id, member);
    if (error)
        return error;
    if (!(*member)->profile.classic)
        return ERR_UNKNOWN_MEMBER_ID;
    return caller->epoch == (*member)->progress.epoch ? ERR_NONE : ERR_ILLEGAL_GENERATION;
}

static enum kafka_error call_to_join(struct consumer_member *member)
{
    if (!timer_is_running(&member->deadline))
        consumer_start_deadline(member);
    return ERR_REBALANCE_IN_PROGRESS;
}

static bool is_behind(const struct consumer_member *member)
{
    return member->progress.epoch < member->consumer->assignment_epoch;
}

static void sync_member(struct group *group, struct request *request)
{
    const struct sync_group_request *body = request->body;
    struct group_caller caller = {.member_id = body->member_id,
                                  .instance_id = body->group_instance_id,
                                  .epoch = body->generation_id};
    struct consumer_member *member;
    enum kafka_error error = find_caller(group, &caller, &member);
    if (!error &&
        !sync_group_agrees(body, wire_string_from(CONSUMER_PROTOCOL_TYPE), protocol_of(member)))
        error = ERR_INCONSISTENT_GROUP_PROTOCOL;
    /* One that has to let go is always behind, and this is how it hears of what. */
    if (!error && is_behind(member) && member->progress.state != PROGRESS_UNREVOKED)
        error = call_to_join(member);
    if (error) {
        sync_group_refuse(request, error);
        return;
    }
    group_timer_stop(group, &member->deadline);
    consumer_renew_session(member);
    struct sync_group_response response = {.protocol_type = body->protocol_type,
                                           .protocol_name = body->protocol_name,
                                           .assignment =
                                               migration_assignment(member, &request->arena)};
    group_reply(group, request, &response, sync_group_refuse);
}

static enum kafka_error heartbeat(struct group *group, const struct group_caller *caller)
{
    struct consumer_member *member;
    enum kafka_error error = find_caller(group, caller, &member);
    if (error)
        return error;
    consumer_renew_session(member);
    enum progress_state state = member->progress.state;
    bool has_step = is_behind(member) || state == PROGRESS_UNREVOKED ||
                    (state == PROGRESS_UNRELEASED && !consumer_member_is_blocked(member));
    return has_step ? call_to_join(member) : ERR_NONE;
}

/* An administrator may remove a member of either protocol, and a static one by its instance id. */
static void leave(struct group *group, struct leave_group_request_member_array leavers,
                  struct leave_group_response_member *answers)
{
    bool any_left = false;
    for (int32_t i = 0; i < leavers.count; i++) {
        const struct leave_group_request_member *leaver = &leavers.items[i];
        struct consumer_member *member;
        enum kafka_error error = consumer_member_find(group->state, leaver->member_id,
                                                      leaver->group_instance_id, &member);
        if (error == ERR_FENCED_INSTANCE_ID && leaver->member_id.length == 0)
            error = ERR_NONE;
        answers[i].error_code = error;
        if (!error)
            consumer_dismiss(member, "left");
        any_left |= !error;
    }
    if (any_left)
        migration_downgrade_if_due(group->state);
}

const struct classic_calls migration_calls = {join, sync_member, heartbeat, leave};
