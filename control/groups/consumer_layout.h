/* A consumer group's records in __consumer_offsets, as Kafka lays them out. */
#pragma once

#include "common/wire/record.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names. */
#define CONSUMER_RECORD(name, type, KEY, VALUE) \
    WIRE_STRUCT(name##_key, KEY)                \
    WIRE_STRUCT(name##_value, VALUE)            \
    WIRE_RECORD(name, .key_type = (type), .version = 0, .first_flexible_version = 0)
/* NOLINTEND(bugprone-macro-parentheses) */

#define CONSUMER_GROUP_KEY(FIELD) FIELD(string, group_id)

#define CONSUMER_MEMBER_KEY(FIELD) \
    FIELD(string, group_id)        \
    FIELD(string, member_id)

/* A target has no epochs. */
#define HELD_TOPIC(FIELD)          \
    FIELD(uuid, topic_id)          \
    FIELD(int32_array, partitions) \
    FIELD(int32_array, assignment_epochs, NULLABLE, DEFAULT_NULL, TAG(0))
WIRE_STRUCT(held_topic, HELD_TOPIC)

/* ConsumerGroupMetadata */
#define CONSUMER_EPOCH_VALUE(FIELD) \
    FIELD(int32, epoch)             \
    FIELD(int64, metadata_hash, TAG(0))
CONSUMER_RECORD(consumer_epoch, 3, CONSUMER_GROUP_KEY, CONSUMER_EPOCH_VALUE)

#define CLASSIC_OFFER(FIELD) \
    FIELD(string, name)      \
    FIELD(bytes, metadata)
WIRE_STRUCT(classic_offer, CLASSIC_OFFER)

#define CLASSIC_TERMS(FIELD)         \
    FIELD(int32, session_timeout_ms) \
    FIELD(classic_offer_array, protocols)
WIRE_STRUCT(classic_terms, CLASSIC_TERMS)

/* ConsumerGroupMemberMetadata */
#define CONSUMER_PROFILE_VALUE(FIELD)               \
    FIELD(string, instance_id, NULLABLE)            \
    FIELD(string, rack_id, NULLABLE)                \
    FIELD(string, client_id)                        \
    FIELD(string, client_host)                      \
    FIELD(string_array, topics)                     \
    FIELD(string, pattern, NULLABLE)                \
    FIELD(int32, rebalance_timeout_ms, DEFAULT(-1)) \
    FIELD(string, assignor, NULLABLE)               \
    FIELD(classic_terms_pointer, classic, NULLABLE, DEFAULT_NULL, TAG(0))
CONSUMER_RECORD(consumer_profile, 5, CONSUMER_MEMBER_KEY, CONSUMER_PROFILE_VALUE)

/* ConsumerGroupTargetAssignmentMetadata */
#define CONSUMER_TARGET_EPOCH_VALUE(FIELD) \
    FIELD(int32, epoch)                    \
    FIELD(int64, timestamp, TAG(0))
CONSUMER_RECORD(consumer_target_epoch, 6, CONSUMER_GROUP_KEY, CONSUMER_TARGET_EPOCH_VALUE)

/* ConsumerGroupTargetAssignmentMember */
#define CONSUMER_TARGET_VALUE(FIELD) FIELD(held_topic_array, topics)
CONSUMER_RECORD(consumer_target, 7, CONSUMER_MEMBER_KEY, CONSUMER_TARGET_VALUE)

/* ConsumerGroupCurrentMemberAssignment */
#define CONSUMER_PROGRESS_VALUE(FIELD) \
    FIELD(int32, epoch)                \
    FIELD(int32, previous_epoch)       \
    FIELD(int8, state)                 \
    FIELD(held_topic_array, assigned)  \
    FIELD(held_topic_array, revoking)
CONSUMER_RECORD(consumer_progress, 8, CONSUMER_MEMBER_KEY, CONSUMER_PROGRESS_VALUE)

/* ConsumerGroupRegularExpression */
#define CONSUMER_MATCHES_KEY(FIELD) \
    FIELD(string, group_id)         \
    FIELD(string, pattern)
#define CONSUMER_MATCHES_VALUE(FIELD) \
    FIELD(string_array, topics)       \
    FIELD(int64, version)             \
    FIELD(int64, timestamp)
CONSUMER_RECORD(consumer_matches, 16, CONSUMER_MATCHES_KEY, CONSUMER_MATCHES_VALUE)
