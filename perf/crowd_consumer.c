/* A crowd on the consumer protocol (KIP-848), with the broker's default assignor. Members
 * acknowledge a new assignment at once, as Kafka's consumer does. They keep the workload's
 * heartbeat interval, whatever the broker asks for. */
#include "common/clock.h"
#include "perf/crowd_private.h"

enum { LEAVING_EPOCH = -1 };

static struct consumer_group_heartbeat_request request_of(const struct crowd_member *member)
{
    struct consumer_group_heartbeat_request request = consumer_group_heartbeat_request_defaults();
    request.group_id = wire_string_from(member->crowd->group->name);
    request.member_id = wire_string_from(member->id);
    request.member_epoch = member->epoch;
    return request;
}

static int join(struct crowd_member *member, struct error *error)
{
    if (channel_select(&member->channel, &wire_consumer_group_heartbeat, 0, ANY_VERSION, error) < 0)
        return -1;
    member->id = g_uuid_string_random();
    struct wire_string topic = wire_string_from(member->crowd->topic->name);
    struct consumer_group_heartbeat_request request = request_of(member);
    request.rebalance_timeout_ms = member->crowd->engine->timeout_ns / MILLISECOND_NS;
    request.subscribed_topic_names = (struct string_array){&topic, 1};
    request.topic_partitions.count = 0;
    channel_queue(&member->channel, &request);
    return 0;
}

static int heartbeat(struct crowd_member *member, struct error *error)
{
    (void)error;
    struct consumer_group_heartbeat_request request = request_of(member);
    channel_queue(&member->channel, &request);
    return 0;
}

static int replied(struct crowd_member *member, struct error *error)
{
    const struct consumer_group_heartbeat_response *reply = &member->crowd->reply.consumer;
    if (reply->error_code)
        return channel_refusal(&member->channel, reply->error_code, reply->error_message, error);
    member->epoch = reply->member_epoch;
    if (!reply->assignment)
        return 0;

    struct consumer_group_heartbeat_topic_array topics = reply->assignment->topic_partitions;
    if (topics.count > 1 ||
        (topics.count == 1 && !uuid_equal(topics.items->topic_id, member->crowd->topic->id)))
        return error_set(error, "a member was given a topic to which it did not subscribe");
    struct int32_array given = topics.count ? topics.items->partitions : (struct int32_array){};
    bool is_news = (guint)given.count != member->held->len ||
                   (given.count &&
                    memcmp(given.items, member->held->data, given.count * sizeof(int32_t)) != 0);
    if (is_news) {
        struct consumer_group_heartbeat_request request = request_of(member);
        request.topic_partitions = topics;
        channel_queue(&member->channel, &request);
    }
    return crowd_hold(member, given, error);
}

static int leave(struct crowd_member *member, struct channel *channel, struct error *error)
{
    member->epoch = LEAVING_EPOCH;
    struct consumer_group_heartbeat_request request = request_of(member);
    struct consumer_group_heartbeat_response reply = {};
    if (channel_select(channel, &wire_consumer_group_heartbeat, 0, ANY_VERSION, error) < 0)
        return -1;
    return channel_call(channel, &request, &reply, error);
}

const struct crowd_protocol CROWD_CONSUMER = {join, heartbeat, replied, leave};
