/* Produce. The connection's worker checks each batch while it is in the cache, and the partition's
 * owner appends it from where it was read, or has it rewritten if the topic wants another codec.
 * The reply leaves when every partition has answered.
 */
#include "common/wire/produce.h"

#include "common/memory.h"
#include "dataplane/batch_check.h"
#include "dataplane/data_apis.h"
#include "dataplane/verification.h"
#include "storage/records.h"

enum {
    FIRST_SERVED_VERSION = 3,
    FIRST_VERSION_WITH_STORAGE_ERROR = 4,
    FIRST_VERSION_WITH_ZSTD = 7,
    FIRST_VERSION_WITH_ABORTABLE = 11,
    FIRST_VERSION_THAT_ADDS_PARTITIONS = 12,
    FIRST_VERSION_WITH_TOPIC_IDS = 13,
    ACKS_ALL = -1,
    /* Owners rewrite so much of a request themselves, counted uncompressed. Helpers do the rest. */
    OWNERS_REWRITE_BYTES = 64 * KIB,
};

struct produce {
    struct request *request;
    struct produce_response response;
    struct records_rules rules;
    struct batch_check check;
    int32_t next_topic, next_partition;
    int16_t acks;
    int unanswered;
    uint64_t bytes_to_rewrite;
    enum kafka_error refusal; /* of every partition */
    enum kafka_error first_error;
};

struct append {
    struct operation operation;
    uint8_t *batch;
    bool durable;
    struct log_appended appended;
    int64_t log_start_offset;

    struct produce *produce;
    struct produce_response_partition *answer;
    const struct topic_config *config;

    struct job rewriting;
    uint8_t *rewritten; /* by a helper, and on the heap until it has been written */
};

struct transactional_append {
    struct append append;
    struct verification verification;
    int version;
    int (*run_verified)(struct operation *operation);
};

static void count_answer(struct produce *produce)
{
    struct request *request = produce->request;
    if (--produce->unanswered > 0)
        return;
    if (produce->acks != 0)
        request_reply(request, &produce->response);
    else if (produce->first_error == ERR_NONE)
        request_end_silently(request);
    else /* closing is the only way to tell such a client */
        request_refuse(request, arena_printf(&request->arena, "a produce with acks=0 failed: %s",
                                             kafka_error_name(produce->first_error)));
}

static void fail(struct produce *produce, struct produce_response_partition *answer,
                 enum kafka_error error)
{
    if (error == ERR_KAFKA_STORAGE_ERROR &&
        produce->request->header.version < FIRST_VERSION_WITH_STORAGE_ERROR)
        error = ERR_NOT_LEADER_OR_FOLLOWER;
    answer->error_code = error;
    answer->base_offset = -1;
    if (produce->first_error == ERR_NONE)
        produce->first_error = error;
}

static int append_at_owner(struct operation *operation)
{
    struct append *append = container_of(operation, struct append, operation);
    append->log_start_offset = log_offsets(operation->partition->log)->start;
    return partition_append(operation, append->batch, append->durable, &append->appended);
}

static uint8_t *rewrite(const struct append *append, struct records_reader *reader)
{
    const struct topic_config *config = append->config;
    return records_recompress(reader, append->batch, config->codec,
                              config->codec_levels[config->codec], config->max_message_bytes);
}

/* A rewritten batch is written at once. So however many wait for a flush, and however much they
 * grew, they hold no memory but their requests'. NULL stands for one that grew too large. */
static int append_at_once(struct append *append, uint8_t *batch)
{
    struct log *log = append->operation.partition->log;
    append->log_start_offset = log_offsets(log)->start;
    int result =
        batch ? partition_append(&append->operation, batch, append->durable, &append->appended)
              : ERR_MESSAGE_TOO_LARGE;
    if (result == OPERATION_KEPT)
        log_write(log); /* which may answer the operation */
    return result;
}

static int rewrite_at_owner(struct operation *operation)
{
    struct append *append = container_of(operation, struct append, operation);
    struct records_reader *reader = operation->partition->worker->records_reader;
    int result = append_at_once(append, rewrite(append, reader));
    records_reader_rest(reader);
    return result;
}

static int append_rewritten(struct operation *operation)
{
    struct append *append = container_of(operation, struct append, operation);
    uint8_t *batch = g_steal_pointer(&append->rewritten);
    int result = append_at_once(append, batch);
    if (result == LOG_WAIT)
        append->rewritten = batch;
    else
        free(batch);
    return result;
}

static void run_rewriting(struct job *job)
{
    struct append *append = container_of(job, struct append, rewriting);
    struct records_reader *reader = records_reader_new();
    const uint8_t *batch = rewrite(append, reader);
    if (batch)
        append->rewritten = memcpy(memory_alloc(batch_size(batch)), batch, batch_size(batch));
    records_reader_free(reader);
}

static void end_rewriting(struct job *job)
{
    struct append *append = container_of(job, struct append, rewriting);
    append->operation.run = append_rewritten;
    partition_release(append->operation.partition);
}

/* Only a partition's next batch is rewritten, which keeps their order and bounds the memory. */
static int rewrite_on_helper(struct operation *operation)
{
    struct append *append = container_of(operation, struct append, operation);
    append->rewriting = (struct job){.run = run_rewriting, .done = end_rewriting};
    job_submit(&operation->partition->worker->lanes[LANE_CODECS].executor, &append->rewriting);
    return partition_hold(operation);
}

/* The coordinator's refusal, in a code that this version's clients act on in the right way. */
static enum kafka_error translate_refusal(enum kafka_error error, int version)
{
    switch (error) {
    case ERR_PRODUCER_FENCED:
        return ERR_INVALID_PRODUCER_EPOCH;
    case ERR_TRANSACTION_ABORTABLE:
        return version < FIRST_VERSION_WITH_ABORTABLE ? ERR_INVALID_TXN_STATE : error;
    case ERR_CONCURRENT_TRANSACTIONS:
        return version < FIRST_VERSION_THAT_ADDS_PARTITIONS ? ERR_NOT_ENOUGH_REPLICAS : error;
    case ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case ERR_COORDINATOR_NOT_AVAILABLE:
    case ERR_NOT_COORDINATOR:
        return ERR_NOT_ENOUGH_REPLICAS;
    default:
        return error;
    }
}

static int verify_at_owner(struct operation *operation)
{
    struct transactional_append *append =
        container_of(operation, struct transactional_append, append.operation);
    int result = verification_check(&append->verification);
    if (result == OPERATION_KEPT)
        return result;
    if (result != ERR_NONE)
        return translate_refusal(result, append->version);
    operation->run = append->run_verified;
    return operation->run(operation);
}

static void add_verification(struct append *append, const struct request *request,
                             const struct topic *topic, int32_t index)
{
    const struct produce_request *body = request->body;
    struct transactional_append *transactional =
        container_of(append, struct transactional_append, append);
    transactional->version = request->header.version;
    transactional->verification = (struct verification){
        .admission = {.transactional_id = body->transactional_id,
                      .topic = topic->key,
                      .partition = index,
                      .adds = request->header.version >= FIRST_VERSION_THAT_ADDS_PARTITIONS},
        .operation = &append->operation,
        .batch = append->batch};
    transactional->run_verified = append->operation.run;
    append->operation.run = verify_at_owner;
}

static const char *explain_append(const struct append *append)
{
    switch (append->operation.error) {
    case ERR_MESSAGE_TOO_LARGE:
        return "in the topic's compression.type, the batch is larger than max.message.bytes";
    case ERR_NOT_ENOUGH_REPLICAS:
        return append->operation.run == verify_at_owner
                   ? "the transaction coordinator cannot admit the batch yet"
                   : "the broker has no memory for another producer yet";
    default:
        return NULL;
    }
}

static void append_returned(struct operation *operation)
{
    struct append *append = container_of(operation, struct append, operation);
    struct produce_response_partition *answer = append->answer;
    free(append->rewritten);
    answer->log_start_offset = append->log_start_offset;
    if (operation->error != ERR_NONE) {
        fail(append->produce, answer, operation->error);
        answer->error_message = wire_string_from(explain_append(append));
    } else {
        answer->base_offset = append->appended.base_offset;
        if (append->config->log_append_time)
            answer->log_append_time_ms = append->appended.max_timestamp;
    }
    count_answer(append->produce);
}

static void explain(struct request *request, struct produce_response_partition *answer,
                    struct records_verdict verdict)
{
    answer->error_message = wire_string_from(verdict.reason);
    if (verdict.record_index < 0)
        return;
    struct produce_response_record_error *record =
        arena_array(&request->arena, struct produce_response_record_error, 1);
    *record = (struct produce_response_record_error){verdict.record_index, answer->error_message};
    answer->record_errors = (struct produce_response_record_error_array){record, 1};
}

/* Sends the batch to its owner, or says why not, unless its check has to wait. */
static enum kafka_error produce_partition(struct produce *produce, struct topic_match match,
                                          const struct produce_request_partition *asked,
                                          struct produce_response_partition *answer)
{
    struct request *request = produce->request;
    if (request->header.version < FIRST_SERVED_VERSION)
        return ERR_UNSUPPORTED_VERSION;
    if (produce->refusal != ERR_NONE)
        return produce->refusal;
    const struct placement *placement;
    enum kafka_error error = topic_match_partition(match, asked->index, &placement);
    if (error != ERR_NONE)
        return error;
    if (produce->acks < ACKS_ALL || produce->acks > 1)
        return ERR_INVALID_REQUIRED_ACKS;
    if (match.topic->internal) {
        answer->error_message = wire_string_from("only the broker may write to this topic");
        return ERR_INVALID_TOPIC_EXCEPTION;
    }

    /* The frame is ours to write in. */
    uint8_t *batch = (uint8_t *)asked->records.data;
    uint64_t inflate_bytes_left = produce->rules.inflate_bytes_left;
    struct records_verdict verdict;
    if (!batch_check(&produce->check, batch, asked->records.length, &produce->rules, &verdict))
        return ERR_NONE;
    if (verdict.error != ERR_NONE) {
        explain(request, answer, verdict);
        return verdict.error;
    }

    const struct topic_config *config = &match.topic->config;
    bool is_transactional = batch_is_transactional(batch);
    struct append *append = arena_alloc(
        &request->arena, is_transactional ? sizeof(struct transactional_append) : sizeof *append);
    append->operation.run = append_at_owner;
    if (config->recompress && (int)batch_codec(batch) != config->codec) {
        uint64_t inflated_bytes = inflate_bytes_left - produce->rules.inflate_bytes_left;
        produce->bytes_to_rewrite += greatest(inflated_bytes, (uint64_t)batch_size(batch));
        append->operation.run = produce->bytes_to_rewrite <= OWNERS_REWRITE_BYTES
                                    ? rewrite_at_owner
                                    : rewrite_on_helper;
    }
    append->operation.returned = append_returned;
    append->operation.leader_epoch = -1;
    append->operation.ordered = true;
    append->batch = batch;
    append->durable = produce->acks == ACKS_ALL && config->durable;
    append->log_start_offset = -1;
    append->produce = produce;
    append->answer = answer;
    append->config = config;
    append->rewritten = NULL;
    if (is_transactional)
        add_verification(append, request, match.topic, asked->index);
    produce->unanswered++;
    operation_submit(&append->operation, request->worker, placement);
    return ERR_NONE;
}

static void take_rules(struct records_rules *rules, const struct topic_config *config)
{
    rules->max_batch_bytes = config->max_message_bytes;
    rules->max_decompressed_bytes = config->max_decompressed_bytes;
    rules->needs_keys = config->compact;
    rules->log_append_time = config->log_append_time;
    rules->timestamp_before_max_ms = config->timestamp_before_max_ms;
    rules->timestamp_after_max_ms = config->timestamp_after_max_ms;
}

/* False when it has stopped at a check that waits. */
static bool produce_topic(struct produce *produce, const struct produce_request_topic *asked,
                          struct produce_response_topic *answer)
{
    struct request *request = produce->request;
    bool by_id = request->header.version >= FIRST_VERSION_WITH_TOPIC_IDS;
    struct topic_match match = catalog_match(request->catalog, by_id, asked->name, asked->topic_id);
    if (match.topic)
        take_rules(&produce->rules, &match.topic->config);

    int32_t count = asked->partitions.count;
    if (!produce->check.slow)
        *answer = (struct produce_response_topic){
            .name = request_keep_name(request, match, asked->name),
            .topic_id = asked->topic_id,
            .partitions = {arena_array(&request->arena, struct produce_response_partition, count),
                           count}};
    for (int32_t i = produce->next_partition; i < count; i++) {
        struct produce_response_partition *partition = &answer->partitions.items[i];
        *partition = produce_response_partition_defaults();
        partition->index = asked->partitions.items[i].index;
        enum kafka_error error =
            produce_partition(produce, match, &asked->partitions.items[i], partition);
        if (error != ERR_NONE)
            fail(produce, partition, error);
        if (produce->check.slow) {
            produce->next_partition = i;
            return false;
        }
    }
    produce->next_partition = 0;
    return true;
}

static void produce_topics(struct batch_check *check)
{
    struct produce *produce = container_of(check, struct produce, check);
    const struct produce_request *body = produce->request->body;
    for (int32_t i = produce->next_topic; i < body->topics.count; produce->next_topic = ++i)
        if (!produce_topic(produce, &body->topics.items[i], &produce->response.topics.items[i]))
            return;
    count_answer(produce);
}

/* A request's transactional batches are those of one producer, whose transactional id it names. */
static enum kafka_error check_transactional_batches(const struct produce_request *body)
{
    const uint8_t *first = NULL;
    for (int32_t i = 0; i < body->topics.count; i++) {
        struct produce_request_partition_array partitions = body->topics.items[i].partitions;
        for (int32_t j = 0; j < partitions.count; j++) {
            const uint8_t *batch = partitions.items[j].records.data;
            if (partitions.items[j].records.length < BATCH_HEADER_BYTES ||
                batch[BATCH_MAGIC] != BATCH_FORMAT || !batch_is_transactional(batch))
                continue;
            if (!body->transactional_id.data)
                return ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
            if (batch_producer_id(batch) < 0)
                continue;
            first = first ? first : batch;
            if (batch_producer_id(batch) != batch_producer_id(first) ||
                batch_producer_epoch(batch) != batch_producer_epoch(first))
                return ERR_INVALID_PRODUCER_ID_MAPPING;
        }
    }
    return ERR_NONE;
}

void produce_handle(struct request *request)
{
    const struct produce_request *body = request->body;
    if (request_refused_for_size(request, body->topics))
        return;

    int32_t count = body->topics.count;
    struct produce *produce = arena_array(&request->arena, struct produce, 1);
    *produce = (struct produce){
        .request = request,
        .response.topics = {arena_array(&request->arena, struct produce_response_topic, count),
                            count},
        .rules = {.allows_zstd = request->header.version >= FIRST_VERSION_WITH_ZSTD,
                  .now_ms = request->worker->loop.wall_ms,
                  .inflate_bytes_left = RECORDS_MAX_INFLATED_BYTES},
        .check = {.request = request, .resume = produce_topics},
        .acks = body->acks,
        .refusal = check_transactional_batches(body),
        .unanswered = 1, /* until every partition has been asked */
    };
    produce_topics(&produce->check);
}
