/* Tests of the load engine, against brokers in memory. */
#include <setjmp.h>
#include <stdarg.h>

#include "common/clock.h"
#include "perf/trial.h"
#include "storage/batch.h"
#include "tests/unit/perf/mock_cluster.h"

#include <cmocka.h>

static struct mock_cluster cluster;
static struct engine engine;
static struct trial_result result;
static struct error error;

static int set_up(void **)
{
    mock_cluster_init(&cluster);
    engine_init(&engine, &cluster.transport, 30 * SECOND_NS);
    engine.interrupted = &cluster.interrupted;
    return 0;
}

static int tear_down(void **)
{
    cluster.transport.destroy(&cluster.transport);
    return 0;
}

static void start_afresh(void)
{
    tear_down(NULL);
    set_up(NULL);
}

/* The byte cap ends a produce run, so that its counts do not depend on the machine. */
static struct workload small(const char *name)
{
    struct workload workload = *workload_find(name);
    workload.duration_ns = workload.kind == WORKLOAD_PRODUCE ? 60 * SECOND_NS : 20 * MILLISECOND_NS;
    workload.max_bytes = MIB;
    return workload;
}

static int run(struct workload workload)
{
    struct address address = mock_cluster_address();
    assert_int_equal(workload_check(&workload, &error), 0);
    return trial_run(&engine, &address, &workload, &result, &error);
}

static void expect_success(struct workload workload)
{
    if (run(workload) < 0)
        fail_msg("%s", error.text);
    assert_string_equal(cluster.topic, "");
}

static void expect_failure(struct workload workload, const char *cause)
{
    assert_int_equal(run(workload), -1);
    if (!strstr(error.text, cause))
        fail_msg("\"%s\" does not say \"%s\"", error.text, cause);
}

static void each_named_batch_is_as_full_as_its_size_allows(void **)
{
    for (size_t i = 0; workload_at(i); i++) {
        const struct workload *workload = workload_at(i);
        assert_int_equal(workload_check(workload, &error), 0);
        struct slice batch;
        assert_int_equal(workload_batch(workload, &batch, &error), 0);
        if (workload->batch_bytes)
            assert_in_range(workload->batch_bytes - batch.length, 0, workload->record_bytes + 12);
        else
            assert_int_equal(batch_record_count(batch.data), 1);
        slice_release(&batch);
    }
}

static void a_produce_run_counts_what_was_stored_and_keeps_within_its_cap(void **)
{
    const char *names[] = {"unbatched", "keyed", "batched"};
    for (size_t i = 0; i < count_of(names); i++) {
        start_afresh();
        struct workload workload = small(names[i]);
        expect_success(workload);
        uint64_t size = batch_size(cluster.batch);
        assert_int_equal(result.tally.bytes, cluster.bytes_written - workload.partitions * size);
        assert_int_equal(result.tally.records,
                         result.tally.bytes / size * batch_record_count(cluster.batch));
        assert_int_equal(result.tally.requests * workload.batches_per_request,
                         result.tally.bytes / size);
        assert_in_range(MIB - cluster.bytes_written, 0, size * workload.batches_per_request);
    }
}

static void partitions_that_do_not_fill_a_request_are_written_too(void **)
{
    struct workload workload = small("keyed");
    workload.partitions = 71;
    workload.connections = 1;
    expect_success(workload);
    for (int i = 0; i < workload.partitions; i++)
        assert_true(cluster.batch_counts[i] > 1);
}

static void a_fetch_run_counts_whole_batches_alone(void **)
{
    struct workload workload = small("fetch-bulk");
    workload.partitions = 3;
    workload.batch_bytes = 100 * (int64_t)KIB;
    expect_success(workload);
    assert_true(result.tally.requests >= 2 * (uint64_t)workload.connections);
    assert_int_equal(result.tally.bytes, cluster.whole_bytes_fetched);
}

static void a_latency_run_times_every_record_that_is_due(void **)
{
    expect_success(small("latency"));
    assert_int_equal(result.tally.records, 40);
    assert_int_equal(result.delays.count, 40);
    assert_in_range(result.delays.max_ns, 1, result.elapsed_ns);
}

static void older_brokers_are_spoken_to_in_their_own_versions(void **)
{
    for (cluster.max_version = 13; cluster.max_version >= 4; cluster.max_version--)
        expect_success(small("latency"));
    expect_failure(small("latency"), "offers no version of Metadata from 4");
}

static void a_new_topic_is_given_time_to_take_writes(void **)
{
    cluster.settling_writes = 20;
    expect_success(small("batched"));
    assert_int_equal(cluster.settling_writes, 0);
}

static void each_fault_ends_the_run_with_its_cause_and_the_topic_is_removed(void **)
{
    const struct {
        const char *workload;
        enum mock_fault fault;
        const char *cause;
    } cases[] = {
        {"batched", MOCK_INTERRUPTS, "interrupted"},
        {"batched", MOCK_HANGS_UP, "closed the connection during Produce"},
        {"batched", MOCK_SPEAKS_HTTP, "does not answer in Kafka's protocol"},
        {"batched", MOCK_REFUSES_WRITES, "refused Produce with error 56 (KAFKA_STORAGE_ERROR)"},
        {"batched", MOCK_LOSES_WRITES, "but their offsets end at"},
        {"batched", MOCK_ANSWERS_FOR_ANOTHER_PARTITION, "not about the partitions"},
        {"fetch-small", MOCK_SKIPS_OFFSETS, "gave offset 1 where 0 was due"},
        {"fetch-small", MOCK_FETCHES_NOTHING, "gave no batch at offset 0"},
    };
    for (size_t i = 0; i < count_of(cases); i++) {
        start_afresh();
        cluster.fault = cases[i].fault;
        cluster.sound_requests = 20;
        expect_failure(small(cases[i].workload), cases[i].cause);
        assert_string_equal(cluster.topic, "");
    }
}

static void silence_and_records_that_never_come_end_the_run(void **)
{
    engine.timeout_ns = 300 * MILLISECOND_NS;
    cluster.fault = MOCK_FALLS_SILENT;
    expect_failure(small("batched"), "has not answered Produce for 0.3 s");
    cluster.fault = MOCK_FETCHES_NOTHING;
    expect_failure(small("latency"), "has not reached the consumer");
}

static void a_topic_that_someone_else_made_is_left_alone(void **)
{
    cluster.fault = MOCK_REFUSES_CREATION;
    expect_failure(small("batched"), "(TOPIC_ALREADY_EXISTS): it is someone else's");
    assert_string_not_equal(cluster.topic, "");
}

static void a_topic_that_cannot_be_removed_is_named(void **)
{
    cluster.fault = MOCK_REFUSES_DELETION;
    expect_failure(small("batched"), "may be left for you to delete");
    assert_true(cluster.topic[0] && strstr(error.text, cluster.topic));
}

#define test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test(each_named_batch_is_as_full_as_its_size_allows),
        test(a_produce_run_counts_what_was_stored_and_keeps_within_its_cap),
        test(partitions_that_do_not_fill_a_request_are_written_too),
        test(a_fetch_run_counts_whole_batches_alone),
        test(a_latency_run_times_every_record_that_is_due),
        test(older_brokers_are_spoken_to_in_their_own_versions),
        test(a_new_topic_is_given_time_to_take_writes),
        test(each_fault_ends_the_run_with_its_cause_and_the_topic_is_removed),
        test(silence_and_records_that_never_come_end_the_run),
        test(a_topic_that_someone_else_made_is_left_alone),
        test(a_topic_that_cannot_be_removed_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
