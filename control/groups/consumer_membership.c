/* Members of a consumer group come, change and go, whichever protocol they speak. */
#include <stdarg.h>

#include "control/groups/consumer_private.h"
#include "control/groups/migration.h"

enum {
    /* How long a request waits for a target. As a rule a plan takes a millisecond or less. */
    PATIENCE_MS = 500,
    /* Of a member's id, in the cause of a rebalance. */
    MOST_NAMED_BYTES = 200,
    /* A profile's topics are counted again with its subscription. */
    MOST_PROFILE_COPIES = 4,
    MOST_PROFILE_BYTES = 8 * MIB,
};

void consumer_rebalance(struct consumer_group *consumer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    group_note_rebalance(consumer->group, "%s", cause);
    consumer->epoch++;
    consumer_write_epoch(consumer);
    consumer_want_plan(consumer);
}

static void rebalance_for(struct consumer_member *member, const char *deed)
{
    consumer_rebalance(member->consumer, "member %.*s %s",
                       least(member->id.length, (int32_t)MOST_NAMED_BYTES), member->id.data, deed);
}

static bool same_terms(const struct classic_terms *a, const struct classic_terms *b)
{
    if (!a || !b)
        return a == b;
    bool same =
        a->session_timeout_ms == b->session_timeout_ms && a->protocols.count == b->protocols.count;
    for (int32_t i = 0; same && i < a->protocols.count; i++)
        same = wire_string_equal(a->protocols.items[i].name, b->protocols.items[i].name) &&
               wire_string_equal(a->protocols.items[i].metadata, b->protocols.items[i].metadata);
    return same;
}

static bool same_details(const struct consumer_profile_value *a,
                         const struct consumer_profile_value *b)
{
    return wire_string_equal(a->instance_id, b->instance_id) &&
           wire_string_equal(a->rack_id, b->rack_id) &&
           wire_string_order(&a->client_id, &b->client_id) == 0 &&
           wire_string_equal(a->client_host, b->client_host) &&
           a->rebalance_timeout_ms == b->rebalance_timeout_ms &&
           wire_string_equal(a->assignor, b->assignor) && same_terms(a->classic, b->classic);
}

enum kafka_error consumer_check_profile(struct broker *broker, const struct consumer_member *member,
                                        struct wire_string id,
                                        const struct consumer_profile_value *profile)
{
    if (member && wire_string_equal(id, member->id) && same_details(profile, &member->profile) &&
        profile->topics.items == member->profile.topics.items &&
        wire_string_equal(profile->pattern, member->profile.pattern))
        return ERR_NONE;
    if (groups_are_behind(broker))
        return ERR_COORDINATOR_NOT_AVAILABLE;
    size_t bytes = consumer_profile_bytes(id, profile);
    if (member && bytes <= member->profile_bytes)
        return ERR_NONE;
    size_t most_bytes = least((size_t)broker->settings->offsets.topic_segment_bytes / 2,
                              (size_t)MOST_PROFILE_BYTES);
    if (bytes > most_bytes || profile->topics.count > MOST_PARTITIONS)
        return ERR_INVALID_REQUEST;
    size_t growth = member ? bytes - member->profile_bytes : bytes + CONSUMER_GROUP_BYTES;
    return groups_have_room(broker, growth * MOST_PROFILE_COPIES) ? ERR_NONE
                                                                  : ERR_COORDINATOR_NOT_AVAILABLE;
}

static struct pattern *pattern_of(const struct consumer_member *member)
{
    return member->subscription ? member->subscription->pattern : NULL;
}

/* The newcomer takes over the partitions and the target, so nobody else is disturbed. */
static void replace(struct consumer_member *member, struct wire_string id)
{
    consumer_write_member_tombstones(member);
    consumer_member_rename(member, id);
    consumer_write_target(member);
    consumer_member_start_over(member);
}

struct consumer_member *consumer_admit(struct consumer_group *consumer,
                                       struct consumer_member *member, struct wire_string id,
                                       const struct consumer_profile_value *profile)
{
    bool is_new = !member, is_replaced = member && !wire_string_equal(member->id, id);
    if (is_new)
        member = consumer_member_add(consumer, id);
    else if (is_replaced)
        replace(member, id);

    struct consumer_profile_value wanted = *profile;
    wanted.topics = profile->topics.items == member->profile.topics.items
                        ? name_set_retain(member->profile.topics)
                        : name_set_from(profile->topics);
    bool resubscribes = !name_set_equal(wanted.topics, member->profile.topics) ||
                        wire_string_order(&wanted.pattern, &member->profile.pattern) != 0;
    if (is_new || is_replaced || resubscribes || !same_details(&wanted, &member->profile)) {
        enum assignor assignor = consumer_assignor(consumer);
        struct pattern *pattern = pattern_of(member);
        consumer_member_set_profile(member, &wanted);
        consumer_write_profile(member);
        consumer_retire_pattern(consumer, pattern);
        if (resubscribes || assignor != consumer_assignor(consumer)) {
            rebalance_for(member, is_new         ? "joined"
                                  : resubscribes ? "changed its subscription"
                                                 : "asked for another assignor");
            member->subscribed_epoch = consumer->epoch;
        } else if (is_new) {
            consumer_write_target(member);
            consumer_want_plan(consumer); /* an empty group has put off its last one */
        }
    }
    name_set_release(&wanted.topics);
    return member;
}

void consumer_dismiss(struct consumer_member *member, const char *reason)
{
    struct consumer_group *consumer = member->consumer;
    struct pattern *pattern = pattern_of(member);
    rebalance_for(member, reason);
    consumer_write_member_tombstones(member);
    consumer_member_remove(member);
    consumer_retire_pattern(consumer, pattern);
}

void consumer_renew_session(struct consumer_member *member)
{
    const struct classic_terms *classic = member->profile.classic;
    group_timer_start(member->consumer->group, &member->session,
                      classic ? classic->session_timeout_ms
                              : consumer_settings(member->consumer)->session_timeout_ms);
}

void consumer_start_deadline(struct consumer_member *member)
{
    group_timer_start(member->consumer->group, &member->deadline,
                      member->profile.rebalance_timeout_ms);
}

static void expel(struct consumer_member *member, const char *reason)
{
    struct consumer_group *consumer = member->consumer;
    consumer_dismiss(member, reason);
    migration_downgrade_if_due(consumer);
}

void consumer_session_expired(struct timer *timer)
{
    expel(container_of(timer, struct consumer_member, session),
          "sent no heartbeat within its session timeout");
}

void consumer_deadline_expired(struct timer *timer)
{
    expel(container_of(timer, struct consumer_member, deadline),
          "did not keep up within its rebalance timeout");
}

void consumer_answer_when_planned(struct consumer_member *member, struct request *request,
                                  const struct member_dialect *dialect)
{
    require(!member->parked);
    member->parked = request;
    member->dialect = dialect;
    if (member->subscribed_epoch <= member->consumer->assignment_epoch) {
        consumer_unpark(member);
    } else {
        consumer_renew_session(member);
        group_timer_start(member->consumer->group, &member->patience, PATIENCE_MS);
    }
}

void consumer_unpark(struct consumer_member *member)
{
    struct request *request = g_steal_pointer(&member->parked);
    if (!request)
        return;
    group_timer_stop(member->consumer->group, &member->patience);
    consumer_renew_session(member);
    member->dialect->answer(member, request);
}

void consumer_patience_expired(struct timer *timer)
{
    consumer_unpark(container_of(timer, struct consumer_member, patience));
}
