#include "dataplane/dirty_gauge.h"

#include "dataplane/worker.h"
#include "storage/log.h"

#define READING_INTERVAL_NS (250 * MILLISECOND_NS)

/* When it fails, as for want of a descriptor, the last reading stands. */
static void read_kernel(struct job *job)
{
    struct dirty_gauge *gauge = container_of(job, struct dirty_gauge, job);
    dirty_pages_read(&gauge->pages, "", &gauge->machine);
}

static void set_limits(struct job *job)
{
    struct dirty_gauge *gauge = container_of(job, struct dirty_gauge, job);
    struct worker *worker = gauge->worker;
    const struct settings *settings = worker->settings;
    uint64_t most_bytes = settings->max_unflushed_bytes;
    /* The rest is for partly filled pages, indexes and other programs. */
    uint64_t room_bytes = gauge->pages.throttled_from_bytes / 4 * 3;
    gauge->due_ns = worker->loop.now_ns + READING_INTERVAL_NS;
    log_host_set_limits(worker->log_host,
                        (struct log_limits){.unflushed_bytes = least(most_bytes, room_bytes) /
                                                               settings->worker_count,
                                            .unrecorded_bytes = most_bytes / settings->worker_count,
                                            .writes_may_stall = gauge->pages.is_near});
}

void dirty_gauge_start(struct dirty_gauge *gauge, struct worker *worker)
{
    *gauge = (struct dirty_gauge){.job = {.run = read_kernel, .done = set_limits},
                                  .worker = worker,
                                  .machine = machine_read(""),
                                  .pages.throttled_from_bytes = UINT64_MAX};
    read_kernel(&gauge->job);
    set_limits(&gauge->job);
}

void dirty_gauge_refresh(struct dirty_gauge *gauge)
{
    if (gauge->worker->loop.now_ns < gauge->due_ns)
        return;
    gauge->due_ns = NEVER_NS;
    job_submit(&gauge->worker->lanes[LANE_READS].executor, &gauge->job);
}
