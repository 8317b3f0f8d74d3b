/* The producing side of a load. */
#include "perf/writers.h"

#include <glib.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/wire/produce.h"
#include "storage/batch.h"

/* A smaller batch is copied into each frame, since gathering it at every send would cost more. */
enum { SHARED_FROM_BYTES = 4 * KIB };

struct frame {
    struct output bytes;
    int32_t batch_count;
};

/* The requests for one leader. */
struct cycle {
    struct frame *frames;
    int32_t count, next;
};

struct writer {
    struct channel channel;
    struct writers *writers;
    struct cycle *cycle;
    const struct frame **sent; /* a ring of those in flight */
    uint32_t oldest, newest;
};

struct writers {
    struct engine *engine;
    struct scratch_topic *topic;
    const struct workload *workload;
    const struct slice *batch;
    int32_t records_per_batch;

    struct cycle *cycles;          /* by leader */
    const struct frame **frame_of; /* by partition */
    struct writer *members;
    size_t count;

    uint64_t batches_allowed, batches_sent, in_flight;
    struct tally tally;
    struct produce_response reply;
};

static uint32_t ring_next(const struct writers *writers, uint32_t slot)
{
    return slot + 1 == writers->workload->in_flight ? 0 : slot + 1;
}

static void top_up(struct writer *writer)
{
    struct writers *writers = writer->writers;
    struct cycle *cycle = writer->cycle;
    while (writer->channel.in_flight < writers->workload->in_flight) {
        struct frame *frame = &cycle->frames[cycle->next];
        if (writers->batches_sent + frame->batch_count > writers->batches_allowed)
            return;
        channel_queue_frame(&writer->channel, &frame->bytes);
        cycle->next = cycle->next + 1 == cycle->count ? 0 : cycle->next + 1;
        writer->sent[writer->newest] = frame;
        writer->newest = ring_next(writers, writer->newest);
        writers->batches_sent += frame->batch_count;
        writers->in_flight++;
    }
}

/* The answers for a frame's partitions, in any order; NULL if the reply is about others. */
static const struct produce_response_partition *answers_for(const struct writers *writers,
                                                            const struct frame *frame,
                                                            int32_t count, struct error *error)
{
    const struct produce_response_topic *topic = writers->reply.topics.items;
    bool matches = writers->reply.topics.count == 1 && topic->partitions.count == count;
    for (int32_t i = 0; matches && i < count; i++) {
        int32_t index = topic->partitions.items[i].index;
        matches = index >= 0 && index < writers->topic->partition_count &&
                  writers->frame_of[index] == frame;
    }
    if (matches)
        return topic->partitions.items;
    error_set(error, "the reply to Produce is not about the partitions that were written");
    return NULL;
}

static int credit(struct writers *writers, const struct channel *channel,
                  const struct produce_response_partition *answer, struct error *error)
{
    if (answer->error_code)
        return channel_refusal(channel, answer->error_code, answer->error_message, error);
    if (answer->base_offset < 0 || answer->base_offset > INT64_MAX - writers->records_per_batch)
        return error_set(error, "partition %d acknowledged a batch at offset %" PRId64,
                         answer->index, answer->base_offset);
    struct scratch_partition *partition = &writers->topic->partitions[answer->index];
    partition->records += writers->records_per_batch;
    partition->end_offset =
        greatest(partition->end_offset, answer->base_offset + writers->records_per_batch);
    return 0;
}

static int take_reply(struct channel *channel, struct error *error)
{
    struct writer *writer = container_of(channel, struct writer, channel);
    struct writers *writers = writer->writers;
    const struct frame *frame = writer->sent[writer->oldest];
    writer->oldest = ring_next(writers, writer->oldest);
    writers->in_flight--;

    const struct produce_response_partition *answers =
        answers_for(writers, frame, frame->batch_count, error);
    if (!answers)
        return -1;
    for (int32_t i = 0; i < frame->batch_count; i++)
        if (credit(writers, channel, &answers[i], error) < 0)
            return -1;

    writers->tally.requests++;
    writers->tally.records += (uint64_t)frame->batch_count * writers->records_per_batch;
    writers->tally.bytes += (uint64_t)frame->batch_count * writers->batch->length;
    top_up(writer);
    return 0;
}

/* Its arrays are in the arena. */
static struct produce_request request_for(const struct writers *writers, const int32_t *partitions,
                                          int32_t count, struct arena *arena)
{
    struct slice batch = *writers->batch;
    if (batch.length < SHARED_FROM_BYTES)
        batch.owner = NULL;

    struct produce_request_topic *topic = arena_array(arena, struct produce_request_topic, 1);
    *topic = (struct produce_request_topic){
        .name = wire_string_from(writers->topic->name),
        .topic_id = writers->topic->id,
        .partitions = {arena_array(arena, struct produce_request_partition, count), count},
    };
    for (int32_t i = 0; i < count; i++)
        topic->partitions.items[i] = (struct produce_request_partition){partitions[i], batch};
    return (struct produce_request){.acks = writers->workload->acks,
                                    .timeout_ms = writers->engine->timeout_ns / MILLISECOND_NS,
                                    .topics = {topic, 1}};
}

static void build_cycle(struct writers *writers, struct cycle *cycle,
                        const struct scratch_leader *leader, const struct wire_header *header)
{
    int32_t step = writers->workload->batches_per_request;
    cycle->count = (leader->partition_count + step - 1) / step;
    cycle->frames = memory_zeroed(cycle->count, sizeof *cycle->frames);
    for (int32_t i = 0; i < cycle->count; i++) {
        struct frame *frame = &cycle->frames[i];
        const int32_t *partitions = leader->partitions + i * step;
        frame->batch_count = least(step, leader->partition_count - i * step);
        for (int32_t j = 0; j < frame->batch_count; j++)
            writers->frame_of[partitions[j]] = frame;

        struct arena arena = {};
        struct produce_request request =
            request_for(writers, partitions, frame->batch_count, &arena);
        require(wire_encode_request(&frame->bytes, header, &request));
        arena_release(&arena);
    }
}

/* A leader may be named in Metadata before it has opened its log. */
static int write_first_batches(struct writers *writers, struct channel *channel,
                               const int32_t *partitions, struct error *error)
{
    struct engine *engine = writers->engine;
    const struct frame *frame = writers->frame_of[partitions[0]];
    int32_t count = frame->batch_count;
    g_autofree int32_t *waiting = g_memdup2(partitions, count * sizeof *partitions);
    for (uint64_t deadline_ns = engine->now_ns + engine->timeout_ns; count > 0;) {
        struct arena arena = {};
        struct produce_request request = request_for(writers, waiting, count, &arena);
        int status = channel_call(channel, &request, &writers->reply, error);
        arena_release(&arena);
        const struct produce_response_partition *answers =
            status < 0 ? NULL : answers_for(writers, frame, count, error);
        if (!answers)
            return -1;
        int32_t asked = count;
        count = 0;
        for (int32_t i = 0; i < asked; i++) {
            if (scratch_topic_is_settling(answers[i].error_code) && engine->now_ns <= deadline_ns)
                waiting[count++] = answers[i].index;
            else if (credit(writers, channel, &answers[i], error) < 0)
                return -1;
        }
        if (count > 0 && engine_pause(engine, ENGINE_RETRY_MS, error) < 0)
            return -1;
    }
    return 0;
}

static int join_leader(struct writers *writers, const struct scratch_leader *leader,
                       struct cycle *cycle, struct error *error)
{
    struct writer *team = &writers->members[writers->count];
    for (int64_t i = 0; i < writers->workload->connections; i++) {
        struct writer *writer = &writers->members[writers->count++];
        writer->writers = writers;
        writer->cycle = cycle;
        writer->sent = memory_zeroed(writers->workload->in_flight, sizeof(struct frame *));
        if (scratch_topic_connect(writers->topic, leader, &wire_produce, writers->engine,
                                  &writer->channel, error) < 0)
            return -1;
    }

    build_cycle(writers, cycle, leader, &team->channel.header);
    for (int32_t i = 0; i < leader->partition_count; i += writers->workload->batches_per_request)
        if (write_first_batches(writers, &team->channel, &leader->partitions[i], error) < 0)
            return -1;

    for (int64_t i = 0; i < writers->workload->connections; i++) {
        team[i].channel.reply = &writers->reply;
        team[i].channel.replied = take_reply;
    }
    return 0;
}

struct writers *writers_open(struct engine *engine, struct scratch_topic *topic,
                             const struct workload *workload, const struct slice *batch,
                             struct error *error)
{
    struct writers *writers = memory_new(struct writers);
    *writers = (struct writers){
        .engine = engine,
        .topic = topic,
        .workload = workload,
        .batch = batch,
        .records_per_batch = batch_record_count(batch->data),
        .cycles = memory_zeroed(topic->leader_count, sizeof(struct cycle)),
        .frame_of = memory_zeroed(topic->partition_count, sizeof(struct frame *)),
        .members =
            memory_zeroed(topic->leader_count * workload->connections, sizeof(struct writer)),
    };
    for (int32_t i = 0; i < topic->leader_count; i++) {
        if (join_leader(writers, &topic->leaders[i], &writers->cycles[i], error) < 0) {
            writers_close(writers);
            return NULL;
        }
    }
    return writers;
}

void writers_close(struct writers *writers)
{
    if (!writers)
        return;
    for (size_t i = 0; i < writers->count; i++) {
        channel_close(&writers->members[i].channel);
        free(writers->members[i].sent);
    }
    for (int32_t i = 0; i < writers->topic->leader_count; i++) {
        for (int32_t j = 0; j < writers->cycles[i].count; j++)
            output_release(&writers->cycles[i].frames[j].bytes);
        free(writers->cycles[i].frames);
    }
    free(writers->cycles);
    free(writers->frame_of);
    free(writers->members);
    free(writers);
}

int writers_allow(struct writers *writers, uint64_t batches, struct error *error)
{
    writers->batches_allowed = batches;
    for (size_t i = 0; i < writers->count && writers->batches_sent < batches; i++) {
        top_up(&writers->members[i]);
        if (channel_flush(&writers->members[i].channel, error) < 0)
            return -1;
    }
    return 0;
}

bool writers_are_busy(const struct writers *writers)
{
    return writers->in_flight > 0;
}

int writers_finish(struct writers *writers, struct error *error)
{
    writers->batches_allowed = 0;
    while (writers_are_busy(writers))
        if (engine_turn(writers->engine, error) < 0)
            return -1;

    for (int32_t i = 0; i < writers->topic->partition_count; i++) {
        const struct scratch_partition *partition = &writers->topic->partitions[i];
        if (partition->records != partition->end_offset)
            return error_set(error,
                             "partition %d acknowledged %" PRId64 " records, but their "
                             "offsets end at %" PRId64,
                             i, partition->records, partition->end_offset);
    }
    return 0;
}

struct tally writers_tally(const struct writers *writers)
{
    return writers->tally;
}
