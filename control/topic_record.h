/* What the metadata store keeps of a topic: JSON under "topics/<name>". Any thread; calls block. */
#pragma once

#include "common/settings/topic_config.h"
#include "common/uuid.h"
#include "control/store.h"

struct topic_record {
    const char *name;
    struct uuid id;
    bool deleted; /* its folders are removed, at the latest by the next start */
    int32_t partition_count;
    const struct uuid *folder_ids; /* the data folder of each partition; a plan leaves it out */
    int32_t leader_epoch;
    const struct topic_override *overrides;
    int override_count;
};

/* What these two return lives in `arena`. For an absent topic, `name` is NULL. */
int topic_records_list(struct store *store, struct arena *arena, struct topic_record **records,
                       int *count, struct error *error);
int topic_record_get(struct store *store, const char *name, struct arena *arena,
                     struct topic_record *record, struct error *error);

/* For a transaction. They live in `arena`. */
struct store_write topic_record_write(const struct topic_record *record, struct arena *arena);
struct store_write topic_record_erasure(const char *name, struct arena *arena);
