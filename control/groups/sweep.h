/* Sweeping a shard, a few groups at a time. Offsets of deleted topics go in every sweep. Those that
 * have expired, and empty groups that have none, go every offsets.retention.check.interval.ms. */
#pragma once

#include "control/groups/groups.h"

/* For a shard that has been loaded: one sweep now, and then those that expire. */
void sweep_start(struct group_shard *shard);
void sweep_stop(struct group_shard *shard);

/* Has each group visited after this call. */
void sweep_soon(struct group_shard *shard);
