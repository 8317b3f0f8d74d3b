/* Keeps a worker's logs within what the kernel lets it dirty. While they change, a helper reads the
 * kernel's figures a few times a second.
 */
#pragma once

#include "common/dirty_pages.h"
#include "common/job.h"

struct worker;

struct dirty_gauge {
    struct job job;
    struct worker *worker;
    struct machine machine;
    struct dirty_pages pages;
    uint64_t due_ns;
};

/* On the worker's thread, once it has its log host. It takes the first reading itself. */
void dirty_gauge_start(struct dirty_gauge *gauge, struct worker *worker);

/* Has a reading taken, if one is due. */
void dirty_gauge_refresh(struct dirty_gauge *gauge);
