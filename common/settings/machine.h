/* What this process may use of the machine. */
#pragma once

#include <limits.h>
#include <sched.h>

#include "common/base.h"

struct machine {
    cpu_set_t cpus;       /* the calling thread's affinity */
    int cpu_count;        /* how many of them the cgroup's quota can keep busy; at least one */
    int64_t memory_bytes; /* the machine's, or the cgroup's limit if that is less */
    char memory_cgroup[PATH_MAX]; /* the folder of the cgroup that sets that limit, or empty */
};

/* `root` goes before the paths in /proc and /sys, and is "" outside tests. */
struct machine machine_read(const char *root);
