#include "control/transactions/delivery.h"

#include "control/groups/groups.h"
#include "control/transactions/registry.h"

static void finish(struct delivery *delivery, enum kafka_error error)
{
    struct transactions *transactions = delivery->transactions;
    transactions->markers_out--;
    delivery->done(delivery, error);
    transactions_end_errand(transactions);
}

/* An owner gives a partition up before it goes or moves; the catalog will tell which. */
static void written(struct marker_write *write, enum kafka_error error)
{
    finish(container_of(write, struct delivery, write),
           error == ERR_UNKNOWN_TOPIC_OR_PARTITION ? ERR_NOT_LEADER_OR_FOLLOWER : error);
}

static void written_by_groups(struct group_marker *marker, enum kafka_error error)
{
    bool is_away = error == ERR_COORDINATOR_LOAD_IN_PROGRESS ||
                   error == ERR_COORDINATOR_NOT_AVAILABLE || error == ERR_NOT_COORDINATOR;
    finish(container_of(marker, struct delivery, group_marker),
           is_away ? ERR_NOT_LEADER_OR_FOLLOWER : error);
}

void delivery_start(struct delivery *delivery, struct transactions *transactions,
                    const struct marker *marker, int8_t transaction_version,
                    struct wire_string topic_name, int32_t partition)
{
    struct broker *broker = transactions->broker;
    struct topic *topic = catalog_by_name(topics_catalog(broker->topics), topic_name);
    if (!topic || partition < 0 || partition >= topic->partition_count) {
        delivery->done(delivery, ERR_UNKNOWN_TOPIC_OR_PARTITION);
        return;
    }
    delivery->transactions = transactions;
    transactions->markers_out++;
    transactions->errands++;
    if (g_str_equal(topic->name, broker->groups->owner.topic)) {
        delivery->group_marker =
            (struct group_marker){.partition = partition,
                                  .producer_id = marker->producer_id,
                                  .producer_epoch = marker->producer_epoch,
                                  .coordinator_epoch = marker->coordinator_epoch,
                                  .commits = marker->commit,
                                  .transaction_version = transaction_version,
                                  .done = written_by_groups};
        groups_write_marker(broker->groups, &delivery->group_marker);
    } else {
        delivery->write = (struct marker_write){
            .marker = *marker, .transaction_version = transaction_version, .written = written};
        marker_write_submit(&delivery->write, broker->dataplane, topic, partition);
    }
}
