/* The topic of one run. Only a name that was drawn here at random is ever created or deleted. */
#include "perf/scratch_topic.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/bytes.h"
#include "common/clock.h"
#include "common/kafka_error.h"
#include "common/memory.h"
#include "common/wire/apis.h"

enum {
    /* The first versions that carry record batches, and that can forbid creating topics. */
    FIRST_BATCH_VERSION = 3,
    FIRST_METADATA_VERSION = 4,
    /* Of both Produce and Fetch. */
    LAST_VERSION_WITH_NAMES = 12,
};

bool scratch_topic_is_settling(int code)
{
    return code == ERR_UNKNOWN_TOPIC_OR_PARTITION || code == ERR_UNKNOWN_TOPIC_ID ||
           code == ERR_LEADER_NOT_AVAILABLE || code == ERR_NOT_LEADER_OR_FOLLOWER;
}

static int32_t timeout_ms(const struct engine *engine)
{
    return (int32_t)(engine->timeout_ns / MILLISECOND_NS);
}

static int resolve_broker(const struct metadata_response_broker *broker, struct address *address,
                          struct error *error)
{
    g_autofree char *host = g_strndup(broker->host.data, broker->host.length);
    if (address_resolve(address, host, broker->port, error) < 0)
        return error_wrap(error, "the advertised listener of broker %d", broker->node_id);
    return 0;
}

/* About the topic, or with NULL about the brokers alone. */
static int ask_metadata(struct channel *channel, const char *name, struct metadata_response *reply,
                        struct error *error)
{
    struct metadata_request_topic wanted = {.name = wire_string_from(name)};
    struct metadata_request request = {.topics = {&wanted, name ? 1 : 0}};
    if (channel_select(channel, &wire_metadata, FIRST_METADATA_VERSION, ANY_VERSION, error) < 0 ||
        channel_call(channel, &request, reply, error) < 0)
        return -1;
    if (reply->error_code)
        return channel_refusal(channel, reply->error_code, (struct wire_string){}, error);
    return 0;
}

/* A broker that names no controller takes such requests itself. */
static int find_controller(struct channel *channel, struct address *controller, struct error *error)
{
    struct metadata_response reply = {};
    if (ask_metadata(channel, NULL, &reply, error) < 0)
        return -1;
    for (int32_t i = 0; i < reply.brokers.count; i++)
        if (reply.brokers.items[i].node_id == reply.controller_id)
            return resolve_broker(&reply.brokers.items[i], controller, error);
    *controller = channel->stream->peer;
    return 0;
}

static struct create_topics_request_config_array split_configs(char *const *configs)
{
    int32_t count = configs ? (int32_t)g_strv_length((char **)configs) : 0;
    struct create_topics_request_config *items = memory_zeroed(count, sizeof *items);
    for (int32_t i = 0; i < count; i++) {
        const char *equals = strchr(configs[i], '=');
        require(equals);
        items[i].name = (struct wire_string){configs[i], (int32_t)(equals - configs[i])};
        items[i].value = wire_string_from(equals + 1);
    }
    return (struct create_topics_request_config_array){items, count};
}

static int ask_creation(struct scratch_topic *topic, struct channel *channel,
                        const struct workload *workload, struct error *error)
{
    if (channel_select(channel, &wire_create_topics, 0, ANY_VERSION, error) < 0)
        return -1;
    struct create_topics_request_topic wanted = {
        .name = wire_string_from(topic->name),
        .num_partitions = workload->partitions,
        .replication_factor = workload->replicas,
        .configs = split_configs(workload->topic_configs),
    };
    struct create_topics_request request = {{&wanted, 1}, timeout_ms(channel->engine), false};
    struct create_topics_response reply = {};

    /* A deletion sent now could overtake the creation, and leave the topic behind. */
    const volatile sig_atomic_t *interrupted = g_steal_pointer(&channel->engine->interrupted);
    topic->may_exist = true;
    int status = channel_call(channel, &request, &reply, error);
    channel->engine->interrupted = interrupted;
    free(wanted.configs.items);
    if (status < 0)
        return -1;

    if (reply.topics.count != 1)
        return error_set(error, "the reply to CreateTopics is not about one topic");
    const struct create_topics_response_topic *made = reply.topics.items;
    if (!made->error_code)
        return 0;
    topic->may_exist = made->error_code == ERR_REQUEST_TIMED_OUT;
    return channel_refusal(channel, made->error_code, made->error_message, error);
}

static void forget_leaders(struct scratch_topic *topic)
{
    for (int32_t i = 0; i < topic->leader_count; i++)
        free(topic->leaders[i].partitions);
    topic->leader_count = 0;
}

/* Returns how many partitions the broker leads. */
static int add_leader(struct scratch_topic *topic, const struct metadata_response_broker *broker,
                      const struct metadata_response_topic *listed, struct error *error)
{
    struct scratch_leader leader = {
        .partitions = memory_zeroed(topic->partition_count, sizeof *leader.partitions)};
    for (int32_t i = 0; i < topic->partition_count; i++) {
        const struct metadata_response_partition *partition = &listed->partitions.items[i];
        if (partition->leader_id != broker->node_id || partition->index < 0 ||
            partition->index >= topic->partition_count)
            continue;
        leader.partitions[leader.partition_count++] = partition->index;
        topic->partitions[partition->index].leader_epoch = partition->leader_epoch;
    }
    if (leader.partition_count == 0) {
        free(leader.partitions);
        return 0;
    }
    topic->leaders = memory_resize(topic->leaders, topic->leader_count + 1, sizeof leader);
    struct scratch_leader *added = &topic->leaders[topic->leader_count++];
    *added = leader;
    return resolve_broker(broker, &added->address, error) < 0 ? -1 : leader.partition_count;
}

/* Returns how many partitions have a leader. */
static int map_leaders(struct scratch_topic *topic, struct channel *channel, struct error *error)
{
    struct metadata_response reply = {};
    if (ask_metadata(channel, topic->name, &reply, error) < 0)
        return -1;
    if (reply.topics.count != 1)
        return error_set(error, "the reply to Metadata is not about one topic");
    const struct metadata_response_topic *listed = reply.topics.items;
    if (listed->error_code && !scratch_topic_is_settling(listed->error_code))
        return channel_refusal(channel, listed->error_code, (struct wire_string){}, error);
    if (listed->error_code || listed->partitions.count != topic->partition_count)
        return 0;

    topic->id = listed->topic_id;
    forget_leaders(topic);
    int led = 0;
    for (int32_t i = 0; i < reply.brokers.count; i++) {
        int count = add_leader(topic, &reply.brokers.items[i], listed, error);
        if (count < 0)
            return -1;
        led += count;
    }
    return led;
}

static int await_leaders(struct scratch_topic *topic, struct channel *channel, struct error *error)
{
    struct engine *engine = channel->engine;
    uint64_t deadline_ns = engine->now_ns + engine->timeout_ns;
    for (;;) {
        int led = map_leaders(topic, channel, error);
        if (led < 0 || led == topic->partition_count)
            return least(led, 0);
        if (engine->now_ns > deadline_ns)
            return error_set(error,
                             "only %d of %d new partitions got a leader in time; see the "
                             "broker's log, or raise --timeout",
                             led, topic->partition_count);
        if (engine_pause(engine, ENGINE_RETRY_MS, error) < 0)
            return -1;
    }
}

int scratch_topic_create(struct scratch_topic *topic, struct engine *engine,
                         const struct address *bootstrap, const struct workload *workload,
                         struct error *error)
{
    *topic = (struct scratch_topic){
        .partitions = memory_zeroed(workload->partitions, sizeof *topic->partitions),
        .partition_count = workload->partitions,
    };
    struct uuid unique = uuid_random();
    snprintf(topic->name, sizeof topic->name, "millrace-bench-%016" PRIx64,
             load_be64(unique.bytes));

    struct channel channel;
    bool done = channel_open(&channel, engine, bootstrap, error) == 0 &&
                find_controller(&channel, &topic->controller, error) == 0;
    channel_close(&channel);
    done = done && channel_open(&channel, engine, &topic->controller, error) == 0 &&
           ask_creation(topic, &channel, workload, error) == 0 &&
           await_leaders(topic, &channel, error) == 0;
    channel_close(&channel);
    return done ? 0 : -1;
}

static int ask_deletion(const struct scratch_topic *topic, struct channel *channel,
                        struct error *error)
{
    struct delete_topics_request_topic wanted = {.name = wire_string_from(topic->name)};
    struct delete_topics_request request = {
        {&wanted, 1}, {&wanted.name, 1}, timeout_ms(channel->engine)};
    struct delete_topics_response reply = {};
    if (channel_select(channel, &wire_delete_topics, 0, ANY_VERSION, error) < 0 ||
        channel_call(channel, &request, &reply, error) < 0)
        return -1;
    if (reply.topics.count != 1)
        return error_set(error, "the reply to DeleteTopics is not about one topic");
    const struct delete_topics_response_topic *gone = reply.topics.items;
    if (gone->error_code && gone->error_code != ERR_UNKNOWN_TOPIC_OR_PARTITION)
        return channel_refusal(channel, gone->error_code, gone->error_message, error);
    return 0;
}

int scratch_topic_remove(struct scratch_topic *topic, struct engine *engine, struct error *error)
{
    struct channel channel = {};
    int status = 0;
    if (topic->may_exist && (channel_open(&channel, engine, &topic->controller, error) < 0 ||
                             ask_deletion(topic, &channel, error) < 0))
        status = error_wrap(error, "topic %s may be left for you to delete", topic->name);
    channel_close(&channel);

    forget_leaders(topic);
    free(topic->leaders);
    free(topic->partitions);
    return status;
}

int scratch_topic_connect(const struct scratch_topic *topic, const struct scratch_leader *leader,
                          const struct wire_api *api, struct engine *engine,
                          struct channel *channel, struct error *error)
{
    if (channel_open(channel, engine, &leader->address, error) < 0)
        return -1;
    return channel_select(channel, api, FIRST_BATCH_VERSION,
                          uuid_is_zero(topic->id) ? LAST_VERSION_WITH_NAMES : ANY_VERSION, error);
}
