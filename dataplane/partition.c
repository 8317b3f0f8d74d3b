#include "dataplane/partition.h"

#include "common/memory.h"
#include "storage/batch.h"

/* So much is written at once, while it is still in the cache, and not at the end of the turn. */
enum { WRITE_AT_ONCE_BYTES = 256 * KIB };

#define pop_operation(list) list_pop(list, struct operation, link)
#define first_operation(list) list_first(list, struct operation, link)

static void arrive_back(struct message *message)
{
    struct operation *operation = container_of(message, struct operation, message);
    operation->returned(operation);
}

static void send_back(struct operation *operation, enum kafka_error error)
{
    operation->error = error;
    operation->message.deliver = arrive_back;
    worker_send(operation->partition->worker, operation->requester, &operation->message);
}

/* False when it has to wait for the log. */
static bool attempt(struct operation *operation)
{
    struct partition *partition = operation->partition;
    int result;
    if (!partition->serving)
        result = ERR_UNKNOWN_TOPIC_OR_PARTITION;
    else if (operation->leader_epoch != -1 && operation->leader_epoch < partition->leader_epoch)
        result = ERR_FENCED_LEADER_EPOCH;
    else if (operation->leader_epoch > partition->leader_epoch)
        result = ERR_UNKNOWN_LEADER_EPOCH;
    else if (log_is_offline(partition->log))
        result = ERR_KAFKA_STORAGE_ERROR;
    else
        result = operation->run(operation);

    if (result != LOG_WAIT && result != OPERATION_KEPT)
        send_back(operation, result);
    return result != LOG_WAIT;
}

static bool is_paused(const struct partition *partition)
{
    return partition->held || !list_is_empty(&partition->paused);
}

static void admit(struct operation *operation)
{
    struct partition *partition = operation->partition;
    operation->watching = false;
    if (!operation->ordered) {
        if (!attempt(operation))
            list_append(&partition->retrying, &operation->link);
    } else if (is_paused(partition) || !attempt(operation)) {
        list_append(&partition->paused, &operation->link);
    }
}

static void arrive(struct message *message)
{
    admit(container_of(message, struct operation, message));
}

void operation_submit(struct operation *operation, struct worker *from,
                      const struct placement *placement)
{
    operation->partition = placement->partition;
    operation->requester = from->index;
    operation->message.deliver = arrive;
    worker_send(from, placement->owner, &operation->message);
}

void operation_submit_from_control(struct operation *operation, struct dataplane *dataplane,
                                   const struct placement *placement)
{
    operation->partition = placement->partition;
    operation->requester = dataplane_control_index(dataplane);
    operation->message.deliver = arrive;
    mailbox_send(dataplane_mailbox(dataplane), placement->owner, &operation->message);
}

static void admit_again(struct list *operations)
{
    struct list taken;
    list_init(&taken);
    list_splice(&taken, operations);
    for (struct operation *operation; (operation = pop_operation(&taken));)
        admit(operation);
}

/* It looks no further than the first that has to wait again. */
static void resume_paused(struct partition *partition)
{
    struct list taken;
    list_init(&taken);
    list_splice(&taken, &partition->paused);
    for (struct operation *operation; !is_paused(partition) && (operation = pop_operation(&taken));)
        admit(operation);
    list_splice(&partition->paused, &taken);
}

int partition_hold(struct operation *operation)
{
    require(operation->ordered);
    operation->partition->held = true;
    return LOG_WAIT;
}

void partition_release(struct partition *partition)
{
    partition->held = false;
    resume_paused(partition);
}

static void fail_all(struct list *operations, enum kafka_error error)
{
    for (struct operation *operation; (operation = pop_operation(operations));)
        send_back(operation, error);
}

static void answer_appends(struct partition *partition, const struct log_offsets *offsets)
{
    struct operation *operation;
    while ((operation = first_operation(&partition->unwritten)) &&
           operation->until_offset <= offsets->written) {
        list_shift(&partition->unwritten);
        if (operation->durable)
            list_append(&partition->unflushed, &operation->link);
        else
            send_back(operation, ERR_NONE);
    }
    while ((operation = first_operation(&partition->unflushed)) &&
           operation->until_offset <= offsets->durable) {
        list_shift(&partition->unflushed);
        send_back(operation, ERR_NONE);
    }
}

/* Everything that waits gets `error`, or the one that running it again gives. */
static void turn_all_away(struct partition *partition, enum kafka_error error)
{
    fail_all(&partition->unflushed, error);
    fail_all(&partition->unwritten, error);
    admit_again(&partition->watchers);
    resume_paused(partition);
    admit_again(&partition->retrying);
}

static void log_changed(void *context)
{
    struct partition *partition = context;
    if (log_is_offline(partition->log)) {
        partition->offline = true;
        turn_all_away(partition, ERR_KAFKA_STORAGE_ERROR);
        return;
    }
    /* Consumers first: their delay is the one that shows from end to end. */
    const struct log_offsets *offsets = log_offsets(partition->log);
    if (offsets->readable_bytes != partition->watched_bytes) {
        partition->watched_bytes = offsets->readable_bytes;
        admit_again(&partition->watchers);
    }
    answer_appends(partition, offsets);
    resume_paused(partition);
    admit_again(&partition->retrying);
    upkeep_plan(partition);
}

static void write_queued(struct task *task)
{
    struct partition *partition = container_of(task, struct partition, write_task);
    partition->queued_bytes = 0;
    log_write(partition->log);
    /* A duplicate may have been on disk all along, and then nothing has changed. */
    if (!list_is_empty(&partition->unwritten))
        log_changed(partition);
}

int partition_append(struct operation *operation, uint8_t *batch, bool durable,
                     struct log_appended *appended)
{
    struct partition *partition = operation->partition;
    struct loop *loop = &partition->worker->loop;
    /* The coordinators write little, and their clients' sessions depend on it. */
    if (log_pushes_back(partition->log) &&
        operation->requester != dataplane_control_index(partition->worker->dataplane))
        return LOG_WAIT;
    durable |= upkeep_must_flush(partition, batch_record_count(batch));
    int result = log_append(partition->log, batch, durable, loop->wall_ms, appended);
    if (result != ERR_NONE)
        return result;

    atomic_store_explicit(&partition->appended_offset, log_offsets(partition->log)->next,
                          memory_order_relaxed);
    if (durable && !appended->duplicate)
        partition->upkeep.flush_asked_offset = appended->next_offset;
    operation->until_offset = appended->next_offset;
    operation->durable = durable;
    list_append(&partition->unwritten, &operation->link);
    partition->queued_bytes += batch_size(batch);
    if (partition->queued_bytes >= WRITE_AT_ONCE_BYTES)
        loop_run_next(loop, &partition->write_task);
    else
        loop_defer(loop, PHASE_WRITE, &partition->write_task);
    return OPERATION_KEPT;
}

int partition_watch(struct operation *operation)
{
    operation->watching = true;
    list_append(&operation->partition->watchers, &operation->link);
    return OPERATION_KEPT;
}

void partition_stop_watching(struct operation *operation)
{
    if (!operation->watching)
        return;
    list_remove(&operation->link);
    admit(operation);
}

struct partition *partition_new(struct log *log)
{
    struct partition *partition = memory_isolated(sizeof *partition);
    partition->references = 1;
    partition->log = log;
    list_init(&partition->paused);
    list_init(&partition->retrying);
    list_init(&partition->unwritten);
    list_init(&partition->unflushed);
    list_init(&partition->watchers);
    upkeep_links_init(&partition->upkeep);
    task_init(&partition->write_task, write_queued);
    return partition;
}

void partition_free(struct partition *partition)
{
    if (!partition)
        return;
    require(!partition->log);
    epochs_release(&partition->first_epochs);
    if (partition->verifications)
        g_hash_table_unref(partition->verifications);
    free(partition);
}

struct log_config partition_log_config(const struct topic *topic, const struct settings *settings)
{
    const struct topic_config *given = &topic->config;
    struct log_config config = {
        .segment_bytes = given->segment_bytes,
        .segment_ms = given->segment_ms,
        .segment_jitter_ms = given->segment_jitter_ms,
        .index_interval_bytes = given->index_interval_bytes,
        .max_index_bytes = given->segment_index_bytes,
        .preallocate = given->preallocate,
        .urgent = topic->internal, /* or groups could not even read */
        .producer_expiry_ms = settings->producer_expiry_ms,
        .file_delete_delay_ms = given->file_delete_delay_ms,
        .retention = {.enabled = given->expire,
                      .ms = given->retention_ms,
                      .bytes = given->retention_bytes},
        .compaction = {.enabled = given->compact,
                       .tombstone_ms = given->delete_retention_ms,
                       .min_lag_ms = given->min_compaction_lag_ms,
                       .max_lag_ms = given->max_compaction_lag_ms,
                       .min_dirty_ratio = given->min_cleanable_ratio},
    };
    static_assert(sizeof config.compaction.codec_levels == sizeof given->codec_levels, "codecs");
    memcpy(config.compaction.codec_levels, given->codec_levels, sizeof given->codec_levels);
    return config;
}

static void visit_own(struct worker_call *call,
                      void (*visit)(struct worker_call *call, const struct topic *topic,
                                    const struct placement *placement))
{
    const GPtrArray *topics = call->argument;
    for (guint i = 0; i < topics->len; i++) {
        const struct topic *topic = topics->pdata[i];
        for (int32_t j = 0; j < topic->partition_count; j++)
            if (topic->placements[j].owner == call->worker->index)
                visit(call, topic, &topic->placements[j]);
    }
}

static void attach(struct worker_call *call, const struct topic *topic,
                   const struct placement *placement)
{
    struct partition *partition = placement->partition;
    struct log_config config = partition_log_config(topic, call->worker->settings);
    log_reconfigure(partition->log, &config);
    partition->worker = call->worker;
    upkeep_add(partition, &topic->config);
    if (partition->serving)
        return;
    partition->leader_epoch = placement->leader_epoch;
    partition->serving = true;
    call->worker->partition_count++;
    log_attach(partition->log, call->worker->log_host, partition->leader_epoch, log_changed,
               partition);
    partition->watched_bytes = log_offsets(partition->log)->readable_bytes;
    partition->appended_offset = log_offsets(partition->log)->next;
    if (!log_is_offline(partition->log))
        partition->first_epochs = epochs_copy(log_epochs(partition->log));
}

void partitions_attach(struct worker_call *call)
{
    visit_own(call, attach);
    worker_call_end(call);
}

static void log_detached(void *context)
{
    struct partition *partition = context;
    worker_call_end(partition->detaching);
}

static void detach(struct worker_call *call, const struct topic *topic,
                   const struct placement *placement)
{
    (void)topic;
    struct partition *partition = placement->partition;
    partition->serving = false;
    task_cancel(&partition->write_task);
    write_queued(&partition->write_task);
    turn_all_away(partition, ERR_NOT_LEADER_OR_FOLLOWER);
    upkeep_remove(partition);
    call->worker->partition_count--;

    partition->detaching = worker_call_extend(call);
    log_detach(partition->log, log_detached);
}

void partitions_detach(struct worker_call *call)
{
    visit_own(call, detach);
    worker_call_end(call);
}
