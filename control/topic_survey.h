/* The start's comparison of the topics in the store with the partition folders on disk. It blocks,
 * and changes nothing.
 */
#pragma once

#include "control/broker.h"
#include "control/topic_record.h"
#include "storage/folder.h"

/* An empty partition folder that the store does not know. */
struct topic_leftover {
    const struct folder *folder;
    struct folder_partition partition;
};

struct topic_survey {
    struct topic_record *live, *deleted;
    int live_count, deleted_count;
    /* For each partition of each live topic, where in log.dirs it is now: it may have been moved.
     */
    int **folders_of_live;
    struct topic_leftover *leftovers;
    int leftover_count;
};

/* Any other disagreement is an error. The survey lives in `arena`. */
int topic_survey_take(struct topic_survey *survey, const struct broker *broker, struct arena *arena,
                      struct error *error);
