/* DescribeProducers: each partition's owner lists the producers that its log remembers. */
#include "common/wire/describe_producers.h"

#include "common/memory.h"
#include "dataplane/fan_out.h"
#include "storage/log_transactions.h"

/* In one reply, which is then under 8 MiB. */
enum { MOST_PRODUCERS = 200 * 1000 };

struct description {
    struct describe_producers_response response;
    atomic_int room; /* for producers; the owners share it */
};

static void add_producer(const struct log_producer *producer, void *context)
{
    struct describe_producers_response_producer_array *producers = context;
    producers->items[producers->count++] = (struct describe_producers_response_producer){
        .producer_id = producer->id,
        .producer_epoch = producer->epoch,
        .last_sequence = producer->last_sequence,
        .last_timestamp = producer->last_timestamp,
        .coordinator_epoch = producer->coordinator_epoch,
        .current_txn_start_offset = producer->transaction_offset};
}

static int take_room(atomic_int *room, int wanted)
{
    int left = atomic_load(room);
    while (!atomic_compare_exchange_weak(room, &left, left - least(left, wanted)))
        continue;
    return least(left, wanted);
}

static int list_producers(struct partition *partition, void *room, void *result)
{
    struct describe_producers_response_partition *answer = result;
    int wanted = (int)log_producer_count(partition->log), count = take_room(room, wanted);
    /* The request's arena is not for several owners at once. */
    answer->active_producers.items =
        memory_resize(NULL, count, sizeof *answer->active_producers.items);
    log_list_producers(partition->log, count, add_producer, &answer->active_producers);
    if (count < wanted)
        answer->error_message = wire_string_from(
            "the reply has no room for all producers; those with an open transaction come first");
    return ERR_NONE;
}

static void free_lists(struct request *request)
{
    const struct description *description = request->handler_state;
    struct describe_producers_response_topic_array topics = description->response.topics;
    for (int32_t i = 0; i < topics.count; i++)
        for (int32_t j = 0; j < topics.items[i].partitions.count; j++)
            free(topics.items[i].partitions.items[j].active_producers.items);
}

static struct describe_producers_response_topic
ask_topic(struct fan_out *fan_out, const struct describe_producers_request_topic *asked)
{
    struct request *request = fan_out->request;
    struct description *description = request->handler_state;
    struct topic_match match = {catalog_by_name(request->catalog, asked->name), false};
    int32_t count = asked->partitions.count;
    struct describe_producers_response_partition *answers =
        arena_array(&request->arena, struct describe_producers_response_partition, count);
    for (int32_t i = 0; i < count; i++) {
        struct describe_producers_response_partition *answer = &answers[i];
        *answer = describe_producers_response_partition_defaults();
        answer->index = asked->partitions.items[i];
        fan_out_ask(
            fan_out, match, answer->index,
            (struct question){list_producers, &description->room, answer, &answer->error_code, -1});
    }
    return (struct describe_producers_response_topic){
        request_keep_name(request, match, asked->name), {answers, count}};
}

void describe_producers_handle(struct request *request)
{
    const struct describe_producers_request *body = request->body;
    if (request_refused_for_size(request, body->topics))
        return;
    int32_t count = body->topics.count;
    struct description *description = arena_array(&request->arena, struct description, 1);
    *description = (struct description){
        .response.topics = {arena_array(&request->arena, struct describe_producers_response_topic,
                                        count),
                            count},
        .room = MOST_PRODUCERS};
    request->handler_state = description;
    request->clean_up = free_lists;
    struct fan_out *fan_out = fan_out_new(request, &description->response);
    for (int32_t i = 0; i < count; i++)
        description->response.topics.items[i] = ask_topic(fan_out, &body->topics.items[i]);
    fan_out_release(fan_out);
}
