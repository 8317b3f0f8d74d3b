/* Producers that have ids. Each reply sends the request of the round's next step. */
#include "perf/producer_team.h"

#include <glib.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/kafka_error.h"
#include "common/memory.h"
#include "common/wire/apis.h"
#include "perf/scratch_groups.h"
#include "storage/batch.h"

enum {
    TRANSACTION_TIMEOUT_MS = 60000,
    LAST_CLIENT_ADD_VERSION = 3,
    /* Later ones belong to transaction version 2. */
    LAST_OLD_PRODUCE_VERSION = 11,
    LAST_OLD_END_VERSION = 4,
    FIRST_VERSION_WITH_FEATURES = 3,
    FIRST_VERSION_WITH_ISOLATION = 2,
    READ_COMMITTED = 1,
    LATEST = -1,
};

enum step { STEP_INIT, STEP_ADD, STEP_PRODUCE, STEP_END, STEP_IDLE };

struct member {
    struct channel leader, coordinator;
    struct producer_team *team;
    char *name; /* its transactional id, or NULL */
    int32_t partition;
    enum step step;
    uint64_t deadline_ns; /* until which a passing error is retried */
    int64_t id;
    int16_t epoch;
    int32_t sequence;
};

struct producer_team {
    struct engine *engine;
    struct scratch_topic *topic;
    bool transacts, bumps_epochs;
    uint8_t *batch;
    struct member *members;
    size_t count, busy;
    uint64_t allowed, begun;
    struct tally tally;
    union {
        struct init_producer_id_response init;
        struct add_partitions_to_txn_response add;
        struct produce_response produce;
        struct end_txn_response end;
    } reply;
};

static int send_on(struct channel *channel, const struct wire_api *api, int highest,
                   const void *request, struct error *error)
{
    if (channel_select(channel, api, 0, highest, error) < 0)
        return -1;
    channel_queue(channel, request);
    return channel_flush(channel, error);
}

static int send_init(struct member *member, struct error *error)
{
    struct init_producer_id_request request = init_producer_id_request_defaults();
    request.transactional_id = wire_string_from(member->name);
    request.transaction_timeout_ms = TRANSACTION_TIMEOUT_MS;
    return send_on(member->name ? &member->coordinator : &member->leader, &wire_init_producer_id,
                   ANY_VERSION, &request, error);
}

static int send_add(struct member *member, struct error *error)
{
    struct add_partitions_to_txn_request_topic topic = {wire_string_from(member->team->topic->name),
                                                        {&member->partition, 1}};
    struct add_partitions_to_txn_request request = {
        .transactional_id = wire_string_from(member->name),
        .producer_id = member->id,
        .producer_epoch = member->epoch,
        .topics = {&topic, 1},
    };
    return send_on(&member->coordinator, &wire_add_partitions_to_txn, LAST_CLIENT_ADD_VERSION,
                   &request, error);
}

static int send_produce(struct member *member, struct error *error)
{
    const struct producer_team *team = member->team;
    uint8_t *batch = team->batch;
    store_be16(batch + BATCH_ATTRIBUTES, team->transacts ? BATCH_TRANSACTIONAL : 0);
    store_be64(batch + BATCH_PRODUCER_ID, member->id);
    store_be16(batch + BATCH_PRODUCER_EPOCH, member->epoch);
    store_be32(batch + BATCH_BASE_SEQUENCE, member->sequence);
    batch_update_crc(batch);

    struct produce_request_partition partition = {
        member->partition, {.data = batch, .length = batch_size(batch), .fd = -1}};
    struct produce_request_topic topic = {.name = wire_string_from(team->topic->name),
                                          .topic_id = team->topic->id,
                                          .partitions = {&partition, 1}};
    struct produce_request request = {.transactional_id = wire_string_from(member->name),
                                      .acks = ACKS_ALL,
                                      .timeout_ms = team->engine->timeout_ns / MILLISECOND_NS,
                                      .topics = {&topic, 1}};
    return send_on(&member->leader, &wire_produce,
                   team->bumps_epochs ? ANY_VERSION : LAST_OLD_PRODUCE_VERSION, &request, error);
}

static int send_end(struct member *member, struct error *error)
{
    struct end_txn_request request = {wire_string_from(member->name), member->id, member->epoch,
                                      .committed = true};
    return send_on(&member->coordinator, &wire_end_txn,
                   member->team->bumps_epochs ? ANY_VERSION : LAST_OLD_END_VERSION, &request,
                   error);
}

static int send_step(struct member *member, struct error *error)
{
    static int (*const SENDERS[])(struct member *, struct error *) = {
        [STEP_INIT] = send_init,
        [STEP_ADD] = send_add,
        [STEP_PRODUCE] = send_produce,
        [STEP_END] = send_end,
    };
    return SENDERS[member->step](member, error);
}

static int take_step(struct member *member, enum step step, struct error *error)
{
    struct producer_team *team = member->team;
    team->busy += (step != STEP_IDLE) - (member->step != STEP_IDLE);
    member->step = step;
    member->deadline_ns = team->engine->now_ns + team->engine->timeout_ns;
    return step == STEP_IDLE ? 0 : send_step(member, error);
}

static int begin_round(struct member *member, struct error *error)
{
    struct producer_team *team = member->team;
    if (team->begun >= team->allowed)
        return take_step(member, STEP_IDLE, error);
    team->begun++;
    enum step first = team->bumps_epochs ? STEP_PRODUCE : STEP_ADD;
    return take_step(member, team->transacts ? first : STEP_INIT, error);
}

static int end_round(struct member *member, struct error *error)
{
    struct producer_team *team = member->team;
    int32_t records = batch_record_count(team->batch);
    team->topic->partitions[member->partition].end_offset += records + team->transacts;
    team->tally.requests++;
    team->tally.records += records;
    team->tally.bytes += batch_size(team->batch);
    return begin_round(member, error);
}

static void adopt(struct member *member, int64_t id, int16_t epoch)
{
    member->id = id;
    member->epoch = epoch;
    member->sequence = 0;
}

static int advance(struct member *member, struct error *error)
{
    struct producer_team *team = member->team;
    switch (member->step) {
    case STEP_INIT:
        adopt(member, team->reply.init.producer_id, team->reply.init.producer_epoch);
        return take_step(member, team->transacts ? STEP_IDLE : STEP_PRODUCE, error);
    case STEP_ADD:
        return take_step(member, STEP_PRODUCE, error);
    case STEP_PRODUCE:
        member->sequence =
            (member->sequence + (int64_t)batch_record_count(team->batch)) & INT32_MAX;
        return team->transacts ? take_step(member, STEP_END, error) : end_round(member, error);
    default:
        if (team->bumps_epochs)
            adopt(member, team->reply.end.producer_id, team->reply.end.producer_epoch);
        return end_round(member, error);
    }
}

#define HAS_ONE_ANSWER(topics) ((topics).count == 1 && (topics).items->partitions.count == 1)
#define ONLY_ERROR(topics)                                                 \
    (HAS_ONE_ANSWER(topics) ? (topics).items->partitions.items->error_code \
                            : ERR_UNKNOWN_SERVER_ERROR)

static int error_in_reply(const struct member *member)
{
    const struct producer_team *team = member->team;
    switch (member->step) {
    case STEP_INIT:
        return team->reply.init.error_code;
    case STEP_ADD:
        return ONLY_ERROR(team->reply.add.topics);
    case STEP_PRODUCE:
        return ONLY_ERROR(team->reply.produce.topics);
    default:
        return team->reply.end.error_code;
    }
}

static struct wire_string message_in_reply(const struct member *member)
{
    const struct produce_response *reply = &member->team->reply.produce;
    return member->step == STEP_PRODUCE && HAS_ONE_ANSWER(reply->topics)
               ? reply->topics.items->partitions.items->error_message
               : (struct wire_string){};
}

/* A passing error is retried at once: a client's back-off is no work of the broker's. Kafka says
 * NOT_ENOUGH_REPLICAS to a produce when it is the coordinator that is not ready. */
static int take_reply(struct member *member, struct channel *channel, struct error *error)
{
    int code = error_in_reply(member);
    if (code == ERR_NONE)
        return advance(member, error);
    bool passes = code == ERR_CONCURRENT_TRANSACTIONS || code == ERR_NOT_ENOUGH_REPLICAS ||
                  scratch_coordinator_is_settling(code);
    if (passes && channel->engine->now_ns < member->deadline_ns)
        return send_step(member, error);
    return channel_refusal(channel, code, message_in_reply(member), error);
}

static int leader_replied(struct channel *channel, struct error *error)
{
    return take_reply(container_of(channel, struct member, leader), channel, error);
}

static int coordinator_replied(struct channel *channel, struct error *error)
{
    return take_reply(container_of(channel, struct member, coordinator), channel, error);
}

static int learn_transaction_version(struct producer_team *team, struct channel *channel,
                                     struct error *error)
{
    struct api_versions_request request = api_versions_request_defaults();
    request.client_software_name = wire_string_from("millrace-bench");
    request.client_software_version = wire_string_from(MILLRACE_VERSION);
    struct api_versions_response reply = {};
    if (channel_select(channel, &wire_api_versions, 0, FIRST_VERSION_WITH_FEATURES, error) < 0 ||
        channel_call(channel, &request, &reply, error) < 0)
        return -1;
    for (int32_t i = 0; i < reply.finalized_features.count; i++) {
        const struct api_versions_response_finalized_feature *feature =
            &reply.finalized_features.items[i];
        if (wire_string_equal(feature->name, wire_string_from("transaction.version")))
            team->bumps_epochs = feature->max_version_level >= 2;
    }
    return 0;
}

static int join(struct producer_team *team, struct channel *controller, struct error *error)
{
    const struct scratch_topic *topic = team->topic;
    size_t index = team->count++;
    const struct scratch_leader *leader = &topic->leaders[index % topic->leader_count];
    struct member *member = &team->members[index];
    member->team = team;
    member->step = STEP_IDLE;
    member->partition = leader->partitions[index / topic->leader_count % leader->partition_count];
    if (channel_open(&member->leader, team->engine, &leader->address, error) < 0)
        return -1;
    member->leader.reply = &team->reply;
    member->leader.replied = leader_replied;
    if (!team->transacts)
        return 0;

    struct address address;
    member->name = g_strdup_printf("%s-%zu", topic->name, index);
    if (scratch_find_coordinator(controller, COORDINATOR_OF_TRANSACTIONS, member->name, &address,
                                 error) < 0 ||
        channel_open(&member->coordinator, team->engine, &address, error) < 0)
        return -1;
    member->coordinator.reply = &team->reply;
    member->coordinator.replied = coordinator_replied;
    return take_step(member, STEP_INIT, error);
}

struct producer_team *producer_team_open(struct engine *engine, struct scratch_topic *topic,
                                         const struct workload *workload, const struct slice *batch,
                                         struct error *error)
{
    size_t count = workload->connections * topic->leader_count;
    struct producer_team *team = memory_new(struct producer_team);
    *team = (struct producer_team){
        .engine = engine,
        .topic = topic,
        .transacts = workload->kind == WORKLOAD_TRANSACTIONS,
        .batch = g_memdup2(batch->data, batch->length),
        .members = memory_zeroed(count, sizeof(struct member)),
    };
    struct channel controller;
    bool done = channel_open(&controller, engine, &topic->controller, error) == 0 &&
                learn_transaction_version(team, &controller, error) == 0;
    while (done && team->count < count)
        done = join(team, &controller, error) == 0;
    channel_close(&controller);
    if (done && producer_team_finish(team, error) == 0)
        return team;
    producer_team_close(team);
    return NULL;
}

void producer_team_close(struct producer_team *team)
{
    if (!team)
        return;
    for (size_t i = 0; i < team->count; i++) {
        channel_close(&team->members[i].leader);
        channel_close(&team->members[i].coordinator);
        g_free(team->members[i].name);
    }
    g_free(team->batch);
    free(team->members);
    free(team);
}

int producer_team_allow(struct producer_team *team, uint64_t rounds, struct error *error)
{
    team->allowed = rounds;
    for (size_t i = 0; i < team->count; i++)
        if (team->members[i].step == STEP_IDLE && begin_round(&team->members[i], error) < 0)
            return -1;
    return 0;
}

bool producer_team_is_busy(const struct producer_team *team)
{
    return team->busy > 0;
}

int producer_team_finish(struct producer_team *team, struct error *error)
{
    team->allowed = 0;
    while (producer_team_is_busy(team))
        if (engine_turn(team->engine, error) < 0)
            return -1;
    return 0;
}

/* The last markers are written after the commits were answered. */
static int await_stable(const struct member *member, struct channel *channel, struct error *error)
{
    struct engine *engine = channel->engine;
    const struct scratch_topic *topic = member->team->topic;
    int64_t due = topic->partitions[member->partition].end_offset;
    struct list_offsets_request_partition partition = {member->partition, -1, LATEST};
    struct list_offsets_request_topic wanted = {wire_string_from(topic->name), {&partition, 1}};
    struct list_offsets_request request = {-1, READ_COMMITTED, {&wanted, 1}, 0};
    for (uint64_t deadline_ns = engine->now_ns + engine->timeout_ns;;) {
        struct list_offsets_response reply = {};
        if (channel_call(channel, &request, &reply, error) < 0)
            return -1;
        if (ONLY_ERROR(reply.topics))
            return channel_refusal(channel, ONLY_ERROR(reply.topics), (struct wire_string){},
                                   error);
        int64_t stable = reply.topics.items->partitions.items->offset;
        if (stable == due)
            return 0;
        if (stable > due || engine->now_ns > deadline_ns)
            return error_set(error,
                             "partition %d is stable up to offset %" PRId64 ", but what it "
                             "acknowledged ends at %" PRId64,
                             member->partition, stable, due);
        if (engine_pause(engine, ENGINE_RETRY_MS, error) < 0)
            return -1;
    }
}

int producer_team_check(struct producer_team *team, struct error *error)
{
    for (size_t i = 0; i < team->count; i++) {
        struct channel *channel = &team->members[i].leader;
        channel->replied = NULL;
        if (channel_select(channel, &wire_list_offsets, FIRST_VERSION_WITH_ISOLATION, ANY_VERSION,
                           error) < 0 ||
            await_stable(&team->members[i], channel, error) < 0)
            return -1;
    }
    return 0;
}

struct tally producer_team_tally(const struct producer_team *team)
{
    return team->tally;
}
