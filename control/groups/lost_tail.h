/* Offsets that point into records which a power loss has taken.
 *
 * A commit is always on disk, but the acks=1 records below it may not be. So it is stored with its
 * partition's leader epoch. Every start takes a new epoch, and the log keeps where each began, so
 * any later load can tell where the commit's epoch really ended, whatever has been written since.
 */
#pragma once

#include "control/groups/offset_record.h"
#include "dataplane/catalog.h"

/* The `log_epoch` of a commit that is made now. It is -1 for an offset beyond the partition's end,
 * which nobody has read up to, and which is therefore never moved. */
int32_t lost_tail_epoch_for(const struct topic *topic, int32_t partition, int64_t offset);

/* Moves a loaded offset of this topic back to the end of its epoch. False if it is not past that.
 */
bool lost_tail_pull_back(const struct topic *topic, int32_t partition,
                         struct committed_offset_value *value);
