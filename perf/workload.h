/* Workloads: the shape of a load, and the named ones. */
#pragma once

#include "common/error.h"
#include "common/slice.h"

enum workload_kind {
    WORKLOAD_PRODUCE, /* write as fast as the broker acknowledges */
    WORKLOAD_FETCH,   /* fill the topic, then read it round and round */
    WORKLOAD_LATENCY, /* write at a fixed rate, and time each record's way to a consumer */
};

enum { ACKS_ALL = -1 };

struct workload {
    const char *name;
    const char *summary;
    enum workload_kind kind;

    int64_t partitions;
    int64_t replicas;
    int64_t connections;  /* to each leader */
    int64_t in_flight;    /* produce requests on a connection */
    int64_t record_bytes; /* key and value together */
    int64_t key_bytes;
    int64_t batch_bytes; /* a batch holds as many records as fit, and at least one */
    int64_t batches_per_request;
    int64_t fetch_bytes;
    int64_t records_per_second;
    int16_t acks;

    /* A run ends at whichever comes first. */
    uint64_t duration_ns;
    int64_t max_bytes; /* of batches written, untimed ones included */

    char *const *topic_configs; /* "key=value", ended by NULL; may be NULL */
};

/* The named workloads in turn, then NULL. */
const struct workload *workload_at(size_t index);

/* NULL when none has that name. */
const struct workload *workload_find(const char *name);

/* Refuses a shape whose parts, each within its own range, do not go together. */
int workload_check(const struct workload *workload, struct error *error);

/* Builds the one batch that a run sends again and again. The caller releases it. */
int workload_batch(const struct workload *workload, struct slice *batch, struct error *error);
