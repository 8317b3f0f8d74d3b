/* A marker is first shown to the log, which knows the epochs of producers and coordinators. If it
 * passes, it takes effect and joins the shard's queue in one step, like any other write. */
#include "control/groups/markers.h"

#include "control/groups/pending.h"

static struct marker content_of(const struct group_marker *marker)
{
    return (struct marker){.producer_id = marker->producer_id,
                           .producer_epoch = marker->producer_epoch,
                           .coordinator_epoch = marker->coordinator_epoch,
                           .commit = marker->commits};
}

static enum kafka_error find_shard(const struct group_marker *marker, struct group_shard **shard)
{
    struct coordinator *coordinator = marker->groups->coordinator;
    if (marker->partition < 0 || marker->partition >= coordinator_shard_count(coordinator))
        return ERR_UNKNOWN_TOPIC_OR_PARTITION;
    void *state;
    enum kafka_error error = coordinator_at(coordinator, marker->partition, &state);
    *shard = state;
    return error;
}

static void flushed(struct shard_waiter *waiter, bool failed)
{
    struct group_marker *marker = container_of(waiter, struct group_marker, flush);
    marker->done(marker, failed ? ERR_NOT_COORDINATOR : ERR_NONE);
}

/* At the owner. */
static int run_check(struct operation *operation)
{
    const struct group_marker *marker =
        container_of(operation, struct group_marker, check.operation);
    struct marker content = content_of(marker);
    return log_check_marker(operation->partition->log, &content, marker->transaction_version);
}

static void checked(struct shard_errand *errand, enum kafka_error error)
{
    struct group_marker *marker = container_of(errand, struct group_marker, check);
    struct marker content = content_of(marker);
    struct group_shard *shard = NULL;
    if (error == ERR_NONE)
        error = find_shard(marker, &shard);
    else if (error != ERR_INVALID_PRODUCER_EPOCH && error != ERR_TRANSACTION_COORDINATOR_FENCED)
        error = ERR_COORDINATOR_NOT_AVAILABLE;
    /* The log has not seen what is still in the queue. */
    if (error == ERR_NONE && pending_is_newer_than(shard, &content))
        error = ERR_INVALID_PRODUCER_EPOCH;
    if (error != ERR_NONE) {
        marker->done(marker, error);
        return;
    }
    pending_end(shard, &content, NULL);
    marker->flush.flushed = flushed;
    shard_await(shard->shard, shard_write_marker(shard->shard, &content), &marker->flush);
}

void groups_write_marker(struct groups *groups, struct group_marker *marker)
{
    marker->groups = groups;
    struct group_shard *shard = NULL;
    enum kafka_error error = find_shard(marker, &shard);
    if (error != ERR_NONE) {
        marker->done(marker, error);
        return;
    }
    marker->check = (struct shard_errand){.operation.run = run_check, .returned = checked};
    shard_send(shard->shard, &marker->check);
}

int32_t groups_partition_of(const struct groups *groups, struct wire_string group_id)
{
    int32_t count = coordinator_shard_count(groups->coordinator);
    return coordinator_partition_of(group_id, count > 0 ? count : groups->owner.partition_count);
}
