/* A crowd's connections, its heartbeats, and the ledger of who owns each partition. */
#include <inttypes.h>

#include "common/clock.h"
#include "common/memory.h"
#include "perf/crowd_private.h"

void crowd_name(struct crowd_member *member, struct wire_string id)
{
    g_free(member->id);
    member->id = g_strndup(id.data, id.length);
}

void crowd_release(struct crowd_member *member)
{
    struct crowd *crowd = member->crowd;
    for (guint i = 0; i < member->held->len; i++)
        crowd->is_owned[g_array_index(member->held, int32_t, i)] = false;
    crowd->owned_partitions -= member->held->len;
    crowd->members_with_share -= member->has_share;
    member->has_share = false;
    g_array_set_size(member->held, 0);
}

int crowd_hold(struct crowd_member *member, struct int32_array partitions, struct error *error)
{
    struct crowd *crowd = member->crowd;
    int32_t total = crowd->topic->partition_count;
    crowd_release(member);
    for (int32_t i = 0; i < partitions.count; i++) {
        int32_t index = partitions.items[i];
        if (index < 0 || index >= total)
            return error_set(error, "a member was given partition %d, which does not exist", index);
        if (crowd->is_owned[index])
            return error_set(error, "partition %d was given to a second owner", index);
        crowd->is_owned[index] = true;
        crowd->owned_partitions++;
        g_array_append_val(member->held, index);
    }
    member->has_share = partitions.count >= total / crowd->count &&
                        partitions.count <= (total + crowd->count - 1) / crowd->count;
    crowd->members_with_share += member->has_share;
    return 0;
}

static int take_reply(struct channel *channel, struct error *error)
{
    struct crowd_member *member = container_of(channel, struct crowd_member, channel);
    struct crowd *crowd = member->crowd;
    crowd->tally.requests++;
    if (crowd->protocol->replied(member, error) < 0)
        return -1;
    if (channel->in_flight == 0) {
        member->heartbeat_due_ns =
            crowd->engine->now_ns + crowd->workload->heartbeat_ms * MILLISECOND_NS;
        list_append(&crowd->resting, &member->resting_link);
    }
    return 0;
}

int crowd_open(struct crowd **opened, struct engine *engine, const struct scratch_topic *topic,
               const struct scratch_group *group, const struct workload *workload,
               struct error *error)
{
    struct crowd *crowd = *opened = memory_new(struct crowd);
    *crowd = (struct crowd){
        .engine = engine,
        .topic = topic,
        .group = group,
        .workload = workload,
        .protocol = workload->kind == WORKLOAD_CLASSIC_GROUP ? &CROWD_CLASSIC : &CROWD_CONSUMER,
        .members = memory_zeroed(workload->members, sizeof *crowd->members),
        .is_owned = memory_zeroed(topic->partition_count, sizeof *crowd->is_owned),
    };
    list_init(&crowd->resting);
    while (crowd->count < workload->members) {
        struct crowd_member *member = &crowd->members[crowd->count++];
        member->crowd = crowd;
        member->held = g_array_new(false, false, sizeof(int32_t));
        if (channel_open(&member->channel, engine, &group->coordinator, error) < 0)
            return -1;
        member->channel.reply = &crowd->reply;
        member->channel.replied = take_reply;
    }
    return 0;
}

static int send_heartbeats(struct crowd *crowd, struct error *error)
{
    struct crowd_member *member;
    while ((member = list_first(&crowd->resting, struct crowd_member, resting_link)) &&
           member->heartbeat_due_ns <= crowd->engine->now_ns) {
        list_shift(&crowd->resting);
        if (crowd->protocol->heartbeat(member, error) < 0 ||
            channel_flush(&member->channel, error) < 0)
            return -1;
    }
    return 0;
}

int crowd_settle(struct crowd *crowd, struct error *error)
{
    struct engine *engine = crowd->engine;
    uint64_t deadline_ns = engine->now_ns + engine->timeout_ns;
    for (int64_t i = 0; i < crowd->count; i++)
        if (crowd->protocol->join(&crowd->members[i], error) < 0 ||
            channel_flush(&crowd->members[i].channel, error) < 0)
            return -1;

    while (crowd->members_with_share < crowd->count ||
           crowd->owned_partitions < crowd->topic->partition_count) {
        if (engine->now_ns > deadline_ns)
            return error_set(error,
                             "only %" PRId64 " of %" PRId64 " members got their share in time; "
                             "see the broker's log, or raise --timeout",
                             crowd->members_with_share, crowd->count);
        if (send_heartbeats(crowd, error) < 0 || engine_turn(engine, error) < 0)
            return -1;
    }
    return 0;
}

struct tally crowd_tally(const struct crowd *crowd)
{
    return crowd->tally;
}

int crowd_close(struct crowd *crowd, struct error *error)
{
    if (!crowd)
        return 0;
    for (int64_t i = 0; i < crowd->count; i++)
        channel_close(&crowd->members[i].channel);

    struct channel channel;
    int status = channel_open(&channel, crowd->engine, &crowd->group->coordinator, error);
    for (int64_t i = 0; i < crowd->count; i++) {
        struct crowd_member *member = &crowd->members[i];
        if (status == 0 && member->id)
            status = crowd->protocol->leave(member, &channel, error);
        g_free(member->id);
        g_array_unref(member->held);
    }
    channel_close(&channel);
    free(crowd->is_owned);
    free(crowd->members);
    free(crowd);
    return status;
}
