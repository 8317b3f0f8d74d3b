/* ConsumerGroupHeartbeat. */
#include "common/wire/consumer_group_heartbeat.h"
#include "control/apis.h"
#include "control/groups/classic.h"
#include "control/groups/consumer_private.h"
#include "control/groups/consumer_regex.h"
#include "control/groups/migration.h"
#include "control/topic_name.h"

enum {
    FIRST_VERSION_WITH_OWN_MEMBER_ID = 1,
    /* A member that has more to hear is asked back sooner, so that a group settles in about one
     * heartbeat interval and not in two or three. */
    HURRIED_INTERVAL_MS = 500,
};

static const struct verdict ACCEPTED = {ERR_NONE, NULL};

static const struct verdict BEHIND = {ERR_COORDINATOR_NOT_AVAILABLE,
                                      "Too many records wait for the broker's disk."};

static struct verdict invalid(const char *message)
{
    return (struct verdict){ERR_INVALID_REQUEST, message};
}

static void refuse(struct request *request, enum kafka_error error)
{
    request_reply(request, &(struct consumer_group_heartbeat_response){.error_code = error});
}

/* False for null. */
static bool is_blank(struct wire_string text)
{
    for (int32_t i = 0; i < text.length; i++)
        if ((unsigned char)text.data[i] > ' ')
            return false;
    return text.data != NULL;
}

static struct verdict check_first(const struct consumer_group_heartbeat_request *body)
{
    if (body->rebalance_timeout_ms == -1)
        return invalid("A member that joins must give its rebalance timeout.");
    if (body->topic_partitions.count != 0)
        return invalid("A member that joins must give an empty list of the partitions it owns.");
    if (body->subscribed_topic_names.count < 0 && !body->subscribed_topic_regex.data)
        return invalid("A member that joins must give its topics, or a regular expression.");
    return ACCEPTED;
}

static struct verdict check_request(const struct request *request)
{
    const struct consumer_group_heartbeat_request *body = request->body;
    const struct consumer_group_settings *settings = &broker_of(request)->settings->consumer_groups;
    if (!settings->enabled)
        return (struct verdict){ERR_UNSUPPORTED_VERSION, NULL};
    if (is_blank(body->member_id) &&
        (request->header.version >= FIRST_VERSION_WITH_OWN_MEMBER_ID || body->member_epoch > 0 ||
         body->member_epoch == EPOCH_LEAVING))
        return invalid("The member id is empty.");
    if (is_blank(body->group_id))
        return invalid("The group id is empty.");
    if (is_blank(body->instance_id) || is_blank(body->rack_id))
        return invalid("An instance id or a rack id may be null, but not empty.");
    if (body->member_epoch < EPOCH_AWAY)
        return invalid("The member epoch is below -2.");
    if (body->member_epoch == EPOCH_AWAY && !body->instance_id.data)
        return invalid("Only a member that gives an instance id can leave for a while.");
    struct verdict verdict = body->member_epoch == EPOCH_JOINING ? check_first(body) : ACCEPTED;
    if (!verdict.error && body->server_assignor.data &&
        consumer_assignor_named(settings, body->server_assignor) == ASSIGNOR_COUNT)
        return (struct verdict){ERR_UNSUPPORTED_ASSIGNOR,
                                "The assignor is none of the broker's group.consumer.assignors."};
    return verdict;
}

static struct partition_set owned_by(const struct consumer_group_heartbeat_request *body)
{
    GArray *draft = partition_draft_new();
    for (int32_t i = 0; i < body->topic_partitions.count; i++)
        partition_draft_add(draft, body->topic_partitions.items[i].topic_id,
                            body->topic_partitions.items[i].partitions, 0);
    return partition_draft_finish(draft);
}

static struct consumer_group_heartbeat_assignment *
assignment_of(const struct consumer_member *member, struct arena *arena)
{
    struct held_topic_array held = partition_set_topics(member->progress.assigned, arena);
    struct consumer_group_heartbeat_assignment assignment = {
        {arena_array(arena, struct consumer_group_heartbeat_topic, held.count), held.count}};
    for (int32_t i = 0; i < held.count; i++)
        assignment.topic_partitions.items[i] = (struct consumer_group_heartbeat_topic){
            held.items[i].topic_id, held.items[i].partitions};
    return arena_copy(arena, &assignment, sizeof assignment);
}

/* A client sends every field after a failure, when it may have missed a reply. */
static bool is_full(const struct consumer_group_heartbeat_request *body)
{
    return body->rebalance_timeout_ms != -1 && body->topic_partitions.count >= 0 &&
           (body->subscribed_topic_names.count >= 0 || body->subscribed_topic_regex.data);
}

static void answer(struct consumer_member *member, struct request *request)
{
    const struct consumer_group_heartbeat_request *body = request->body;
    struct consumer_group *consumer = member->consumer;
    bool tells_assignment = is_full(body) || body->member_epoch != member->progress.epoch;
    if (!consumer_member_is_settled(member)) {
        struct partition_set owned = owned_by(body);
        tells_assignment |=
            consumer_reconcile(member, body->topic_partitions.count >= 0 ? &owned : NULL);
        partition_set_release(&owned);
    }
    struct consumer_group_heartbeat_response response = {
        .member_id = member->id,
        .member_epoch = member->progress.epoch,
        .heartbeat_interval_ms = consumer_settings(consumer)->heartbeat_interval_ms,
        .assignment = tells_assignment ? assignment_of(member, &request->arena) : NULL};
    if (member->progress.state == PROGRESS_UNRELEASED ||
        consumer->epoch > consumer->assignment_epoch)
        response.heartbeat_interval_ms =
            least(response.heartbeat_interval_ms, (int32_t)HURRIED_INTERVAL_MS);
    group_reply(consumer->group, request, &response, refuse);
}

static const struct member_dialect DIALECT = {answer, refuse};

/* The epoch before its own is that of a member that missed a reply, if it has nothing more. */
static struct verdict check_epoch(const struct consumer_member *member,
                                  const struct consumer_group_heartbeat_request *body)
{
    bool is_good = body->member_epoch == member->progress.epoch;
    if (body->member_epoch < member->progress.epoch &&
        body->member_epoch == member->progress.previous_epoch &&
        body->topic_partitions.count >= 0) {
        struct partition_set owned = owned_by(body);
        is_good = partition_set_overlap(owned, member->progress.assigned) == owned.count;
        partition_set_release(&owned);
    }
    return is_good ? ACCEPTED
                   : (struct verdict){ERR_FENCED_MEMBER_EPOCH,
                                      "The member epoch is not the one that the coordinator knows. "
                                      "Give up all partitions and join again."};
}

static struct verdict find_member(const struct group *group,
                                  const struct consumer_group_heartbeat_request *body,
                                  struct consumer_member **member)
{
    if (!group || group->kind != &consumer_kind)
        return (struct verdict){ERR_GROUP_ID_NOT_FOUND, "There is no such consumer group."};
    enum kafka_error error =
        consumer_member_find(group->state, body->member_id, body->instance_id, member);
    if (error == ERR_FENCED_INSTANCE_ID)
        return (struct verdict){error, "Another member has taken over this instance id."};
    return (struct verdict){error, error ? "The group has no such member." : NULL};
}

/* The member that a joiner is or replaces, or NULL. */
static struct verdict find_place(const struct consumer_group *consumer, struct wire_string id,
                                 struct wire_string instance_id, struct consumer_member **member)
{
    struct consumer_member *namesake = g_hash_table_lookup(consumer->by_id, &id);
    if (consumer_member_find(consumer, id, instance_id, member) != ERR_FENCED_INSTANCE_ID) {
        *member = namesake;
        return ACCEPTED;
    }
    if (namesake || ((*member)->progress.epoch != EPOCH_AWAY && !(*member)->profile.classic))
        return (struct verdict){ERR_UNRELEASED_INSTANCE_ID,
                                "Another member has this instance id, and has not left."};
    return ACCEPTED;
}

static bool is_too_full(const struct request *request, const struct group *group)
{
    const struct consumer_group_heartbeat_request *body = request->body;
    int32_t count = 0;
    if (group && group->kind == &consumer_kind) {
        count = ((const struct consumer_group *)group->state)->member_count;
    } else if (group && group->kind == &classic_kind) {
        const struct classic_group *classic = group->state;
        count =
            classic->member_count -
            (body->instance_id.data && g_tree_lookup(classic->by_instance_id, &body->instance_id));
    }
    return count >= broker_of(request)->settings->consumer_groups.max_size;
}

static void overlay(struct wire_string *field, struct wire_string news)
{
    if (news.data)
        *field = news;
}

static struct consumer_profile_value wanted_profile(struct request *request,
                                                    const struct consumer_member *member)
{
    const struct consumer_group_heartbeat_request *body = request->body;
    struct consumer_profile_value profile =
        member ? member->profile : (struct consumer_profile_value){.pattern = wire_string_from("")};
    overlay(&profile.instance_id, body->instance_id);
    overlay(&profile.rack_id, body->rack_id);
    overlay(&profile.pattern, body->subscribed_topic_regex);
    overlay(&profile.assignor, body->server_assignor);
    if (body->subscribed_topic_names.count >= 0)
        profile.topics = body->subscribed_topic_names;
    if (body->rebalance_timeout_ms != -1)
        profile.rebalance_timeout_ms = body->rebalance_timeout_ms;
    profile.client_id = request->header.client_id;
    profile.client_host = request_client_host(request);
    profile.classic = NULL;
    return profile;
}

static struct verdict check_profile(struct request *request, const struct consumer_member *member,
                                    struct wire_string id)
{
    struct consumer_profile_value profile = wanted_profile(request, member);
    enum kafka_error refusal = consumer_check_profile(broker_of(request), member, id, &profile);
    if (refusal)
        return (struct verdict){refusal,
                                refusal == ERR_INVALID_REQUEST
                                    ? "The subscription is too large; use a regular expression."
                                    : "The broker has no room for this now; see its log."};
    if (profile.pattern.length == 0 ||
        (member && wire_string_equal(profile.pattern, member->profile.pattern)))
        return ACCEPTED;
    struct error error;
    g_autoptr(GRegex) regex = consumer_regex_new(profile.pattern, &error);
    if (regex)
        return ACCEPTED;
    return (struct verdict){
        ERR_INVALID_REGULAR_EXPRESSION,
        arena_printf(&request->arena, "The regular expression is not valid: %s.", error.text)};
}

static void proceed(struct request *request, struct consumer_group *consumer,
                    struct consumer_member *member, struct wire_string id)
{
    if (member)
        consumer_unpark(member);
    struct consumer_profile_value profile = wanted_profile(request, member);
    consumer_answer_when_planned(consumer_admit(consumer, member, id, &profile), request, &DIALECT);
}

/* These three end the request, unless they return an error. */

static struct verdict join(struct request *request, struct group *group)
{
    const struct consumer_group_heartbeat_request *body = request->body;
    if (groups_are_behind(broker_of(request)))
        return BEHIND;
    struct uuid_text made_id = uuid_format(uuid_random());
    struct wire_string id =
        body->member_id.length > 0 ? body->member_id : wire_string_from(made_id.text);
    bool is_ours = group && group->kind == &consumer_kind;
    struct consumer_member *member = NULL;
    struct verdict verdict =
        is_ours ? find_place(group->state, id, body->instance_id, &member) : ACCEPTED;
    if (!verdict.error && !member && is_too_full(request, group))
        return (struct verdict){ERR_GROUP_MAX_SIZE_REACHED,
                                "The group has as many members as group.consumer.max.size allows."};
    if (!verdict.error)
        verdict = check_profile(request, member, id);
    if (!verdict.error && !is_ours) {
        group = group ? group : group_create(broker_of(request), body->group_id);
        verdict = migration_upgrade(group);
        if (!verdict.error)
            verdict = find_place(group->state, id, body->instance_id, &member);
    }
    if (!verdict.error)
        proceed(request, group->state, member, id);
    return verdict;
}

static struct verdict stay(struct request *request, struct group *group)
{
    const struct consumer_group_heartbeat_request *body = request->body;
    struct consumer_member *member;
    struct verdict verdict = find_member(group, body, &member);
    if (!verdict.error)
        verdict = check_epoch(member, body);
    if (!verdict.error && groups_are_behind(group->broker)) {
        consumer_renew_session(member);
        return BEHIND;
    }
    if (!verdict.error)
        verdict = check_profile(request, member, member->id);
    if (!verdict.error)
        proceed(request, group->state, member, body->member_id);
    return verdict;
}

static struct verdict leave(struct request *request, struct group *group)
{
    const struct consumer_group_heartbeat_request *body = request->body;
    struct consumer_member *member;
    struct verdict verdict = find_member(group, body, &member);
    if (verdict.error)
        return verdict;
    if (body->member_epoch == EPOCH_AWAY) {
        consumer_unpark(member);
        if (member->progress.epoch != EPOCH_AWAY)
            consumer_member_step_away(member);
    } else {
        consumer_dismiss(member, "left");
        migration_downgrade_if_due(group->state);
    }
    struct consumer_group_heartbeat_response response = {.member_id = body->member_id,
                                                         .member_epoch = body->member_epoch};
    group_reply(group, request, &response, refuse);
    return ACCEPTED;
}

void consumer_group_heartbeat_handle(struct request *request)
{
    const struct consumer_group_heartbeat_request *body = request->body;
    struct group *group = NULL;
    struct verdict verdict = check_request(request);
    if (!verdict.error)
        verdict.error = group_find(broker_of(request), body->group_id, &group);
    if (!verdict.error)
        verdict = (body->member_epoch == EPOCH_JOINING ? join
                   : body->member_epoch > 0            ? stay
                                                       : leave)(request, group);
    if (!verdict.error)
        return;
    struct consumer_group_heartbeat_response response = {
        .error_code = verdict.error, .error_message = wire_string_from(verdict.message)};
    if (group && verdict.error != ERR_COORDINATOR_NOT_AVAILABLE)
        group_reply(group, request, &response, refuse);
    else
        request_reply(request, &response);
}
