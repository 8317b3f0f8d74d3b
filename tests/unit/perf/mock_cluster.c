/* Two brokers in memory. A request that a real broker would not accept stops the test. */
#include "tests/unit/perf/mock_cluster.h"

#include <glib.h>

#include "common/kafka_error.h"
#include "common/wire/apis.h"
#include "common/wire/frame.h"
#include "storage/batch.h"

enum { BROKERS = 2, CONTROLLER = 1, PIECE_BYTES = 5003, FIRST_ID_VERSION = 13 };

static const struct uuid TOPIC_ID = {{7}};

struct mock_stream {
    struct stream stream;
    struct mock_cluster *cluster;
    struct list link;
    int node;
    bool ended;
    GByteArray *requests;
    struct output replies;
};

struct call {
    struct mock_stream *stream;
    struct mock_cluster *cluster;
    struct wire_header header;
    struct arena arena;
    enum mock_fault fault;
};

static void reply(struct call *call, const void *body)
{
    require(wire_encode_response(&call->stream->replies, &call->header, body));
}

static bool is_the_topic(const struct call *call, struct wire_string name)
{
    return wire_string_equal(name, wire_string_from(call->cluster->topic));
}

static void answer_versions(struct call *call)
{
    static const int KEYS[] = {API_PRODUCE, API_FETCH, API_METADATA, API_CREATE_TOPICS,
                               API_DELETE_TOPICS};
    struct api_versions_response_api apis[count_of(KEYS)];
    for (size_t i = 0; i < count_of(KEYS); i++)
        apis[i] = (struct api_versions_response_api){KEYS[i], 0, call->cluster->max_version};
    reply(call, &(struct api_versions_response){.api_keys = {apis, count_of(apis)}});
}

static void answer_metadata(struct call *call, const struct metadata_request *request)
{
    require(!request->allow_auto_topic_creation);
    struct metadata_response_broker brokers[BROKERS];
    for (int i = 0; i < BROKERS; i++)
        brokers[i] = (struct metadata_response_broker){
            .node_id = i, .host = wire_string_from("127.0.0.1"), .port = MOCK_FIRST_PORT + i};
    struct metadata_response_partition partitions[MOCK_MAX_PARTITIONS];
    for (int i = 0; i < MOCK_MAX_PARTITIONS; i++)
        partitions[i] = (struct metadata_response_partition){.index = i, .leader_id = i % BROKERS};
    struct metadata_response_topic topic = {
        .name = wire_string_from(call->cluster->topic),
        .topic_id = TOPIC_ID,
        .partitions = {partitions, call->cluster->partition_count}};
    reply(call, &(struct metadata_response){.brokers = {brokers, BROKERS},
                                            .controller_id = CONTROLLER,
                                            .topics = {&topic, request->topics.count}});
}

static void answer_creation(struct call *call, const struct create_topics_request *request)
{
    struct mock_cluster *cluster = call->cluster;
    const struct create_topics_request_topic *wanted = request->topics.items;
    require(call->stream->node == CONTROLLER && wanted->num_partitions <= MOCK_MAX_PARTITIONS);
    struct create_topics_response_topic made = {.name = wanted->name};
    if (cluster->fault == MOCK_REFUSES_CREATION) {
        made.error_code = ERR_TOPIC_ALREADY_EXISTS;
        made.error_message = wire_string_from("it is someone else's");
    }
    g_snprintf(cluster->topic, sizeof cluster->topic, "%.*s", WIRE_STRING_ARGUMENTS(wanted->name));
    cluster->partition_count = wanted->num_partitions;
    memset(cluster->batch_counts, 0, sizeof cluster->batch_counts);
    reply(call, &(struct create_topics_response){.topics = {&made, 1}});
}

static void answer_deletion(struct call *call, const struct delete_topics_request *request)
{
    struct delete_topics_response_topic gone = {
        .name = request->topics.count ? request->topics.items->name : *request->topic_names.items};
    require(call->stream->node == CONTROLLER && is_the_topic(call, gone.name));
    if (call->cluster->fault == MOCK_REFUSES_DELETION)
        gone.error_code = ERR_TOPIC_DELETION_DISABLED;
    else
        call->cluster->topic[0] = '\0';
    reply(call, &(struct delete_topics_response){.topics = {&gone, 1}});
}

static void require_led_here(const struct call *call, struct wire_string name, struct uuid id,
                             int32_t index)
{
    require(call->header.version >= FIRST_ID_VERSION ? uuid_equal(id, TOPIC_ID)
                                                     : is_the_topic(call, name));
    require(index < call->cluster->partition_count && index % BROKERS == call->stream->node);
}

static struct produce_response_partition append(struct call *call,
                                                const struct produce_request_partition *write)
{
    struct mock_cluster *cluster = call->cluster;
    const uint8_t *batch = write->records.data;
    require(batch_size(batch) == write->records.length && batch_crc_matches(batch));
    struct produce_response_partition answer = {
        .index = write->index + (call->fault == MOCK_ANSWERS_FOR_ANOTHER_PARTITION),
        .base_offset = cluster->batch_counts[write->index] * batch_record_count(batch)};

    if (cluster->settling_writes > 0) {
        cluster->settling_writes--;
        answer.error_code = ERR_NOT_LEADER_OR_FOLLOWER;
    } else if (call->fault == MOCK_REFUSES_WRITES) {
        answer.error_code = ERR_KAFKA_STORAGE_ERROR;
    } else if (call->fault != MOCK_LOSES_WRITES) {
        cluster->batch_counts[write->index]++;
        cluster->bytes_written += write->records.length;
        g_free(cluster->batch);
        cluster->batch = g_memdup2(batch, write->records.length);
    }
    return answer;
}

/* In the opposite order, since Kafka keeps to none. */
static void answer_produce(struct call *call, const struct produce_request *request)
{
    const struct produce_request_topic *topic = request->topics.items;
    int32_t count = topic->partitions.count;
    struct produce_response_partition answers[MOCK_MAX_PARTITIONS];
    for (int32_t i = 0; i < count; i++) {
        require_led_here(call, topic->name, topic->topic_id, topic->partitions.items[i].index);
        answers[count - 1 - i] = append(call, &topic->partitions.items[i]);
    }
    struct produce_response_topic answer = {topic->name, topic->topic_id, {answers, count}};
    reply(call, &(struct produce_response){.topics = {&answer, 1}});
}

/* One batch and the first half of another, or nothing at the end. */
static void answer_fetch(struct call *call, const struct fetch_request *request)
{
    struct mock_cluster *cluster = call->cluster;
    const struct fetch_request_topic *topic = request->topics.items;
    const struct fetch_request_partition *wanted = topic->partitions.items;
    require_led_here(call, topic->name, topic->topic_id, wanted->index);

    size_t size = batch_size(cluster->batch);
    int64_t end = cluster->batch_counts[wanted->index] * batch_record_count(cluster->batch);
    struct fetch_response_partition found = {.index = wanted->index};
    if (wanted->fetch_offset < end && call->fault != MOCK_FETCHES_NOTHING) {
        uint8_t *bytes = arena_alloc(&call->arena, 2 * size);
        memcpy(mempcpy(bytes, cluster->batch, size), cluster->batch, size);
        store_be64(bytes, wanted->fetch_offset + (call->fault == MOCK_SKIPS_OFFSETS));
        found.records = (struct slice){.data = bytes, .length = size + size / 2, .fd = -1};
        cluster->whole_bytes_fetched += size;
    }
    struct fetch_response_topic answer = {topic->name, topic->topic_id, {&found, 1}};
    reply(call, &(struct fetch_response){.topics = {&answer, 1}});
}

static void answer_data(struct call *call, const void *body)
{
    struct mock_cluster *cluster = call->cluster;
    call->fault = cluster->sound_requests-- > 0 ? MOCK_SOUND : cluster->fault;
    cluster->interrupted = call->fault == MOCK_INTERRUPTS;
    if (call->fault == MOCK_FALLS_SILENT)
        return;
    if (call->fault == MOCK_HANGS_UP)
        call->stream->ended = true;
    else if (call->fault == MOCK_SPEAKS_HTTP)
        store_be32(output_extend(&call->stream->replies, 4), load_be32("HTTP"));
    else if (call->header.api == &wire_produce)
        answer_produce(call, body);
    else
        answer_fetch(call, body);
}

static void answer(struct mock_stream *stream, const uint8_t *frame, size_t size)
{
    struct call call = {.stream = stream, .cluster = stream->cluster};
    struct error error;
    require(wire_decode_request_header(frame, size, &call.header, &error) == 0);
    require(call.header.version <= stream->cluster->max_version);
    const struct wire_api *api = call.header.api;
    void *body = arena_alloc(&call.arena, api->request.size);
    require(wire_decode_request(frame, size, &call.header, body, &call.arena, &error) == 0);

    if (api == &wire_api_versions)
        answer_versions(&call);
    else if (api == &wire_metadata)
        answer_metadata(&call, body);
    else if (api == &wire_create_topics)
        answer_creation(&call, body);
    else if (api == &wire_delete_topics)
        answer_deletion(&call, body);
    else
        answer_data(&call, body);
    arena_release(&call.arena);
}

static ssize_t mock_read(struct stream *outer, void *into, size_t room)
{
    struct mock_stream *stream = container_of(outer, struct mock_stream, stream);
    int count;
    const struct slice *slices = output_slices(&stream->replies, &count);
    if (count == 0)
        return stream->ended ? STREAM_ENDED : 0;
    size_t length = MIN(room, MIN(slices->length, PIECE_BYTES));
    memcpy(into, slices->data, length);
    output_consume(&stream->replies, length);
    return (ssize_t)length;
}

static ssize_t mock_write(struct stream *outer, const struct slice *slices, int count)
{
    (void)count;
    struct mock_stream *stream = container_of(outer, struct mock_stream, stream);
    size_t length = MIN(slices->length, PIECE_BYTES);
    g_byte_array_append(stream->requests, slices->data, length);
    return (ssize_t)length;
}

static void mock_close(struct stream *outer)
{
    struct mock_stream *stream = container_of(outer, struct mock_stream, stream);
    list_remove(&stream->link);
    g_byte_array_unref(stream->requests);
    output_release(&stream->replies);
    g_free(stream);
}

static struct stream *mock_connect(struct transport *transport, const struct address *peer,
                                   struct error *error)
{
    (void)error;
    static const struct stream_operations operations = {
        .read = mock_read, .write = mock_write, .close = mock_close};
    struct mock_stream *stream = g_new(struct mock_stream, 1);
    *stream = (struct mock_stream){
        .stream = {.operations = &operations, .peer = *peer},
        .cluster = container_of(transport, struct mock_cluster, transport),
        .node = address_port(peer) - MOCK_FIRST_PORT,
        .requests = g_byte_array_new(),
    };
    list_append(&stream->cluster->streams, &stream->link);
    return &stream->stream;
}

static void mock_poll(struct transport *transport, int timeout_ms)
{
    (void)timeout_ms;
    struct mock_cluster *cluster = container_of(transport, struct mock_cluster, transport);
    list_for_each(link, &cluster->streams) {
        struct mock_stream *stream = container_of(link, struct mock_stream, link);
        GByteArray *requests = stream->requests;
        while (requests->len >= WIRE_SIZE_BYTES &&
               requests->len - WIRE_SIZE_BYTES >= load_be32(requests->data)) {
            answer(stream, requests->data + WIRE_SIZE_BYTES, load_be32(requests->data));
            g_byte_array_remove_range(requests, 0, WIRE_SIZE_BYTES + load_be32(requests->data));
        }
        stream->stream.ready(stream->stream.context);
    }
}

static void mock_destroy(struct transport *transport)
{
    struct mock_cluster *cluster = container_of(transport, struct mock_cluster, transport);
    require(list_is_empty(&cluster->streams));
    g_free(cluster->batch);
}

void mock_cluster_init(struct mock_cluster *cluster)
{
    *cluster = (struct mock_cluster){.transport = {mock_connect, mock_poll, mock_destroy},
                                     .max_version = INT16_MAX};
    list_init(&cluster->streams);
}

struct address mock_cluster_address(void)
{
    struct address address;
    struct error error;
    require(address_resolve(&address, "127.0.0.1", MOCK_FIRST_PORT, &error) == 0);
    return address;
}
