/* The workers' CPUs and the memory budget, whose defaults depend on the machine. */
#include <inttypes.h>

#include "common/settings/resolve.h"

enum { DEFAULT_SPIN_US = 1000, DEFAULT_MEMORY_SHARE = 4, REQUESTS_IN_BUDGET = 2 };

/* The lowest CPUs are left over, since the kernel does most of its own work there. */
static void choose_cpus(struct settings *settings, const struct machine *machine)
{
    int wanted = greatest(machine->cpu_count - 1, 1);
    settings->worker_count = wanted = least(wanted, (int)SETTINGS_MAX_WORKERS);
    for (int cpu = CPU_SETSIZE - 1; wanted; cpu--)
        if (CPU_ISSET(cpu, &machine->cpus))
            settings->worker_cpus[--wanted] = cpu;
}

static const char *format_cpus(const cpu_set_t *cpus, struct arena *arena)
{
    g_autoptr(GString) text = g_string_new("");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        g_string_append_printf(text, "%s%d", text->len ? "," : "", cpu);
        int first = cpu;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        if (cpu > first)
            g_string_append_printf(text, "-%d", cpu);
    }
    return arena_printf(arena, "%s", text->str);
}

static bool parse_range(const char *text, int64_t *first, int64_t *last)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    return g_ascii_string_to_signed(g_strstrip(ends[0]), 10, 0, INT32_MAX, first, NULL) &&
           g_ascii_string_to_signed(g_strstrip(ends[ends[1] ? 1 : 0]), 10, *first, INT32_MAX, last,
                                    NULL);
}

static int parse_cpus(struct settings *settings, const struct machine *machine,
                      const struct setting_value *cores)
{
    struct setting_values *values = settings->values;
    g_auto(GStrv) ranges = setting_split(cores->text);
    if (!*ranges)
        return values_problem(values, cores, "expected a list of CPUs such as 2-5,7");
    for (char **range = ranges; *range; range++) {
        int64_t cpu, last;
        if (!parse_range(*range, &cpu, &last))
            return values_problem(values, cores,
                                  "expected a list of CPUs such as 2-5,7, not \"%.100s\"", *range);
        for (; cpu <= last; cpu++) {
            if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &machine->cpus))
                return values_problem(values, cores,
                                      "this process may not use CPU %" PRId64 "; choose from %s",
                                      cpu, format_cpus(&machine->cpus, values->arena));
            if (settings->worker_count == SETTINGS_MAX_WORKERS)
                return values_problem(values, cores, "there can be at most %d workers",
                                      SETTINGS_MAX_WORKERS);
            settings->worker_cpus[settings->worker_count++] = (int)cpu;
        }
    }
    return 0;
}

static void resolve_workers(struct settings *settings, const struct machine *machine)
{
    struct setting_value cores = values_get(settings->values, "worker.cores");
    if (cores.text)
        parse_cpus(settings, machine, &cores);
    else
        choose_cpus(settings, machine);

    settings->other_cpus = machine->cpus;
    for (int i = 0; i < settings->worker_count; i++)
        CPU_CLR(settings->worker_cpus[i], &settings->other_cpus);
    if (!CPU_COUNT(&settings->other_cpus))
        settings->other_cpus = machine->cpus;

    struct setting_value spin = values_get(settings->values, "worker.spin.us");
    int64_t default_us = settings->dpdk.device ? SETTINGS_SPIN_FOR_EVER : DEFAULT_SPIN_US;
    settings->worker_spin_us = spin.text ? spin.number : default_us;
}

static void resolve_memory(struct settings *settings, const struct machine *machine)
{
    struct setting_values *values = settings->values;
    const struct setting *setting = table_get(SCOPE_BROKER, "memory.limit.bytes");
    struct setting_value limit = values_of(values, setting);
    int64_t needed =
        greatest(REQUESTS_IN_BUDGET * (int64_t)settings->max_request_bytes, setting->min);
    int64_t share = machine->memory_bytes / DEFAULT_MEMORY_SHARE;
    settings->memory_limit_bytes = limit.text ? limit.number : greatest(share, needed);

    if (settings->memory_limit_bytes < needed)
        values_problem(values, &limit,
                       "too small for two requests of socket.request.max.bytes; raise it to "
                       "%" PRId64 ", or lower that",
                       needed);
    else if (!limit.text && share < needed)
        values_note(values, &limit,
                    "%" PRId64 ", which is over a quarter of the memory here, so as to fit two "
                    "requests of socket.request.max.bytes",
                    needed);
    else if (limit.number > machine->memory_bytes)
        values_note(values, &limit, "more than the %" PRId64 " bytes that this process may use",
                    machine->memory_bytes);
}

void resolve_resources(struct settings *settings, const struct machine *machine)
{
    resolve_workers(settings, machine);
    resolve_memory(settings, machine);
}
