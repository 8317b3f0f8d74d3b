/* OffsetForLeaderEpoch, by which a consumer finds out whether what it has read is still there. */
#include "common/wire/offset_for_leader_epoch.h"

#include "dataplane/fan_out.h"

static int find_end(struct partition *partition, void *question, void *result)
{
    const struct offset_for_leader_epoch_request_partition *asked = question;
    struct offset_for_leader_epoch_response_partition *answer = result;
    struct log_epoch_end end = log_epoch_end(partition->log, asked->leader_epoch);
    answer->leader_epoch = end.epoch;
    answer->end_offset = end.offset;
    return ERR_NONE;
}

static void ask_topic(struct fan_out *fan_out, struct topic_match match,
                      struct offset_for_leader_epoch_request_partition *asked,
                      struct offset_for_leader_epoch_response_partition *answers, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        struct offset_for_leader_epoch_response_partition *answer = &answers[i];
        *answer = offset_for_leader_epoch_response_partition_defaults();
        answer->index = asked[i].index;
        fan_out_ask(fan_out, match, asked[i].index,
                    (struct question){find_end, &asked[i], answer, &answer->error_code,
                                      asked[i].current_leader_epoch});
    }
}

void offset_for_leader_epoch_handle(struct request *request)
{
    fan_out_handle(request, offset_for_leader_epoch, ask_topic);
}
