/* A pool of helper threads, which do what blocks or takes long.
 *
 * Its threads inherit the CPUs of the thread that starts it.
 */
#pragma once

#include "dataplane/mailbox.h"

struct helpers;

/* The threads are called "helper-<name>". */
struct helpers *helpers_start(const char *name, int thread_count);

/* Runs the jobs that remain, and frees the pool. */
void helpers_stop(struct helpers *helpers);

/* An executor whose jobs run in `pool` and end on the thread of `home`. */
struct helper_lane {
    struct executor executor;
    struct helpers *pool;
    struct mailbox *home;
};

void helper_lane_init(struct helper_lane *lane, struct helpers *pool, struct mailbox *home);
