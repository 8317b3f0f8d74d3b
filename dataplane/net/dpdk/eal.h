/* DPDK's environment: lcores, and memory for a port. It needs no privilege and no hugepages. */
#pragma once

#include <sched.h>

#include "common/error.h"

struct eal_options {
    const cpu_set_t *main_cpus; /* for the calling thread, and the threads that it starts later */
    const int *worker_cpus;
    int worker_count;
    size_t memory_bytes; /* for a port */
};

/* Once in a process. */
int eal_start(const struct eal_options *options, struct error *error);

/* Runs `run` on the lcore of worker `index`; eal_join waits for all of them to return. */
void eal_launch(int index, int (*run)(void *context), void *context);
void eal_join(void);

void eal_stop(void);
