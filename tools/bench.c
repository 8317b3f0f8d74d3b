/* `millrace bench`.
 *
 * A first signal ends the run in good order, so that its topic is removed. A second kills.
 */
#include "tools/bench.h"

#include <sys/resource.h>

#include "common/logger.h"
#include "tools/bench_plan.h"
#include "tools/bench_report.h"

static volatile sig_atomic_t caught_signal;

static void note_signal(int number)
{
    caught_signal = number;
}

static void prepare_process(void)
{
    static const int ENDING[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    for (size_t i = 0; i < count_of(ENDING); i++)
        sigaction(ENDING[i], &action, NULL);
    signal(SIGPIPE, SIG_IGN); /* sendfile raises it when a broker hangs up */

    struct rlimit files; /* each connection takes one */
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

static int run_plan(const struct bench_plan *plan, const struct command_options *options,
                    struct error *error)
{
    struct transport *transport = transport_on_sockets(error);
    if (!transport)
        return -1;
    struct engine engine;
    engine_init(&engine, transport, plan->timeout_ns);
    engine.spins = plan->spins;
    engine.interrupted = &caught_signal;

    struct bench_report report;
    bench_report_start(&report, command_broker_name(options), options->json);
    struct trial_result result;
    int status = 0;
    for (size_t i = 0; i < plan->count && status == 0; i++) {
        const struct workload *workload = &plan->workloads[i];
        status = trial_run(&engine, &plan->broker, workload, &result, error);
        if (status == 0)
            bench_report_add(&report, workload, &result);
        else
            error_wrap(error, "%s", workload->name);
    }
    bench_report_finish(&report);
    transport->destroy(transport);
    return status;
}

int bench_main(struct command_options *options, int argc, char **argv)
{
    struct bench_plan plan;
    struct error error;
    int status = EXIT_USAGE;
    if (bench_plan_read(&plan, options, argc, argv, &error) == 0) {
        prepare_process();
        status = run_plan(&plan, options, &error) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (status != EXIT_SUCCESS)
        log_complaint("%s", error.text);
    bench_plan_release(&plan);
    if (caught_signal)
        raise(caught_signal); /* so that a shell's loop ends too */
    return status;
}
