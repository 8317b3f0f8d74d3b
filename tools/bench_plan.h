/* The arguments of `millrace bench`, as the workloads to run. */
#pragma once

#include "perf/workload.h"
#include "tools/command.h"

struct bench_plan {
    struct address broker;
    struct workload *workloads; /* with the options applied, and checked */
    size_t count;
    uint64_t timeout_ns;
    gboolean spins;
    char **topic_configs;
};

/* Release the plan even if this fails. */
int bench_plan_read(struct bench_plan *plan, struct command_options *options, int argc, char **argv,
                    struct error *error);

void bench_plan_release(struct bench_plan *plan);
