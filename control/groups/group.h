/* A consumer group, as the protocols that keep its members see it.
 *
 * The core keeps groups, their offsets and their log. A kind (classic, or consumer) keeps the
 * members. It changes its state, writes the records that would rebuild that state, and replies; the
 * core holds the reply until the records are on disk. Nothing is ever undone: when an append fails
 * the held replies become errors, and every group of the shard is unloaded and replayed.
 *
 * A group is freed only by the core, after `unload`, and never during a call that a kind makes.
 */
#pragma once

#include "common/timer.h"
#include "common/wire/record.h"
#include "control/coordinator.h"

/* As authorized operations: read, delete, describe, describe configs and alter configs. */
enum { ALL_GROUP_OPERATIONS = 0xd48 };

struct group {
    struct wire_string id; /* the group's own copy, with a terminator */
    const struct group_kind *kind;
    void *state; /* the kind's own; NULL for simple_kind */
    struct broker *broker;

    /* The core's own. */
    struct group_shard *shard;
    GTree *offsets, *pending;
    uint64_t members_mark; /* of the last group_write */
    size_t kind_bytes;
    char *rebalance_cause; /* the latest, or NULL */
    int64_t rebalance_ms;
    uint64_t rebalance_count;
};

/* Who commits or fetches offsets. */
struct group_caller {
    struct wire_string member_id;   /* null in a fetch that names no member */
    struct wire_string instance_id; /* may be null */
    int32_t epoch;                  /* the generation or member epoch, or -1 */
    int16_t version;                /* of the request */
    bool is_transactional;          /* so `version` is TxnOffsetCommit's */
};

/* A producer need not say which consumer it commits for, and old ones cannot. */
static inline bool group_caller_is_bare_producer(const struct group_caller *caller)
{
    return caller->is_transactional && caller->epoch < 0 && caller->member_id.length == 0 &&
           !caller->instance_id.data;
}

struct group_summary {
    const char *state; /* a constant, as ListGroups gives it, such as "Stable" */
    struct wire_string protocol_type;
    bool is_empty; /* so it may be deleted, and dies with its last offset */
    /* Offsets age from the wall time `empty_since_ms`, or if that is -1, from their
     * commit. Those of topics that the group is subscribed to never expire. */
    int64_t empty_since_ms;
};

struct group_kind {
    const char *type; /* "classic" or "consumer" */

    /* Ends with NULL. The first field of each key is the group's id. */
    const struct wire_record *const *records;
    /* Applies one of those while the shard loads; `value` is NULL for a tombstone. The group may be
     * of any kind, as compaction leaves any subset of the older records: use group_become. It must
     * copy what it keeps, and neither write nor start timers. */
    void (*replay)(struct group *group, const struct wire_record *record, const void *key,
                   const void *value);
    /* The whole shard has been replayed: start timers, and catch up with the topics. May write. */
    void (*loaded)(struct group *group);
    /* Stops its timers, answers its parked requests with `error` by request_reply, and frees
     * `state`. It writes nothing, and may come without `loaded`. */
    void (*unload)(struct group *group, enum kafka_error error);

    struct group_summary (*summarize)(const struct group *group);
    /* False in an empty group. True when it has members whose subscriptions are unknown. */
    bool (*is_subscribed)(const struct group *group, struct wire_string topic);
    /* Writes a tombstone for each of its records. The group is empty, and `unload` follows. */
    void (*write_tombstones)(struct group *group);

    /* Judges a commit as a whole. One that passes may count as a heartbeat. */
    enum kafka_error (*check_commit)(struct group *group, const struct group_caller *caller);

    /* The rest may be NULL. */

    /* For members that speak the classic protocol; see classic_calls.h. */
    const struct classic_calls *classic_calls;
    /* For each partition of a commit that has passed. An error fails the whole commit. */
    enum kafka_error (*check_partition_commit)(const struct group *group,
                                               const struct group_caller *caller,
                                               const struct topic *topic, int32_t partition);
    enum kafka_error (*check_fetch)(const struct group *group, const struct group_caller *caller);
    /* Whether OffsetDelete may go on to the topics. */
    enum kafka_error (*check_offset_delete)(const struct group *group);
    /* Topics were made, deleted or given partitions; topics_catalog shows them. May write. */
    void (*topics_changed)(struct group *group);
};

/* A group that has nothing but commits. Clients see an empty classic group with no protocol type.
 * The other kinds are listed in groups.c. */
extern const struct group_kind simple_kind;

/* Sets `group`, to NULL if there is none. An error is the coordinator's: it is loading, or away.
 * Any id is looked up, the empty one too. */
enum kafka_error group_find(struct broker *broker, struct wire_string id, struct group **group);

/* Makes a simple group, right after group_find has found none without an error. */
struct group *group_create(struct broker *broker, struct wire_string id);

/* Changes the kind in place, and keeps the offsets. The old kind is unloaded, with
 * REBALANCE_IN_PROGRESS; the caller writes its tombstones first, unless it is replaying. To replay
 * the tombstone of a whole group, become simple_kind with no state. */
void group_become(struct group *group, const struct group_kind *kind, void *state);

/* Encodes a record at once, and has it appended; a NULL `value` makes a tombstone. What one request
 * or timer writes is atomic up to SHARD_ATOMIC_BYTES, and past that a crash may leave a prefix.
 * False, with nothing written, for a record that is larger than a segment. */
bool group_write(struct group *group, const struct wire_record *record, const void *key,
                 const void *value);

/* Encodes the response at once, and sends it when all that group_write has been given for this
 * group is on disk. If that fails, `refuse` answers in its place. */
void group_reply(struct group *group, struct request *request, const void *response,
                 coordinator_refusal *refuse);

/* The same for a request about many groups, or one that is gone: it waits for every shard. */
void groups_reply(struct broker *broker, struct request *request, const void *response,
                  coordinator_refusal *refuse);

/* Starts a timer of common/timer.h on the control thread, or moves it. */
void group_timer_start(struct group *group, struct timer *timer, int64_t delay_ms);
void group_timer_stop(struct group *group, struct timer *timer);

/* Records and logs why a rebalance begins, such as "member a-1 joined". Clients' text is safe. */
void group_note_rebalance(struct group *group, const char *format, ...) PRINTF_LIKE(2);

/* All groups share a bound on memory. Ask before keeping more for a client, and without room answer
 * COORDINATOR_NOT_AVAILABLE. */
bool groups_have_room(struct broker *broker, size_t bytes);

/* Whether too much waits for the disk. A short request can have a long record written, so one that
 * may lead to a write is then answered with COORDINATOR_NOT_AVAILABLE. */
bool groups_are_behind(const struct broker *broker);

/* Counts what the kind has taken, or if negative given back. group_become and unloading give back
 * all of it, so a new kind counts its state after it has become the group's. */
void group_count_bytes(struct group *group, ptrdiff_t bytes);
