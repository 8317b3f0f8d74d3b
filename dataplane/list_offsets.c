/* ListOffsets: each partition's owner looks up an end of the log, or a time in it. */
#include "common/wire/list_offsets.h"

#include "dataplane/fan_out.h"

/* The timestamps that ask for something other than a time. */
enum {
    LATEST = -1,
    EARLIEST = -2,
    MAX_TIMESTAMP = -3,
    EARLIEST_LOCAL = -4,
    LATEST_TIERED = -5,
    EARLIEST_PENDING_UPLOAD = -6,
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

static int find(struct partition *partition, int64_t timestamp, struct log_found *found)
{
    struct log *log = partition->log;
    const struct log_offsets *offsets = log_offsets(log);
    switch (timestamp) {
    case LATEST:
        *found = (struct log_found){offsets->high_watermark, -1, partition->leader_epoch};
        return ERR_NONE;
    case EARLIEST:
    case EARLIEST_LOCAL:
        *found = (struct log_found){offsets->start, -1, log_epoch_at(log, offsets->start)};
        return ERR_NONE;
    case LATEST_TIERED:
    case EARLIEST_PENDING_UPLOAD:
        *found = (struct log_found){-1, -1, -1};
        return ERR_NONE;
    case MAX_TIMESTAMP:
        return log_find_max_time(log, found);
    default:
        return log_find_time(log, timestamp, found);
    }
}

static int look_up(struct partition *partition, void *question, void *result)
{
    const struct list_offsets_request_partition *asked = question;
    struct list_offsets_response_partition *answer = result;
    struct log_found found;
    int outcome = find(partition, asked->timestamp, &found);
    if (outcome == ERR_NONE) {
        answer->offset = found.offset;
        answer->timestamp = found.timestamp;
        answer->leader_epoch = found.leader_epoch;
    }
    return outcome;
}

static int by_index(const void *a, const void *b)
{
    int32_t first = ((const struct list_offsets_request_partition *)a)->index;
    int32_t second = ((const struct list_offsets_request_partition *)b)->index;
    return (first > second) - (first < second);
}

static void ask_topic(struct fan_out *fan_out, struct topic_match match,
                      struct list_offsets_request_partition *asked,
                      struct list_offsets_response_partition *answers, int32_t count)
{
    /* A client could not tell apart two answers for one partition, so neither is given. */
    struct request *request = fan_out->request;
    size_t size = sizeof *asked;
    struct list_offsets_request_partition *sorted =
        arena_copy(&request->arena, asked, count * size);
    qsort(sorted, count, size, by_index);
    for (int32_t i = 0; i < count; i++) {
        struct list_offsets_response_partition *answer = &answers[i];
        *answer = list_offsets_response_partition_defaults();
        answer->index = asked[i].index;
        const struct list_offsets_request_partition *same =
            bsearch(&asked[i], sorted, count, size, by_index);
        if ((same > sorted && same[-1].index == same->index) ||
            (same + 1 < sorted + count && same[1].index == same->index))
            answer->error_code = ERR_INVALID_REQUEST;
        else if (!version_knows(request->header.version, asked[i].timestamp))
            answer->error_code = ERR_UNSUPPORTED_VERSION;
        else
            fan_out_ask(fan_out, match, asked[i].index,
                        (struct question){look_up, &asked[i], answer, &answer->error_code,
                                          asked[i].current_leader_epoch});
    }
}

void list_offsets_handle(struct request *request)
{
    fan_out_handle(request, list_offsets, ask_topic);
}
