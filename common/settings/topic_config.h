/* A topic's settings: its own overrides, on top of the broker's. Any thread may call these. */
#pragma once

#include "common/error.h"
#include "common/settings/settings.h"

enum { TOPIC_CODECS = 5 };

struct topic_config {
    int32_t segment_bytes;
    int64_t segment_ms;
    int64_t segment_jitter_ms;
    int32_t index_interval_bytes;
    int32_t segment_index_bytes; /* a segment rolls when its index would pass this */
    bool preallocate;            /* a new segment reserves segment_bytes at once */
    int32_t max_message_bytes;
    int32_t max_decompressed_bytes; /* of one record */
    bool log_append_time;           /* message.timestamp.type */
    int64_t timestamp_before_max_ms;
    int64_t timestamp_after_max_ms;
    bool durable; /* durability=disk: acks=all waits for the flush */
    int64_t flush_messages;
    int64_t flush_ms;

    bool recompress;                    /* compression.type is not `producer` */
    int codec;                          /* if so, which: Kafka's number, as in a batch */
    int32_t codec_levels[TOPIC_CODECS]; /* by that number; 0 for those without levels */

    /* cleanup.policy may have both of these, or neither. Times go up to INT64_MAX. */
    bool expire;             /* it has `delete`, so the next two apply */
    int64_t retention_ms;    /* -1: no limit */
    int64_t retention_bytes; /* negative: no limit */
    bool compact;            /* so records need keys */
    int64_t delete_retention_ms;
    int64_t min_compaction_lag_ms, max_compaction_lag_ms;
    double min_cleanable_ratio;
    int64_t file_delete_delay_ms; /* how long a dropped segment's files stay on disk */
};

struct topic_override {
    const char *name;
    const char *value; /* NULL, which a request can carry, is an error */
};

struct topic_overrides {
    struct topic_override *items;
    int count;
};

/* On failure the error is the message for INVALID_CONFIG. */
int topic_config_make(struct topic_config *config, const struct settings *settings,
                      const struct topic_override *overrides, int override_count,
                      struct error *error);

/* A copy of `settings`, which must outlive it, in which topics have other defaults: the broker keys
 * that were set at run time, for this node over those for the cluster. For settings_free. */
struct settings *topic_config_defaults(const struct settings *settings,
                                       struct topic_overrides cluster, struct topic_overrides node,
                                       struct error *error);

/* A sentence for the log that names the overrides which are stored but have no effect in this
 * version, or NULL when there are none. It lives in `arena`. */
const char *topic_config_note(const struct topic_override *overrides, int override_count,
                              struct arena *arena);
