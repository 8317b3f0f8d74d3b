/* The rig's log as a plain list of batches, and the rules for what compaction may take from it. */
#pragma once

#include "tests/unit/storage/log_rig.h"

enum {
    MODEL_MAX_BATCHES = 1500,
    MODEL_MAX_RECORDS = 4,
    MODEL_MAX_VALUE_BYTES = 600,
    MODEL_NO_KEY = -1
};

struct model_record {
    int64_t timestamp;
    int32_t key;
    int32_t value_bytes; /* -1 in a tombstone */
    bool gone;
};

struct model_batch {
    uint8_t *sent;         /* as stamped */
    const uint8_t *stored; /* as it is in the log now, or NULL */
    struct model_record records[MODEL_MAX_RECORDS];
    bool durable;
    bool starts_segment; /* known for cleaned segments alone */
};

struct model {
    struct model_batch batches[MODEL_MAX_BATCHES];
    int count;
    uint64_t seen_segments; /* a digest of the cleaned ones */
};

extern struct model model;

static inline int64_t model_next_offset(void)
{
    return model.count ? batch_next_offset(model.batches[model.count - 1].sent) : 0;
}

/* Fills `sent` and `stored` from the first `count` records. */
void model_build(struct model_batch *batch, int count, const struct batch_producer *producer,
                 enum codec codec);

/* Reads the cleaned segments if they have changed. Fails when a record is altered or is back, or
 * when one has gone that had to stay. */
void model_follow_compaction(void);

/* The first record at or after `timestamp`; with `highest`, the first of the greatest time. */
struct log_found model_find(int64_t timestamp, bool highest);

/* Below `end` each key must be left at most once, and no tombstone. */
void model_expect_clean_below(int64_t end);
