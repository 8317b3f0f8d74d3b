#include "dataplane/net/dpdk/eal.h"

#include <glib.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_launch.h>
#include <rte_log.h>
#include <stdatomic.h>

#include "common/logger.h"

enum { BASE_MEMORY_MIB = 16 };

/* Lcore 0 is the calling thread, and worker N is lcore N + 1. */
static char *lcore_map(const struct eal_options *options)
{
    GString *map = g_string_new("0@(");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, options->main_cpus))
            g_string_append_printf(map, "%d,", cpu);
    map->str[map->len - 1] = ')';
    for (int i = 0; i < options->worker_count; i++)
        g_string_append_printf(map, ",%d@%d", i + 1, options->worker_cpus[i]);
    return g_string_free(map, FALSE);
}

static ssize_t forward_log(void *cookie, const char *text, size_t length)
{
    (void)cookie;
    int shown = (int)length - (length > 0 && text[length - 1] == '\n');
    log_warning("DPDK: %.*s", shown, text);
    return (ssize_t)length;
}

int eal_start(const struct eal_options *options, struct error *error)
{
    g_autofree char *lcores = lcore_map(options);
    g_autofree char *memory_mib =
        g_strdup_printf("%zu", BASE_MEMORY_MIB + options->memory_bytes / MIB);
    const char *arguments[] = {"millrace",       "--no-huge",   "--no-pci", "--no-shconf",
                               "--no-telemetry", "--log-level", "error",    "--lcores",
                               lcores,           "-m",          memory_mib};

    rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){.write = forward_log}));
    if (rte_eal_init(count_of(arguments), (char **)arguments) < 0)
        return error_set(error, "cannot start DPDK: %s", rte_strerror(rte_errno));
    return 0;
}

/* The EAL orders a launch and a join itself, but in code that TSan does not see. */
static struct launch {
    int (*run)(void *context);
    void *context;
    atomic_int handovers;
} launches[RTE_MAX_LCORE];

static int run_launch(void *argument)
{
    struct launch *launch = argument;
    launch->handovers++;
    int result = launch->run(launch->context);
    launch->handovers++;
    return result;
}

void eal_launch(int index, int (*run)(void *context), void *context)
{
    struct launch *launch = &launches[index];
    launch->run = run;
    launch->context = context;
    launch->handovers++;
    require(rte_eal_remote_launch(run_launch, launch, index + 1) == 0);
}

void eal_join(void)
{
    rte_eal_mp_wait_lcore();
    for (size_t i = 0; i < count_of(launches); i++)
        launches[i].handovers++;
}

void eal_stop(void)
{
    rte_eal_cleanup();
}
