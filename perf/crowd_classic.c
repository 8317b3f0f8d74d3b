/* A crowd on the classic protocol. Members give up everything when they rejoin, and the leader
 * deals the partitions out in ranges. Subscriptions and assignments are in their version 0. */
#include "common/bytes.h"
#include "common/clock.h"
#include "common/kafka_error.h"
#include "perf/crowd_private.h"

enum {
    SESSION_TIMEOUT_MS = 45000, /* the default of Kafka's consumer */
    LAST_VERSION_WITH_ONE_LEAVER = 2,
    /* A version, a count of topics, and the length of the one name. */
    NAME_POSITION = 2 + 4 + 2,
    NUMBER_BYTES = 4,
};

static const char PROTOCOL_TYPE[] = "consumer", ASSIGNOR[] = "range";

/* The topic's name, room for `count` numbers at `*numbers`, and null user data. */
static struct wire_string lay_out(const struct crowd *crowd, int32_t count, uint8_t **numbers,
                                  struct arena *arena)
{
    struct wire_string name = wire_string_from(crowd->topic->name);
    int32_t size = NAME_POSITION + name.length + (count + 1) * NUMBER_BYTES;
    uint8_t *bytes = arena_alloc(arena, size);
    store_be16(bytes, 0);
    store_be32(bytes + 2, 1);
    store_be16(bytes + NAME_POSITION - 2, name.length);
    *numbers = mempcpy(bytes + NAME_POSITION, name.data, name.length);
    store_be32(bytes + size - NUMBER_BYTES, UINT32_MAX);
    return (struct wire_string){(const char *)bytes, size};
}

static int send_request(struct crowd_member *member, const struct wire_api *api,
                        const void *request, struct error *error)
{
    if (channel_select(&member->channel, api, 0, ANY_VERSION, error) < 0)
        return -1;
    channel_queue(&member->channel, request);
    return 0;
}

static int join(struct crowd_member *member, struct error *error)
{
    const struct crowd *crowd = member->crowd;
    crowd_release(member);
    uint8_t *none;
    struct join_group_request_protocol protocol = {
        wire_string_from(ASSIGNOR), lay_out(crowd, 0, &none, &member->channel.arena)};
    struct join_group_request request = {
        .group_id = wire_string_from(crowd->group->name),
        .session_timeout_ms = SESSION_TIMEOUT_MS,
        .rebalance_timeout_ms = crowd->engine->timeout_ns / MILLISECOND_NS,
        .member_id = wire_string_from(member->id),
        .protocol_type = wire_string_from(PROTOCOL_TYPE),
        .protocols = {&protocol, 1},
    };
    return send_request(member, &wire_join_group, &request, error);
}

static int heartbeat(struct crowd_member *member, struct error *error)
{
    struct heartbeat_request request = {.group_id = wire_string_from(member->crowd->group->name),
                                        .generation_id = member->epoch,
                                        .member_id = wire_string_from(member->id)};
    return send_request(member, &wire_heartbeat, &request, error);
}

/* Only the leader is told of members. */
static struct sync_group_request_assignment_array deal(const struct crowd *crowd,
                                                       struct arena *arena)
{
    struct join_group_response_member_array members = crowd->reply.join.members;
    struct sync_group_request_assignment *shares =
        arena_array(arena, struct sync_group_request_assignment, members.count);
    int64_t total = crowd->topic->partition_count;
    for (int32_t i = 0; i < members.count; i++) {
        int32_t first = total * i / members.count;
        int32_t count = total * (i + 1) / members.count - first;
        uint8_t *numbers;
        shares[i].member_id = members.items[i].member_id;
        shares[i].assignment = lay_out(crowd, 1 + count, &numbers, arena);
        store_be32(numbers, count);
        for (int64_t j = 0; j < count; j++)
            store_be32(numbers + (1 + j) * NUMBER_BYTES, first + j);
    }
    return (struct sync_group_request_assignment_array){shares, members.count};
}

static int synchronize(struct crowd_member *member, struct error *error)
{
    const struct crowd *crowd = member->crowd;
    member->epoch = crowd->reply.join.generation_id;
    struct sync_group_request request = {
        .group_id = wire_string_from(crowd->group->name),
        .generation_id = member->epoch,
        .member_id = wire_string_from(member->id),
        .protocol_type = wire_string_from(PROTOCOL_TYPE),
        .protocol_name = wire_string_from(ASSIGNOR),
        .assignments = deal(crowd, &member->channel.arena),
    };
    return send_request(member, &wire_sync_group, &request, error);
}

static int take_assignment(struct crowd_member *member, struct error *error)
{
    struct wire_string bytes = member->crowd->reply.sync.assignment;
    int64_t start = NAME_POSITION + (int64_t)strlen(member->crowd->topic->name);
    int64_t count = (bytes.length - start) / NUMBER_BYTES - 2;
    if (count < 0 || load_be32(bytes.data + start) != count)
        return error_set(error, "SyncGroup gave an assignment that the leader did not make");
    int32_t *partitions = arena_array(&member->channel.arena, int32_t, count);
    for (int64_t i = 0; i < count; i++)
        partitions[i] = (int32_t)load_be32(bytes.data + start + (1 + i) * NUMBER_BYTES);
    return crowd_hold(member, (struct int32_array){partitions, count}, error);
}

static int replied(struct crowd_member *member, struct error *error)
{
    const struct crowd *crowd = member->crowd;
    const struct wire_api *api = member->channel.header.api;
    int code;
    if (api == &wire_join_group) {
        code = crowd->reply.join.error_code;
        if (!code || code == ERR_MEMBER_ID_REQUIRED)
            crowd_name(member, crowd->reply.join.member_id);
        if (!code)
            return synchronize(member, error);
    } else if (api == &wire_sync_group) {
        code = crowd->reply.sync.error_code;
        if (!code)
            return take_assignment(member, error);
    } else {
        code = crowd->reply.heartbeat.error_code;
    }
    if (code == ERR_MEMBER_ID_REQUIRED || code == ERR_REBALANCE_IN_PROGRESS)
        return join(member, error);
    return code ? channel_refusal(&member->channel, code, (struct wire_string){}, error) : 0;
}

static int leave(struct crowd_member *member, struct channel *channel, struct error *error)
{
    struct leave_group_request request = {.group_id = wire_string_from(member->crowd->group->name),
                                          .member_id = wire_string_from(member->id)};
    struct leave_group_response reply = {};
    if (channel_select(channel, &wire_leave_group, 0, LAST_VERSION_WITH_ONE_LEAVER, error) < 0)
        return -1;
    return channel_call(channel, &request, &reply, error);
}

const struct crowd_protocol CROWD_CLASSIC = {join, heartbeat, replied, leave};
