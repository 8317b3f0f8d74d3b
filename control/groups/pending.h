/* Offsets that wait for the end of their transaction: at most one for each producer, group and
 * partition. Nothing here writes. What offsets.c writes and what it replays both come through here,
 * in the log's order, so a load rebuilds the same state.
 */
#pragma once

#include "control/groups/offsets.h"

/* What a pending offset counts as beyond offset_bytes. */
enum { PENDING_BYTES = 96 };

GTree *pending_new_for_group(void);
GTree *pending_new_for_shard(void);
void pending_free(struct group *group);

static inline int pending_count(const struct group *group)
{
    return g_tree_nnodes(group->pending);
}

/* Takes over `offset`, in place of the producer's last for that partition. */
void pending_add(struct group *group, const struct batch_producer *producer, struct offset *offset);

/* Forgets every producer's for the partition. */
void pending_drop(struct group *group, struct wire_string topic, int32_t partition);

/* Whether any producer has one under that name, be it of a topic that has been deleted. */
bool pending_exists(const struct group *group, struct wire_string topic, int32_t partition);

/* Whether the partition of this very topic has one. */
bool pending_unsettles(const struct group *group, const struct topic *topic, int32_t partition);

/* These two give NULL when there is none. */
const struct offset *pending_find(const struct group *group, int64_t producer_id,
                                  const struct topic *topic, int32_t partition);
const struct offset *pending_any(const struct group *group);

/* Whether the producer has offsets here from an epoch after the marker's. */
bool pending_is_newer_than(const struct group_shard *shard, const struct marker *marker);

/* Commits or drops the producer's offsets in every group. `ended` may be NULL; it follows each
 * offset, and may free a group that has none left. */
void pending_end(struct group_shard *shard, const struct marker *marker,
                 void (*ended)(struct group *group));
