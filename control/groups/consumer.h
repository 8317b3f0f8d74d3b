/* A consumer group (KIP-848): the broker assigns, and each member moves to its share on its own.
 *
 *     group epoch        rises when the members, their subscriptions or the topics change
 *     assignment epoch   catches up when a helper has planned a target for every member
 *     member epoch       catches up when the member has let go of what is not in its target
 *
 * A partition is given only while no other member has it or is still letting go of it. Members that
 * speak the classic protocol take part too; see migration.h.
 */
#pragma once

#include "control/groups/group.h"

extern const struct group_kind consumer_kind;

/* The helpers that plan for all consumer groups. */
struct planners *planners_start(struct broker *broker);

/* Once every group is unloaded. Calls `done` when the last plan has come back, perhaps at once. */
void planners_settle(struct planners *planners, void (*done)(void *context), void *context);
void planners_free(struct planners *planners);
