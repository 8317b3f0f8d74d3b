/* The host's cache of open segment files, and the job that opens one.
 *
 * A file with unflushed data must stay open, or Linux may forget that writing it back failed. When
 * one is evicted it is flushed first, and takes no appends meanwhile. Only so many files are on
 * their way in or out at once, so a burst over many logs queues here and descriptors stay bounded.
 */
#include "storage/log_private.h"

#include <errno.h>

#include "common/memory.h"
#include "storage/records.h"

enum { MAX_IN_TRANSIT = 64, CACHED_PER_TRANSIT = 4 };

struct log_host *log_host_new(const struct log_host_options *options)
{
    require(options->max_open_files > 0);
    struct log_host *host = memory_isolated(sizeof *host);
    host->options = *options;
    host->records = records_reader_new();
    list_init(&host->cache);
    log_backlog_init(&host->backlog);
    list_init(&host->waiting_opens);
    return host;
}

void log_host_free(struct log_host *host)
{
    require(host->cached == 0 && host->in_transit == 0);
    log_host_free_committers(host);
    segment_reader_release(&host->headers);
    records_reader_free(host->records);
    timers_release(&host->idle_logs);
    free(host->refusals);
    free(host);
}

static void start_opens(struct log_host *host)
{
    uint32_t limit =
        least(1 + host->options.max_open_files / CACHED_PER_TRANSIT, (uint32_t)MAX_IN_TRANSIT);
    while (host->in_transit < limit && !list_is_empty(&host->waiting_opens)) {
        struct list *first = list_shift(&host->waiting_opens);
        host->in_transit++;
        job_submit(host->options.files, &container_of(first, struct log_open_job, link)->job);
    }
}

void log_host_submit_open(struct log_host *host, struct log_open_job *open)
{
    list_append(&host->waiting_opens, &open->link);
    start_opens(host);
}

void log_host_open_ended(struct log_host *host)
{
    host->in_transit--;
    start_opens(host);
}

void log_host_dismiss(struct log_host *host, struct segment *segment)
{
    if (segment->leaving) {
        segment->leaving = false;
        host->in_transit--;
        start_opens(host);
    } else if (!list_is_empty(&segment->cache_link)) {
        list_remove(&segment->cache_link);
        host->cached--;
    }
    if (segment->file && !log_is_unflushed(segment->log, segment)) {
        shared_release(&segment->file->shared);
        segment->file = NULL;
    }
}

static void evict_oldest(struct log_host *host)
{
    struct segment *segment = container_of(host->cache.next, struct segment, cache_link);
    log_host_dismiss(host, segment);
    if (segment->file) {
        segment->leaving = true;
        host->in_transit++;
        log_flush_in_place(segment->log, segment->summary.next_offset);
    }
}

void log_host_admit(struct log_host *host, struct segment *segment)
{
    if (host->cached == host->options.max_open_files)
        evict_oldest(host);
    segment->file->closer = host->options.background;
    list_append(&host->cache, &segment->cache_link);
    host->cached++;
}

struct opening {
    struct log_open_job open;
    struct log *log;
    struct segment *segment;
    struct executor *closer;
    struct segment_summary summary;
    struct log_config config;
    bool archived;
    struct segment_file *file;
    bool damaged;
    struct error error;
};

static int load_archived_index(struct opening *opening)
{
    const struct log *log = opening->log;
    struct segment_summary *summary = &opening->summary;
    struct segment_index *index = &opening->file->index;
    if (segment_load_index(log->path, summary, opening->file->fd,
                           opening->config.index_interval_bytes, index, &opening->error) < 0) {
        opening->damaged = errno == 0;
        return -1;
    }
    /* When a rebuilt index cannot be saved, as on a full disk, it serves from the heap. */
    struct disk_path path = segment_path(log->path, summary, SEGMENT_INDEX);
    if (summary->saved_index.count == 0 && segment_index_save(path.text, 0, index) == 0) {
        summary->saved_index = segment_index_stamp(summary->saved_index, index);
        struct segment_index mapped;
        if (segment_index_map(&mapped, path.text, summary->saved_index)) {
            segment_index_release(index);
            *index = mapped;
        }
    }
    return 0;
}

static void run_opening(struct job *job)
{
    struct opening *opening = container_of(job, struct opening, open.job);
    const struct log *log = opening->log;
    const struct segment_summary *summary = &opening->summary;
    struct disk_path path = segment_path(log->path, summary, SEGMENT_DATA);
    uint32_t mapped_bytes = opening->archived
                                ? summary->bytes
                                : greatest(summary->bytes, opening->config.segment_bytes);
    opening->file =
        segment_file_open(path.text, DISK_EXISTING, mapped_bytes, opening->closer, &opening->error);
    if (opening->file && opening->archived && load_archived_index(opening) < 0) {
        segment_file_release_now(opening->file);
        opening->file = NULL;
    }
}

static void end_opening(struct job *job)
{
    struct opening *opening = container_of(job, struct opening, open.job);
    struct log *log = opening->log;
    struct segment *segment = opening->segment;
    bool failed = !opening->file;
    segment->opening = false;
    if (segment->dropped) {
        if (opening->file)
            shared_release(&opening->file->shared);
        log_drop_segment(log, segment);
        failed = false;
    } else if (failed) {
        log_limited(&log->host->complaints, "%s", opening->error.text);
        segment->damaged = opening->damaged;
    } else if (opening->archived != segment->archived) {
        /* It was archived meanwhile, and the next try brings its index along. */
        shared_release(&opening->file->shared);
    } else {
        struct segment_index_stamp stamp = opening->summary.saved_index;
        if (segment->archived && memcmp(&stamp, &segment->summary.saved_index, sizeof stamp) != 0) {
            segment->summary.saved_index = stamp;
            log->unrecorded = true;
        }
        segment->file = opening->file;
        log_host_admit(log->host, segment);
    }
    free(opening);
    log_host_open_ended(log->host);
    log_end_job(log, failed ? &segment->open_setback : NULL);
}

static int open_file(struct log *log, struct segment *segment)
{
    if (segment->damaged || log_meets_setback(&segment->open_setback))
        return ERR_KAFKA_STORAGE_ERROR;
    if (!segment->opening) {
        struct opening *opening = memory_new(struct opening);
        opening->open.job = (struct job){.run = run_opening, .done = end_opening};
        opening->log = log;
        opening->segment = segment;
        opening->closer = log->host->options.background;
        opening->summary = segment->summary;
        opening->config = log->config;
        opening->archived = segment->archived;
        segment->opening = true;
        log->jobs++;
        log_host_submit_open(log->host, &opening->open);
    }
    return LOG_WAIT;
}

/* The journal has failed to flush the log's file, so the cache may have lost what it acknowledged.
 * The flush that this starts fails too, and takes the log offline. */
static bool is_doomed(struct log *log)
{
    if (log->flushed_offset == log->offsets.durable ||
        !journal_member_has_failed(log->flush.request.member))
        return false;
    log_flush_in_place(log, log->offsets.durable);
    return true;
}

int log_use_file(struct log *log, struct segment *segment)
{
    if (is_doomed(log))
        return ERR_KAFKA_STORAGE_ERROR;
    if (!segment->file)
        return open_file(log, segment);
    struct list *cache = &log->host->cache;
    if (!segment->leaving && segment->cache_link.next != cache) {
        list_remove(&segment->cache_link);
        list_append(cache, &segment->cache_link);
    }
    return ERR_NONE;
}
