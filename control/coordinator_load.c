/* Loading a shard: its log is read at the owner and replayed here, a step at a time. Each step is a
 * message there and back, so other requests take their turns in between. */
#include "control/coordinator_private.h"

#include <inttypes.h>

#include "storage/records_scanner.h"

enum { STEP_BYTES = 64 * KIB, SCRATCH_BYTES = 4 * KIB, MOST_PAUSE_DOUBLINGS = 8 };

#define PAUSE_NS (50 * MILLISECOND_NS)

/* At the owner. */
static int read_step(struct operation *operation)
{
    struct shard *shard = container_of(operation, struct shard, load_step.operation);
    struct log *log = operation->partition->log;
    const struct log_offsets *offsets = log_offsets(log);
    shard->load_offset = greatest(shard->load_offset, offsets->start);
    shard->load_end = offsets->high_watermark;
    if (shard->load_offset >= shard->load_end)
        return ERR_NONE;
    struct log_read read;
    int result = log_read(log, shard->load_offset, STEP_BYTES, &read);
    if (result == ERR_NONE)
        shard->load_batches = read.records;
    return result;
}

static struct wire_string as_string(struct chunk chunk)
{
    return (struct wire_string){(const char *)chunk.data, (int32_t)chunk.length};
}

static int replay_record(struct shard *shard, const uint8_t *batch,
                         const struct scanned_record *record, struct error *error)
{
    const struct coordinator_owner *owner = shard->coordinator->owner;
    struct wire_string key = as_string(record->key), value = as_string(record->value);
    struct batch_producer producer = {.id = batch_producer_id(batch),
                                      .epoch = batch_producer_epoch(batch)};
    alignas(ARENA_ALIGNMENT) uint8_t scratch[SCRATCH_BYTES];
    struct arena arena;
    arena_init(&arena, scratch, sizeof scratch);
    int result = batch_is_transactional(batch) && owner->replay_pending
                     ? owner->replay_pending(shard->state, &producer, key, value, &arena, error)
                     : owner->replay(shard->state, key, value, &arena, error);
    arena_release(&arena);
    return result;
}

static int replay_batch(struct shard *shard, const uint8_t *batch, struct error *error)
{
    const struct coordinator *coordinator = shard->coordinator;
    if (batch_is_control(batch)) {
        struct marker marker;
        if (coordinator->owner->replay_marker && marker_read(batch, &marker))
            coordinator->owner->replay_marker(shard->state, &marker);
        return 0;
    }
    struct scanned_record record;
    int found;
    records_scanner_start(coordinator->scanner, batch);
    while ((found = records_scanner_next(coordinator->scanner, &record)) > 0)
        if (replay_record(shard, batch, &record, error) < 0)
            return -1;
    return found < 0 ? error_set(error, "its records are damaged") : 0;
}

static int replay_step(struct shard *shard, enum kafka_error read_error, struct error *error)
{
    struct slice rest = shard->load_batches;
    if (read_error != ERR_NONE)
        return error_set(error, "reading it gave %s", kafka_error_name(read_error));
    if (rest.length == 0 && shard->load_offset < shard->load_end)
        return error_set(error, "there is no batch");
    while (rest.length > 0) {
        const uint8_t *batch = rest.data;
        if (rest.length < BATCH_HEADER_BYTES || batch_size(batch) < BATCH_HEADER_BYTES ||
            batch_size(batch) > rest.length || !batch_crc_matches(batch) ||
            batch_next_offset(batch) <= shard->load_offset)
            return error_set(error, "the batch is damaged");
        if (replay_batch(shard, batch, error) < 0)
            return -1;
        shard->load_offset = batch_next_offset(batch);
        slice_advance(&rest, batch_size(batch));
    }
    return 0;
}

static void retry(struct timer *timer)
{
    shard_load(container_of(timer, struct shard, retry_timer));
}

/* What follows a load may write, and fail again at once, so each failure in a row waits longer. */
void shard_start_over(struct shard *shard)
{
    uint32_t earlier_failures = shard->failure_count++;
    shard_unload(shard, SHARD_FAILED);
    if (earlier_failures == 0) {
        shard_load(shard);
        return;
    }
    uint64_t pause_ns = PAUSE_NS << least(earlier_failures, (uint32_t)MOST_PAUSE_DOUBLINGS);
    shard->retry_timer.expired = retry;
    timer_start(&shard->coordinator->broker->timers, &shard->retry_timer,
                clock_now_ns() + pause_ns);
}

static void fail(struct shard *shard, const struct error *error)
{
    if (!shard->load_has_failed)
        log_error("cannot load %s-%d at offset %" PRId64 ": %s; its clients wait until it can be",
                  shard->coordinator->owner->topic, shard->index, shard->load_offset, error->text);
    shard->load_has_failed = true;
    shard_start_over(shard);
}

static void step_returned(struct shard_errand *errand, enum kafka_error read_error)
{
    struct shard *shard = errand->shard;
    struct error error;
    bool wanted = shard->phase == SHARD_LOADING;
    int result = wanted ? replay_step(shard, read_error, &error) : 0;
    slice_release(&shard->load_batches);
    if (result < 0) {
        fail(shard, &error);
    } else if (wanted && shard->load_offset < shard->load_end) {
        shard_send(shard, errand);
    } else if (wanted) {
        shard->phase = SHARD_SERVING;
        shard->load_has_failed = false;
        shard->coordinator->owner->loaded(shard->state);
    }
}

void shard_load(struct shard *shard)
{
    struct coordinator_owner *owner = shard->coordinator->owner;
    require(!shard->state && list_is_empty(&shard->appends));
    shard->phase = SHARD_LOADING;
    shard->state = owner->begin(owner, shard);
    shard->load_offset = 0;
    shard->load_step = (struct shard_errand){.operation.run = read_step, .returned = step_returned};
    shard_send(shard, &shard->load_step);
}
