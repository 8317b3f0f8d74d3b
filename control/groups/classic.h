/* A classic group: its members agree on a protocol, and one of them computes the assignments.
 *
 *     Empty -> PreparingRebalance -> CompletingRebalance -> Stable
 *                (members join)        (the leader assigns)
 *
 * A change of members leads back to PreparingRebalance, and from there to Empty if none is left.
 * The group is written, as one record, when it becomes Stable or Empty.
 *
 * Other kinds may read these structures, and change them only by the calls below.
 */
#pragma once

#include "control/groups/classic_calls.h"

/* The protocol type whose metadata are subscriptions to topics. */
#define CONSUMER_PROTOCOL_TYPE "consumer"

enum classic_state { CLASSIC_EMPTY, CLASSIC_PREPARING, CLASSIC_COMPLETING, CLASSIC_STABLE };

/* What a member says of itself when it joins. */
struct classic_profile {
    struct wire_string id;
    struct wire_string instance_id; /* null unless it is static */
    struct wire_string client_id, client_host;
    int32_t session_timeout_ms, rebalance_timeout_ms;
    struct join_group_request_protocol_array protocols; /* its favourite first */
};

struct classic_member {
    struct classic_profile profile; /* its own copy */
    struct wire_string assignment;  /* empty until the leader has given it one */

    struct classic_group *classic;
    struct list link; /* in `members` */
    struct timer session;
    struct request *join, *sync; /* parked, or NULL */
    bool is_new;                 /* it has been in no generation yet */
    bool owes_sync;
};

/* The `state` of a group of classic_kind. */
struct classic_group {
    struct group *group;
    enum classic_state state;
    int64_t state_since_ms; /* wall time, or -1 */
    int32_t generation;
    struct wire_string protocol_type; /* null until a member has joined */
    struct wire_string protocol;      /* of this generation; null if that has no members */

    struct list members; /* oldest first */
    int32_t member_count;
    struct classic_member *leader; /* NULL only when there are no members */

    /* Keyed by `struct wire_string *`. */
    GTree *by_id, *by_instance_id;
    GTree *promised_ids; /* given with MEMBER_ID_REQUIRED, and not yet used */
    GTree *support;      /* for each protocol, how many members offer it */
    GTree *topics;       /* that members subscribe to; NULL when that is unknown */

    int32_t joined_count; /* members with a parked join */
    int32_t owed_sync_count;
    struct timer deadline; /* for joins while it prepares, and after that for syncs */

    /* The first rebalance of an empty group waits for more members. */
    bool is_gathering, has_grown;
    int32_t gathering_left_ms;

    /* Static members that come back to a stable group share one write. */
    struct timer readmission;
    struct wire_string replaced_leader_id;

    uint64_t support_round; /* see classic_support */
    size_t bytes;
    bool is_installed; /* as the state of `group`, so the core counts its bytes */
};

extern const struct group_kind classic_kind;

static inline struct classic_member *classic_member_at(struct list *link)
{
    return container_of(link, struct classic_member, link);
}

static inline bool classic_is_of_consumers(const struct classic_group *classic)
{
    return wire_string_equal(classic->protocol_type, wire_string_from(CONSUMER_PROTOCOL_TYPE));
}

/* The member's metadata for a protocol; null if it does not offer that. */
struct wire_string classic_metadata(const struct classic_profile *profile,
                                    struct wire_string protocol);

/* Makes the group a stable classic one of consumers, writes it, and starts the members' sessions.
 * They must have a protocol in common. All is copied before the old kind is unloaded, whose
 * tombstones the caller has written. */
void classic_adopt(struct group *group, int32_t generation, const struct classic_profile *profiles,
                   const struct wire_string *assignments, int32_t count);

/* Has the members join again, unless they are doing so. The cause is for group_note_rebalance. */
void classic_rebalance(struct classic_group *classic, const char *format, ...) PRINTF_LIKE(2);
