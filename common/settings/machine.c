#include "common/settings/machine.h"

#include <glib.h>
#include <unistd.h>

/* The number that is word `index` of a file. No limit, however it is spelt, is INT64_MAX. */
static int64_t read_limit(const char *folder, const char *name, guint index)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return INT64_MAX;
    g_auto(GStrv) words = g_strsplit(g_strstrip(text), " ", -1);
    int64_t limit;
    bool found = index < g_strv_length(words) &&
                 g_ascii_string_to_signed(words[index], 10, 1, INT64_MAX, &limit, NULL);
    return found ? limit : INT64_MAX;
}

static void apply_quota(struct machine *machine, int64_t quota_us, int64_t period_us)
{
    if (quota_us != INT64_MAX)
        machine->cpu_count =
            (int)least((int64_t)machine->cpu_count, (quota_us - 1) / period_us + 1);
}

/* A cgroup has the files of version 1 or those of version 2. */
static void apply_cgroup(struct machine *machine, const char *folder)
{
    apply_quota(machine, read_limit(folder, "cpu.max", 0), read_limit(folder, "cpu.max", 1));
    apply_quota(machine, read_limit(folder, "cpu.cfs_quota_us", 0),
                read_limit(folder, "cpu.cfs_period_us", 0));
    static const char *const names[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    for (size_t i = 0; i < count_of(names); i++) {
        int64_t limit = read_limit(folder, names[i], 0);
        if (limit < machine->memory_bytes) {
            machine->memory_bytes = limit;
            g_strlcpy(machine->memory_cgroup, folder, sizeof machine->memory_cgroup);
        }
    }
}

/* Takes a line of /proc/self/cgroup, "id:controllers:path". Every ancestor's limits hold too, and
 * in a container the top may be the only one that can be seen. */
static void apply_hierarchy(struct machine *machine, const char *root, const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, ":", 3);
    if (g_strv_length(fields) != 3)
        return;
    for (char *slash = strchr(fields[2], 0); slash; slash = strrchr(fields[2], '/')) {
        *slash = 0;
        g_autofree char *folder = g_strconcat(root, "/sys/fs/cgroup/", fields[1], fields[2], NULL);
        apply_cgroup(machine, folder);
    }
}

struct machine machine_read(const char *root)
{
    struct machine machine = {.memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
    require(sched_getaffinity(0, sizeof machine.cpus, &machine.cpus) == 0);
    machine.cpu_count = CPU_COUNT(&machine.cpus);

    g_autofree char *path = g_strconcat(root, "/proc/self/cgroup", NULL);
    g_autofree char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL)) {
        g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
        for (char **line = lines; *line; line++)
            apply_hierarchy(&machine, root, *line);
    }
    return machine;
}
