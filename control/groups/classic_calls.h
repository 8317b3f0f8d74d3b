/* JoinGroup, SyncGroup, Heartbeat and LeaveGroup, as a kind of group serves them.
 *
 * Their handlers check what needs no group, find the group, and call these. An empty group gets no
 * `sync` or `heartbeat`, and is made a classic one before a `join`.
 */
#pragma once

#include "common/wire/join_group.h"
#include "common/wire/leave_group.h"
#include "common/wire/sync_group.h"
#include "control/groups/group.h"

struct classic_calls {
    /* These two end the request, then or later. A join's session timeout is within the settings,
     * and its rebalance timeout is set in every version. */
    void (*join)(struct group *group, struct request *request);
    void (*sync)(struct group *group, struct request *request);

    enum kafka_error (*heartbeat)(struct group *group, const struct group_caller *caller);

    /* In every version as a list. The answers come with their ids set, and no error. */
    void (*leave)(struct group *group, struct leave_group_request_member_array leavers,
                  struct leave_group_response_member *answers);
};

/* Each is a coordinator_refusal. */
void join_group_refuse(struct request *request, enum kafka_error error);
void sync_group_refuse(struct request *request, enum kafka_error error);

/* An error that names a member, such as MEMBER_ID_REQUIRED. */
void join_group_refuse_member(struct request *request, enum kafka_error error,
                              struct wire_string member_id);

/* Whether a new member must be told its id, and join again with it. */
bool join_group_needs_member_id(const struct request *request);

/* Whether a SyncGroup names no other protocol type or protocol than these. */
bool sync_group_agrees(const struct sync_group_request *body, struct wire_string protocol_type,
                       struct wire_string protocol);
