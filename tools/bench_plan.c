/* The arguments of `millrace bench`. One table declares the options that reshape a workload. */
#include "tools/bench_plan.h"

#include "common/clock.h"

enum {
    PRODUCE = 1 << WORKLOAD_PRODUCE,
    FETCH = 1 << WORKLOAD_FETCH,
    LATENCY = 1 << WORKLOAD_LATENCY,
    COMMITS = 1 << WORKLOAD_COMMITS,
    GROUP = 1 << WORKLOAD_CLASSIC_GROUP | 1 << WORKLOAD_CONSUMER_GROUP,
    PARTITIONS = 1 << WORKLOAD_PARTITIONS,
    COMPACTION = 1 << WORKLOAD_COMPACTION,
    BUSY = 1 << WORKLOAD_BUSY,
    TRANSACTIONS = 1 << WORKLOAD_TRANSACTIONS,
    IDS = 1 << WORKLOAD_PRODUCER_IDS,
    PRODUCERS = TRANSACTIONS | IDS,
    BASIC = PRODUCE | FETCH | LATENCY,
    ALL = BASIC | COMMITS | GROUP | PARTITIONS | COMPACTION | BUSY | PRODUCERS,
    DEFAULT_TIMEOUT_SECONDS = 30,
};

struct shape_option {
    const char *name;
    size_t field;
    int kinds; /* of the workloads that it changes */
    int64_t lowest, highest;
    const char *help;
};

#define FIELD(name) offsetof(struct workload, name)

static const struct shape_option SHAPE_OPTIONS[] = {
    {"max-bytes", FIELD(max_bytes), ALL, 1, INT64_MAX, "The most that a workload writes (1G)"},
    {"partitions", FIELD(partitions), PRODUCE | FETCH | COMMITS | GROUP | PARTITIONS | PRODUCERS, 1,
     100000, "Partitions of the topic"},
    {"replicas", FIELD(replicas), ALL, 1, INT16_MAX, "Replicas of each partition (1)"},
    {"connections", FIELD(connections), PRODUCE | FETCH | COMMITS | PRODUCERS, 1, 10000,
     "Connections to each leader"},
    {"in-flight", FIELD(in_flight), PRODUCE | LATENCY | COMMITS | BUSY, 1, 1024,
     "Produce requests (5) or commits (1) in flight on a connection"},
    {"record-bytes", FIELD(record_bytes), BASIC | BUSY | PRODUCERS, 0, 64 * MIB,
     "A record's key and value together"},
    {"key-bytes", FIELD(key_bytes), BASIC | BUSY, 0, 64 * MIB, "A record's key; 0 for none"},
    {"batch-bytes", FIELD(batch_bytes), PRODUCE | FETCH | PRODUCERS, 0, 64 * MIB,
     "The size to fill batches to; 0 for one record"},
    {"batches-per-request", FIELD(batches_per_request), PRODUCE, 1, 100000,
     "Partitions that a produce request writes to"},
    {"fetch-bytes", FIELD(fetch_bytes), FETCH, 1, 128 * MIB, "The most that a fetch asks for"},
    {"rate", FIELD(records_per_second), LATENCY | BUSY, 1, 10000000,
     "Records a second in a run that times them (2000)"},
    {"groups", FIELD(groups), COMMITS, 1, 10000, "Groups that commit (one for each connection)"},
    {"partitions-per-commit", FIELD(partitions_per_commit), COMMITS, 1, 100000,
     "Partitions that a commit names (1)"},
    {"members", FIELD(members), GROUP, 1, 10000, "Members of the group (1000)"},
    {"heartbeat-ms", FIELD(heartbeat_ms), GROUP, 1, 30000,
     "From a member's last reply to its next heartbeat (100)"},
    {"log-bytes", FIELD(log_bytes), COMPACTION | BUSY, MIB, GIB,
     "The most that is written to be compacted (256M)"},
    {"writes-per-key", FIELD(writes_per_key), COMPACTION | BUSY, 2, 1000000,
     "Records for each key, on average (10)"},
    {"ids", FIELD(producer_ids), IDS, 1, 1000000000, "Producer ids to use up (1000000)"},
};

/* The options as they were typed; NULL where they were not. */
struct typed {
    char *duration, *acks, *timeout;
    gboolean keep;
    char *shape[count_of(SHAPE_OPTIONS)];
};

static GOptionContext *context_for(struct bench_plan *plan, struct typed *typed)
{
    g_autoptr(GString) summary = g_string_new(
        "Runs each workload that is named, or those up to latency, on a topic of its own:");
    for (size_t i = 0; workload_at(i); i++)
        g_string_append_printf(summary, "\n  %-16s%s", workload_at(i)->name,
                               workload_at(i)->summary);
    GOptionContext *context = g_option_context_new("[WORKLOAD...]");
    g_option_context_set_summary(context, summary->str);

    const GOptionEntry entries[] = {
        {"duration", 'd', 0, G_OPTION_ARG_STRING, &typed->duration,
         "The longest that a workload runs (2)", "SECONDS"},
        {"acks", 0, 0, G_OPTION_ARG_STRING, &typed->acks, "What a write waits for (1)", "1|all"},
        {"timeout", 0, 0, G_OPTION_ARG_STRING, &typed->timeout,
         "How long the broker may be silent (30)", "SECONDS"},
        {"spin", 0, 0, G_OPTION_ARG_NONE, &plan->spins, "Never sleep; best with a core of its own",
         NULL},
        {"keep", 0, 0, G_OPTION_ARG_NONE, &typed->keep, "Leave the topic of a run that ends well",
         NULL},
        {"topic-config", 0, 0, G_OPTION_ARG_STRING_ARRAY, &plan->topic_configs,
         "A setting of the topic; may be repeated", "KEY=VALUE"},
        G_OPTION_ENTRY_NULL,
    };
    g_option_context_add_main_entries(context, entries, NULL);
    for (size_t i = 0; i < count_of(SHAPE_OPTIONS); i++) {
        const struct shape_option *option = &SHAPE_OPTIONS[i];
        const GOptionEntry one[] = {
            {option->name, 0, 0, G_OPTION_ARG_STRING, &typed->shape[i], option->help, "N"},
            G_OPTION_ENTRY_NULL,
        };
        g_option_context_add_main_entries(context, one, NULL);
    }
    return context;
}

static void add_workload(struct bench_plan *plan, const struct workload *workload)
{
    plan->workloads = g_renew(struct workload, plan->workloads, plan->count + 1);
    plan->workloads[plan->count++] = *workload;
}

static int choose_workloads(struct bench_plan *plan, int count, char **names, struct error *error)
{
    for (size_t i = 0; count == 0 && workload_at(i); i++)
        if (workload_is_basic(workload_at(i)))
            add_workload(plan, workload_at(i));
    for (int i = 0; i < count; i++) {
        const struct workload *workload = workload_find(names[i]);
        if (!workload)
            return error_set(error, "unknown workload \"%s\"; \"millrace bench --help\" lists them",
                             names[i]);
        add_workload(plan, workload);
    }
    return 0;
}

static int reshape(struct bench_plan *plan, const struct shape_option *option, const char *text,
                   struct error *error)
{
    int64_t value;
    if (command_read_amount(text, option->lowest, option->highest, &value, error) < 0)
        return error_wrap(error, "--%s", option->name);
    bool used = false;
    for (size_t i = 0; i < plan->count; i++) {
        if (option->kinds & (1 << plan->workloads[i].kind)) {
            memcpy((char *)&plan->workloads[i] + option->field, &value, sizeof value);
            used = true;
        }
    }
    return used
               ? 0
               : error_set(error, "--%s changes none of the workloads that are named; leave it out",
                           option->name);
}

static int settle(struct workload *workload, const struct bench_plan *plan,
                  const struct typed *typed, struct error *error)
{
    if (typed->duration &&
        command_read_seconds(typed->duration, 0.001, &workload->duration_ns, error) < 0)
        return error_wrap(error, "--duration");
    if (!g_strcmp0(typed->acks, "all") || !g_strcmp0(typed->acks, "-1"))
        workload->acks = ACKS_ALL;
    else if (typed->acks && strcmp(typed->acks, "1") != 0)
        return error_set(error, "--acks: \"%s\" is not 1 or all; only acknowledged writes count",
                         typed->acks);
    if (workload->kind == WORKLOAD_TRANSACTIONS || workload->kind == WORKLOAD_PRODUCER_IDS)
        workload->acks = ACKS_ALL; /* as clients insist for a producer with an id */
    workload->keeps_topic = typed->keep;
    workload->topic_configs = plan->topic_configs;
    return workload_check(workload, error) < 0 ? error_wrap(error, "%s", workload->name) : 0;
}

static int apply(struct bench_plan *plan, const struct typed *typed, struct error *error)
{
    if (typed->timeout && command_read_seconds(typed->timeout, 1, &plan->timeout_ns, error) < 0)
        return error_wrap(error, "--timeout");
    for (char **config = plan->topic_configs; config && *config; config++)
        if (!strchr(*config, '='))
            return error_set(error, "--topic-config: \"%s\" is not KEY=VALUE", *config);
    for (size_t i = 0; i < count_of(SHAPE_OPTIONS); i++)
        if (typed->shape[i] && reshape(plan, &SHAPE_OPTIONS[i], typed->shape[i], error) < 0)
            return -1;
    for (size_t i = 0; i < plan->count; i++)
        if (settle(&plan->workloads[i], plan, typed, error) < 0)
            return -1;
    return 0;
}

int bench_plan_read(struct bench_plan *plan, struct command_options *options, int argc, char **argv,
                    struct error *error)
{
    *plan = (struct bench_plan){.timeout_ns = DEFAULT_TIMEOUT_SECONDS * SECOND_NS};
    struct typed typed = {};
    g_autoptr(GOptionContext) context = context_for(plan, &typed);
    bool done = command_parse(context, options, &argc, &argv, error) == 0 &&
                choose_workloads(plan, argc - 1, argv + 1, error) == 0 &&
                apply(plan, &typed, error) == 0 &&
                command_broker_address(options, &plan->broker, error) == 0;

    g_free(typed.duration);
    g_free(typed.acks);
    g_free(typed.timeout);
    for (size_t i = 0; i < count_of(typed.shape); i++)
        g_free(typed.shape[i]);
    return done ? 0 : -1;
}

void bench_plan_release(struct bench_plan *plan)
{
    g_free(plan->workloads);
    g_strfreev(plan->topic_configs);
}
