/* The consuming side of a load. Fetches use no session: with one partition it would save nothing.
 */
#include "perf/readers.h"

#include <inttypes.h>

#include "common/memory.h"
#include "storage/batch.h"

/* The default of Kafka's consumer. */
enum { MAX_WAIT_MS = 500 };

struct reader {
    struct channel channel;
    struct readers *readers;
    const struct scratch_leader *leader;
    int32_t slot; /* among the leader's partitions */
    struct fetch_request_partition position;
};

struct readers {
    struct engine *engine;
    const struct scratch_topic *topic;
    struct readers_plan plan;
    struct reader *members;
    size_t count;

    bool stopping;
    struct tally tally;
    struct fetch_request request;
    struct fetch_request_topic wanted;
    struct fetch_response reply;
};

static void move_to(struct reader *reader, int64_t slot)
{
    const struct readers *readers = reader->readers;
    reader->slot = slot % reader->leader->partition_count;
    int32_t index = reader->leader->partitions[reader->slot];
    const struct scratch_partition *partition = &readers->topic->partitions[index];

    reader->position = fetch_request_partition_defaults();
    reader->position.index = index;
    reader->position.current_leader_epoch = partition->leader_epoch;
    reader->position.fetch_offset = readers->plan.arrived ? partition->end_offset : 0;
    reader->position.max_bytes = readers->plan.fetch_bytes;
}

static void queue_fetch(struct reader *reader)
{
    struct readers *readers = reader->readers;
    readers->wanted.partitions.items = &reader->position;
    channel_queue(&reader->channel, &readers->request);
}

static int take_batches(struct reader *reader, struct slice records, struct error *error)
{
    struct tally *tally = &reader->readers->tally;
    struct fetch_request_partition *position = &reader->position;
    while (records.length >= BATCH_HEADER_BYTES && batch_size(records.data) <= records.length) {
        const uint8_t *batch = records.data;
        int32_t count = batch_record_count(batch);
        if (batch_size(batch) < BATCH_HEADER_BYTES || batch[BATCH_MAGIC] != BATCH_FORMAT ||
            count <= 0 || batch_last_offset_delta(batch) != count - 1)
            return error_set(error, "partition %d has a malformed batch at offset %" PRId64,
                             position->index, position->fetch_offset);
        if (batch_base_offset(batch) != position->fetch_offset)
            return error_set(error,
                             "partition %d gave offset %" PRId64 " where %" PRId64 " was due",
                             position->index, batch_base_offset(batch), position->fetch_offset);
        position->fetch_offset += count;
        tally->records += count;
        tally->bytes += batch_size(batch);
        slice_advance(&records, batch_size(batch));
    }
    tally->requests++;
    return 0;
}

int readers_check_reply(const struct channel *channel, const struct fetch_response *reply,
                        int32_t index, struct slice *records, struct error *error)
{
    int code = reply->error_code;
    if (!code) {
        const struct fetch_response_topic *topic = reply->topics.items;
        if (reply->topics.count != 1 || topic->partitions.count != 1 ||
            topic->partitions.items->index != index)
            return error_set(error, "the reply to Fetch is not about the partition that was read");
        code = topic->partitions.items->error_code;
        *records = topic->partitions.items->records;
    }
    return code ? channel_refusal(channel, code, (struct wire_string){}, error) : 0;
}

static int take_reply(struct channel *channel, struct error *error)
{
    struct reader *reader = container_of(channel, struct reader, channel);
    struct readers *readers = reader->readers;
    struct fetch_request_partition *position = &reader->position;
    int64_t from = position->fetch_offset;
    struct slice records = {};
    if (readers_check_reply(channel, &readers->reply, position->index, &records, error) < 0 ||
        take_batches(reader, records, error) < 0)
        return -1;

    if (readers->plan.arrived)
        readers->plan.arrived(readers->plan.context, position->fetch_offset - from);
    else if (position->fetch_offset == from)
        return error_set(
            error, "partition %d gave no batch at offset %" PRId64 ", which it had acknowledged",
            position->index, from);
    else if (position->fetch_offset >= readers->topic->partitions[position->index].end_offset)
        move_to(reader, reader->slot + 1);

    if (!readers->stopping)
        queue_fetch(reader);
    return 0;
}

static int add_reader(struct readers *readers, const struct scratch_leader *leader, int64_t place,
                      struct error *error)
{
    struct reader *reader = &readers->members[readers->count++];
    reader->readers = readers;
    reader->leader = leader;
    move_to(reader, place * leader->partition_count / readers->plan.connections);
    if (scratch_topic_connect(readers->topic, leader, &wire_fetch, readers->engine,
                              &reader->channel, error) < 0)
        return -1;
    reader->channel.reply = &readers->reply;
    reader->channel.replied = take_reply;
    return 0;
}

struct readers *readers_open(struct engine *engine, const struct scratch_topic *topic,
                             const struct readers_plan *plan, struct error *error)
{
    struct readers *readers = memory_new(struct readers);
    *readers = (struct readers){
        .engine = engine,
        .topic = topic,
        .plan = *plan,
        .members = memory_zeroed(topic->leader_count * plan->connections, sizeof(struct reader)),
        .request = fetch_request_defaults(),
        .wanted = {wire_string_from(topic->name), topic->id, {.count = 1}},
    };
    readers->request.max_wait_ms = MAX_WAIT_MS;
    readers->request.min_bytes = 1;
    readers->request.max_bytes = plan->fetch_bytes;
    readers->request.topics = (struct fetch_request_topic_array){&readers->wanted, 1};

    for (int64_t i = 0; i < topic->leader_count * plan->connections; i++) {
        const struct scratch_leader *leader = &topic->leaders[i / plan->connections];
        if (add_reader(readers, leader, i % plan->connections, error) < 0) {
            readers_close(readers);
            return NULL;
        }
    }
    return readers;
}

void readers_close(struct readers *readers)
{
    if (!readers)
        return;
    for (size_t i = 0; i < readers->count; i++)
        channel_close(&readers->members[i].channel);
    free(readers->members);
    free(readers);
}

int readers_start(struct readers *readers, struct error *error)
{
    for (size_t i = 0; i < readers->count; i++) {
        queue_fetch(&readers->members[i]);
        if (channel_flush(&readers->members[i].channel, error) < 0)
            return -1;
    }
    return 0;
}

int readers_finish(struct readers *readers, struct error *error)
{
    readers->stopping = true;
    for (size_t i = 0; i < readers->count; i++)
        while (readers->members[i].channel.in_flight)
            if (engine_turn(readers->engine, error) < 0)
                return -1;
    return 0;
}

struct tally readers_tally(const struct readers *readers)
{
    return readers->tally;
}
