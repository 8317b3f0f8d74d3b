/* A trial: one run of one workload, on a topic that lasts as long as it does. */
#pragma once

#include "perf/delays.h"
#include "perf/scratch_topic.h"
#include "perf/tally.h"

struct trial_result {
    struct tally tally;
    uint64_t elapsed_ns; /* from the first timed request to the last reply */
    /* The share of that time in which this thread worked. Near 1, it was the limit. */
    double generator_share;
    /* From when each record was due until the consumer had it, or in a busy run until it was
     * acknowledged. */
    struct delays delays;
    char kept_topic[SCRATCH_TOPIC_NAME_BYTES]; /* or empty */
};

/* `workload` has passed workload_check. Topics and groups are removed however the run ends, but
 * for a topic that it asks to keep. */
int trial_run(struct engine *engine, const struct address *bootstrap,
              const struct workload *workload, struct trial_result *result, struct error *error);
