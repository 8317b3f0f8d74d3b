/* DeleteRecords: each partition's owner moves the start of its log, and answers once that is on
 * disk.
 */
#include "common/wire/delete_records.h"

#include "dataplane/fan_out.h"

enum { UP_TO_THE_HIGH_WATERMARK = -1 };

static int delete_below(struct partition *partition, void *question, void *result)
{
    struct delete_records_request_partition *asked = question;
    struct delete_records_response_partition *answer = result;
    const struct log_offsets *offsets = log_offsets(partition->log);
    /* It is settled once, or a repeat would chase the producers for ever. */
    if (asked->offset == UP_TO_THE_HIGH_WATERMARK)
        asked->offset = offsets->high_watermark;
    int outcome = log_delete_below(partition->log, asked->offset);
    if (outcome == ERR_NONE)
        answer->low_watermark = offsets->start;
    return outcome;
}

static enum kafka_error check_partition(struct topic_match match, int32_t index)
{
    const struct placement *placement;
    enum kafka_error error = topic_match_partition(match, index, &placement);
    if (error)
        return error;
    if (match.topic->internal)
        return ERR_INVALID_TOPIC_EXCEPTION;
    const struct topic_config *config = &match.topic->config;
    return config->compact && !config->expire ? ERR_POLICY_VIOLATION : ERR_NONE;
}

static void ask_topic(struct fan_out *fan_out, struct topic_match match,
                      struct delete_records_request_partition *asked,
                      struct delete_records_response_partition *answers, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        struct delete_records_response_partition *answer = &answers[i];
        *answer = (struct delete_records_response_partition){
            .index = asked[i].index,
            .low_watermark = -1,
            .error_code = check_partition(match, asked[i].index)};
        if (answer->error_code == ERR_NONE)
            fan_out_ask(
                fan_out, match, asked[i].index,
                (struct question){delete_below, &asked[i], answer, &answer->error_code, -1});
    }
}

void delete_records_handle(struct request *request)
{
    fan_out_handle(request, delete_records, ask_topic);
}
