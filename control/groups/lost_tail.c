#include "control/groups/lost_tail.h"

#include "dataplane/partition.h"

int32_t lost_tail_epoch_for(const struct topic *topic, int32_t partition, int64_t offset)
{
    const struct placement *placement = &topic->placements[partition];
    return offset <= placement->partition->appended_offset ? placement->leader_epoch : -1;
}

bool lost_tail_pull_back(const struct topic *topic, int32_t partition,
                         struct committed_offset_value *value)
{
    if (value->log_epoch < 0 || partition < 0 || partition >= topic->partition_count)
        return false;
    const struct epochs *epochs = &topic->placements[partition].partition->first_epochs;
    int64_t end = INT64_MAX;
    for (uint32_t i = epochs->count; i > 0 && epochs->starts[i - 1].epoch > value->log_epoch; i--)
        end = epochs->starts[i - 1].offset;
    if (value->offset <= end)
        return false;
    value->offset = end;
    value->leader_epoch = -1;
    return true;
}
