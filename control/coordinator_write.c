/* Writing to a shard, and holding replies until the records are on disk.
 *
 * Records gather in the last append of the shard's queue, and each producer's get an append of
 * their own. The queue leaves as one flight at the end of the loop's turn, or when the flight
 * before it is on disk. So the log is always a prefix of what was written, and the slower the disk
 * is, the more each flush carries.
 */
#include "control/coordinator_private.h"

#include "common/memory.h"

enum { FULL_BATCH_BYTES = MIB, MOST_RECORD_BYTES = 512 * MIB, MOST_UNFLUSHED_BYTES = 64 * MIB };

/* A worker counts a reply only once it is sent, and a short request can ask for a long one. */
enum { LARGE_REPLY_BYTES = 64 * KIB, MOST_HELD_BYTES = 64 * MIB };

#define LAZY_NS (100 * MILLISECOND_NS)

static const struct batch_producer NO_PRODUCER = {.id = -1, .epoch = -1, .base_sequence = -1};

struct append {
    struct list link;
    uint64_t mark;
    uint8_t *batch; /* NULL while it is gathering */
    bool is_due;    /* else it has only lazy records, and nobody waits for them */
    struct list waiters;
    struct shard_errand errand;
};

/* Both are in the request's arena. */
struct held_reply {
    struct coordinator *coordinator;
    struct request *request;
    coordinator_refusal *refuse;
    size_t bytes;
    int hold_count;
    bool failed;
};

struct hold {
    struct shard_waiter waiter;
    struct held_reply *reply;
};

static struct append *first_append(const struct shard *shard)
{
    return list_first(&shard->appends, struct append, link);
}

static struct append *last_append(const struct shard *shard)
{
    return container_of(shard->appends.previous, struct append, link);
}

static size_t segment_bytes(const struct shard *shard)
{
    return shard->coordinator->topic->config.segment_bytes;
}

static size_t full_batch_bytes(const struct shard *shard)
{
    return least(segment_bytes(shard) / 2, (size_t)FULL_BATCH_BYTES);
}

size_t coordinator_atomic_bytes(const struct coordinator *coordinator)
{
    return least(coordinator->topic->config.segment_bytes / 2, (int32_t)SHARD_ATOMIC_BYTES);
}

bool coordinator_is_behind(const struct coordinator *coordinator)
{
    return coordinator->unflushed_bytes > MOST_UNFLUSHED_BYTES;
}

static void seal(struct shard *shard)
{
    if (shard->builder.record_count > 0)
        last_append(shard)->batch = batch_builder_finish(&shard->builder, &shard->producer);
}

void shard_begin_go(struct shard *shard)
{
    if (shard->builder.record_count > 0 && shard->builder.length >= full_batch_bytes(shard))
        seal(shard);
}

static void let_go(struct held_reply *reply)
{
    if (--reply->hold_count > 0)
        return;
    reply->coordinator->held_reply_bytes -= reply->bytes;
    if (reply->failed)
        reply->refuse(reply->request, ERR_NOT_COORDINATOR);
    else
        request_send_held_reply(reply->request);
}

static void end_hold(struct shard_waiter *waiter, bool failed)
{
    struct held_reply *reply = container_of(waiter, struct hold, waiter)->reply;
    reply->failed |= failed;
    let_go(reply);
}

static void end_append(struct shard *shard, bool failed)
{
    struct append *append = list_pop(&shard->appends, struct append, link);
    shard->coordinator->unflushed_bytes -= batch_size(append->batch);
    for (struct shard_waiter *waiter;
         (waiter = list_pop(&append->waiters, struct shard_waiter, link));)
        waiter->flushed(waiter, failed);
    free(append->batch);
    free(append);
}

/* At the owner. Nothing may follow a batch that the log has refused. */
static int run_append(struct operation *operation)
{
    struct append *append = container_of(operation, struct append, errand.operation);
    struct shard *shard = append->errand.shard;
    if (shard->was_refused)
        return ERR_KAFKA_STORAGE_ERROR;
    struct log_appended appended;
    int result = partition_append(operation, append->batch, true, &appended);
    if (result != OPERATION_KEPT && result != LOG_WAIT)
        shard->was_refused = true;
    return result;
}

static void append_returned(struct shard_errand *errand, enum kafka_error error);

static void send_next(struct shard *shard)
{
    struct append *first = first_append(shard);
    if (!first || shard->flying_count > 0 || (first == last_append(shard) && !first->is_due))
        return;
    seal(shard);
    shard->was_refused = false;
    list_for_each(link, &shard->appends) {
        struct append *append = container_of(link, struct append, link);
        append->errand = (struct shard_errand){.operation = {.run = run_append, .ordered = true},
                                               .returned = append_returned};
        shard->flying_count++;
        shard_send(shard, &append->errand);
    }
}

/* Memory is ahead of the disk now, so it is rebuilt from the disk. */
static void fail(struct shard *shard, enum kafka_error error)
{
    log_limited(&shard->coordinator->lines, "cannot append to %s-%d: %s; loading it again",
                shard->coordinator->owner->topic, shard->index, kafka_error_name(error));
    shard->is_failing = true;
    while (first_append(shard)) {
        seal(shard);
        end_append(shard, true);
    }
    shard->is_failing = false;
    if (shard->phase == SHARD_SERVING)
        shard_start_over(shard);
}

static void append_returned(struct shard_errand *errand, enum kafka_error error)
{
    struct shard *shard = errand->shard;
    if (--shard->flying_count > 0)
        return;
    for (struct append *append; (append = first_append(shard)) && append->errand.shard;) {
        error = append->errand.operation.error;
        if (error != ERR_NONE) {
            fail(shard, error);
            return;
        }
        end_append(shard, false);
    }
    shard->failure_count = 0;
    send_next(shard);
}

static void end_turn(struct timer *timer)
{
    struct shard *shard = container_of(timer, struct shard, append_timer);
    shard_begin_go(shard);
    send_next(shard);
}

static void make_due(struct shard *shard, struct append *append)
{
    append->is_due = true;
    if (!timer_is_running(&shard->append_timer)) {
        shard->append_timer.expired = end_turn;
        timer_start(&shard->coordinator->broker->timers, &shard->append_timer, AT_END_OF_TURN);
    }
}

void shard_hurry(struct shard *shard)
{
    if (first_append(shard))
        make_due(shard, last_append(shard));
}

static void end_laziness(struct timer *timer)
{
    shard_hurry(container_of(timer, struct shard, lazy_timer));
}

/* The bytes of an output in one piece. If that takes a copy, it is `*copy`, for free. */
static const uint8_t *flatten(struct output *output, uint8_t **copy)
{
    int count;
    const struct slice *slices = output_slices(output, &count);
    if (count == 1)
        return slices->data;
    *copy = memory_alloc(output_length(output));
    return output_copy(output, *copy);
}

static struct append *add_append(struct shard *shard)
{
    struct append *append = memory_new(struct append);
    append->mark = ++shard->last_mark;
    list_init(&append->waiters);
    list_append(&shard->appends, &append->link);
    return append;
}

static void gather(struct shard *shard, const struct batch_producer *producer,
                   const struct batch_record *record)
{
    struct coordinator *coordinator = shard->coordinator;
    if (producer->id != shard->producer.id || producer->epoch != shard->producer.epoch ||
        batch_builder_size_with(&shard->builder, record) >
            full_batch_bytes(shard) + coordinator_atomic_bytes(coordinator))
        seal(shard);
    if (shard->builder.record_count == 0)
        add_append(shard);
    shard->producer = *producer;
    uint32_t length_before = shard->builder.length;
    batch_builder_add(&shard->builder, record);
    coordinator->unflushed_bytes += shard->builder.length - length_before;
}

static uint64_t add_record(struct shard *shard, const struct batch_producer *producer,
                           const struct wire_record *record, const void *key, const void *value)
{
    enum { MOST_FRAMING_BYTES = BATCH_HEADER_BYTES + 32 };
    require(shard->phase == SHARD_SERVING);
    struct output *encoded = &shard->coordinator->encoded;
    wire_encode_key(encoded, record, key);
    uint64_t key_length = output_length(encoded);
    if (value)
        wire_encode_value(encoded, record, value);
    uint64_t length = output_length(encoded);
    if (value &&
        length + MOST_FRAMING_BYTES > least(segment_bytes(shard), (size_t)MOST_RECORD_BYTES)) {
        output_release(encoded);
        return 0;
    }

    uint8_t *copy = NULL;
    const uint8_t *bytes = flatten(encoded, &copy);
    gather(shard, producer,
           &(struct batch_record){.timestamp = clock_wall_ms(),
                                  .key = bytes,
                                  .key_length = key_length,
                                  .value = value ? bytes + key_length : NULL,
                                  .value_length = length - key_length});
    free(copy);
    output_consume(encoded, length);
    return shard->last_mark;
}

uint64_t shard_write(struct shard *shard, const struct wire_record *record, const void *key,
                     const void *value)
{
    uint64_t mark = add_record(shard, &NO_PRODUCER, record, key, value);
    shard_hurry(shard);
    return mark;
}

uint64_t shard_write_lazily(struct shard *shard, const struct wire_record *record, const void *key,
                            const void *value)
{
    if (!timer_is_running(&shard->lazy_timer)) {
        shard->lazy_timer.expired = end_laziness;
        timer_start(&shard->coordinator->broker->timers, &shard->lazy_timer,
                    clock_now_ns() + LAZY_NS);
    }
    return add_record(shard, &NO_PRODUCER, record, key, value);
}

uint64_t shard_write_pending(struct shard *shard, const struct batch_producer *producer,
                             const struct wire_record *record, const void *key, const void *value)
{
    struct batch_producer trusted = {producer->id, producer->epoch, .base_sequence = -1,
                                     .attributes = BATCH_TRANSACTIONAL};
    uint64_t mark = add_record(shard, &trusted, record, key, value);
    shard_hurry(shard);
    return mark;
}

uint64_t shard_write_marker(struct shard *shard, const struct marker *marker)
{
    require(shard->phase == SHARD_SERVING);
    seal(shard);
    struct append *append = add_append(shard);
    append->batch = memory_alloc(MARKER_BYTES);
    marker_build(marker, clock_wall_ms(), append->batch);
    shard->coordinator->unflushed_bytes += MARKER_BYTES;
    make_due(shard, append);
    return append->mark;
}

/* The last append up to `mark` that is not on disk yet, or NULL. */
static struct append *awaited_append(const struct shard *shard, uint64_t mark)
{
    for (struct list *link = shard->appends.previous; link != &shard->appends;
         link = link->previous) {
        struct append *append = container_of(link, struct append, link);
        if (append->mark <= mark)
            return append;
    }
    return NULL;
}

bool shard_is_flushed(const struct shard *shard, uint64_t mark)
{
    const struct append *first = first_append(shard);
    return !shard->is_failing && (!first || first->mark > mark);
}

void shard_await(struct shard *shard, uint64_t mark, struct shard_waiter *waiter)
{
    struct append *append = awaited_append(shard, mark);
    if (!append) {
        waiter->flushed(waiter, shard->is_failing);
        return;
    }
    list_append(&append->waiters, &waiter->link);
    make_due(shard, append);
}

/* Sends the response once each of these shards is on disk up to `mark`. */
static void reply_after(struct coordinator *coordinator, struct shard *shards, int32_t count,
                        uint64_t mark, struct request *request, const void *response,
                        coordinator_refusal *refuse)
{
    request_hold_reply(request, response);
    size_t bytes = request->arena.heap_bytes + output_memory_bytes(&request->encoded);
    bool has_room = bytes < LARGE_REPLY_BYTES || coordinator->held_reply_bytes < MOST_HELD_BYTES;
    struct held_reply *reply = arena_array(&request->arena, struct held_reply, 1);
    *reply = (struct held_reply){coordinator, request, refuse, bytes, .hold_count = 1};
    for (int32_t i = 0; i < count; i++) {
        if (shard_is_flushed(&shards[i], mark))
            continue;
        if (!has_room) {
            refuse(request, ERR_COORDINATOR_NOT_AVAILABLE);
            return;
        }
        struct hold *hold = arena_array(&request->arena, struct hold, 1);
        *hold = (struct hold){{.flushed = end_hold}, reply};
        reply->hold_count++;
        shard_await(&shards[i], mark, &hold->waiter);
    }
    coordinator->held_reply_bytes += bytes;
    let_go(reply);
}

void shard_reply(struct shard *shard, uint64_t mark, struct request *request, const void *response,
                 coordinator_refusal *refuse)
{
    reply_after(shard->coordinator, shard, 1, mark, request, response, refuse);
}

void coordinator_reply(struct coordinator *coordinator, struct request *request,
                       const void *response, coordinator_refusal *refuse)
{
    reply_after(coordinator, coordinator->shards, coordinator->shard_count, UINT64_MAX, request,
                response, refuse);
}
