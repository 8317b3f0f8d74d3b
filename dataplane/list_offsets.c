/* ListOffsets: each partition's owner looks up an end of the log, or a time in it. */
#include "common/wire/list_offsets.h"

#include "dataplane/data_apis.h"
#include "dataplane/partition.h"

/* The timestamps that ask for something other than a time. */
enum {
    LATEST = -1,
    EARLIEST = -2,
    MAX_TIMESTAMP = -3,
    EARLIEST_LOCAL = -4,
    LATEST_TIERED = -5,
    EARLIEST_PENDING_UPLOAD = -6,
};

struct listing {
    struct request *request;
    struct list_offsets_response response;
    int unanswered;
};

struct lookup {
    struct operation operation;
    int64_t timestamp;
    struct log_found found;
    struct listing *listing;
    struct list_offsets_response_partition *answer;
};

static bool version_knows(int version, int64_t timestamp)
{
    static const int first_versions[] = {[-MAX_TIMESTAMP] = 7,
                                         [-EARLIEST_LOCAL] = 8,
                                         [-LATEST_TIERED] = 9,
                                         [-EARLIEST_PENDING_UPLOAD] = 11};
    return timestamp >= 0 ||
           (timestamp >= EARLIEST_PENDING_UPLOAD && version >= first_versions[-timestamp]);
}

static int look_up_at_owner(struct operation *operation)
{
    struct lookup *lookup = container_of(operation, struct lookup, operation);
    struct log *log = operation->partition->log;
    const struct log_offsets *offsets = log_offsets(log);
    switch (lookup->timestamp) {
    case LATEST:
        lookup->found =
            (struct log_found){offsets->high_watermark, -1, operation->partition->leader_epoch};
        return ERR_NONE;
    case EARLIEST:
    case EARLIEST_LOCAL:
        lookup->found = (struct log_found){offsets->start, -1, log_epoch_at(log, offsets->start)};
        return ERR_NONE;
    case LATEST_TIERED:
    case EARLIEST_PENDING_UPLOAD:
        lookup->found = (struct log_found){-1, -1, -1};
        return ERR_NONE;
    case MAX_TIMESTAMP:
        return log_find_max_time(log, &lookup->found);
    default:
        return log_find_time(log, lookup->timestamp, &lookup->found);
    }
}

static void count_answer(struct listing *listing)
{
    if (--listing->unanswered == 0)
        request_reply(listing->request, &listing->response);
}

static void lookup_returned(struct operation *operation)
{
    struct lookup *lookup = container_of(operation, struct lookup, operation);
    struct list_offsets_response_partition *answer = lookup->answer;
    answer->error_code = operation->error;
    if (operation->error == ERR_NONE) {
        answer->offset = lookup->found.offset;
        answer->timestamp = lookup->found.timestamp;
        answer->leader_epoch = lookup->found.leader_epoch;
    }
    count_answer(lookup->listing);
}

static void list_partition(struct listing *listing, struct topic_match match,
                           const struct list_offsets_request_partition *asked,
                           struct list_offsets_response_partition *answer)
{
    struct request *request = listing->request;
    const struct placement *placement = NULL;
    if (!version_knows(request->header.version, asked->timestamp))
        answer->error_code = ERR_UNSUPPORTED_VERSION;
    else
        answer->error_code = topic_match_partition(match, asked->index, &placement);
    if (!placement)
        return;

    struct lookup *lookup = arena_array(&request->arena, struct lookup, 1);
    *lookup = (struct lookup){.operation = {.run = look_up_at_owner,
                                            .returned = lookup_returned,
                                            .leader_epoch = asked->current_leader_epoch},
                              .timestamp = asked->timestamp,
                              .listing = listing,
                              .answer = answer};
    listing->unanswered++;
    operation_submit(&lookup->operation, request->worker, placement);
}

static int by_index(const void *a, const void *b)
{
    int32_t first = ((const struct list_offsets_request_partition *)a)->index;
    int32_t second = ((const struct list_offsets_request_partition *)b)->index;
    return (first > second) - (first < second);
}

static void list_topic(struct listing *listing, const struct list_offsets_request_topic *asked,
                       struct list_offsets_response_topic *answer)
{
    struct request *request = listing->request;
    struct topic_match match =
        catalog_match(request->catalog, false, asked->name, (struct uuid){0});
    int32_t count = asked->partitions.count;
    answer->name = request_keep_name(request, match, asked->name);
    answer->partitions = (struct list_offsets_response_partition_array){
        arena_array(&request->arena, struct list_offsets_response_partition, count), count};

    /* A client could not tell apart two answers for one partition, so neither is given. */
    const struct list_offsets_request_partition *partitions = asked->partitions.items;
    size_t size = sizeof *partitions;
    struct list_offsets_request_partition *sorted =
        arena_copy(&request->arena, partitions, count * size);
    qsort(sorted, count, size, by_index);
    for (int32_t i = 0; i < count; i++) {
        struct list_offsets_response_partition *partition = &answer->partitions.items[i];
        *partition = list_offsets_response_partition_defaults();
        partition->index = partitions[i].index;
        const struct list_offsets_request_partition *same =
            bsearch(&partitions[i], sorted, count, size, by_index);
        if ((same > sorted && same[-1].index == same->index) ||
            (same + 1 < sorted + count && same[1].index == same->index))
            partition->error_code = ERR_INVALID_REQUEST;
        else
            list_partition(listing, match, &partitions[i], partition);
    }
}

void list_offsets_handle(struct request *request)
{
    const struct list_offsets_request *body = request->body;
    if (request_refused_for_size(request, body->topics))
        return;

    int32_t count = body->topics.count;
    struct listing *listing = arena_array(&request->arena, struct listing, 1);
    *listing = (struct listing){
        .request = request,
        .response.topics = {arena_array(&request->arena, struct list_offsets_response_topic, count),
                            count},
        .unanswered = 1, /* until every partition has been asked */
    };
    for (int32_t i = 0; i < count; i++)
        list_topic(listing, &body->topics.items[i], &listing->response.topics.items[i]);
    count_answer(listing);
}
