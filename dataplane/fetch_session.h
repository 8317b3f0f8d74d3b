/* Which partitions a fetch is about: those that it names, or those that its session remembers, so
 * that a request and its reply carry only what has changed (KIP-227).
 *
 * A session belongs to its connection, which has at most one. A client that reconnects is told that
 * its session is not found, and opens another.
 */
#pragma once

#include "common/wire/fetch.h"
#include "dataplane/request.h"

enum { FETCH_FIRST_VERSION_WITH_TOPIC_IDS = 13 };

struct fetch_target {
    struct wire_string name;
    struct uuid topic_id;
    int32_t index;
    int32_t leader_epoch;
    int64_t offset;
    int32_t max_bytes;

    /* The session's own: its order, and what the client was last told. */
    struct list link;
    int64_t high_watermark;
    int64_t last_stable_offset;
    int64_t log_start_offset;
};

struct fetch_plan {
    enum kafka_error error;
    struct fetch_target **targets; /* in the order to serve them; good until the next fetch */
    int count;
    struct fetch_session *session; /* or NULL */
    int32_t session_id;
    bool incremental;
};

/* Opens, updates or closes the connection's session, as the request says. */
struct fetch_plan fetch_plan_make(struct request *request, struct fetch_session **session);

/* Notes the answer for a target, and says whether the reply has to carry it. */
bool fetch_plan_report(const struct fetch_plan *plan, struct fetch_target *target,
                       const struct fetch_response_partition *answer);

/* Harmless when there is none. */
void fetch_session_close(struct fetch_session **session);
