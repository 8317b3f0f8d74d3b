/* Writing while the disk lags. A write to the page cache can stall, on the file system's journal or
 * the kernel's throttling, so whenever that is likely a helper makes it, from a copy of the queue.
 * The log's further appends wait for it, and so its queue counts as unwritten until then.
 */
#include "storage/log_private.h"

#include <errno.h>
#include <inttypes.h>

#include "common/memory.h"

/* A write has stalled when it takes so long, and ten nanoseconds more for each byte. */
#define STALL_NS (50 * MILLISECOND_NS)
#define REPORTED_STALL_NS SECOND_NS
#define LONGEST_LAG_NS (10 * SECOND_NS)

/* Helpers then write for so many times as long, and until a write is quick again. That bounds the
 * share of its time that a worker loses to a disk that stalls now and then. */
enum { NS_FOR_A_BYTE = 10, LAG_FOR_A_STALL = 10 };

struct late_write {
    struct job job;
    struct log *log;
    struct segment_file *file;
    uint32_t position, length;
    uint64_t began_ns, ended_ns;
    int failure;
    uint8_t bytes[];
};

void log_note_write_time(struct log *log, uint64_t began_ns, uint64_t ended_ns, uint32_t bytes)
{
    struct log_host *host = log->host;
    uint64_t took_ns = ended_ns - began_ns;
    if (took_ns < STALL_NS + (uint64_t)bytes * NS_FOR_A_BYTE) {
        if (began_ns >= host->lags_until_ns)
            host->lags_until_ns = 0;
        return;
    }
    uint64_t until_ns = ended_ns + least(took_ns * LAG_FOR_A_STALL, LONGEST_LAG_NS);
    host->lags_until_ns = greatest(host->lags_until_ns, until_ns);
    if (took_ns >= REPORTED_STALL_NS)
        log_limited(&host->complaints, "the disk is slow: a write to %s took %" PRIu64 " ms",
                    log->path, took_ns / MILLISECOND_NS);
}

bool log_write_may_stall(const struct log *log, uint32_t position, uint64_t now_ns)
{
    const struct log_host *host = log->host;
    if (!host->options.writes)
        return false;
    if (host->lags_until_ns > 0 || host->backlog.limits.writes_may_stall)
        return true;
    /* The kernel reads a page before it adds to it. */
    return position > 0 && now_ns - log->fresh[0].ns >= 2 * SEGMENT_TRUST_NS &&
           !disk_is_resident(log->active->file->mapping + position - 1, 1);
}

static void run_write(struct job *job)
{
    struct late_write *write = container_of(job, struct late_write, job);
    write->began_ns = clock_coarse_ns();
    if (disk_write(write->file->fd, write->bytes, write->length, write->position) < 0)
        write->failure = errno;
    write->ended_ns = clock_coarse_ns();
}

static void end_write(struct job *job)
{
    struct late_write *write = container_of(job, struct late_write, job);
    struct log *log = write->log;
    log->writing = false;
    log->host->writing_bytes -= write->length;
    log_note_write_time(log, write->began_ns, write->ended_ns, write->length);
    if (!log->offline)
        log_conclude_write(log, write->failure);
    shared_release(&write->file->shared);
    free(write);
    log_flush_to(log, log->flush_wanted);
    log_resume_roll(log);
    log_end_job(log, NULL);
}

void log_write_on_helper(struct log *log, uint32_t position)
{
    uint32_t length = log->active->summary.bytes - position;
    struct late_write *write = memory_alloc(sizeof *write + length);
    *write = (struct late_write){.job = {.run = run_write, .done = end_write},
                                 .log = log,
                                 .file = log->active->file,
                                 .position = position,
                                 .length = length};
    uint8_t *end = write->bytes;
    for (uint32_t i = 0; i < log->queued; i++)
        end = mempcpy(end, log->queue[i].iov_base, log->queue[i].iov_len);
    log->queue[0] = (struct iovec){.iov_base = write->bytes, .iov_len = length};
    log->queued = 1;
    shared_retain(&write->file->shared);
    log->writing = true;
    log->host->writing_bytes += length;
    log->jobs++;
    job_submit(log->host->options.writes, &write->job);
}
