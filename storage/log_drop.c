/* Disposing of a segment that has left its log.
 *
 * Its file is unlinked and never cut, so slices of it stay good. With a delay it is first renamed,
 * and a timer removes it later. None of this need be durable: a start removes what is left.
 */
#include "storage/log_private.h"

#include <errno.h>

#include "common/memory.h"

/* Longer is as good as for ever, and would overflow as a deadline. */
#define LONGEST_DELAY_MS (INT64_C(1) << 42)

struct removal {
    struct job job;
    struct log *log;
    struct segment_name name;
    int64_t delay_ms; /* 0 when the job is to remove the file */
    bool renamed;
    struct timer timer;
    struct list link;
    bool failed;
    struct error error;
};

static void run_removal(struct job *job)
{
    struct removal *removal = container_of(job, struct removal, job);
    const char *folder = removal->log->path;
    struct disk_path data = segment_named_path(folder, removal->name, SEGMENT_DATA);
    struct disk_path dropped = segment_named_path(folder, removal->name, SEGMENT_DROPPED);
    const char *path = removal->renamed ? dropped.text : data.text;
    if (!removal->renamed)
        disk_remove(segment_named_path(folder, removal->name, SEGMENT_INDEX).text);
    removal->renamed = removal->delay_ms > 0 && disk_rename(path, dropped.text) == 0;
    removal->failed = !removal->renamed && disk_remove(path) < 0 && errno != ENOENT;
    if (removal->failed)
        error_from_errno(&removal->error, "cannot remove %s", path);
}

static void submit(struct removal *removal, int64_t delay_ms)
{
    struct log *log = removal->log;
    removal->delay_ms = delay_ms;
    log->jobs++;
    job_submit(log->host->options.background, &removal->job);
}

static void remove_now(struct timer *timer)
{
    struct removal *removal = container_of(timer, struct removal, timer);
    timer_stop(removal->log->host->options.timers, timer);
    list_remove(&removal->link);
    submit(removal, 0);
}

static void end_removal(struct job *job)
{
    struct removal *removal = container_of(job, struct removal, job);
    struct log *log = removal->log;
    if (removal->failed)
        log_limited(&log->host->complaints, "%s; the next start tries again", removal->error.text);
    if (!removal->renamed) {
        free(removal);
    } else if (log->detached) {
        submit(removal, 0);
    } else {
        list_append(&log->removals, &removal->link);
        timer_start(log->host->options.timers, &removal->timer,
                    clock_now_ns() + removal->delay_ms * MILLISECOND_NS);
    }
    log_end_job(log, NULL);
}

void log_drop_segment(struct log *log, struct segment *segment)
{
    require(segment != log->active);
    segment->dropped = true;
    if (segment->opening)
        return;
    struct removal *removal = memory_new(struct removal);
    removal->job = (struct job){.run = run_removal, .done = end_removal};
    removal->log = log;
    removal->name = segment_name_of(&segment->summary);
    removal->timer.expired = remove_now;
    log_host_dismiss(log->host, segment);
    require(!segment->file);
    segment_free(segment);
    submit(removal, least(log->config.file_delete_delay_ms, LONGEST_DELAY_MS));
}

void log_hurry_removals(struct log *log)
{
    list_for_each(link, &log->removals)
        remove_now(&container_of(link, struct removal, link)->timer);
}
