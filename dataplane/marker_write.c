/* Writing a marker for the control thread. */
#include "dataplane/transactions.h"

static int append_marker(struct operation *operation)
{
    struct marker_write *write = container_of(operation, struct marker_write, operation);
    enum kafka_error refusal =
        log_check_marker(operation->partition->log, &write->marker, write->transaction_version);
    if (refusal != ERR_NONE)
        return refusal;
    struct log_appended appended;
    return partition_append(operation, write->batch, true, &appended);
}

static void marker_returned(struct operation *operation)
{
    struct marker_write *write = container_of(operation, struct marker_write, operation);
    struct topic *topic = write->topic;
    write->written(write, operation->error);
    topic_release(topic);
}

void marker_write_submit(struct marker_write *write, struct dataplane *dataplane,
                         struct topic *topic, int32_t partition)
{
    marker_build(&write->marker, clock_wall_ms(), write->batch);
    if (topic->config.log_append_time) {
        store_be16(write->batch + BATCH_ATTRIBUTES,
                   batch_attributes(write->batch) | BATCH_LOG_APPEND_TIME);
        batch_update_crc(write->batch);
    }
    write->topic = topic_retain(topic);
    write->operation = (struct operation){
        .run = append_marker, .returned = marker_returned, .leader_epoch = -1, .ordered = true};
    operation_submit_from_control(&write->operation, dataplane, &topic->placements[partition]);
}
