/* A trial. Connections are open and every partition has taken a batch before the clock starts. */
#include "perf/trial.h"

#include <math.h>

#include "common/clock.h"
#include "perf/readers.h"
#include "perf/writers.h"

/* What a fetch run reads: more than a processor's caches hold, and little for the page cache. */
enum { FILL_BYTES = 128 * MIB };

struct trial {
    struct engine *engine;
    const struct workload *workload;
    struct trial_result *result;
    struct scratch_topic topic;
    struct slice batch;
    struct writers *writers;
    struct readers *readers;
    uint64_t start_ns, start_cpu_ns, start_spun_ns;
};

static void start_clock(struct trial *trial)
{
    trial->start_spun_ns = trial->engine->spun_ns;
    trial->start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    trial->start_ns = trial->engine->now_ns = clock_now_ns();
}

static void stop_clock(struct trial *trial, struct tally tally)
{
    struct trial_result *result = trial->result;
    result->tally = tally;
    result->elapsed_ns = clock_now_ns() - trial->start_ns;
    uint64_t busy_ns = trial->engine->spins
                           ? result->elapsed_ns - (trial->engine->spun_ns - trial->start_spun_ns)
                           : clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - trial->start_cpu_ns;
    result->generator_share = fmin(1, (double)busy_ns / (double)result->elapsed_ns);
}

static bool has_time_left(const struct trial *trial)
{
    return trial->engine->now_ns - trial->start_ns < trial->workload->duration_ns;
}

/* How many batches fit in `bytes`, beside the first of each partition. */
static uint64_t batches_within(const struct trial *trial, int64_t bytes)
{
    return greatest(bytes / trial->batch.length - trial->topic.partition_count, INT64_C(0));
}

static int write_up_to(struct trial *trial, int64_t bytes, bool timed, struct error *error)
{
    if (writers_allow(trial->writers, batches_within(trial, bytes), error) < 0)
        return -1;
    while (writers_are_busy(trial->writers) && (!timed || has_time_left(trial)))
        if (engine_turn(trial->engine, error) < 0)
            return -1;
    return writers_finish(trial->writers, error);
}

static int run_produce(struct trial *trial, struct error *error)
{
    start_clock(trial);
    if (write_up_to(trial, trial->workload->max_bytes, true, error) < 0)
        return -1;
    stop_clock(trial, writers_tally(trial->writers));
    return 0;
}

static int run_fetch(struct trial *trial, struct error *error)
{
    const struct workload *workload = trial->workload;
    if (write_up_to(trial, least(workload->max_bytes, (int64_t)FILL_BYTES), false, error) < 0)
        return -1;

    /* A whole number of batches, or Kafka would send the start of another, which counts for
     * nothing. */
    int64_t batches = greatest(workload->fetch_bytes / trial->batch.length, INT64_C(1));
    struct readers_plan plan = {.connections = workload->connections,
                                .fetch_bytes = batches * trial->batch.length};
    trial->readers = readers_open(trial->engine, &trial->topic, &plan, error);
    if (!trial->readers)
        return -1;

    start_clock(trial);
    int status = readers_start(trial->readers, error);
    while (status == 0 && has_time_left(trial))
        status = engine_turn(trial->engine, error);
    if (status < 0 || readers_finish(trial->readers, error) < 0)
        return -1;
    stop_clock(trial, readers_tally(trial->readers));
    return 0;
}

/* The first is due after one interval, by when the consumer is waiting for it. */
static uint64_t due_ns(const struct trial *trial, uint64_t record)
{
    return trial->start_ns + (uint64_t)((double)(record + 1) * SECOND_NS /
                                        (double)trial->workload->records_per_second);
}

/* One connection writes to one partition, so records arrive in the order in which they were due. */
static void time_arrivals(void *context, int64_t record_count)
{
    struct trial *trial = context;
    struct delays *delays = &trial->result->delays;
    uint64_t now_ns = clock_now_ns();
    for (int64_t i = 0; i < record_count; i++)
        delays_add(delays, now_ns - least(now_ns, due_ns(trial, delays->count)));
}

/* An open loop: a slow broker moves no record's due time, and every due record is waited for. */
static int keep_pace(struct trial *trial, uint64_t total, struct error *error)
{
    struct engine *engine = trial->engine;
    const struct delays *delays = &trial->result->delays;
    for (uint64_t due = 0; delays->count < total;) {
        while (due < total && due_ns(trial, due) <= engine->now_ns)
            due++;
        if (writers_allow(trial->writers, due, error) < 0 || engine_turn(engine, error) < 0)
            return -1;
        if (delays->count > due)
            return error_set(error, "the consumer got records that were never sent");
        if (engine->now_ns > due_ns(trial, delays->count) + engine->timeout_ns)
            return error_set(error,
                             "a record has not reached the consumer %g s after it was due; "
                             "lower --rate, or raise --timeout",
                             (double)engine->timeout_ns / SECOND_NS);
    }
    return writers_finish(trial->writers, error);
}

static int run_latency(struct trial *trial, struct error *error)
{
    const struct workload *workload = trial->workload;
    require(workload->partitions == 1 && workload->connections == 1 && workload->batch_bytes == 0);
    struct readers_plan plan = {1, workload->fetch_bytes, time_arrivals, trial};
    trial->readers = readers_open(trial->engine, &trial->topic, &plan, error);
    if (!trial->readers || readers_start(trial->readers, error) < 0)
        return -1;

    double in_time =
        (double)workload->duration_ns * (double)workload->records_per_second / SECOND_NS;
    uint64_t total = least((uint64_t)ceil(in_time), batches_within(trial, workload->max_bytes));
    bool spins = trial->engine->spins;
    trial->engine->spins = true; /* or the time that this thread takes to wake would count */
    start_clock(trial);
    int status = keep_pace(trial, total, error);
    stop_clock(trial, writers_tally(trial->writers));
    trial->engine->spins = spins;
    return status;
}

static int run_on_topic(struct trial *trial, struct error *error)
{
    static int (*const RUNS[])(struct trial *, struct error *) = {
        [WORKLOAD_PRODUCE] = run_produce,
        [WORKLOAD_FETCH] = run_fetch,
        [WORKLOAD_LATENCY] = run_latency,
    };
    if (workload_batch(trial->workload, &trial->batch, error) < 0)
        return -1;
    trial->writers =
        writers_open(trial->engine, &trial->topic, trial->workload, &trial->batch, error);
    int status = trial->writers ? RUNS[trial->workload->kind](trial, error) : -1;
    readers_close(trial->readers);
    writers_close(trial->writers);
    slice_release(&trial->batch);
    return status;
}

int trial_run(struct engine *engine, const struct address *bootstrap,
              const struct workload *workload, struct trial_result *result, struct error *error)
{
    *result = (struct trial_result){0};
    struct trial trial = {.engine = engine, .workload = workload, .result = result};
    int status = scratch_topic_create(&trial.topic, engine, bootstrap, workload, error);
    if (status == 0)
        status = run_on_topic(&trial, error);

    struct error leftover;
    if (scratch_topic_remove(&trial.topic, engine, &leftover) == 0)
        return status;
    if (status < 0)
        error_wrap(&leftover, "%s. Afterwards", error->text);
    *error = leftover;
    return -1;
}
