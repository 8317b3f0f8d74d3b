/* A live group moves between the classic protocol and the consumer protocol.
 *
 * The first member of the new protocol makes a classic group a consumer group. Classic members stay
 * in it: the broker reads their subscriptions and plays their leader. When only they are left, it
 * becomes a classic group again.
 */
#pragma once

#include "control/groups/classic.h"
#include "control/groups/consumer_private.h"
#include "control/topic_name.h"

/* Makes a consumer group of a group of another kind. It never refuses an empty one. */
struct verdict migration_upgrade(struct group *group);

/* The group may be a classic one afterwards, and `consumer` gone. */
void migration_downgrade_if_due(struct consumer_group *consumer);

/* How a consumer group serves its classic members. */
extern const struct classic_calls migration_calls;

/* migration_protocol.c reads and writes the bytes that classic consumers pass through the broker.
 * Topics that the catalog lacks are left out. */

/* What a classic member says of itself, as a consumer group keeps it; false if its subscription is
 * malformed. It points into `classic` and the arena. */
bool migration_read_profile(const struct classic_profile *classic, struct arena *arena,
                            struct consumer_profile_value *profile);

/* What a classic member said that it owns, when it last joined. */
struct partition_set migration_owned(const struct consumer_member *member);

/* False if it is malformed, or has an assignor's own data, which would be lost. */
bool migration_read_assignment(struct wire_string bytes, const struct catalog *catalog,
                               int32_t epoch, struct partition_set *partitions);

/* What a classic member is assigned, in the arena. */
struct wire_string migration_assignment(const struct consumer_member *member, struct arena *arena);
