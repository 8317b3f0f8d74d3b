/* What the files of the consumer group share. */
#pragma once

#include "control/groups/consumer.h"
#include "control/groups/consumer_plan.h"

enum {
    /* Member epochs with a meaning of their own. */
    EPOCH_JOINING = 0,
    EPOCH_LEAVING = -1,
    EPOCH_AWAY = -2, /* a static member, which will be back */

    /* Estimates of memory. A partition is counted once in a target, and once while it is held. */
    CONSUMER_GROUP_BYTES = 2 * KIB,
    CONSUMER_PARTITION_BYTES = 48,
};

/* The numbers are Kafka's. */
enum progress_state {
    PROGRESS_STABLE = 0,
    PROGRESS_UNREVOKED = 1,  /* it is letting go of partitions */
    PROGRESS_UNRELEASED = 2, /* it waits for others to do so */
};

/* How far a member has come towards its target. */
struct progress {
    int32_t epoch, previous_epoch;
    enum progress_state state;
    struct partition_set assigned, revoking;
};

/* A regular expression that members subscribe by. */
struct pattern {
    struct wire_string text;
    int32_t subscription_count;
    struct string_array matches; /* a set */
    uint64_t topics_version;     /* that they were matched against; 0 for none */
    bool is_written;
    int32_t place; /* in the plan that is being drawn up */
};

/* Members that subscribe alike share one. */
struct subscription {
    struct string_array topics; /* a set */
    struct pattern *pattern;    /* or NULL */
    int32_t member_count;
    int32_t place; /* in the plan that is being drawn up */
};

/* How a protocol ends a request that may have had to wait for a target. */
struct member_dialect {
    void (*answer)(struct consumer_member *member, struct request *request);
    coordinator_refusal *refuse;
};

struct consumer_member {
    struct wire_string id;
    /* `topics` is the subscription's, and the rest is in `memory`. No pattern is the empty one. */
    struct consumer_profile_value profile;
    void *memory;
    struct subscription *subscription; /* NULL only while it has no profile */
    int32_t subscribed_epoch;          /* the first group epoch that knew of its subscription */

    struct partition_set target;
    struct progress progress;
    bool has_target, has_progress; /* as records */

    struct consumer_group *consumer;
    struct list link;  /* in `members` */
    struct seat *seat; /* in the plan that is out, or NULL */
    struct timer session;
    struct timer deadline; /* for its part in a rebalance */
    size_t profile_bytes;

    struct request *parked; /* until there is a target for `subscribed_epoch`; or NULL */
    const struct member_dialect *dialect;
    struct timer patience;
};

/* The `state` of a group of consumer_kind. */
struct consumer_group {
    struct group *group;
    int32_t epoch, assignment_epoch;
    int64_t topics_hash; /* of the subscribed topics, as the last plan found them */

    struct list members; /* oldest first */
    int32_t member_count;
    int32_t classic_count;
    int32_t settled_count; /* stable, and at the assignment epoch */
    int32_t votes[ASSIGNOR_COUNT];

    GHashTable *by_id, *by_instance_id; /* by `struct wire_string *` */
    GHashTable *owners;                 /* members, by what they are assigned or revoking */
    GHashTable *subscriptions;          /* a set */
    GHashTable *patterns;               /* by their text */
    GHashTable *topic_counts;           /* of the names in subscriptions and matches */
    GHashTable *protocol_counts;        /* of what classic members offer */

    uint64_t topics_version; /* rises with each change of topics */
    struct plan *plan;       /* that is out, or NULL */
    struct timer next_plan;
    bool wants_plan;

    size_t bytes;
};

/* Visits the values of a table, which the body must not change. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name. */
#define hash_for_each(type, value, table)             \
    GHashTableIter value##_iterator;                  \
    g_hash_table_iter_init(&value##_iterator, table); \
    for (type * value; g_hash_table_iter_next(&value##_iterator, NULL, (void **)&value);)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline struct consumer_member *consumer_member_at(struct list *link)
{
    return container_of(link, struct consumer_member, link);
}

static inline const struct consumer_group_settings *
consumer_settings(const struct consumer_group *consumer)
{
    return &consumer->group->broker->settings->consumer_groups;
}

static inline bool consumer_member_is_settled(const struct consumer_member *member)
{
    return member->progress.state == PROGRESS_STABLE &&
           member->progress.epoch == member->consumer->assignment_epoch;
}

/* consumer_members.c keeps the tables and the counts true. It decides and writes nothing. */

/* An empty group, which is not yet the state of `group`. */
struct consumer_group *consumer_new(struct group *group);
void consumer_install(struct consumer_group *consumer);

/* Answers what is parked with `error`. */
void consumer_free(struct consumer_group *consumer, enum kafka_error error);
void consumer_count_bytes(struct consumer_group *consumer, ptrdiff_t bytes);
void consumer_set_assignment_epoch(struct consumer_group *consumer, int32_t epoch);

/* Makes the tables of owners and instances anew, as older records may have muddled them. */
void consumer_reindex(struct consumer_group *consumer);

/* The most that a member takes, without its partitions. */
size_t consumer_profile_bytes(struct wire_string id, const struct consumer_profile_value *profile);

/* With an id that is new to the group, and nothing else. */
struct consumer_member *consumer_member_add(struct consumer_group *consumer, struct wire_string id);
void consumer_member_rename(struct consumer_member *member, struct wire_string id);

/* What it has parked is answered with UNKNOWN_MEMBER_ID. */
void consumer_member_remove(struct consumer_member *member);

/* Takes a copy of a profile, whose topics are a set; or with NULL, drops the one it has. */
void consumer_member_set_profile(struct consumer_member *member,
                                 const struct consumer_profile_value *profile);

/* These take over the sets. */
void consumer_member_set_target(struct consumer_member *member, struct partition_set target);
void consumer_member_set_progress(struct consumer_member *member, struct progress progress);

/* The member that a request names, or the reason that there is none. */
enum kafka_error consumer_member_find(const struct consumer_group *consumer, struct wire_string id,
                                      struct wire_string instance_id,
                                      struct consumer_member **member);

/* consumer_subscriptions.c, likewise. */

void consumer_subscriptions_init(struct consumer_group *consumer);
void consumer_subscriptions_free(struct consumer_group *consumer);
struct subscription *consumer_subscribe(struct consumer_group *consumer, struct string_array topics,
                                        struct wire_string pattern);
void consumer_unsubscribe(struct consumer_group *consumer, struct subscription *subscription);

/* Finds it or adds it. It stays until consumer_pattern_remove. */
struct pattern *consumer_pattern_get(struct consumer_group *consumer, struct wire_string text);
void consumer_pattern_remove(struct consumer_group *consumer, struct pattern *pattern);
void consumer_pattern_set_matches(struct consumer_group *consumer, struct pattern *pattern,
                                  struct string_array matches);

/* One that the settings offer, or ASSIGNOR_COUNT. */
enum assignor consumer_assignor_named(const struct consumer_group_settings *settings,
                                      struct wire_string name);

/* The one that most members ask for, and among equals the first in the settings. */
enum assignor consumer_assignor(const struct consumer_group *consumer);

/* consumer_record.c */

extern const struct wire_record *const consumer_records[];

void consumer_write_epoch(struct consumer_group *consumer);
void consumer_write_assignment_epoch(struct consumer_group *consumer);
void consumer_write_matches(struct consumer_group *consumer, struct pattern *pattern);
void consumer_write_profile(struct consumer_member *member);
void consumer_write_target(struct consumer_member *member);
void consumer_write_progress(struct consumer_member *member);
void consumer_write_member_tombstones(struct consumer_member *member);

/* Removes a pattern, which may be NULL, and its record, if nobody subscribes by it. */
void consumer_retire_pattern(struct consumer_group *consumer, struct pattern *pattern);

/* Makes it the state of its group, in the log too. */
void consumer_take_over(struct consumer_group *consumer);

void consumer_write_tombstones(struct group *group);
void consumer_replay(struct group *group, const struct wire_record *record, const void *key,
                     const void *value);
void consumer_loaded(struct group *group);

/* consumer_membership.c */

/* Raises the group epoch, and has a target planned. The cause is for group_note_rebalance. */
void consumer_rebalance(struct consumer_group *consumer, const char *format, ...) PRINTF_LIKE(2);

/* Whether a profile can be kept, in memory and in the log. `member` has it now, or is NULL. */
enum kafka_error consumer_check_profile(struct broker *broker, const struct consumer_member *member,
                                        struct wire_string id,
                                        const struct consumer_profile_value *profile);

/* Gives a member this profile, whose topics may be in any order. With NULL it adds a member, and
 * with another id it replaces a static one. Returns the member. */
struct consumer_member *consumer_admit(struct consumer_group *consumer,
                                       struct consumer_member *member, struct wire_string id,
                                       const struct consumer_profile_value *profile);

/* Removes a member for a reason such as "left". Follow it with migration_downgrade_if_due. */
void consumer_dismiss(struct consumer_member *member, const char *reason);

void consumer_renew_session(struct consumer_member *member);
void consumer_start_deadline(struct consumer_member *member);
void consumer_session_expired(struct timer *timer);
void consumer_deadline_expired(struct timer *timer);

/* Has the dialect answer the request: now, or soon if the member's target is being planned. */
void consumer_answer_when_planned(struct consumer_member *member, struct request *request,
                                  const struct member_dialect *dialect);

/* Answers what the member has parked, if anything. */
void consumer_unpark(struct consumer_member *member);
void consumer_patience_expired(struct timer *timer);

/* consumer_reconcile.c */

/* Takes the member a step towards its target, and returns whether `assigned` changed. `owned` is
 * what it says that it has, or NULL if it did not say. */
bool consumer_reconcile(struct consumer_member *member, const struct partition_set *owned);

/* Whether another member still has a part of its target. */
bool consumer_member_is_blocked(const struct consumer_member *member);

/* Keeps a static member's partitions for its return. */
void consumer_member_step_away(struct consumer_member *member);

/* Makes the next step that of a member which has just joined. */
void consumer_member_start_over(struct consumer_member *member);

/* consumer_target.c */

/* Has a helper look at the group, once the plan that may be out has come back. */
void consumer_want_plan(struct consumer_group *consumer);
void consumer_start_plan(struct timer *timer);
