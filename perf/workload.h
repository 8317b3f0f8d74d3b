/* Workloads: the shape of a load, and the named ones. */
#pragma once

#include "common/error.h"
#include "common/slice.h"

enum workload_kind {
    WORKLOAD_PRODUCE,        /* write as fast as the broker acknowledges */
    WORKLOAD_FETCH,          /* fill the topic, then read it round and round */
    WORKLOAD_LATENCY,        /* write at a fixed rate, and time each record's way to a consumer */
    WORKLOAD_COMMITS,        /* commit offsets as fast as the broker acknowledges */
    WORKLOAD_CLASSIC_GROUP,  /* time a group from its first join until it has settled */
    WORKLOAD_CONSUMER_GROUP, /* the same, on the consumer protocol */
    WORKLOAD_PARTITIONS,     /* time a topic from its creation until each partition took a write */
    WORKLOAD_COMPACTION,     /* fill a log with overwritten keys, and time its compaction */
    WORKLOAD_TRANSACTIONS,   /* commit transactions of one batch as fast as the broker allows */
    WORKLOAD_PRODUCER_IDS,   /* write each batch under a new producer id */
    WORKLOAD_BUSY,           /* time each acknowledgement, during commits and a compaction */
};

enum { ACKS_ALL = -1 };

struct workload {
    const char *name;
    const char *summary;
    enum workload_kind kind;

    int64_t partitions;
    int64_t replicas;
    int64_t connections;  /* to each leader */
    int64_t in_flight;    /* produce or commit requests on a connection */
    int64_t record_bytes; /* key and value together */
    int64_t key_bytes;
    int64_t batch_bytes; /* a batch holds as many records as fit, and at least one */
    int64_t batches_per_request;
    int64_t fetch_bytes;
    int64_t records_per_second;
    int64_t groups; /* at most one for each connection */
    int64_t partitions_per_commit;
    int64_t members;
    int64_t heartbeat_ms;
    int64_t log_bytes; /* to compact */
    int64_t writes_per_key;
    int64_t producer_ids;
    int16_t acks;
    bool keeps_topic;

    /* A run ends at whichever comes first. */
    uint64_t duration_ns;
    int64_t max_bytes; /* of batches written, untimed ones included */

    char *const *topic_configs; /* "key=value", ended by NULL; may be NULL */
};

/* The named workloads in turn, then NULL. */
const struct workload *workload_at(size_t index);

/* NULL when none has that name. */
const struct workload *workload_find(const char *name);

/* Whether it only writes and reads records. Such workloads run when none is named. */
bool workload_is_basic(const struct workload *workload);

/* Whether its result has delays. */
bool workload_times_records(const struct workload *workload);

/* Refuses a shape whose parts, each within its own range, do not go together. */
int workload_check(const struct workload *workload, struct error *error);

/* Builds the one batch that a run sends again and again. The caller releases it. */
int workload_batch(const struct workload *workload, struct slice *batch, struct error *error);
