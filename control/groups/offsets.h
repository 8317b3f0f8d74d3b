/* The committed offsets of a group, in order of topic and partition.
 *
 * Each has the id of its topic, and counts only while the catalog has that id. So a
 * topic that is made again never shows old offsets, whenever their tombstones are written.
 */
#pragma once

#include "control/groups/groups.h"
#include "control/groups/offset_record.h"

enum { OFFSET_NO_EXPIRY = -1 };

struct offset {
    struct wire_string topic;
    int32_t partition;
    int32_t leader_epoch;
    int64_t offset;
    int64_t commit_ms;
    int64_t expiry_ms;   /* if the commit named its own retention */
    uint64_t order : 63; /* grows with its record's place in the log */
    bool was_pulled_back : 1;
    struct uuid topic_id;
    struct wire_string metadata;
    char texts[]; /* of the topic and the metadata */
};

/* By topic and partition. */
int offset_compare(const struct offset *left, const struct offset *right);

GTree *offsets_new(void);
void offsets_free(struct group *group);

static inline int offsets_count(const struct group *group)
{
    return g_tree_nnodes(group->offsets);
}

/* The offset's topic, or NULL when that has been deleted. */
const struct topic *offset_topic(const struct group *group, const struct offset *offset);

/* NULL when there is none for this topic. */
const struct offset *offsets_find(const struct group *group, const struct topic *topic,
                                  int32_t partition);

/* What an offset counts as against the bound on memory. It is more than its record takes. */
size_t offset_bytes(struct wire_string group_id, struct wire_string topic,
                    struct wire_string metadata);

/* These write the records too. A commit must be within coordinator_atomic_bytes. With a `producer`
 * it is pending in that one's transaction. Deleting takes what is pending as well. */
void offsets_commit(struct group *group, const struct batch_producer *producer,
                    const struct topic *topic, int32_t partition,
                    const struct committed_offset_value *value);
void offsets_delete(struct group *group, struct wire_string topic, int32_t partition);
void offsets_delete_all(struct group *group);

/* Spares the partitions that have an offset pending. Returns how many it deleted. */
int offsets_delete_where(struct group *group,
                         bool (*is_doomed)(const struct group *group, const struct offset *offset,
                                           const void *context),
                         const void *context);

void offsets_replay(struct group *group, const struct batch_producer *producer,
                    const struct committed_offset_key *key,
                    const struct committed_offset_value *value);

/* After a load: logs and writes what the replay has pulled back. See lost_tail.h. */
void offsets_record_pull_backs(struct group *group);

/* For pending.c. The first takes over an offset, which counts unless a later one is there. */
void offsets_adopt(struct group *group, struct offset *offset);
void offset_free(struct group *group, struct offset *offset);
