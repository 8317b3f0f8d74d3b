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

/* The question turns into one for that time, so later appends cannot keep it from its answer. */
static int find_max_time(struct log *log, int64_t *asked_timestamp, struct log_found *found)
{
    int64_t timestamp;
    int result = log_max_time(log, &timestamp);
    *found = (struct log_found){-1, -1, -1};
    if (result != ERR_NONE || timestamp < 0)
        return result;
    *asked_timestamp = timestamp;
    return log_find_time(log, timestamp, found);
}

static int find(struct partition *partition, int64_t *asked_timestamp, struct log_found *found)
{
    struct log *log = partition->log;
    const struct log_offsets *offsets = log_offsets(log);
    switch (*asked_timestamp) {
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
        return find_max_time(log, asked_timestamp, found);
    default:
        return log_find_time(log, *asked_timestamp, found);
    }
}

static int look_up(struct partition *partition, void *question, void *result)
{
    struct list_offsets_request_partition *asked = question;
    struct list_offsets_response_partition *answer = result;
    struct log_found found;
    int outcome = find(partition, &asked->timestamp, &found);
    if (outcome == ERR_NONE) {
        answer->offset = found.offset;
        answer->timestamp = found.timestamp;
        answer->leader_epoch = found.leader_epoch;
    }
    return outcome;
}

static int look_up_committed(struct partition *partition, void *question, void *result)
{
    const struct list_offsets_request_partition *asked = question;
    struct list_offsets_response_partition *answer = result;
    int outcome = look_up(partition, question, result);
    int64_t last_stable = log_offsets(partition->log)->last_stable;
    bool is_end = asked->timestamp == EARLIEST || asked->timestamp == EARLIEST_LOCAL;
    if (outcome != ERR_NONE || is_end || answer->offset < last_stable)
        return outcome;
    if (asked->timestamp == LATEST)
        answer->offset = last_stable;
    else
        answer->offset = answer->timestamp = answer->leader_epoch = -1;
    return ERR_NONE;
}

/* NULL for a partition that does not exist. */
static void *placement_of(struct topic_match match, int32_t index)
{
    const struct placement *placement = NULL;
    topic_match_partition(match, index, &placement);
    return (void *)placement;
}

/* The partitions that are named more than once. A client could not
 * tell their answers apart, and each lookup may have to decompress a batch, so none is made. */
static GHashTable *find_repeats(const struct request *request)
{
    struct list_offsets_request_topic_array topics =
        ((const struct list_offsets_request *)request->body)->topics;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GHashTable *repeats = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < topics.count; i++) {
        struct topic_match match = {catalog_by_name(request->catalog, topics.items[i].name), false};
        for (int32_t j = 0; j < topics.items[i].partitions.count; j++) {
            void *placement = placement_of(match, topics.items[i].partitions.items[j].index);
            if (placement && !g_hash_table_add(seen, placement))
                g_hash_table_add(repeats, placement);
        }
    }
    return repeats;
}

static void ask_topic(struct fan_out *fan_out, struct topic_match match,
                      struct list_offsets_request_partition *asked,
                      struct list_offsets_response_partition *answers, int32_t count)
{
    struct request *request = fan_out->request;
    const struct list_offsets_request *body = request->body;
    auto answer_with = body->isolation_level == READ_COMMITTED ? look_up_committed : look_up;
    for (int32_t i = 0; i < count; i++) {
        struct list_offsets_response_partition *answer = &answers[i];
        *answer = list_offsets_response_partition_defaults();
        answer->index = asked[i].index;
        if (g_hash_table_contains(request->handler_state, placement_of(match, asked[i].index)))
            answer->error_code = ERR_INVALID_REQUEST;
        else if (!version_knows(request->header.version, asked[i].timestamp))
            answer->error_code = ERR_UNSUPPORTED_VERSION;
        else
            fan_out_ask(fan_out, match, asked[i].index,
                        (struct question){answer_with, &asked[i], answer, &answer->error_code,
                                          asked[i].current_leader_epoch});
    }
}

void list_offsets_handle(struct request *request)
{
    request->handler_state = find_repeats(request);
    fan_out_handle(request, list_offsets, ask_topic);
    g_hash_table_unref(request->handler_state);
}
