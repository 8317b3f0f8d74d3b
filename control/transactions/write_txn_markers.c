/* WriteTxnMarkers, by which an operator aborts a transaction that no coordinator knows of. */
#include "common/wire/write_txn_markers.h"

#include "control/apis.h"
#include "control/transactions/delivery.h"
#include "control/transactions/registry.h"

struct writing {
    struct request *request;
    struct write_txn_markers_response response;
    int unanswered;
};

static void release(struct writing *writing)
{
    if (--writing->unanswered == 0)
        request_reply(writing->request, &writing->response);
}

static void delivered(struct delivery *delivery, enum kafka_error error)
{
    struct write_txn_markers_response_partition *answer = delivery->subject;
    answer->error_code = error;
    release(delivery->sender);
}

static struct write_txn_markers_response_topic
write_topic(struct writing *writing, const struct write_txn_markers_request_marker *asked,
            const struct write_txn_markers_request_topic *topic)
{
    struct arena *arena = &writing->request->arena;
    struct marker marker = {.producer_id = asked->producer_id,
                            .producer_epoch = asked->producer_epoch,
                            .coordinator_epoch = asked->coordinator_epoch,
                            .commit = asked->committed};
    int32_t count = topic->partitions.count;
    struct write_txn_markers_response_partition *answers =
        arena_array(arena, struct write_txn_markers_response_partition, count);
    for (int32_t i = 0; i < count; i++) {
        answers[i].index = topic->partitions.items[i];
        struct delivery *delivery = arena_array(arena, struct delivery, 1);
        *delivery = (struct delivery){.done = delivered, .sender = writing, .subject = &answers[i]};
        writing->unanswered++;
        delivery_start(delivery, broker_of(writing->request)->transactions, &marker,
                       asked->transaction_version, topic->name, answers[i].index);
    }
    return (struct write_txn_markers_response_topic){topic->name, {answers, count}};
}

static struct write_txn_markers_response_marker
write_marker(struct writing *writing, const struct write_txn_markers_request_marker *asked)
{
    int32_t count = asked->topics.count;
    struct write_txn_markers_response_topic *topics =
        arena_array(&writing->request->arena, struct write_txn_markers_response_topic, count);
    for (int32_t i = 0; i < count; i++)
        topics[i] = write_topic(writing, asked, &asked->topics.items[i]);
    return (struct write_txn_markers_response_marker){asked->producer_id, {topics, count}};
}

static int count_partitions(const struct write_txn_markers_request *body)
{
    int count = 0;
    for (int32_t i = 0; i < body->markers.count; i++)
        for (int32_t j = 0; j < body->markers.items[i].topics.count; j++)
            count += body->markers.items[i].topics.items[j].partitions.count;
    return count;
}

void write_txn_markers_handle(struct request *request)
{
    const struct write_txn_markers_request *body = request->body;
    if (broker_of(request)->transactions->markers_out + count_partitions(body) > MOST_PARTITIONS) {
        request_refuse(request, "too many markers would be on their way");
        return;
    }
    int32_t count = body->markers.count;
    struct writing *writing = arena_array(&request->arena, struct writing, 1);
    *writing = (struct writing){
        .request = request,
        .response.markers = {arena_array(&request->arena, struct write_txn_markers_response_marker,
                                         count),
                             count},
        .unanswered = 1};
    for (int32_t i = 0; i < count; i++)
        writing->response.markers.items[i] = write_marker(writing, &body->markers.items[i]);
    release(writing);
}
