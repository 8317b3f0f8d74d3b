/* What the metadata store keeps of a topic: JSON under "topics/<name>". Any thread; calls block. */
#pragma once

#include "common/settings/topic_config.h"
#include "common/uuid.h"
#include "control/store.h"

/* Only a live topic's folders hold data. The others' are removed, at the latest by the next start.
 */
enum topic_state { TOPIC_CREATING, TOPIC_LIVE, TOPIC_DELETING };

struct topic_record {
    const char *name;
    struct uuid id;
    enum topic_state state;
    int32_t partition_count;
    int32_t leader_epoch;
    const struct topic_override *overrides;
    int override_count;
};

/* What these two return lives in `arena`. For an absent topic, `name` is NULL. */
int topic_records_list(struct store *store, struct arena *arena, struct topic_record **records,
                       int *count, struct error *error);
int topic_record_get(struct store *store, const char *name, struct arena *arena,
                     struct topic_record *record, struct error *error);

/* Each is one transaction. */
int topic_records_put(struct store *store, const struct topic_record *records, int count,
                      struct error *error);
int topic_records_put_with(struct store *store, const struct topic_record *records, int count,
                           const struct store_write *others, int other_count, struct error *error);
int topic_records_remove(struct store *store, const struct topic_record *records, int count,
                         struct error *error);
