/* Tests of reading cgroup limits, and of the defaults that follow from a machine. */
#include "common/settings/resolve.h"
#include "tests/unit/sandbox.h"

static struct settings settings;
static struct settings_report report;

/* Resolves one override, or none, on a machine with CPUs 2 to `last_cpu`. */
static void resolve(const char *override, int last_cpu, int cpu_count, int64_t memory_bytes)
{
    struct machine machine = {.cpu_count = cpu_count, .memory_bytes = memory_bytes};
    for (int cpu = 2; cpu <= last_cpu; cpu++)
        CPU_SET(cpu, &machine.cpus);
    settings_report_release(&report);
    settings = (struct settings){.max_request_bytes = 100 * MIB};
    settings.values = values_read(NULL, &override, override != NULL, &settings.arena, &report);
    resolve_resources(&settings, &machine);
    values_free(settings.values);
    arena_release(&settings.arena);
}

static void assert_problem(const char *override, const char *cause)
{
    resolve(override, 99, 98, GIB);
    assert_int_equal(report.problems.count, 1);
    assert_contains(report.problems.lines[0], cause);
}

static void the_tightest_limit_of_a_version_2_cgroup_and_its_ancestors_holds(void **)
{
    struct machine bare = machine_read(".");
    assert_int_equal(bare.cpu_count, CPU_COUNT(&bare.cpus));
    sandbox_write("proc/self/cgroup", "0::/a/b\n");
    sandbox_write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
    sandbox_write("sys/fs/cgroup/a/b/memory.max", "max\n");
    assert_int_equal(machine_read(".").cpu_count, bare.cpu_count);
    assert_int_equal(machine_read(".").memory_bytes, bare.memory_bytes);

    sandbox_write("sys/fs/cgroup/a/cpu.max", "50000 100000\n");
    sandbox_write("sys/fs/cgroup/a/memory.max", "2000000\n");
    sandbox_write("sys/fs/cgroup/memory.max", "3000000\n");
    assert_int_equal(machine_read(".").cpu_count, 1);
    assert_int_equal(machine_read(".").memory_bytes, 2000000);
}

static void a_container_on_version_1_finds_its_limits_at_the_top(void **)
{
    sandbox_write("proc/self/cgroup", "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n");
    sandbox_write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
    sandbox_write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    sandbox_write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000000\n");
    assert_int_equal(machine_read(".").cpu_count, 1);
    assert_int_equal(machine_read(".").memory_bytes, 5000000);
}

static void workers_default_to_one_less_than_the_usable_cpus(void **)
{
    resolve(NULL, 5, 4, GIB);
    assert_int_equal(settings.worker_count, 3);
    assert_memory_equal(settings.worker_cpus, ((int[]){3, 4, 5}), 3 * sizeof(int));
    assert_int_equal(CPU_COUNT(&settings.other_cpus), 1);
    assert_true(CPU_ISSET(2, &settings.other_cpus));

    resolve(NULL, 9, 3, GIB);
    assert_int_equal(settings.worker_count, 2);
    resolve(NULL, 200, 199, GIB);
    assert_int_equal(settings.worker_count, SETTINGS_MAX_WORKERS);
    resolve(NULL, 2, 1, GIB);
    assert_int_equal(settings.worker_count, 1);
    assert_true(CPU_ISSET(2, &settings.other_cpus));
}

static void a_cpu_list_has_ranges_and_repeats(void **)
{
    resolve("worker.cores=2 - 4, 7,7", 7, 6, GIB);
    assert_int_equal(settings.worker_count, 5);
    assert_memory_equal(settings.worker_cpus, ((int[]){2, 3, 4, 7, 7}), 5 * sizeof(int));
    assert_int_equal(CPU_COUNT(&settings.other_cpus), 2);
}

static void a_wrong_cpu_list_is_explained(void **)
{
    assert_problem("worker.cores=1-3", "may not use CPU 1; choose from 2-99");
    assert_problem("worker.cores=2000000000", "may not use CPU 2000000000");
    assert_problem("worker.cores=2-66", "at most 64 workers");
    const char *malformed[] = {"worker.cores=5-3", "worker.cores=-3",  "worker.cores=3-",
                               "worker.cores=all", "worker.cores=2 3", "worker.cores=,"};
    for (size_t i = 0; i < count_of(malformed); i++)
        assert_problem(malformed[i], "such as 2-5,7");
}

static void the_budget_is_a_quarter_of_memory_but_fits_two_requests(void **)
{
    resolve(NULL, 2, 1, GIB);
    assert_int_equal(settings.memory_limit_bytes, 256 * MIB);
    assert_int_equal(report.notes.count, 0);
    resolve(NULL, 2, 1, 512 * MIB);
    assert_int_equal(settings.memory_limit_bytes, 200 * MIB);
    assert_contains(report.notes.lines[0], "over a quarter");
    resolve("memory.limit.bytes=5000000000", 2, 1, GIB);
    assert_int_equal(settings.memory_limit_bytes, 5000000000);
    assert_contains(report.notes.lines[0], "more than the 1073741824 bytes");
    assert_problem("memory.limit.bytes=209715199", "raise it to 209715200");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandbox_test(the_tightest_limit_of_a_version_2_cgroup_and_its_ancestors_holds),
        sandbox_test(a_container_on_version_1_finds_its_limits_at_the_top),
        cmocka_unit_test(workers_default_to_one_less_than_the_usable_cpus),
        cmocka_unit_test(a_cpu_list_has_ranges_and_repeats),
        cmocka_unit_test(a_wrong_cpu_list_is_explained),
        cmocka_unit_test(the_budget_is_a_quarter_of_memory_but_fits_two_requests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
