/* What the files of the classic group share. */
#pragma once

#include "control/groups/classic.h"

/* An estimate of what a group takes before it has members. */
enum { CLASSIC_EMPTY_BYTES = KIB };

/* How many members offer a protocol. */
struct classic_support {
    struct wire_string name;
    int32_t count, votes;
    uint64_t round; /* in which it was last counted, so that a name given twice counts once */
};

/* An id that was given with MEMBER_ID_REQUIRED. A rebalance waits for it. */
struct classic_promise {
    struct wire_string id;
    struct classic_group *classic;
    struct timer expiry;
};

/* At most so many bytes of the text, and whole characters. */
static inline struct wire_string classic_cut(struct wire_string text, int32_t most_bytes)
{
    if (text.length > most_bytes) {
        const char *end = g_utf8_find_prev_char(text.data, text.data + most_bytes + 1);
        text.length = end ? (int32_t)(end - text.data) : 0;
    }
    return text;
}

/* A copy of its id, to tell of it once it is gone. Release with g_free. */
static inline char *classic_name_of(const struct classic_member *member)
{
    return g_strndup(member->profile.id.data, member->profile.id.length);
}

/* classic.c */

/* The member that a request names, if it is of the present generation. */
enum kafka_error classic_find_caller(const struct classic_group *classic,
                                     const struct group_caller *caller,
                                     struct classic_member **member);

/* classic_members.c keeps the tables and the counts true, and decides nothing. */

/* An empty group, which is not yet the state of `group`. */
struct classic_group *classic_new(struct group *group);
void classic_install(struct classic_group *classic);

/* Answers what is parked with `error`. */
void classic_free(struct classic_group *classic, enum kafka_error error);

void classic_count_bytes(struct classic_group *classic, ptrdiff_t bytes);

/* Replaces one of the group's own strings with a copy of `text`, which may be null. */
void classic_set_text(struct classic_group *classic, struct wire_string *own,
                      struct wire_string text);

/* An entry for one of the tables: `size` zeroed bytes that start with a copy of `name`. */
void *classic_entry_add(struct classic_group *classic, GTree *table, size_t size,
                        struct wire_string name);
void classic_entry_remove(struct classic_group *classic, GTree *table, size_t size,
                          struct wire_string name);
size_t classic_entry_bytes(size_t size, struct wire_string name);
GTree *classic_entries_new(void);

/* The most that a member with this profile takes, without its assignment. */
size_t classic_member_bytes(const struct classic_profile *profile);

/* Its id and instance id must be new to the group. */
struct classic_member *classic_member_add(struct classic_group *classic,
                                          const struct classic_profile *profile);

/* Takes a copy of another profile, whose id may be new. */
void classic_member_update(struct classic_member *member, const struct classic_profile *profile);

/* What it has parked is answered with UNKNOWN_MEMBER_ID. */
void classic_member_remove(struct classic_member *member);

/* The member that a request names, or the reason that there is none. */
enum kafka_error classic_member_find(const struct classic_group *classic, struct wire_string id,
                                     struct wire_string instance_id,
                                     struct classic_member **member);

/* These end the request's body. One that was parked before is told to join again. */
void classic_park_join(struct classic_member *member, struct request *request);
void classic_park_sync(struct classic_member *member, struct request *request);

/* The parked request, which is then the caller's to answer; or NULL. */
struct request *classic_take_join(struct classic_member *member);
struct request *classic_take_sync(struct classic_member *member);
void classic_refuse_parked(struct classic_member *member, enum kafka_error error);

void classic_set_owes_sync(struct classic_member *member, bool owes);

/* Whether there was such a promise. */
bool classic_promise_drop(struct classic_group *classic, struct wire_string id);

/* classic_protocols.c */

/* Counts a member's protocols in, by +1, or out, by -1. */
void classic_count_support(struct classic_member *member, int change);

/* Whether every member offers one of these. */
bool classic_supports(const struct classic_group *classic,
                      struct join_group_request_protocol_array protocols);

/* Of the protocols that all offer, the favourite of most. It points into the leader's profile. */
struct wire_string classic_vote(struct classic_group *classic);

/* Reads `topics` from the members' metadata. */
void classic_read_topics(struct classic_group *classic);
void classic_forget_topics(struct classic_group *classic);

/* classic_rebalance.c */

void classic_enter(struct classic_group *classic, enum classic_state state);
void classic_renew_session(struct classic_member *member);

/* Starts the next generation if a rebalance has nobody left to wait for. */
void classic_check_joins(struct classic_group *classic);

void classic_session_expired(struct timer *timer);
void classic_deadline_expired(struct timer *timer);

/* What a client gave as its reason, as the end of a cause; empty if it gave none. */
struct classic_reason {
    char text[300];
};
struct classic_reason classic_reason(struct wire_string reason);

/* classic_join.c */

void classic_join(struct group *group, struct request *request);
void classic_readmit(struct timer *timer);

/* Admits the member to the present generation, if it has parked a join. */
void classic_answer_join(struct classic_member *member);

/* classic_sync.c */

void classic_sync(struct group *group, struct request *request);

/* classic_record.c */

extern const struct wire_record *const classic_records[];

/* Writes the group. When it is too large for that, starts a rebalance and returns false. */
bool classic_save(struct classic_group *classic);
void classic_replay(struct group *group, const struct wire_record *record, const void *key,
                    const void *value);
void classic_loaded(struct group *group);
void classic_write_tombstones(struct group *group);
