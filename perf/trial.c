/* A trial. Connections are open and every partition has taken a batch before the clock starts,
 * unless that is what is timed. */
#include "perf/trial.h"

#include <glib.h>
#include <math.h>

#include "common/clock.h"
#include "perf/committers.h"
#include "perf/crowd.h"
#include "perf/dirty_log.h"
#include "perf/producer_team.h"
#include "perf/readers.h"
#include "perf/writers.h"

/* What a fetch run reads: more than a processor's caches hold, and little for the page cache. */
enum { FILL_BYTES = 128 * MIB };

/* The most that one committed offset takes in a broker's log. */
enum { COMMITTED_OFFSET_BYTES = 256 };

struct trial {
    struct engine *engine;
    const struct address *bootstrap;
    const struct workload *workload;
    struct trial_result *result;
    struct scratch_topic topic;
    struct slice batch;
    struct writers *writers;
    struct readers *readers;
    struct scratch_groups groups;
    struct committers *committers;
    struct producer_team *producers;
    struct crowd *crowd;
    struct dirty_log log;
    struct workload log_shape;          /* of a busy run */
    uint64_t records_due, record_limit; /* of a busy run */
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

static int open_committers(struct trial *trial, const struct workload *shape, struct error *error)
{
    if (scratch_groups_find(&trial->groups, trial->engine, &trial->topic,
                            least(shape->groups, shape->connections), error) < 0)
        return -1;
    struct committers *committers =
        committers_open(trial->engine, &trial->topic, &trial->groups, shape, error);
    trial->committers = committers;
    return committers ? 0 : -1;
}

static int run_commits(struct trial *trial, struct error *error)
{
    const struct workload *workload = trial->workload;
    if (open_committers(trial, workload, error) < 0)
        return -1;
    start_clock(trial);
    int status = committers_allow(
        trial->committers,
        workload->max_bytes / COMMITTED_OFFSET_BYTES / workload->partitions_per_commit, error);
    while (status == 0 && committers_are_busy(trial->committers) && has_time_left(trial))
        status = engine_turn(trial->engine, error);
    if (status < 0 || committers_finish(trial->committers, error) < 0)
        return -1;
    stop_clock(trial, committers_tally(trial->committers));
    return 0;
}

/* Transactions go on for the duration, and producer ids until they are used up. */
static int run_producers(struct trial *trial, struct error *error)
{
    const struct workload *workload = trial->workload;
    struct producer_team *team =
        producer_team_open(trial->engine, &trial->topic, workload, &trial->batch, error);
    trial->producers = team;
    if (!team)
        return -1;
    uint64_t rounds = batches_within(trial, workload->max_bytes);
    if (workload->producer_ids)
        rounds = least(rounds, (uint64_t)workload->producer_ids);
    start_clock(trial);
    int status = producer_team_allow(team, rounds, error);
    while (status == 0 && producer_team_is_busy(team) &&
           (workload->producer_ids || has_time_left(trial)))
        status = engine_turn(trial->engine, error);
    if (status < 0 || producer_team_finish(team, error) < 0)
        return -1;
    stop_clock(trial, producer_team_tally(team));
    return producer_team_check(team, error);
}

static int run_group(struct trial *trial, struct error *error)
{
    if (scratch_groups_find(&trial->groups, trial->engine, &trial->topic, 1, error) < 0 ||
        crowd_open(&trial->crowd, trial->engine, &trial->topic, trial->groups.items,
                   trial->workload, error) < 0)
        return -1;
    start_clock(trial);
    if (crowd_settle(trial->crowd, error) < 0)
        return -1;
    stop_clock(trial, crowd_tally(trial->crowd));
    return 0;
}

/* Its work was the opening of the topic, for which the clock already ran. */
static int run_partitions(struct trial *trial, struct error *error)
{
    uint64_t count = trial->topic.partition_count;
    stop_clock(trial, (struct tally){.records = count, .bytes = count * trial->batch.length});
    return writers_finish(trial->writers, error);
}

static int run_compaction(struct trial *trial, struct error *error)
{
    if (dirty_log_fill(&trial->log, trial->engine, trial->bootstrap, trial->workload, error) < 0)
        return -1;
    start_clock(trial);
    if (dirty_log_compact(&trial->log, error) < 0)
        return -1;
    stop_clock(trial, (struct tally){.records = trial->log.tally.records,
                                     .bytes = trial->log.tally.bytes});
    return dirty_log_check(&trial->log, error);
}

/* An open loop, with a commit for each record, so that every broker bears the same load. */
static int keep_busy(void *context, struct error *error)
{
    struct trial *trial = context;
    uint64_t acknowledged = writers_tally(trial->writers).records;
    if (acknowledged > trial->result->delays.count)
        time_arrivals(trial, acknowledged - trial->result->delays.count);
    while (trial->records_due < trial->record_limit &&
           due_ns(trial, trial->records_due) <= trial->engine->now_ns)
        trial->records_due++;
    if (writers_allow(trial->writers, trial->records_due, error) < 0)
        return -1;
    return committers_allow(trial->committers, trial->records_due, error);
}

/* Records fall due only while the compaction lasts, so none finds the broker at rest. */
static int compact_under_load(struct trial *trial, struct error *error)
{
    struct engine *engine = trial->engine;
    bool spins = engine->spins;
    engine->spins = true;
    engine->turned = keep_busy;
    engine->context = trial;
    trial->record_limit =
        trial->workload->max_bytes / 2 / (trial->batch.length + COMMITTED_OFFSET_BYTES);
    start_clock(trial);
    int status = dirty_log_compact(&trial->log, error);
    trial->record_limit = trial->records_due;
    while (status == 0 && trial->result->delays.count < trial->records_due)
        status = engine_turn(engine, error);
    stop_clock(trial, writers_tally(trial->writers));
    engine->turned = NULL;
    engine->spins = spins;
    return status;
}

static int run_busy(struct trial *trial, struct error *error)
{
    struct workload *shape = &trial->log_shape;
    *shape = *workload_find("compaction");
    shape->replicas = trial->workload->replicas;
    shape->log_bytes = least(trial->workload->log_bytes, trial->workload->max_bytes / 2);
    shape->writes_per_key = trial->workload->writes_per_key;
    bool done =
        open_committers(trial, workload_find("commits"), error) == 0 &&
        dirty_log_fill(&trial->log, trial->engine, trial->bootstrap, shape, error) == 0 &&
        compact_under_load(trial, error) == 0 && committers_finish(trial->committers, error) == 0 &&
        writers_finish(trial->writers, error) == 0 && dirty_log_check(&trial->log, error) == 0;
    return done ? 0 : -1;
}

static int open_topic(struct trial *trial, struct error *error)
{
    if (workload_batch(trial->workload, &trial->batch, error) < 0)
        return -1;
    start_clock(trial);
    if (scratch_topic_create(&trial->topic, trial->engine, trial->bootstrap, trial->workload,
                             error) < 0)
        return -1;
    trial->writers =
        writers_open(trial->engine, &trial->topic, trial->workload, &trial->batch, error);
    return trial->writers ? 0 : -1;
}

/* Removes all that it can, whether or not the engine has been interrupted. */
static int clear_up(struct trial *trial, struct error *error)
{
    struct engine *engine = trial->engine;
    readers_close(trial->readers);
    writers_close(trial->writers);
    committers_close(trial->committers);
    producer_team_close(trial->producers);
    channel_close(&trial->log.channel);
    slice_release(&trial->batch);

    const volatile sig_atomic_t *interrupted = g_steal_pointer(&engine->interrupted);
    int failures = crowd_close(trial->crowd, error) < 0;
    failures += scratch_groups_remove(&trial->groups, engine, error) < 0;
    failures += dirty_log_remove(&trial->log, engine, error) < 0;
    failures += scratch_topic_remove(&trial->topic, engine, error) < 0;
    engine->interrupted = interrupted;
    return failures ? -1 : 0;
}

int trial_run(struct engine *engine, const struct address *bootstrap,
              const struct workload *workload, struct trial_result *result, struct error *error)
{
    static int (*const RUNS[])(struct trial *, struct error *) = {
        [WORKLOAD_PRODUCE] = run_produce,
        [WORKLOAD_FETCH] = run_fetch,
        [WORKLOAD_LATENCY] = run_latency,
        [WORKLOAD_COMMITS] = run_commits,
        [WORKLOAD_CLASSIC_GROUP] = run_group,
        [WORKLOAD_CONSUMER_GROUP] = run_group,
        [WORKLOAD_PARTITIONS] = run_partitions,
        [WORKLOAD_COMPACTION] = run_compaction,
        [WORKLOAD_TRANSACTIONS] = run_producers,
        [WORKLOAD_PRODUCER_IDS] = run_producers,
        [WORKLOAD_BUSY] = run_busy,
    };
    *result = (struct trial_result){};
    struct trial trial = {
        .engine = engine, .bootstrap = bootstrap, .workload = workload, .result = result};
    int status = workload->kind == WORKLOAD_COMPACTION ? 0 : open_topic(&trial, error);
    if (status == 0)
        status = RUNS[workload->kind](&trial, error);
    if (status == 0 && workload->keeps_topic) {
        g_strlcpy(result->kept_topic, trial.topic.name, sizeof result->kept_topic);
        trial.topic.may_exist = false;
    }

    struct error leftover;
    if (clear_up(&trial, &leftover) == 0)
        return status;
    if (status < 0)
        error_wrap(&leftover, "%s. Afterwards", error->text);
    *error = leftover;
    return -1;
}
