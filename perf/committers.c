/* The committing side of a load. */
#include "perf/committers.h"

#include "common/memory.h"
#include "common/wire/offset_commit.h"

enum { LAST_VERSION_WITH_NAMES = 9 };

struct committer {
    struct channel channel;
    struct committers *committers;
    const struct scratch_group *group;
    int32_t first_partition; /* of the run of partitions that it commits */
};

struct committers {
    struct engine *engine;
    const struct workload *workload;
    struct committer *members;
    size_t count, next;

    uint64_t allowed, sent;
    struct tally tally;
    struct offset_commit_request request;
    struct offset_commit_request_topic wanted;
    struct offset_commit_response reply;
};

static void top_up(struct committer *committer)
{
    struct committers *committers = committer->committers;
    while (committer->channel.in_flight < committers->workload->in_flight &&
           committers->sent < committers->allowed) {
        committers->sent++;
        for (int32_t i = 0; i < committers->wanted.partitions.count; i++)
            committers->wanted.partitions.items[i] = (struct offset_commit_request_partition){
                committer->first_partition + i, committers->sent, -1, wire_string_from("")};
        committers->request.group_id = wire_string_from(committer->group->name);
        channel_queue(&committer->channel, &committers->request);
    }
}

static int take_reply(struct channel *channel, struct error *error)
{
    struct committer *committer = container_of(channel, struct committer, channel);
    struct committers *committers = committer->committers;
    const struct offset_commit_response_topic *topic = committers->reply.topics.items;
    int32_t count = committers->wanted.partitions.count;
    bool matches = committers->reply.topics.count == 1 && topic->partitions.count == count &&
                   wire_string_equal(topic->name, committers->wanted.name);
    for (int32_t i = 0; matches && i < count; i++) {
        const struct offset_commit_response_partition *answer = &topic->partitions.items[i];
        if (answer->error_code)
            return channel_refusal(channel, answer->error_code, (struct wire_string){}, error);
        matches = answer->index >= committer->first_partition &&
                  answer->index < committer->first_partition + count;
    }
    if (!matches)
        return error_set(error, "the reply to OffsetCommit is not about what was committed");

    committers->tally.requests++;
    committers->tally.records += count;
    top_up(committer);
    return 0;
}

struct committers *committers_open(struct engine *engine, const struct scratch_topic *topic,
                                   const struct scratch_groups *groups,
                                   const struct workload *workload, struct error *error)
{
    int32_t width = workload->partitions_per_commit;
    struct committers *committers = memory_new(struct committers);
    *committers = (struct committers){
        .engine = engine,
        .workload = workload,
        .members = memory_zeroed(workload->connections, sizeof(struct committer)),
        .request = offset_commit_request_defaults(),
        .wanted.name = wire_string_from(topic->name),
        .wanted.partitions = {memory_zeroed(width, sizeof(struct offset_commit_request_partition)),
                              width},
    };
    committers->request.topics = (struct offset_commit_request_topic_array){&committers->wanted, 1};

    for (int64_t i = 0; i < workload->connections; i++) {
        struct committer *committer = &committers->members[committers->count++];
        struct channel *channel = &committer->channel;
        committer->committers = committers;
        committer->group = &groups->items[i % groups->count];
        committer->first_partition = i / groups->count % (topic->partition_count / width) * width;
        if (channel_open(channel, engine, &committer->group->coordinator, error) < 0 ||
            channel_select(channel, &wire_offset_commit, 0, LAST_VERSION_WITH_NAMES, error) < 0) {
            committers_close(committers);
            return NULL;
        }
        channel->reply = &committers->reply;
        channel->replied = take_reply;
    }
    return committers;
}

void committers_close(struct committers *committers)
{
    if (!committers)
        return;
    for (size_t i = 0; i < committers->count; i++)
        channel_close(&committers->members[i].channel);
    free(committers->wanted.partitions.items);
    free(committers->members);
    free(committers);
}

int committers_allow(struct committers *committers, uint64_t commits, struct error *error)
{
    committers->allowed = commits;
    for (size_t i = 0; i < committers->count && committers->sent < commits; i++) {
        struct committer *committer = &committers->members[committers->next++ % committers->count];
        top_up(committer);
        if (channel_flush(&committer->channel, error) < 0)
            return -1;
    }
    return 0;
}

bool committers_are_busy(const struct committers *committers)
{
    return committers->tally.requests < committers->sent;
}

int committers_finish(struct committers *committers, struct error *error)
{
    committers->allowed = 0;
    while (committers_are_busy(committers))
        if (engine_turn(committers->engine, error) < 0)
            return -1;
    return 0;
}

struct tally committers_tally(const struct committers *committers)
{
    return committers->tally;
}
