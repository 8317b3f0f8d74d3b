/* What OffsetCommit and TxnOffsetCommit share. Both are put in the words of the first. */
#pragma once

#include "common/wire/offset_commit.h"
#include "control/groups/group.h"

struct commit_terms {
    bool has_topic_ids;
    bool knows_missing_groups;             /* the client understands GROUP_ID_NOT_FOUND */
    bool knows_member_epochs;              /* and STALE_MEMBER_EPOCH */
    const struct batch_producer *producer; /* whose transaction is open in the shard, or NULL */
};

/* Judges the commit, and writes what passes. The response is in the request's arena; send it by
 * groups_reply_about. */
struct offset_commit_response offset_commit_carry_out(struct request *request,
                                                      const struct offset_commit_request *body,
                                                      struct commit_terms terms);

/* Whether any of its partitions exists. */
bool offset_commit_names_a_partition(struct request *request,
                                     const struct offset_commit_request *body,
                                     struct commit_terms terms);

/* The response that has `error` for each partition that exists. */
struct offset_commit_response offset_commit_refusal(struct request *request,
                                                    const struct offset_commit_request *body,
                                                    struct commit_terms terms,
                                                    enum kafka_error error);
