/* What `millrace bench` prints. */
#include "tools/bench_report.h"

#include <stdio.h>

#include "common/clock.h"

static const double LIMITING_SHARE = 0.9;

struct figures {
    double seconds, requests_per_second, records_per_second, mib_per_second;
    double p50_us, p99_us, max_us;
};

static struct figures figures_of(const struct trial_result *result)
{
    double seconds = (double)result->elapsed_ns / SECOND_NS;
    return (struct figures){
        .seconds = seconds,
        .requests_per_second = (double)result->tally.requests / seconds,
        .records_per_second = (double)result->tally.records / seconds,
        .mib_per_second = (double)result->tally.bytes / MIB / seconds,
        .p50_us = (double)delays_percentile_ns(&result->delays, 0.5) / MICROSECOND_NS,
        .p99_us = (double)delays_percentile_ns(&result->delays, 0.99) / MICROSECOND_NS,
        .max_us = (double)result->delays.max_ns / MICROSECOND_NS,
    };
}

static const char *acks_of(const struct workload *workload)
{
    return workload->acks == ACKS_ALL ? "all" : "1";
}

static void put_count(json_t *object, const char *key, int64_t count)
{
    json_object_set_new(object, key, json_integer(count));
}

static void put_real(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_real(value));
}

static json_t *shape_as_json(const struct workload *workload)
{
    json_t *shape = json_pack("{ss}", "acks", acks_of(workload));
    put_count(shape, "partitions", workload->partitions);
    put_count(shape, "replicas", workload->replicas);
    put_count(shape, "connections", workload->connections);
    put_count(shape, "record_bytes", workload->record_bytes);
    put_count(shape, "key_bytes", workload->key_bytes);
    put_count(shape, "batch_bytes", workload->batch_bytes);
    if (workload->kind == WORKLOAD_FETCH) {
        put_count(shape, "fetch_bytes", workload->fetch_bytes);
    } else {
        put_count(shape, "in_flight", workload->in_flight);
        put_count(shape, "batches_per_request", workload->batches_per_request);
    }
    if (workload_times_records(workload))
        put_count(shape, "rate", workload->records_per_second);
    if (workload->groups) {
        put_count(shape, "groups", least(workload->groups, workload->connections));
        put_count(shape, "partitions_per_commit", workload->partitions_per_commit);
    }
    if (workload->members) {
        put_count(shape, "members", workload->members);
        put_count(shape, "heartbeat_ms", workload->heartbeat_ms);
    }
    if (workload->log_bytes) {
        put_count(shape, "log_bytes", workload->log_bytes);
        put_count(shape, "writes_per_key", workload->writes_per_key);
    }
    if (workload->producer_ids)
        put_count(shape, "ids", workload->producer_ids);
    return shape;
}

static json_t *result_as_json(const struct workload *workload, const struct trial_result *result)
{
    struct figures figures = figures_of(result);
    json_t *row =
        json_pack("{ss so}", "workload", workload->name, "shape", shape_as_json(workload));
    put_real(row, "seconds", figures.seconds);
    put_count(row, "requests", result->tally.requests);
    put_count(row, "records", result->tally.records);
    put_count(row, "bytes", result->tally.bytes);
    put_real(row, "requests_per_second", figures.requests_per_second);
    put_real(row, "records_per_second", figures.records_per_second);
    put_real(row, "mib_per_second", figures.mib_per_second);
    put_real(row, "generator_cpu", result->generator_share);
    if (workload_times_records(workload)) {
        put_real(row, "p50_us", figures.p50_us);
        put_real(row, "p99_us", figures.p99_us);
        put_real(row, "max_us", figures.max_us);
    }
    if (*result->kept_topic)
        json_object_set_new(row, "kept_topic", json_string(result->kept_topic));
    return row;
}

static void print_row(struct bench_report *report, const struct workload *workload,
                      const struct trial_result *result)
{
    if (report->rows == 0)
        printf("Broker %s, acks=%s, replicas=%d\n\n%-15s%8s%12s%12s%10s%10s%10s%11s\n",
               report->broker, acks_of(workload), (int)workload->replicas, "workload", "seconds",
               "requests/s", "records/s", "MiB/s", "p50 us", "p99 us", "bench CPU");

    struct figures figures = figures_of(result);
    printf("%-15s%8.3f%12.0f%12.0f%10.1f", workload->name, figures.seconds,
           figures.requests_per_second, figures.records_per_second, figures.mib_per_second);
    if (workload_times_records(workload))
        printf("%10.1f%10.1f", figures.p50_us, figures.p99_us);
    else
        printf("%10s%10s", "-", "-");

    bool limit = result->generator_share >= LIMITING_SHARE;
    report->generator_was_limit |= limit;
    printf("%10.0f%%%s\n", 100 * result->generator_share, limit ? " *" : "");
    if (*result->kept_topic)
        printf("  kept topic %s\n", result->kept_topic);
    fflush(stdout);
}

void bench_report_start(struct bench_report *report, const char *broker, bool json)
{
    *report = (struct bench_report){.broker = broker, .results = json ? json_array() : NULL};
}

void bench_report_add(struct bench_report *report, const struct workload *workload,
                      const struct trial_result *result)
{
    if (report->results)
        json_array_append_new(report->results, result_as_json(workload, result));
    else
        print_row(report, workload, result);
    report->rows++;
}

void bench_report_finish(struct bench_report *report)
{
    if (report->results && report->rows > 0) {
        json_t *whole = json_pack("{ss sO}", "broker", report->broker, "results", report->results);
        json_dumpf(whole, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
        putchar('\n');
        json_decref(whole);
    }
    if (report->generator_was_limit)
        puts("\n* The load generator was nearly always busy: the broker may be able to do more.");
    json_decref(report->results);
    fflush(stdout);
}
