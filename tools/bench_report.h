/* What `millrace bench` prints: a table that grows a row at a time, or one JSON object. */
#pragma once

#include <jansson.h>

#include "perf/trial.h"

struct bench_report {
    const char *broker;
    json_t *results; /* NULL for a table */
    size_t rows;
    bool generator_was_limit;
};

void bench_report_start(struct bench_report *report, const char *broker, bool json);

void bench_report_add(struct bench_report *report, const struct workload *workload,
                      const struct trial_result *result);

/* Prints what remains, if any workload was measured, and releases the report. */
void bench_report_finish(struct bench_report *report);
