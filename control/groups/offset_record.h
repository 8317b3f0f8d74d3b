/* The record of a committed offset: Kafka's OffsetCommitKey and OffsetCommitValue. */
#pragma once

#include "common/wire/record.h"

#define COMMITTED_OFFSET_KEY(FIELD) \
    FIELD(string, group_id)         \
    FIELD(string, topic)            \
    FIELD(int32, partition)
WIRE_STRUCT(committed_offset_key, COMMITTED_OFFSET_KEY)

/* For a commit that brings its own retention, Kafka falls back to version 1, which has no topic id.
 * We add a tag instead, which its readers pass over. The last tag is ours too; see lost_tail.h. */
#define COMMITTED_OFFSET_VALUE(FIELD)                          \
    FIELD(int64, offset)                                       \
    FIELD(int32, leader_epoch, SINCE(3), DEFAULT(-1))          \
    FIELD(string, metadata)                                    \
    FIELD(int64, commit_ms)                                    \
    FIELD(uuid, topic_id, SINCE(4), TAG(0))                    \
    FIELD(int64, expiry_ms, SINCE(4), TAG(10000), DEFAULT(-1)) \
    FIELD(int32, log_epoch, SINCE(4), TAG(10001), DEFAULT(-1))
WIRE_STRUCT(committed_offset_value, COMMITTED_OFFSET_VALUE)

WIRE_RECORD(committed_offset, .key_type = 1, .version = 4, .first_flexible_version = 4)
